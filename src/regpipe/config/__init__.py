"""The config: its schema, loading and checks. Imports no numpy, so that the Snakefile is quick."""
