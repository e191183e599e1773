"""Smoothers: curves with no formula, which choose their own smoothness."""
