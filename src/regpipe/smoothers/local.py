"""Local linear regression on one predictor, with its bandwidth chosen by cross-validation.

The kernel is the triweight, and the bandwidth its standard deviation. A line is fitted at each of
some bins a third of a bandwidth wide, so a fit costs the same for any number of points, and has
no need of a line where there are none.
"""

from collections.abc import Iterator

import numpy as np

from regpipe.smoothers.bins import BINS, PHASE, Bins
from regpipe.smoothers.local_lines import LocalLines, WindowFit, Windows
from regpipe.smoothers.rows import assemble, take
from regpipe.types import Array, Indices

RADII = 8 * 2 ** np.array([0.5, 0.25, 0, -0.25])  # in bins; halving those continues the series
ALWAYS_TRIED = 512  # finer bins than 1/512 of the range are tried only while they may help
# Plain generalised cross-validation undersmooths badly in one sample out of ten or so. Counting
# each parameter as 1.4 ends that and costs the others little.
INFLATION = 0.4
# Beyond this many parameters the score's noise, and so the inflation, grow only as a root.
INFLATED_IN_FULL = 25


def fit_local(bins: Bins, n: int, known_scale: bool) -> LocalLines:
    """Each member's best among kernels from wide to narrow, for uneven x in its rank too."""
    batch = len(bins.size)
    floor = 1e8 * bins.rounding  # residuals of 1e-6 of y: of fits that good, the widest wins
    score, winner = np.full(batch, np.inf), np.zeros(batch, np.intp)
    noise_squares = n * _noise_bound(bins)
    trials: list[tuple[Indices, Bins, bool, float]] = []
    for by_rank, eligible in ((False, np.arange(batch)), (True, np.flatnonzero(bins.uneven))):
        active = np.arange(len(eligible))
        for divisions, level in _pyramid(take(bins, eligible), n, by_rank):
            some, members, first = take(level, active), eligible[active], len(trials)
            windows = Windows(some, by_rank)
            for radius in RADII / divisions:
                fit = WindowFit(windows, radius)
                gcv = _score(np.maximum(fit.squares, floor[members]), fit.trace, n, known_scale)
                gcv += 2 * by_rank  # one bandwidth for all x yields only to AIC's price
                better = (gcv < score[members]) & (some.size > 1)
                score[members[better]], winner[members[better]] = gcv[better], len(trials)
                trials.append((members, some, by_rank, radius))
            promising = (winner[members] >= first) | (fit.squares > noise_squares[members])
            active = active[promising | (divisions < ALWAYS_TRIED)]
            if not len(active):
                break
    parts = []
    for index in np.unique(winner):
        members, level, by_rank, radius = trials[index]
        won = np.flatnonzero(winner[members] == index)
        fit = WindowFit(Windows(take(level, won), by_rank), radius)
        parts.append((members[won], fit.lines(n, known_scale)))
    return assemble(parts, batch)


def _noise_bound(bins: Bins) -> Array:
    """The most that the noise can be, by the differences between neighbouring bins, with a
    margin of about three of that estimate's standard errors.
    """
    left, right = bins.weight[:, :-1], bins.weight[:, 1:]
    weight = np.divide(left * right, left + right, out=np.zeros(left.shape), where=right > 0)
    pairs = bins.size - 1
    return np.vecdot(weight, np.diff(bins.y) ** 2) / pairs * (1 + 5 / np.sqrt(pairs))


def _score(squares: Array, trace: Array, n: int, known_scale: bool) -> Array:
    """Generalised cross-validation, or Mallows' Cp for known noise, as a deviance."""
    inflated = trace + INFLATION * np.minimum(trace, np.sqrt(INFLATED_IN_FULL * trace))
    if known_scale:
        return squares + 2 * inflated
    residual_dof = np.maximum(n - inflated, 1e-150)
    return n * (np.log(squares) - 2 * np.log(residual_dof))


def _pyramid(bins: Bins, n: int, by_rank: bool) -> Iterator[tuple[int, Bins]]:
    """The bins merged into 4, 8, 16... divisions of the range, or of the points."""
    levels = []
    finest = min(BINS, 1 << (3 * n).bit_length())
    while finest >= 4 and len(bins.size):
        position = bins.rank if by_rank else bins.x
        division = np.floor((position * (BINS - 3 * PHASE) + PHASE) * (finest / BINS))
        bins = bins.merged(division[:, 1:] > division[:, :-1])
        levels.append((finest, bins))
        finest //= 2
    return reversed(levels)
