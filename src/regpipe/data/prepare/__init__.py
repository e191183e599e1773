"""From a `RawTable` to `Measurements`: the rows that are kept, in groups, with their errors."""
