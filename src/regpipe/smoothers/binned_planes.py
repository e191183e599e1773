"""Local planes for very many points in a few predictors.

The points are averaged in bins, and a plane is fitted at each bin's mean. Anywhere else, the
nearest planes are blended.
"""

import numpy as np

from regpipe.batches import blocks
from regpipe.smoothers.bins import PHASE
from regpipe.smoothers.kernel_fit import KernelFit
from regpipe.smoothers.rows import CACHED
from regpipe.types import Array, Indices

BINS = 4096  # about as many points as are fitted unbinned
BLENDED = 6  # planes: as many as a bin has faces in three predictors


class BinnedPlanes(KernelFit):
    def __init__(self, x: Array, y: Array, weight: Array, known_scale: bool) -> None:
        label = _labels(x)
        total = np.bincount(label, weight).astype(float)

        def mean(column: Array) -> Array:
            return column[0] + np.bincount(label, weight * (column - column[0])) / total

        centres = np.column_stack([mean(column) for column in x.T])
        heights = mean(y)
        points = (centres, heights, total)
        if len(total) < BINS // 8:
            # Few bins, as in a factorial design, cannot tell their noise from the surface. Each
            # is split in two halves, as far apart as the scatter within the bins would put them.
            error = np.sqrt(np.mean(weight * (y - heights[label]) ** 2) / total)
            halves = np.concatenate([heights - error, heights + error])
            points = (np.tile(centres, (2, 1)), halves, np.tile(total / 2, 2))
        super().__init__(*points, known_scale=False, planes=True)
        self.anchors = self.standard(centres) @ self.transform.T  # distance is in bandwidths
        self.planes, self.variances, squares = self.models(centres), super().variance(centres), 0.0
        for block in blocks(len(y), CACHED):
            own = self.planes[label[block]]
            residuals = y[block] - own[:, 0] - np.vecdot(own[:, 1:], self.standard(x[block]))
            squares += weight[block] @ residuals**2
        self.unit_noise = 1.0 if known_scale else squares / (len(y) - self.complexity)

    def values(self, x: Array) -> Array:
        return self._blend(x)[0]

    def variance(self, x: Array) -> Array:
        return self._blend(x)[1]

    def _blend(self, x: Array) -> tuple[Array, Array]:
        """The nearest planes' mean height, and its variance: their own and their disagreement."""
        from scipy.spatial import KDTree

        tree, blended = KDTree(self.anchors), min(BLENDED, len(self.anchors) - 1)
        mean, variance = np.empty(len(x)), np.empty(len(x))
        for block in blocks(len(x), CACHED):
            standard = self.standard(x[block])
            distance, nearest = tree.query(standard @ self.transform.T, blended + 1)
            # A plane's share falls to nothing just as it leaves the nearest, so there is no step.
            closeness = 1 / (distance + 1e-6 * distance[:, -1:] + 1e-12)
            shares = (closeness[:, :-1] - closeness[:, -1:] * (1 - 1e-6)) ** 2
            shares /= shares.sum(axis=1, keepdims=True)
            planes = self.planes[nearest[:, :-1]]
            heights = planes[:, :, 0] + np.matvec(planes[:, :, 1:], standard)
            mean[block] = np.vecdot(shares, heights)
            # Two planes of equal share differ by twice their deviation.
            disagreement = (2 * (heights - mean[block, None])) ** 2
            variance[block] = np.vecdot(shares, self.variances[nearest[:, :-1]] + disagreement)
        return mean, variance


def _labels(x: Array) -> Indices:
    """Each point's bin, in a grid that is spaced halfway between evenly in x and in its rank."""
    n, d = x.shape
    divisions = round(BINS ** (1 / d)) - 1
    ranks, places = np.linspace(0, 1, 257), []
    for column in x.T:
        quantiles = np.sort(column)[(ranks * (n - 1)).astype(np.intp)]
        even = (quantiles - quantiles[0]) / ((quantiles[-1] - quantiles[0]) or 1)
        places.append(np.interp(column, quantiles, (even + ranks) / 2))
    # The grid is sheared by a bin. Were its bins in columns, each would be predicted by those
    # above and below it, and no bandwidth would seem too narrow to cover the next column.
    label = np.zeros(n, np.intp)
    for axis, place in enumerate(places):
        shear = sum(places[axis - step] * PHASE ** (step - 1) for step in range(1, d))
        label = label * (divisions + 3) + (divisions * place + shear + PHASE).astype(np.intp)
    return (np.cumsum(np.bincount(label) > 0) - 1)[label]
