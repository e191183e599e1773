"""The exact minimum of a quantile loss."""
