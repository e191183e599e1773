"""What a fit keeps of the search that proposed its formula."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from regpipe.objective.curve import Curve
from regpipe.types import Array, Columns, Indices


@dataclass(frozen=True)
class Alternative:
    """Another formula, fitted to the same points."""

    model: str
    curve: Curve
    weight: float  # its share of the belief in all of them
    close: bool  # the data cannot tell it from the proposal


@dataclass(frozen=True)
class Proposal:
    tried: int  # formulas
    own: Alternative | None = None  # groups have neither this nor the rest
    others: Sequence[Alternative] = ()
    # From each point's fold, its prediction by the formula that the other folds choose.
    held_out: Callable[[Indices], Array] | None = None


@dataclass(frozen=True)
class Averaged:
    """A curve whose error allows for the formulas that might have been chosen in its place.

    It is the root mean square about this curve of each one's estimate and error, after Buckland.
    """

    curve: Curve
    own: Curve  # the same formula, fitted as the others were
    others: Sequence[Alternative]

    def values(self, x: Columns) -> Array:
        return self.curve.values(x)

    def std(self, x: Columns) -> Array:
        values, own, variance = self.own.values(x), self.own.std(x) ** 2, self.curve.std(x) ** 2
        for other in self.others:
            added = (other.curve.values(x) - values) ** 2 + np.fmax(
                other.curve.std(x) ** 2 - own, 0
            )
            variance = variance + other.weight * np.nan_to_num(added, posinf=0)
        return np.sqrt(variance)
