"""The search for a kernel's most likely parameters: scan, descend, then try fewer parts.

The grids are heuristics that only supply starts: a finer one costs time, and a coarser one can
miss the highest of several maxima.
"""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from regpipe.gp.descent import NEGLIGIBLE, Minimum, descend
from regpipe.gp.deviance import ProfiledDeviance
from regpipe.gp.kernel_model import KernelModel
from regpipe.types import Array, Flags

MOST_STARTS = 4
CLOSE = 10.0  # a start this near the best in deviance may yet overtake it
NO_WORSE = 10 * NEGLIGIBLE  # a loss in deviance that the descent cannot resolve
CLEAR = 25.0  # a gain over independent errors that leaves no doubt of correlation
FINE, ROUGH = 3e-3, 5e-2  # the last step; what remains after it is about its square


def tune(likelihood: ProfiledDeviance, rough: bool, previous: Minimum | None = None) -> Minimum:
    model = likelihood.model
    small = model.kernel == "gaussian" and len(model.points) == 1  # its matrices, mostly
    # numpy and scipy each have a BLAS, whose idle threads spin in the way of the other's.
    with _blas().limit(limits=1) if small else nullcontext():
        return _tuned(likelihood, rough, previous)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # so that its own is among them

    return ThreadpoolController().select(user_api="blas")


def _tuned(likelihood: ProfiledDeviance, rough: bool, previous: Minimum | None) -> Minimum:
    tolerance, limits = ROUGH if rough else FINE, likelihood.model.limits
    if previous is not None and previous.regular:
        best = descend(likelihood, previous.theta, limits, tolerance)
    else:
        starts = _from_pilot(likelihood) or _scan(likelihood)
        if previous is not None:
            starts.append(np.clip(previous.theta, *limits))
        best = _minima(likelihood, starts, tolerance)[0]
    return _simplest(likelihood, best, tolerance)


def _minima(likelihood: ProfiledDeviance, starts: list[Array], tolerance: float) -> list[Minimum]:
    """The distinct minima that the promising starts lead to, the lowest first."""
    found: list[Minimum] = []
    margin = 4 * np.sqrt(likelihood.model.n)  # what a start may lose by lying between grid points
    for start in sorted(starts, key=likelihood)[:MOST_STARTS]:
        if found and not likelihood(start) < found[0].deviance + margin:
            break
        reached = descend(likelihood, start, likelihood.model.limits, tolerance, found)
        if not any(reached is other for other in found):
            found = sorted([*found, reached], key=lambda minimum: minimum.deviance)
    return found


def _from_pilot(likelihood: ProfiledDeviance) -> list[Array]:
    """Starts from a part of many points; none if that part shows no clear correlation."""
    model = likelihood.model
    most = 2000 if model.markov else 400  # points on which a whole scan is cheap
    if model.n <= 2 * most:
        return []
    pilot = likelihood.thinned(most)
    if not np.ptp(pilot.model.points, axis=1).all():
        return []
    found = _minima(pilot, _scan(pilot), ROUGH)
    if not found[0].deviance < pilot(_independent(pilot, found[0].theta)) - CLEAR:
        return []
    return [m.theta if m.regular else _with_small_nugget(likelihood, m.theta) for m in found]


def _with_small_nugget(likelihood: ProfiledDeviance, theta: Array) -> Array:
    """White noise that a part of the points cannot show may be plain in all of them."""
    model = likelihood.model
    if not model.nugget:
        return theta
    levels = (-2, -5) if model.known_scale else (5, 9, 13)
    return min([theta, *(np.append(theta[:-1], level) for level in levels)], key=likelihood)


def _scan(likelihood: ProfiledDeviance) -> list[Array]:
    """The local minima of a grid of lengths by variances."""
    model = likelihood.model
    lengths, variances = length_grid(model), _variance_grid(likelihood)
    grid = np.empty((len(lengths), len(variances), model.lengths + variances.shape[1]))
    grid[:, :, : model.lengths], grid[:, :, model.lengths :] = lengths[:, None, None], variances
    deviances = np.array([[likelihood(theta) for theta in row] for row in grid])
    starts = list(grid[_local_minima(deviances)])
    if model.lengths > 1:  # the errors may follow one predictor alone
        for j in range(model.lengths):
            alone = grid[:, len(variances) // 2].copy()
            alone[:, : model.lengths] = 1
            alone[:, j] = np.linspace(np.log(2 / model.n), np.log(0.3), len(lengths))
            starts.append(min(alone, key=likelihood))
    return starts


def _local_minima(deviances: Array) -> Flags:
    padded = np.pad(deviances, 1, constant_values=np.inf)
    neighbours = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
    minima = deviances <= np.minimum.reduce(neighbours)
    # A short length with hardly any white noise has a narrow basin, which the grid can straddle.
    row = int(deviances[:, -1].argmin())
    isolated = not minima[max(row - 1, 0) : row + 2].any()
    minima[row, -1] |= isolated or deviances[row, -1] < deviances.min() + CLOSE
    return minima


def length_grid(model: KernelModel) -> Array:
    """Log lengths from the spacing to the range; from lower down if no white noise can stand in
    for a short one.
    """
    shortest = np.log(model.spacing * (0.6 if model.nugget or model.known_scale else 0.1))
    # Between neighbouring lengths. Few points give the Gaussian kernel many narrow peaks.
    ratio = 1.7 if model.kernel == "gaussian" and model.n <= 128 else 2.5
    count = int(np.clip(np.ceil(-shortest / np.log(ratio)), 4, 16))
    return np.linspace(shortest, np.log(0.6), count)


def _variance_grid(likelihood: ProfiledDeviance) -> Array:
    """Rows of what follows the lengths in `theta`, from the most white noise to the least."""
    model = likelihood.model
    if not model.known_scale:
        # The smoother the kernel, the more sharply a small nugget shapes the likelihood.
        ratios = [-1.5, 1.0, 4.0] if model.kernel == "exponential" else [-2.0, 1.0, 4.0, 8.0]
        return np.array(ratios)[:, None] if model.nugget else np.empty((1, 0))
    excess = excess_variance(likelihood)
    if not model.nugget:
        return np.log(excess * np.array([[0.15], [1.0], [6.0]]))
    return np.log(excess * np.array([[0.2, 0.8], [0.7, 0.2], [1.0, 0.01], [2.0, 1e-4]]))


def excess_variance(likelihood: ProfiledDeviance) -> float:
    """About how much of the residuals' variance the error bars leave unexplained. The floor
    gives the search a start where they explain it all.
    """
    return max(float(np.mean(np.square(likelihood.columns[-1]))) - 1, 0.3)


def _independent(likelihood: ProfiledDeviance, theta: Array) -> Array:
    """The best parameters with no correlation, near these."""
    model = likelihood.model
    uncorrelated = theta.copy()
    uncorrelated[: model.lengths] = model.limits[0][: model.lengths]
    if model.known_scale or model.nugget:
        uncorrelated[model.lengths] = -np.inf
    if model.known_scale and model.nugget:
        uncorrelated[-1] = np.log(excess_variance(likelihood))
        uncorrelated[-1] = descend(
            lambda last: likelihood(np.append(uncorrelated[:-1], last)),
            uncorrelated[-1:],
            (model.limits[0][-1:], model.limits[1][-1:]),
            FINE,
        ).theta[0]
    return uncorrelated


def _simplest(likelihood: ProfiledDeviance, best: Minimum, tolerance: float) -> Minimum:
    """The minimum with every part switched off that does nothing for the likelihood."""
    model = likelihood.model
    uncorrelated = _independent(likelihood, best.theta)
    if likelihood(uncorrelated) < best.deviance + NO_WORSE:
        best = Minimum(uncorrelated, likelihood(uncorrelated), uncorrelated, False)
    if best.regular or not model.nugget:
        return best
    reduced = np.append(best.theta[:-1], -np.inf if model.known_scale else np.inf)  # no nugget
    if not likelihood(reduced) < best.deviance + NO_WORSE:
        return best
    if model.variances(reduced)[0] == 0 or not model.variances(best.theta)[0]:
        return Minimum(reduced, likelihood(reduced), reduced, False) if model.known_scale else best
    return replace(descend(likelihood, reduced, model.limits, tolerance), regular=False)
