"""Criteria by which a minimum is, or is not, the last word."""

import numpy as np

from regpipe.objective.observed import Observed
from regpipe.solvers.local.quadratic import NormalEquations
from regpipe.solvers.search.projection import Projected
from regpipe.types import Array, Flags

_PATTERN = 2.3  # standard deviations of the correlation between neighbouring residuals
_STEP = 3.0  # standard errors


def negligible(problem: Observed) -> Array:
    """A sum of squares so small beside y that an ill-conditioned fit's rounding can leave it."""
    return 1e6 * problem.rounding


def variance(problem: Observed, squares: Array) -> Array:
    """The rise in the sum of squares that counts as one in chi-squared."""
    freedom = max(problem.n - len(problem.model.parameters), 1)
    return squares / freedom + 1e-4 * negligible(problem)


def settled(problem: Projected, theta: Array) -> Flags:
    """Whether the fit is exact, or leaves plain noise and is well described by its curvature."""
    residuals, jacobian = problem.linearise(theta)
    squares = np.vecdot(residuals, residuals)
    plausible = patternless(problem, residuals) & _parabolic(problem, theta, residuals, jacobian)
    return plausible | (squares <= 1e-2 * negligible(problem))


def patternless(problem: Projected, residuals: Array) -> Flags:
    """The problem is sorted by its first predictor already."""
    orders = (np.argsort(x, axis=1, kind="stable") for x in list(problem.x.values())[1:])
    series = [residuals, *(np.take_along_axis(residuals, order, 1) for order in orders)]
    neighbours = np.max([np.vecdot(r[:, 1:], r[:, :-1]) for r in series], axis=0)
    # Fitting itself makes neighbours differ, by about one point's worth for each parameter.
    n, fitted = residuals.shape[1], len(problem.model.parameters)
    return neighbours / np.vecdot(residuals, residuals) + fitted / n < _PATTERN / np.sqrt(n)


def _parabolic(problem: Projected, theta: Array, residuals: Array, jacobian: Array) -> Flags:
    """Whether the sum of squares rises as a parabola would, along each parameter's profile."""
    form, q = NormalEquations(), theta.shape[1]
    packed = form.pack(residuals, jacobian)
    squares, units = packed[q, q], 1 / np.sqrt(np.einsum("iib->ib", packed[:q, :q]))
    unit = variance(problem, squares)
    steps = np.empty((len(theta), q, q))
    for j in range(q):
        packed[:q, q] = np.arange(q)[:, None] == j
        covariance = form.step(packed, units, 0.0)
        steps[:, j] = (_STEP * covariance * np.sqrt(unit / covariance[j])).T
    trials = theta[:, None] + np.concatenate([steps, -steps], axis=1)
    rise = (problem.screen(np.arange(len(theta)), trials) - squares[:, None]) / unit[:, None]
    return (rise.min(axis=1) > _STEP**2 / 2) & (rise.max(axis=1) < 3 * _STEP**2)
