"""Solvers that descend from a start to the nearest minimum of a smooth objective."""

from regpipe.objective.terms import Objective
from regpipe.solvers.local.direct import solve_directly
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.local.scoring import by_scoring
from regpipe.solvers.solution import Solution
from regpipe.types import Array


def descend(
    objective: Objective, start: Array, max_iterations: int | None = None, rough: bool = False
) -> Solution:
    """By QR if the objective is linear, and otherwise or within bounds by Levenberg-Marquardt."""
    if objective.linear:
        solution = solve_directly(objective, start)
        if not objective.parameters.bounded:
            return solution
        return levenberg_marquardt(objective, solution.beta)
    if max_iterations is None and (found := by_scoring(objective, start, rough)):
        return found
    return levenberg_marquardt(objective, start, max_iterations, rough=rough)
