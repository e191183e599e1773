"""Noise: how residuals are turned into independent ones of equal variance."""
