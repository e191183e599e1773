"""What the smoothers of one predictor share: binning, scaling, and working in blocks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from regpipe.batches import blocks
from regpipe.smoothers.bins import Bins, Scaling, summarise
from regpipe.smoothers.rows import CACHED, assemble, take
from regpipe.types import Array, Columns


class ScaledCurve(Protocol):
    """As a `Smooth`, in the units of a `Scaling`. It is a dataclass of batched arrays."""

    @property
    def complexity(self) -> Array: ...

    @property
    def noise(self) -> Array: ...

    def tuning(self, span: Array) -> Mapping[str, Array]: ...

    def values(self, x: Array) -> Array: ...

    def variance(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class Univariate:
    """The `Smooth` that puts a scaled curve back in the data's units."""

    predictor: str
    scaling: Scaling
    curve: ScaledCurve

    @property
    def complexity(self) -> Array:
        return self.curve.complexity

    @property
    def noise(self) -> Array:
        return self.curve.noise

    @property
    def tuning(self) -> Mapping[str, Array]:
        return self.curve.tuning(self.scaling.span[:, 0])

    def values(self, x: Columns) -> Array:
        return self.scaling.level + self._evaluate(self.curve.values, x[self.predictor])

    def variance(self, x: Columns) -> Array:
        return self._evaluate(self.curve.variance, x[self.predictor])

    def _evaluate(self, function: Callable[[Array], Array], x: Array) -> Array:
        """A few columns at a time, so that the temporaries stay small."""
        result = np.empty((len(self.noise), x.shape[1]))
        for block in blocks(x.shape[1], CACHED // len(result)):
            result[:, block] = function(self.scaling.unit(x[:, block]))
        return result


def fit_univariate(
    fit: Callable[[Bins, int, bool], ScaledCurve],
    block_bins: int,
    predictor: str,
    scaling: Scaling,
    x: Array,
    y: Array,
    errors: Array | None,
    known_scale: bool,
) -> Univariate:
    """Calls `fit(bins, n, known_scale)` on members that have about `block_bins` bins in all."""
    (batch, n), bins = y.shape, summarise(scaling, x, y, errors)
    parts = [
        (block, fit(take(bins, block), n, known_scale))
        for block in blocks(batch, block_bins // bins.x.shape[1])
    ]
    return Univariate(predictor, scaling, assemble(parts, batch))
