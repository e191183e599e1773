"""The global minimum of a formula, from its structure and the scales of the data alone."""

from regpipe.solvers.search.find import Search, without_idle_terms

__all__ = ["Search", "without_idle_terms"]
