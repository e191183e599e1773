"""The report: words and lays out what the analysis found, and computes no statistics."""
