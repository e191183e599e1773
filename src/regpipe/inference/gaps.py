"""The stretches between measured x, of which a smoother knows only the ends."""

import numpy as np

from regpipe.batches import BLOCK, blocks, take_rows
from regpipe.smoothers.rows import flat, locate, pick, totals
from regpipe.types import Array, Flags, Indices

NEIGHBOURS = 5  # steps on each side that show the usual spacing
# A gap is this many times the longest of them, which two missing points or a 1-2-5 series are not;
TIMES_LONGEST = 3.5
DEVIATIONS = 8.0  # this many of their deviations above their mean, which random x seldom are;
LEAST_SHARE = 0.02  # and at least this share of the range.
_TIE = 1e-12  # of the range
OUTLINE = 8192


def outline(x: Array) -> Indices:
    """Rows that show every gap, with no sort: one from each narrow bin, and an even sample."""
    low, rows = x.min(), np.full(OUTLINE + 1, -1)
    unit = OUTLINE / (np.ptp(x) or 1)
    for part in blocks(len(x), 16 * BLOCK):
        rows[((x[part] - low) * unit).astype(np.intp)] = np.arange(part.start, part.stop)
    ends = [x.argmin(), x.argmax()]
    return np.unique(np.concatenate([rows[rows >= 0], ends, range(0, len(x), len(x) // OUTLINE)]))


class Spacing:
    """The distinct values of one predictor, with the curve's height and mean miss at each.

    New x and results are (batch, m).
    """

    def __init__(self, x: Array, fitted: Array, misses: Array) -> None:
        order = np.argsort(x, axis=1)
        self.span = np.ptp(x, axis=1, keepdims=True)
        new = np.diff(take_rows(x, order), prepend=-np.inf) > _TIE * self.span
        self.size = new.sum(axis=1)
        places = np.argsort(~new, axis=1, kind="stable")[:, : max(self.size.max(), 2)]
        last = np.minimum(np.arange(places.shape[1]), self.size[:, None] - 1)
        rows = take_rows(order, take_rows(places, last))  # padded with the last
        self.x, self.heights = take_rows(x, rows), take_rows(fitted, rows)
        width = rows.shape[1]
        where = flat(np.maximum(np.cumsum(new, axis=1) - 1, 0), width)
        counts = np.maximum(totals(where, np.ones(x.shape), width), 1)
        self.misses = np.abs(totals(where, take_rows(misses, order), width)) / counts

    def in_gap(self, x: Array) -> Flags:
        """Inside a step that is far longer than those around it would have it be."""
        left, share = self._place(x)
        return self._is_gap(left) & (share * (1 - share) > 1e-9)

    def _is_gap(self, left: Indices) -> Flags:
        offsets = range(1, NEIGHBOURS + 1)
        sides = np.array([[self._step(self.x, left + way * k) for k in offsets] for way in (-1, 1)])
        # Steps that grow steadily towards it, as in a dilution series, may grow once more.
        growth = np.fmin(sides[:, 0] / sides[:, 1], sides[:, 1] / sides[:, 2])
        around = sides.reshape(-1, *left.shape)
        longest = np.fmax.reduce(np.concatenate([around, sides[:, 0] * growth]))
        count = np.isfinite(around).sum(axis=0)
        mean = np.nansum(around, axis=0) / count
        deviation = np.sqrt(np.nansum((around - mean) ** 2, axis=0) / count)
        usual = np.maximum(TIMES_LONGEST * longest, mean + DEVIATIONS * deviation)
        wide = self._step(self.x, left) > np.maximum(usual, LEAST_SHARE * self.span)
        return wide & (count > 1)

    def interpolation_error(self, x: Array, values: Array) -> Array:
        """How far the curve's `values` at x may be off, given its heights at the points alone.

        It is the sag that the turns at the ends of a step imply, or else the curve's own. In a
        gap of half the range, the truth may also stray as far as the curve does in all the rest.
        """
        heights, (left, share) = self.heights, self._place(x)
        runs = np.array([self._step(self.x, left + k) for k in (-1, 0, 1)])
        slopes = np.array([self._step(heights, left + k) for k in (-1, 0, 1)]) / runs
        turns = np.abs(slopes[::2] - slopes[1]) / (runs[::2] + runs[1])
        sag = share * (1 - share) * runs[1] ** 2 * np.fmax.reduce(turns)
        chord = pick(heights, left) + share * runs[1] * slopes[1]
        stray = np.ptp(heights, axis=1, keepdims=True) * np.minimum(2 * runs[1] / self.span, 1)
        before, here, after = (self._is_gap(left + k) for k in (-1, 0, 1))
        stray = 4 * share * (1 - share) * stray * here
        error = np.fmax.reduce([sag, np.abs(values - chord), stray])
        # What the curve misses at the edge of a gap may be the flank of something inside it.
        flank = (1 - share) * pick(self.misses, left) * (before | here)
        flank += share * pick(self.misses, left + 1) * (here | after)
        return np.where((share >= 0) & (share <= 1), np.fmax(error, flank), 0)

    def _place(self, x: Array) -> tuple[Indices, Array]:
        """The step that holds each x, and how far along it that is."""
        x = np.broadcast_to(x, (len(self.x), x.shape[1]))
        left = locate(self.x, np.nan_to_num(x), np.maximum(self.size - 1, 1))
        return left, (x - pick(self.x, left)) / self._step(self.x, left)

    def _step(self, table: Array, left: Indices) -> Array:
        """From one entry to the next; NaN past the ends."""
        safe = np.clip(left, 0, table.shape[1] - 2)
        real = (left >= 0) & (left < self.size[:, None] - 1)
        return np.where(real, pick(table, safe + 1) - pick(table, safe), np.nan)
