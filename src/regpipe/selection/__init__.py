"""Validation on unseen data, the verdicts, and the choice among fits."""
