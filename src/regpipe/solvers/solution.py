"""What a solver gives back."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from regpipe.objective.terms import Objective
from regpipe.results import SolverPath
from regpipe.types import Array, Flags, Indices

_CLEARLY = 1 - 1e-8  # of a sum of squares; a smaller gain is the solver's tolerance


class Stop(IntEnum):
    CONVERGED = 0
    SMALL_STEP = 1  # the steps fell under the user's tolerance, short of the minimum
    ITERATION_LIMIT = 2
    STALLED = 3  # no step lowers the cost, yet this is no minimum
    DIVERGED = 4
    NOT_FINITE = 5  # the model has no finite value at any start


@dataclass(frozen=True)
class Solution:
    solver: str
    beta: Array  # (batch, p)
    stop: Indices  # (batch,) of Stop
    iterations: Indices  # (batch,)
    path: SolverPath | None = None  # of a batch of one; its cost is half the sum of squares
    rival: Array | None = None  # (batch, p): a distinct minimum that fits about as well, or NaN
    unsure: Flags | None = None  # (batch,): the search may well have missed a lower minimum
    from_start: Array | None = None  # (batch, p): where `start` led, if that was beaten, or NaN
    aim: Array | None = None  # (batch, p): the true minimum, if the user named the solver

    @classmethod
    def at(cls, beta: Array, solver: str = "lm", steps: int = 0) -> "Solution":
        """These parameters as they stand."""
        stop = np.where(np.isfinite(beta).all(axis=1), Stop.CONVERGED, Stop.NOT_FINITE)
        return cls(solver, beta, stop, np.full(len(beta), steps))

    def replaced(
        self, members: Indices, other: "Solution", chosen: Flags | slice = slice(None)
    ) -> "Solution":
        """With the `chosen` of `other`, which is a solution for these members."""
        beta, stop, iterations = self.beta.copy(), self.stop.copy(), self.iterations.copy()
        places = members[chosen]
        beta[places], stop[places] = other.beta[chosen], other.stop[chosen]
        iterations[places] = other.iterations[chosen]
        path = other.path if 0 in places else self.path
        return replace(self, beta=beta, stop=stop, iterations=iterations, path=path)

    def take(self, members: Indices) -> "Solution":
        arrays: dict[str, Any] = {
            k: v[members] for k, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **arrays)

    def or_lower(self, objective: Objective, members: Indices, other: "Solution") -> "Solution":
        """With those of `other` that have a lower minimum. `objective` is of these members."""
        lower = objective.squares(other.beta) < _CLEARLY * objective.squares(self.beta[members])
        return self.replaced(members, other, lower) if lower.any() else self

    def continued(self, other: "Solution", moved: Flags | bool = True) -> "Solution":
        """Where a further descent ended, with what the search found before it."""
        # A direct solution owes nothing to the steps before it.
        steps = (
            other.iterations
            if other.solver == "direct"
            else self.iterations + moved * other.iterations
        )
        return replace(
            self, solver=other.solver, beta=other.beta, stop=other.stop, iterations=steps, path=None
        )
