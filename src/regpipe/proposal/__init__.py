"""`model: auto`: the search for a formula, and the allowance for having searched."""
