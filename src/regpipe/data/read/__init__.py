"""From a file or a frame to a `RawTable`: the wanted columns, with no row dropped."""
