"""The unknowns of an objective."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from regpipe.types import Array, Flags

Bounds = Mapping[str, tuple[float | None, float | None]]


@dataclass(frozen=True)
class Parameters:
    """Arrays are (p,). A fixed parameter is not among them: it is a number in the model."""

    names: tuple[str, ...]
    lower: Array  # -inf where there is no bound
    upper: Array
    shared: Flags  # common to all groups; each group has its own of the others

    @classmethod
    def of(cls, names: Sequence[str], bounds: Bounds, shared: Collection[str] = ()) -> "Parameters":
        given = [bounds.get(name, (None, None)) for name in names]
        lower = np.array([-np.inf if low is None else low for low, _ in given], float)
        upper = np.array([np.inf if high is None else high for _, high in given], float)
        return cls(tuple(names), lower, upper, np.array([name in shared for name in names], bool))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    def only(self, chosen: Flags) -> "Parameters":
        names = tuple(compress(self.names, chosen))
        return Parameters(names, self.lower[chosen], self.upper[chosen], self.shared[chosen])

    def clip(self, beta: Array) -> Array:
        return np.minimum(np.maximum(beta, self.lower), self.upper)

    def at_bound(self, beta: Array) -> Flags:
        return (beta <= self.lower) | (beta >= self.upper)

    def blocked(self, beta: Array, direction: Array) -> Flags:
        """The parameters that a bound keeps from moving in this direction."""
        return np.where(direction > 0, beta >= self.upper, beta <= self.lower)
