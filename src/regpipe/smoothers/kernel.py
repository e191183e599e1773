"""Gaussian-kernel regression in several predictors, a few rows of the kernel at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.batches import blocks
from regpipe.smoothers.rows import CACHED
from regpipe.types import Array, Indices

# No weight underflows. So a point is fitted by its nearest neighbours however far they are, until
# all weigh this little, and it is fitted by the mean.
LEAST_EXPONENT = -300.0
# A plane's slopes are shrunk as by this many points one bandwidth away, so that it has some
# even where the neighbours are too few to settle them.
RIDGE = 0.1


@dataclass(frozen=True)
class Sample:
    """One member's points in standard units, with the local model that is fitted to them."""

    x: Array  # (n, d)
    y: Array
    weight: Array  # one over each variance; typically 1
    planes: bool  # or else local means

    def design(self, x: Array) -> Array:
        ones = np.ones((len(x), 1))
        return np.hstack([ones, x]) if self.planes else ones

    @cached_property
    def projector(self) -> Array:
        """Takes y to the coefficients of one such model for all points: the trend."""
        root = np.sqrt(self.weight)
        return np.asarray(np.linalg.pinv(self.design(self.x) * root[:, None], rtol=1e-9) * root)

    @cached_property
    def features(self) -> Array:
        """What each point adds to the normal equations [M b], flattened."""
        design = self.design(self.x)
        both = np.column_stack([design, self.y]) * self.weight[:, None]
        return (design[:, :, None] * both[:, None, :]).reshape(len(design), -1)


@dataclass(frozen=True)
class KernelRegression:
    """The distance between two points is the length of `transform` times their difference."""

    sample: Sample
    transform: Array  # (d, d); diagonal for planes

    def models(self, x: Array) -> Array:
        """The local model at each x, as coefficients of the sample's design."""
        result = np.empty((len(x), x.shape[1] + 1 if self.sample.planes else 1))
        for block, kernel in self._kernel(x):
            result[block] = self._solve(kernel, x[block])[1]
        return result

    def influence(self, x: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Rows of the matrix that fits the trend and smooths the rest; each one's total kernel."""
        sample = self.sample
        design = sample.design(sample.x)
        weighted = design.T * sample.weight
        for block, kernel in self._kernel(x):
            rows = kernel * (self._solve(kernel, x[block])[2] @ weighted)
            if sample.planes:  # local means keep all of a constant, but planes lose some slope
                rows += (sample.design(x[block]) - rows @ design) @ sample.projector
            yield block, rows, kernel.sum(axis=1)

    def left_out(self, rows: Indices) -> tuple[float, Array]:
        """The sum of squared leave-one-out errors of some rows, and its gradient by `transform`."""
        sample, x = self.sample, self.sample.x[rows]
        d = x.shape[1]
        squares, by_ridge = 0.0, np.zeros(d)
        extended = np.column_stack([sample.x, np.ones(len(sample.x))])
        by_row, by_column = np.empty((len(rows), d + 1)), np.zeros(len(sample.x))
        for block, kernel in self._kernel(x):
            own = rows[block]
            kernel[np.arange(len(own)), own] = 0
            fitted, plane, sensitivity = self._solve(kernel, x[block])
            error = fitted - sample.y[own]
            squares += float((sample.weight[own] * error) @ error)
            sensitivity = sensitivity * (2 * sample.weight[own] * error)[:, None]
            # By a neighbour's log weight, the slope is its influence times its local residual.
            residual = np.column_stack([-plane, np.ones(len(own))])
            mix = (sensitivity[:, :, None] * residual[:, None, :]).reshape(len(own), -1)
            kernel *= mix @ sample.features.T
            by_row[block] = kernel @ extended
            by_column += np.ones(len(own)) @ kernel
            if sample.planes:
                by_ridge -= (sensitivity * plane)[:, 1:].sum(axis=0)
        cross = x.T @ by_row[:, :d]
        scatter = (x.T * by_row[:, d]) @ x + (sample.x.T * by_column) @ sample.x - cross - cross.T
        gradient = -self.transform @ scatter
        if sample.planes:
            gradient -= np.diag(2 * RIDGE * by_ridge / np.diag(self.transform) ** 3)
        return squares, gradient

    def _kernel(self, x: Array) -> Iterator[tuple[slice, Array]]:
        """-|a - b|^2 / 2 is one product of a and b, each extended by its squared length."""

        def extended(points: Array, first: bool) -> Array:
            z = points @ self.transform.T
            tail = [-np.vecdot(z, z) / 2, np.ones(len(z))]
            return np.column_stack([z, *(tail if first else tail[::-1])])

        targets = extended(x, True)
        sources = np.ascontiguousarray(extended(self.sample.x, False).T)
        for block in blocks(len(x), max(16, 2 * CACHED // sources.shape[1])):
            exponent = targets[block] @ sources
            np.maximum(exponent, LEAST_EXPONENT, out=exponent)
            yield block, np.exp(exponent, out=exponent)

    def _solve(self, kernel: Array, x: Array) -> tuple[Array, Array, Array]:
        """At each x: the value, the local model M^-1 b, and M^-1 times the design row."""
        sums = kernel @ self.sample.features
        if not self.sample.planes:
            mean = sums[:, 1:] / sums[:, :1]
            return mean[:, 0], mean, 1 / sums[:, :1]
        design = self.sample.design(x)
        equations = sums.reshape(len(x), design.shape[1], -1)
        normal, slopes = equations[:, :, :-1], np.arange(1, design.shape[1])
        normal[:, slopes, slopes] *= 1 + 1e-13  # a very heavy point would round the ridge away
        normal[:, slopes, slopes] += RIDGE / np.diag(self.transform) ** 2
        right = np.stack([equations[:, :, -1], design], axis=2)
        plane, sensitivity = np.linalg.solve(normal, right).transpose(2, 0, 1)
        return np.vecdot(design, plane), plane, sensitivity
