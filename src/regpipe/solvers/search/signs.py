"""Signs that a minimum is, or is not, the last word."""

import numpy as np

from regpipe.solvers.problem import Problem
from regpipe.solvers.quadratic import NormalEquations
from regpipe.solvers.search.projection import Projected
from regpipe.types import Array, Flags

_PATTERN = 2.3  # standard deviations of the correlation between neighbouring residuals
_REACH = 3.0  # standard errors


def rounding(problem: Problem) -> Array:
    """A sum of squares so small beside y that an ill-conditioned fit's rounding can leave it."""
    y = problem.noise.whiten(problem.y)
    return 1e-22 * np.vecdot(y, y)


def variance(problem: Problem, squares: Array) -> Array:
    """The rise in the sum of squares that counts as one in chi-squared."""
    freedom = max(problem.y.shape[1] - len(problem.model.parameters), 1)
    return squares / freedom + 1e-4 * rounding(problem)


def settled(problem: Projected, theta: Array) -> Flags:
    """Whether the fit is exact, or leaves plain noise and lies in a well-shaped bowl."""
    residuals, jacobian = problem.linearise(theta)
    squares = np.vecdot(residuals, residuals)
    plausible = patternless(problem, residuals) & _bowl(problem, theta, residuals, jacobian)
    return plausible | (squares <= 1e-2 * rounding(problem))


def patternless(problem: Projected, residuals: Array) -> Flags:
    """The problem is sorted by its first predictor already."""
    orders = (np.argsort(x, axis=1, kind="stable") for x in list(problem.x.values())[1:])
    series = [residuals, *(np.take_along_axis(residuals, order, 1) for order in orders)]
    neighbours = np.max([np.vecdot(r[:, 1:], r[:, :-1]) for r in series], axis=0)
    # Fitting itself makes neighbours differ, by about one point's worth for each parameter.
    n, fitted = residuals.shape[1], len(problem.model.parameters)
    return neighbours / np.vecdot(residuals, residuals) + fitted / n < _PATTERN / np.sqrt(n)


def _bowl(problem: Projected, theta: Array, residuals: Array, jacobian: Array) -> Flags:
    """Whether the sum of squares rises as a parabola would, along each parameter's profile."""
    form, q = NormalEquations(), theta.shape[1]
    packed = form.pack(residuals, jacobian)
    squares, units = packed[q, q], 1 / np.sqrt(np.einsum("iib->ib", packed[:q, :q]))
    unit = variance(problem, squares)
    steps = np.empty((len(theta), q, q))
    for j in range(q):
        packed[:q, q] = np.arange(q)[:, None] == j
        covariance = form.step(packed, units, 0.0)
        steps[:, j] = (_REACH * covariance * np.sqrt(unit / covariance[j])).T
    trials = theta[:, None] + np.concatenate([steps, -steps], axis=1)
    rise = (problem.squares(np.arange(len(theta)), trials) - squares[:, None]) / unit[:, None]
    return (rise.min(axis=1) > _REACH**2 / 2) & (rise.max(axis=1) < 3 * _REACH**2)
