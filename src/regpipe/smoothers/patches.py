"""Local planes for very many points in a few predictors.

The points are averaged in bins, and a plane is fitted at each bin's mean. Anywhere else, the
nearest planes are blended.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regpipe.batches import blocks
from regpipe.smoothers.bins import PHASE
from regpipe.smoothers.member import Member, fit_member
from regpipe.smoothers.rows import CACHED
from regpipe.types import Array, Indices

CELLS = 4096
BLENDED = 6


@dataclass(frozen=True)
class Patches:
    bins: Member  # the fit to the bins' means
    anchors: Array  # those means, where distance is in bandwidths
    planes: Array
    variances: Array
    unit_noise: float

    @property
    def complexity(self) -> float:
        return self.bins.complexity

    @property
    def spread(self) -> Array:
        return self.bins.spread

    @property
    def transform(self) -> Array:
        return self.bins.transform

    def values(self, x: Array) -> Array:
        result = np.empty(len(x))
        for block, _, shares, heights in self._nearest(x):
            result[block] = np.vecdot(shares, heights)
        return result

    def variance(self, x: Array) -> Array:
        """The planes' own, and their disagreement, which grows with the distance from them."""
        result = np.empty(len(x))
        for block, nearest, shares, heights in self._nearest(x):
            apart = heights - np.vecdot(shares, heights)[:, None]
            result[block] = np.vecdot(shares, self.variances[nearest] + 4 * apart**2)
        return result

    def _nearest(self, x: Array) -> Iterator[tuple[slice, Indices, Array, Array]]:
        """The nearest planes, their shares and their heights at each x."""
        from scipy.spatial import KDTree

        tree, blended = KDTree(self.anchors), min(BLENDED, len(self.anchors) - 1)
        for block in blocks(len(x), CACHED):
            standard = self.bins.standard(x[block])
            distance, nearest = tree.query(standard @ self.transform.T, blended + 1)
            # A plane's share falls to nothing just as it leaves the nearest, so there is no step.
            closeness = 1 / (distance + 1e-6 * distance[:, -1:] + 1e-12)
            shares = (closeness[:, :-1] - closeness[:, -1:] * (1 - 1e-6)) ** 2
            planes = self.planes[nearest[:, :-1]]
            heights = planes[:, :, 0] + np.matvec(planes[:, :, 1:], standard)
            yield block, nearest[:, :-1], shares / shares.sum(axis=1, keepdims=True), heights


def fit_patches(x: Array, y: Array, weight: Array, known_scale: bool) -> Patches:
    label = _labels(x)
    total = np.bincount(label, weight).astype(float)

    def mean(column: Array) -> Array:
        return column[0] + np.bincount(label, weight * (column - column[0])) / total

    centres = np.column_stack([mean(column) for column in x.T])
    heights = mean(y)
    points = (centres, heights, total)
    if len(total) < CELLS // 8:
        # Few bins, as in a factorial design, cannot tell their noise from the surface. Each is
        # split in two halves, as far apart as the scatter within the bins would put them.
        error = np.sqrt(np.mean(weight * (y - heights[label]) ** 2) / total)
        halves = np.concatenate([heights - error, heights + error])
        points = (np.tile(centres, (2, 1)), halves, np.tile(total / 2, 2))
    bins = fit_member(*points, planes=True, known_scale=False)
    planes, squares = bins.models(centres), 0.0
    for block in blocks(len(y), CACHED):
        own = planes[label[block]]
        residuals = y[block] - own[:, 0] - np.vecdot(own[:, 1:], bins.standard(x[block]))
        squares += weight[block] @ residuals**2
    noise = 1.0 if known_scale else squares / (len(y) - bins.complexity)
    anchors = bins.standard(centres) @ bins.transform.T
    return Patches(bins, anchors, planes, bins.variance(centres), noise)


def _labels(x: Array) -> Indices:
    """Each point's bin, in a grid that is spaced halfway between evenly in x and in its rank."""
    n, d = x.shape
    divisions = round(CELLS ** (1 / d)) - 1
    ranks, places = np.linspace(0, 1, 257), []
    for column in x.T:
        marks = np.sort(column)[(ranks * (n - 1)).astype(np.intp)]
        even = (marks - marks[0]) / ((marks[-1] - marks[0]) or 1)
        places.append(np.interp(column, marks, (even + ranks) / 2))
    # The grid is sheared by a bin. Were its bins in columns, each would be foretold by those
    # above and below it, and no bandwidth would seem too narrow to reach the next column.
    bin = np.zeros(n, np.intp)
    for axis, place in enumerate(places):
        shear = sum(places[axis - step] * PHASE ** (step - 1) for step in range(1, d))
        bin = bin * (divisions + 3) + (divisions * place + shear + PHASE).astype(np.intp)
    return (np.cumsum(np.bincount(bin) > 0) - 1)[bin]
