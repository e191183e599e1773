"""Data drawn from a known truth."""
