"""Everything that follows a fit: checks, validation, verdicts, and the tables that hold them."""
