"""Checks on a fit: its residuals, its points and its parameters."""
