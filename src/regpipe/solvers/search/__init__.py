"""The global minimum of a formula, from its structure and the scales of the data alone."""

from regpipe.solvers.search.branch import chosen_branch, exchanged, other_branch
from regpipe.solvers.search.find import Search, without_idle_terms
from regpipe.solvers.search.symmetry import Curves

__all__ = ["Curves", "Search", "chosen_branch", "exchanged", "other_branch", "without_idle_terms"]
