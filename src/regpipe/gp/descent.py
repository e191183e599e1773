"""Newton's method on a deviance of a few log-scale parameters, by finite differences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from regpipe.types import Array, Flags

Deviance = Callable[[Array], float]

NEGLIGIBLE = 1e-6  # a difference in deviance
STEP = 2e-3
WIDE_STEP = 5e-2  # for a covariance so nearly singular that rounding hides the narrow one
LONGEST_STEP = 1.5
ITERATIONS = 60


@dataclass(frozen=True)
class Minimum:
    theta: Array
    deviance: float
    centre: Array  # next to `theta`: where the last differences were taken
    regular: bool  # inside the limits, and curved upwards in every direction
    step: float = STEP
    settled: bool = True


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
            if here >= other.deviance and np.abs(theta - other.theta).max() < 0.4:
                return other
        move, promise, regular = _direction(deviance, theta, free, low, high, step)
        ahead = np.clip(theta + move, low, high)
        if np.abs(move).max() < tolerance and deviance(ahead) < here + NEGLIGIBLE:
            return Minimum(ahead, deviance(ahead), theta, regular, step)
        if promise < NEGLIGIBLE:
            return Minimum(theta, here, theta, False, step)
        ahead = _along(deviance, theta, move, low, high)
        gain = here - deviance(ahead)
        if not gain > 0 and step == STEP:
            step = WIDE_STEP
        elif not gain > NEGLIGIBLE / 10:
            return Minimum(ahead, deviance(ahead), ahead, False, step)
        theta = ahead
    return Minimum(theta, deviance(theta), theta, False, step, settled=gain < 1e-3)


def _direction(
    deviance: Deviance, theta: Array, free: Flags, low: Array, high: Array, step: float
) -> tuple[Array, float, bool]:
    """Newton's step, turned downhill where the curvature is negative and held by the limits;
    the gain that the slope promises along it; and whether the place is regular.
    """
    gradient, hessian = differences(deviance, theta, free, step)
    move = np.zeros(len(theta))
    held = np.where(gradient > 0, (theta <= low)[free], (theta >= high)[free])
    if held.all() or not np.isfinite(hessian).all():
        return move, 0.0, False
    curvatures, axes = np.linalg.eigh(hessian[~held][:, ~held])
    slopes = gradient[~held] @ axes
    along = -slopes / np.maximum(np.abs(curvatures), np.abs(slopes) / LONGEST_STEP + 1e-9)
    move[np.flatnonzero(free)[~held]] = axes @ along
    return move, -slopes @ along, bool(curvatures[0] > 1e-3 and not held.any())


def _along(deviance: Deviance, theta: Array, move: Array, low: Array, high: Array) -> Array:
    """A lower point along the move, or else `theta`."""
    best = np.clip(theta + move, low, high)
    if deviance(best) < deviance(theta):
        # Towards a variance of zero each Newton step is about 1, for ever: stride out.
        for stride in (2.0, 4.0, 8.0, 16.0) if np.abs(move).max() > 0.4 else ():
            further = np.clip(theta + stride * move, low, high)
            if not deviance(further) < deviance(best):
                break
            best = further
        return best
    for stride in (0.4, 0.1, 0.02):
        nearer = np.clip(theta + stride * move, low, high)
        if deviance(nearer) < deviance(theta):
            return nearer
    return theta
