"""Solvers. Each takes an `Objective` and gives a `Solution`, for a whole batch at once."""
