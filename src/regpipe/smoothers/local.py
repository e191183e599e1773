"""Local linear regression on one predictor, with its bandwidth chosen by cross-validation.

The kernel is the triweight, and the bandwidth its standard deviation. A line is fitted at each of
some bins a third of a bandwidth wide, so a fit costs the same for any number of points, and has
no need of a line where there are none.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from regpipe.batches import blocks
from regpipe.smoothers.bins import BINS, PHASE, Bins, Scaling, summarise
from regpipe.smoothers.rows import CACHED, assemble, in_blocks, locate, pick, take
from regpipe.smoothers.windows import Lines, Windows
from regpipe.types import Array, Columns, Indices

RADII = 8 * 2 ** np.array([0.5, 0.25, 0, -0.25])  # in bins; halving those continues the series
ALWAYS_TRIED = 512  # finer bins than 1/512 of the range are tried only while they may help
# Plain generalised cross-validation undersmooths badly in one sample out of ten or so. Charging
# more for each parameter ends that, and costs the others little.
CHARGE = 0.4
STEADY = 25  # parameters, beyond which the score's noise, and so the charge, grow only as a root


@dataclass(frozen=True)
class Local:
    predictor: str
    scaling: Scaling
    lines: Lines

    @property
    def complexity(self) -> Array:
        return self.lines.complexity

    @property
    def noise(self) -> Array:
        return self.lines.noise

    @property
    def tuning(self) -> Mapping[str, Array]:
        return {"bandwidth": self.lines.bandwidth * self.scaling.span[:, 0]}

    def values(self, x: Columns) -> Array:
        return in_blocks(self._values, x[self.predictor], len(self.noise))

    def variance(self, x: Columns) -> Array:
        return in_blocks(self._variance, x[self.predictor], len(self.noise))

    def _values(self, x: Array) -> Array:
        lines, between = self.lines, _Between.of(self.lines, self.scaling.unit(x))
        turn = pick(lines.slope, between.left + 1) - pick(lines.slope, between.left)
        # Across a gap the slopes at its edges say little, and the chord is the safer guess.
        sag = turn * np.minimum(between.gap, 2 * between.blend(lines.width)) / 2
        inside = between.blend(lines.height) - sag * between.share * (1 - between.share)
        return self.scaling.level + inside + between.beyond * between.blend(lines.slope)

    def _variance(self, x: Array) -> Array:
        lines, between = self.lines, _Between.of(self.lines, self.scaling.unit(x))
        near = between.blend(lines.height_variance)
        width = between.blend(lines.width)
        # At the best bandwidth the truth bends by about half an error within one. Where there are
        # no points it may go on doing so, though hardly by more than it varies elsewhere.
        away = between.share * (1 - between.share) * between.gap**2 + between.beyond**2
        most = 2 * lines.signal[:, None] * (1 + np.abs(between.beyond)) ** 2
        unseen = np.minimum(near / 4 * (away / width**2) ** 2, most)
        tilt = np.abs(between.beyond) * np.sqrt(between.blend(lines.slope_variance))
        return (np.sqrt(near) + tilt) ** 2 + unseen


@dataclass(frozen=True)
class _Between:
    """Where points lie among the local lines."""

    left: Indices
    gap: Array
    share: Array  # of the way from the left line to the next
    beyond: Array  # past the first or last

    @classmethod
    def of(cls, lines: Lines, x: Array) -> "_Between":
        left = locate(lines.x, x, lines.size - 1)
        start, end = pick(lines.x, left), pick(lines.x, left + 1)
        inside = np.clip(x, start, end)
        return cls(left, end - start, (inside - start) / (end - start), x - inside)

    def blend(self, table: Array) -> Array:
        return (1 - self.share) * pick(table, self.left) + self.share * pick(table, self.left + 1)


def fit_local(
    predictor: str, scaling: Scaling, x: Array, y: Array, errors: Array | None, known_scale: bool
) -> Local:
    batch, n = y.shape
    bins = summarise(scaling, x, y, errors)
    parts = [
        (block, _best_lines(take(bins, block), n, known_scale))
        for block in blocks(batch, CACHED // 4 // bins.x.shape[1])
    ]
    return Local(predictor, scaling, assemble(parts, batch))


def _best_lines(bins: Bins, n: int, known_scale: bool) -> Lines:
    """Kernels are tried from wide to narrow; for uneven x, kernels in the rank of x too."""
    batch, floor = len(bins.size), 1e8 * bins.rounding
    score, winner = np.full(batch, np.inf), np.zeros(batch, np.intp)
    explained = n * _noise_bound(bins)
    tried: list[tuple[Indices, Bins, float, bool]] = []
    for by_rank, members in enumerate([np.arange(batch), np.flatnonzero(bins.uneven)]):
        active = np.arange(len(members))
        for divisions, level in _pyramid(take(bins, members), n, bool(by_rank)):
            some, who, first = take(level, active), members[active], len(tried)
            windows = Windows.around(some, bool(by_rank))
            for radius in RADII:
                fit = windows.fit(radius / divisions)
                trial = _score(np.maximum(fit.squares, floor[who]), fit.trace, n, known_scale)
                trial += 2 * by_rank  # one bandwidth for all x yields only to clear evidence
                better = (trial < score[who]) & (some.size > 1)
                score[who[better]] = trial[better]
                winner[who[better]] = len(tried)
                tried.append((who, some, radius / divisions, bool(by_rank)))
            promising = (winner[who] >= first) | (fit.squares > explained[who])
            active = active[promising | (divisions < ALWAYS_TRIED)]
            if not len(active):
                break
    parts = []
    for index in np.unique(winner):
        who, some, radius, ranked = tried[index]
        won = np.flatnonzero(winner[who] == index)
        fit = Windows.around(take(some, won), ranked).fit(radius)
        parts.append((who[won], fit.lines(n, known_scale, None if ranked else radius / 3)))
    return assemble(parts, batch)


def _noise_bound(bins: Bins) -> Array:
    """The most that the noise can be, by the differences between neighbouring bins."""
    left, right = bins.weight[:, :-1], bins.weight[:, 1:]
    weight = np.divide(left * right, left + right, out=np.zeros(left.shape), where=right > 0)
    pairs = bins.size - 1
    return np.vecdot(weight, np.diff(bins.y) ** 2) / pairs * (1 + 5 / np.sqrt(pairs))


def _score(squares: Array, trace: Array, n: int, known_scale: bool) -> Array:
    """Generalised cross-validation, or its like for known noise, as a deviance."""
    charged = trace + CHARGE * np.minimum(trace, np.sqrt(STEADY * trace))
    if known_scale:
        return squares + 2 * charged
    spare = np.maximum(n - charged, 1e-150)
    return n * (np.log(squares) - 2 * np.log(spare))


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
