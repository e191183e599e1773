"""The search for a kernel's most likely parameters: scan, descend, then try fewer parts."""

from dataclasses import replace

import numpy as np

from regpipe.gp.descent import NEGLIGIBLE, Minimum, descend
from regpipe.gp.family import Family
from regpipe.gp.likelihood import Likelihood
from regpipe.types import Array

MOST_STARTS = 4
CLOSE = 10.0  # in deviance
CLEAR = 25.0  # a gain over independent errors that leaves no doubt of correlation
FINE, ROUGH = 3e-3, 5e-2  # the last step; what remains after it is about its square


def tune(likelihood: Likelihood, rough: bool, previous: Minimum | None = None) -> Minimum:
    tolerance, limits = ROUGH if rough else FINE, likelihood.family.limits
    if previous is not None and previous.regular:
        best = descend(likelihood, previous.theta, limits, tolerance)
    else:
        starts = _from_pilot(likelihood) or _scan(likelihood)
        if previous is not None:
            starts.append(np.clip(previous.theta, *limits))
        best = _minima(likelihood, starts, tolerance)[0]
    return _simplest(likelihood, best, tolerance)


def _minima(likelihood: Likelihood, starts: list[Array], tolerance: float) -> list[Minimum]:
    """The distinct minima that the promising starts lead to, the lowest first."""
    found: list[Minimum] = []
    margin = 4 * np.sqrt(likelihood.family.n)  # what a start may lose by lying between grid points
    for start in sorted(starts, key=likelihood)[:MOST_STARTS]:
        if found and not likelihood(start) < found[0].deviance + margin:
            break
        reached = descend(likelihood, start, likelihood.family.limits, tolerance, found)
        if not any(reached is other for other in found):
            found = sorted([*found, reached], key=lambda minimum: minimum.deviance)
    return found


def _from_pilot(likelihood: Likelihood) -> list[Array]:
    """Starts from a part of many points; none if that part shows no clear correlation."""
    family = likelihood.family
    most = 2000 if family.markov else 400
    if family.n <= 2 * most:
        return []
    pilot = likelihood.thinned(most)
    if not np.ptp(pilot.family.points, axis=1).all():
        return []
    found = _minima(pilot, _scan(pilot), ROUGH)
    if not found[0].deviance < pilot(_independent(pilot, found[0].theta)) - CLEAR:
        return []
    return [m.theta if m.regular else _with_faint_nugget(likelihood, m.theta) for m in found]


def _with_faint_nugget(likelihood: Likelihood, theta: Array) -> Array:
    """White noise that a part of the points cannot show may be plain in all of them."""
    family = likelihood.family
    if not family.nugget:
        return theta
    levels = (-2, -5) if family.known_scale else (5, 9, 13)
    return min([theta, *(np.append(theta[:-1], level) for level in levels)], key=likelihood)


def _scan(likelihood: Likelihood) -> list[Array]:
    """The hollows of a grid of lengths, from the spacing to the range, by mixtures of noise."""
    family = likelihood.family
    shortest = np.log(family.spacing * (0.6 if family.nugget or family.known_scale else 0.1))
    # Between neighbouring lengths. Few points give the Gaussian kernel many narrow peaks.
    ratio = 1.7 if family.kernel == "gaussian" and family.n <= 128 else 2.5
    count = int(np.clip(np.ceil(-shortest / np.log(ratio)), 4, 16))
    lengths, mixtures = np.linspace(shortest, np.log(0.6), count), _mixtures(likelihood)
    grid = np.empty((count, len(mixtures), family.lengths + mixtures.shape[1]))
    grid[:, :, : family.lengths], grid[:, :, family.lengths :] = lengths[:, None, None], mixtures
    values = np.full((count + 2, len(mixtures) + 2), np.inf)
    inner = values[1:-1, 1:-1]
    inner[:] = [[likelihood(theta) for theta in row] for row in grid]
    around = [values[:-2, 1:-1], values[2:, 1:-1], values[1:-1, :-2], values[1:-1, 2:]]
    hollow = inner <= np.minimum.reduce(around)
    # A short length with hardly any white noise has a narrow basin, which the grid can straddle.
    faint = int(inner[:, -1].argmin())
    apart = not hollow[max(faint - 1, 0) : faint + 2].any()
    hollow[faint, -1] |= apart or inner[faint, -1] < inner.min() + CLOSE
    starts = list(grid[hollow])
    if family.lengths > 1:  # the errors may follow one predictor alone
        for j in range(family.lengths):
            alone = grid[:, len(mixtures) // 2].copy()
            alone[:, : family.lengths] = 1
            alone[:, j] = np.linspace(np.log(2 / family.n), np.log(0.3), count)
            starts.append(min(alone, key=likelihood))
    return starts


def _mixtures(likelihood: Likelihood) -> Array:
    family = likelihood.family
    if not family.known_scale:
        # The smoother the kernel, the more sharply a faint nugget shapes the likelihood.
        ratios = [-1.5, 1.0, 4.0] if family.kernel == "exponential" else [-2.0, 1.0, 4.0, 8.0]
        return np.array(ratios)[:, None] if family.nugget else np.empty((1, 0))
    excess = _excess(likelihood)
    if not family.nugget:
        return np.log(excess * np.array([[0.15], [1.0], [6.0]]))
    return np.log(excess * np.array([[0.2, 0.8], [0.7, 0.2], [1.0, 0.01], [2.0, 1e-4]]))


def _excess(likelihood: Likelihood) -> float:
    """About how much of the residuals' variance the error bars leave unexplained."""
    return max(float(np.mean(np.square(likelihood.columns[-1]))) - 1, 0.3)


def _independent(likelihood: Likelihood, theta: Array) -> Array:
    """The best parameters with no correlation, near these."""
    family = likelihood.family
    plain = theta.copy()
    plain[: family.lengths] = family.limits[0][: family.lengths]
    if family.known_scale or family.nugget:
        plain[family.lengths] = -np.inf
    if family.known_scale and family.nugget:
        plain[-1] = np.log(_excess(likelihood))
        plain[-1] = descend(
            lambda last: likelihood(np.append(plain[:-1], last)),
            plain[-1:],
            (family.limits[0][-1:], family.limits[1][-1:]),
            FINE,
        ).theta[0]
    return plain


def _simplest(likelihood: Likelihood, best: Minimum, tolerance: float) -> Minimum:
    """The minimum with every part switched off that does nothing for the likelihood."""
    family = likelihood.family
    plain = _independent(likelihood, best.theta)
    if likelihood(plain) < best.deviance + 10 * NEGLIGIBLE:
        best = Minimum(plain, likelihood(plain), plain, False)
    if best.regular or not family.nugget:
        return best
    bare = _without_nugget(family, best.theta)
    if not likelihood(bare) < best.deviance + 10 * NEGLIGIBLE:
        return best
    if family.variances(bare)[0] == 0 or not family.variances(best.theta)[0]:
        return Minimum(bare, likelihood(bare), bare, False) if family.known_scale else best
    return replace(descend(likelihood, bare, family.limits, tolerance), regular=False)


def _without_nugget(family: Family, theta: Array) -> Array:
    return np.append(theta[:-1], -np.inf if family.known_scale else np.inf)
