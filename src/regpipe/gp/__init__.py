"""Gaussian-process errors: kernels, their fast factors, and the search for their parameters."""
