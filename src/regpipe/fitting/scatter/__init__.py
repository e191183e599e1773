"""Scatter that grows with the response: how it is found, before any rival is fitted under it."""
