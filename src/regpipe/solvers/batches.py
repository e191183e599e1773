"""Small operations on batches of problems and solutions, for methods that try several starts."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from regpipe.objective.noise import Independent
from regpipe.solvers.problem import Problem, Solution
from regpipe.types import Array, Flags, Indices

AnyProblem = TypeVar("AnyProblem", bound=Problem)


def is_unbounded(problem: Problem) -> bool:
    return bool(np.isinf([problem.lower, problem.upper]).all())


def squares(problem: Problem, beta: Array) -> Array:
    """Each member's sum of squares; infinite where the model has no value."""
    residuals = problem.residuals(beta)
    return np.nan_to_num(np.vecdot(residuals, residuals), nan=np.inf, posinf=np.inf)


def of_rows(problem: AnyProblem, rows: Indices | slice) -> AnyProblem:
    """The problem on some rows, (m,) or (members, m), as if their errors were independent."""

    def chosen(array: Array) -> Array:
        if isinstance(rows, slice) or rows.ndim == 1:
            return array[:, rows]
        return np.take_along_axis(array, rows, 1)

    weights = problem.noise.weights
    x = {name: chosen(column) for name, column in problem.x.items()}
    noise = Independent(None if weights is None else chosen(weights))
    return replace(problem, x=x, y=chosen(problem.y), noise=noise)


def overwrite(
    solution: Solution, members: Indices, other: Solution, chosen: Flags | slice = slice(None)
) -> None:
    """Puts into a solution the `chosen` of `other`, which is a solution for these members."""
    for name in ("beta", "stop", "iterations"):
        getattr(solution, name)[members[chosen]] = getattr(other, name)[chosen]
