"""Projected Newton's method on a deviance of a few log-scale parameters, by finite differences.

It is written here because the minimisers of `scipy.optimize` take more evaluations on long series,
and longer to import than most kernels take to fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from regpipe.types import Array, Flags

Deviance = Callable[[Array], float]

NEGLIGIBLE = 1e-6  # a difference in deviance: that of a thousandth of a standard error
STEP = 2e-3  # of the differences; the gradient's error is about its square
WIDE_STEP = 5e-2  # for a covariance so nearly singular that rounding hides the narrow one
LONGEST_STEP = 1.5  # along each axis of the Hessian: a factor of 4.5
SAME_BASIN = 0.4  # a factor of 1.5, which is less than the scan's grid resolves
LEAST_CURVATURE = 1e-3  # of a regular minimum; with less, the error of a log exceeds 44
ITERATIONS = 60


@dataclass(frozen=True)
class Minimum:
    theta: Array
    deviance: float
    centre: Array  # next to `theta`: where the last differences were taken
    regular: bool  # inside the limits, and curved upwards in every direction
    step: float = STEP
    converged: bool = True


def differences(deviance: Deviance, theta: Array, free: Flags, step: float) -> tuple[Array, Array]:
    """The gradient and the Hessian in the free parameters."""
    moves = step * np.eye(len(theta))[free]
    middle = deviance(theta)
    up = np.array([deviance(theta + move) for move in moves]) - middle
    down = np.array([deviance(theta - move) for move in moves]) - middle
    hessian = np.diag(up + down)
    for i, j in combinations(range(len(moves)), 2):
        corner = deviance(theta + moves[i] + moves[j]) - middle
        hessian[i, j] = hessian[j, i] = corner - up[i] - up[j]
    return (up - down) / (2 * step), hessian / step**2


def descend(
    deviance: Deviance,
    theta: Array,
    limits: tuple[Array, Array],
    tolerance: float,
    known: Sequence[Minimum] = (),
) -> Minimum:
    """The minimum downhill, leaving infinite entries alone; or a known one, once that is near."""
    low, high = (np.where(np.isfinite(theta), limit, theta) for limit in limits)
    theta, free, step = np.clip(theta, low, high), np.isfinite(theta), STEP
    for _ in range(ITERATIONS):
        here = deviance(theta)
        for other in known:
            if here >= other.deviance and np.abs(theta - other.theta).max() < SAME_BASIN:
                return other
        move, predicted_gain, regular = _newton_step(deviance, theta, free, low, high, step)
        trial = np.clip(theta + move, low, high)
        if np.abs(move).max() < tolerance and deviance(trial) < here + NEGLIGIBLE:
            return Minimum(trial, deviance(trial), theta, regular, step)
        if predicted_gain < NEGLIGIBLE:
            return Minimum(theta, here, theta, False, step)
        trial = _line_search(deviance, theta, move, low, high)
        gain = here - deviance(trial)
        if not gain > 0 and step == STEP:
            step = WIDE_STEP
        elif not gain > NEGLIGIBLE / 10:
            return Minimum(trial, deviance(trial), trial, False, step)
        theta = trial
    # Still creeping along a ridge counts as converged if no interval could show the gain.
    return Minimum(theta, deviance(theta), theta, False, step, converged=gain < 1e-3)


def _newton_step(
    deviance: Deviance, theta: Array, free: Flags, low: Array, high: Array, step: float
) -> tuple[Array, float, bool]:
    """Newton's step, turned downhill where the curvature is negative and projected on the limits;
    the gain that the slope predicts along it; and whether the place is regular.
    """
    gradient, hessian = differences(deviance, theta, free, step)
    move = np.zeros(len(theta))
    active = np.where(gradient > 0, (theta <= low)[free], (theta >= high)[free])
    if active.all() or not np.isfinite(hessian).all():
        return move, 0.0, False
    curvatures, axes = np.linalg.eigh(hessian[~active][:, ~active])
    slopes = gradient[~active] @ axes
    along = -slopes / np.maximum(np.abs(curvatures), np.abs(slopes) / LONGEST_STEP + 1e-9)
    move[np.flatnonzero(free)[~active]] = axes @ along
    return move, -slopes @ along, bool(curvatures[0] > LEAST_CURVATURE and not active.any())


def _line_search(deviance: Deviance, theta: Array, move: Array, low: Array, high: Array) -> Array:
    """A lower point along the move, or else `theta`."""
    best = np.clip(theta + move, low, high)
    if deviance(best) < deviance(theta):
        # Towards a variance of zero each Newton step is about 1, for ever: extrapolate.
        for factor in (2.0, 4.0, 8.0, 16.0) if np.abs(move).max() > 0.4 else ():
            further = np.clip(theta + factor * move, low, high)
            if not deviance(further) < deviance(best):
                break
            best = further
        return best
    for factor in (0.4, 0.1, 0.02):
        nearer = np.clip(theta + factor * move, low, high)
        if deviance(nearer) < deviance(theta):
            return nearer
    return theta
