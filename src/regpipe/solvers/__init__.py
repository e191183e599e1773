"""Solvers. Each takes a `Problem` and gives a `Solution`, for a whole batch at once."""
