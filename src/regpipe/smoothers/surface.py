"""Smoothers of several predictors: local planes, and local means under a learned distance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regpipe import limits
from regpipe.smoothers.binned_planes import BinnedPlanes, fit_binned_planes
from regpipe.smoothers.distance import WIDEST
from regpipe.smoothers.kernel_fit import KernelFit, fit_kernel
from regpipe.types import Array, Columns, Dataset

BINNED_ABOVE = 4_000  # rows; unbinned, a fit costs their square


@dataclass(frozen=True)
class Surface:
    predictors: Sequence[str]
    members: Sequence[KernelFit | BinnedPlanes]

    @property
    def complexity(self) -> Array:
        return np.array([member.complexity for member in self.members])

    @property
    def noise(self) -> Array:
        return np.array([member.unit_noise for member in self.members])

    @property
    def tuning(self) -> Mapping[str, Array]:
        """The kernel's standard deviation along each predictor, the others held still."""
        weights = np.maximum(np.linalg.norm(self._transforms, axis=1), 1 / WIDEST)
        widths = np.array([member.spread for member in self.members]) / weights
        if len(self.predictors) == 1:
            return {"bandwidth": widths[:, 0]}
        return {f"bandwidth[{name}]": widths[:, i] for i, name in enumerate(self.predictors)}

    @property
    def relevance(self) -> Array:
        """Each predictor's share of the distance, (batch, d)."""
        squares = (self._transforms**2).sum(axis=1) + np.finfo(float).tiny
        return np.asarray(squares / squares.sum(axis=1, keepdims=True))

    @property
    def directions(self) -> Array:
        """The distance's axes in standardised predictors, the heaviest first, (batch, d, d)."""
        _, weights, axes = np.linalg.svd(self._transforms)
        leading = np.take_along_axis(axes, np.abs(axes).argmax(axis=2)[:, :, None], axis=2)
        return np.asarray(weights[:, :, None] * np.sign(leading) * axes)

    @property
    def _transforms(self) -> Array:
        return np.array([member.transform for member in self.members])

    def values(self, x: Columns) -> Array:
        return np.array([member.values(points) for member, points in self._paired(x)])

    def variance(self, x: Columns) -> Array:
        return np.array([member.variance(points) for member, points in self._paired(x)])

    def _paired(self, x: Columns) -> Iterator[tuple[KernelFit | BinnedPlanes, Array]]:
        points = np.stack(np.broadcast_arrays(*(x[name] for name in self.predictors)), axis=2)
        points = np.broadcast_to(points, (len(self.members), *points.shape[1:]))
        return zip(self.members, points, strict=True)


def fit_surface(data: Dataset, planes: bool, known_scale: bool) -> Surface:
    x = np.stack(list(data.x.values()), axis=2)
    weights = np.ones(data.y.shape) if data.y_error is None else data.y_error**-2.0
    each = zip(x, data.y, weights, strict=True)
    if planes and data.n > BINNED_ABOVE and len(data.x) <= limits.LOCAL_BINNED_PREDICTORS:
        return Surface(list(data.x), [fit_binned_planes(*points, known_scale) for points in each])
    return Surface(list(data.x), [fit_kernel(*points, planes, known_scale) for points in each])
