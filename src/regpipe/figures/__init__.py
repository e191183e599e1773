"""Figures of what the analysis found. Only drawing them imports matplotlib."""
