"""What a solver is given, and what it gives back."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

from regpipe.batches import take
from regpipe.models.base import Model
from regpipe.objective.noise import Noise
from regpipe.types import Array, Columns, Flags, Indices


@dataclass(frozen=True)
class Problem:
    """A batch of problems: make the whitened residuals of `y` about the model small.

    Local solvers use only the bounds and the methods, so a subclass can redefine the residuals.
    """

    model: Model
    x: Columns  # each (batch, n), or (1, n) if all members share it
    y: Array  # likewise
    noise: Noise
    lower: Array  # (p,), -inf where there is no bound
    upper: Array

    def residuals(self, beta: Array) -> Array:
        """whiten(y - f), (batch, n)."""
        return self.noise.whiten(self.y - self.model.values(self.x, beta))

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        """The residuals, and the whitened Jacobian of f (not of the residuals), (batch, p, n)."""
        values, jacobian = self.model.linearise(self.x, beta)
        return self.noise.whiten(self.y - values), self.noise.whiten(jacobian)

    def take(self, members: Indices) -> Self:
        return replace(
            self,
            model=self.model.take(members),
            x={name: take(column, members) for name, column in self.x.items()},
            y=take(self.y, members),
            noise=self.noise.take(members),
        )


class Stop(IntEnum):
    CONVERGED = 0
    SMALL_STEP = 1  # the steps fell under the user's tolerance, short of the minimum
    ITERATION_LIMIT = 2
    STALLED = 3  # no step lowers the cost, yet this is no minimum
    DIVERGED = 4
    NOT_FINITE = 5  # the model has no finite value at any start


@dataclass(frozen=True)
class Trace:
    """The path of a batch of one, from its start. A long path is thinned."""

    steps: Array  # (k,)
    cost: Array  # (k,): half the sum of squares
    beta: Array  # (k, p)


@dataclass(frozen=True)
class Solution:
    solver: str
    beta: Array  # (batch, p)
    stop: Indices  # (batch,) of Stop
    iterations: Indices  # (batch,)
    trace: Trace | None = None
    rival: Array | None = None  # (batch, p): a distinct minimum that fits about as well, or NaN
    unsure: Flags | None = None  # (batch,): the search may well have missed a lower minimum
    from_start: Array | None = None  # (batch, p): where `start` led, if that was beaten, or NaN
    r_factor: Array | None = None  # (batch, p + 1, p + 1): R of [J, residuals], if at hand
