"""From a file, a frame or a recipe to the rows that are fitted."""
