"""Figures of what the analysis found. Only PDF and PNG files need matplotlib."""
