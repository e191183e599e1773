"""What the simpler solvers share: their state, the loop, its path, and the test of convergence."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

import numpy as np

from regpipe.objective.terms import Objective
from regpipe.qr import invert, r_factor
from regpipe.results import SolverPath
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Flags, Indices

RUNNING = -1
EPSILON = float(np.finfo(float).eps)
_MOST_TRACED = 600


@dataclass
class Record:
    """Arrays, or records of them, that all have the batch as their first axis."""

    def __getitem__(self, members: Indices) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[members] for f in fields(self)})

    def where(self, kept: Flags, other: Self) -> Self:
        """With the `kept` members of the other."""
        if kept.all():
            return other
        mixed: dict[str, Any] = {}
        for name, new in vars(other).items():
            mixed[name] = np.where(kept.reshape(-1, *[1] * (new.ndim - 1)), new, vars(self)[name])
        return replace(self, **mixed)


@dataclass
class Point(Record):
    beta: Array
    cost: Array
    residuals: Array
    jacobian: Array

    @classmethod
    def of(cls, objective: Objective, beta: Array) -> "Point":
        """Its cost is half the sum of squares."""
        residuals, jacobian = objective.linearise(beta)
        finite = np.isfinite(np.matvec(jacobian, residuals)).all(axis=1)
        cost = np.where(finite, np.vecdot(residuals, residuals) / 2, np.inf)
        return cls(beta, cost, residuals, jacobian)

    @property
    def downhill(self) -> Array:
        return np.matvec(self.jacobian, self.residuals)

    @property
    def rounding(self) -> Array:
        """The length by which rounding the parameters alone moves the curve."""
        lengths = np.sqrt(np.vecdot(self.jacobian, self.jacobian))
        return EPSILON * np.vecdot(np.abs(self.beta), lengths)

    @property
    def resolution(self) -> Array:
        """The least change of the cost that is more than rounding."""
        noise = 4 * self.rounding
        return 1e-13 * self.cost + noise * (noise + np.sqrt(2 * self.cost))

    def converged(self, objective: Objective, n: int, precision: float) -> Flags:
        """Whether the minimum lies within `precision` standard errors, as Gauss-Newton sees it."""
        downhill = self.downhill
        free = ~objective.parameters.blocked(self.beta, downhill)
        root = invert(r_factor(self.jacobian * free[:, :, None])).root
        distance = np.linalg.norm(np.vecmat(downhill * free, root), axis=1)
        return distance <= precision * np.sqrt(2 * self.cost / n) + 16 * self.rounding


@dataclass
class State(Record):
    """What a solver remembers of each member."""

    point: Point
    steps: Indices


AnyState = TypeVar("AnyState", bound=State)
AnyObjective = TypeVar("AnyObjective", bound=Objective)


def iterate(
    solver: str,
    objective: AnyObjective,
    state: AnyState,
    limit: int,
    advance: Callable[[AnyObjective, AnyState], Indices],
) -> Solution:
    """Calls `advance`, which changes the state and says who stops, until every member has."""
    members = np.arange(len(state.steps))
    beta, stops, steps = state.point.beta.copy(), np.empty_like(members), np.empty_like(members)
    stop = np.where(np.isfinite(state.point.cost), RUNNING, Stop.NOT_FINITE)
    path = []
    while True:
        if len(beta) == 1:
            path.append((state.steps[0], state.point.cost[0], state.point.beta[0]))
        done = (stop != RUNNING) | (state.steps >= limit)
        if done.any():
            ended = members[done]
            beta[ended], steps[ended] = state.point.beta[done], state.steps[done]
            stops[ended] = np.where(stop == RUNNING, Stop.ITERATION_LIMIT, stop)[done]
            if done.all():
                return Solution(solver, beta, stops, steps, _thinned(path) if path else None)
            left = np.flatnonzero(~done)
            members, objective, state = members[left], objective.take(left), state[left]
        stop = advance(objective, state)


def no_steps(beta: Array) -> Indices:
    return np.zeros(len(beta), np.intp)


def _thinned(path: list[tuple[int, float, Array]]) -> SolverPath:
    if len(path) > _MOST_TRACED:  # enough points are kept for an even axis and a logarithmic one
        spaced = (space(1, len(path), _MOST_TRACED // 2) for space in (np.linspace, np.geomspace))
        path = [path[k - 1] for k in np.unique(np.rint([*spaced]).astype(int))]
    steps, cost, beta = (np.array(part, dtype=float) for part in zip(*path, strict=True))
    kept = np.isfinite(cost) & (np.diff(steps, append=np.inf) > 0)
    return SolverPath(steps[kept], cost[kept], beta[kept])
