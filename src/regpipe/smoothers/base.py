"""What a smoother gives back."""

from collections.abc import Mapping
from typing import Protocol

from regpipe.types import Array, Columns


class Smooth(Protocol):
    """A smoother fitted to a batch. Columns of `x` are (batch, m), or (1, m) for all members."""

    @property
    def complexity(self) -> Array:
        """The effective number of parameters: the trace of the smoothing matrix, (batch,)."""

    @property
    def noise(self) -> Array:
        """The variance of a point of weight one: 1 where the error bars are absolute, (batch,)."""

    @property
    def tuning(self) -> Mapping[str, Array]:
        """What it chose, such as `bandwidth`, by name; each (batch,)."""

    def values(self, x: Columns) -> Array:
        """(batch, m); finite everywhere, in gaps and outside the data too."""

    def variance(self, x: Columns) -> Array:
        """The expected squared error of `values`, smoothing bias included, (batch, m)."""
