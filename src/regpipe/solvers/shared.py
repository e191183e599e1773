"""Many groups with some parameters in common, at a cost linear in the groups.

For given shared parameters every group is fitted on its own. What remains is an objective in the
shared parameters alone, whose Jacobian is what the groups' own parameters cannot absorb: its
normal matrix is the Schur complement of the stacked problem's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regpipe.objective.stack import Stack, eliminate
from regpipe.objective.terms import Held, Objective
from regpipe.qr import invert, r_factor
from regpipe.solvers.local import descend
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Flags, Indices

_ITERATIONS = 200
_REACH = 0.1  # of a parameter: a longer Gauss-Newton step is not believed


def fit_own(objective: Objective, start: Array) -> Solution:
    """Each group's minimum, with all its parameters, when the shared ones stay at `start`."""
    own = ~objective.parameters.shared
    if not own.any():
        return Solution.at(start, steps=1)
    held = Held.of(objective, own, start)
    solution = descend(held, start[:, own], _ITERATIONS)
    return replace(solution, beta=held.whole(solution.beta), solver="lm")


def _within_reach(jacobian: Array, residuals: Array, beta: Array) -> Flags:
    """The parameters of a group with no minimum of its own that can still follow the shared ones.

    Another, such as a slope that has grown into a step, promises a gain that it never gives.
    """
    root = invert(r_factor(np.nan_to_num(jacobian))).root
    step = np.matvec(root, np.vecmat(np.matvec(jacobian, residuals), root))
    return np.abs(step) < _REACH * np.abs(beta)


@dataclass(frozen=True)
class Eliminated(Objective):
    """A stack's objective in its shared parameters. Each member has the points of all groups."""

    stack: Stack
    fits: Indices  # the fit of the stack that each member is
    starts: Sequence[Array]  # (fits, groups, p) for each batch: at the lowest deviance so far
    lowest: Array  # (fits,)
    floor: Array  # (fits,): the deviance that rounding alone may leave

    @classmethod
    def of(cls, stack: Stack, starts: Sequence[Array]) -> "Eliminated":
        """The starts of a fit agree in the shared parameters."""
        return cls(
            stack.observed[0].parameters.only(stack.shared),
            stack,
            np.arange(stack.fits),
            [start.reshape(stack.fits, -1, start.shape[1]).copy() for start in starts],
            np.full(stack.fits, np.inf),
            stack.total([term.rounding for term in stack.observed]),
        )

    @property
    def n(self) -> int:
        pairs = zip(self.stack.objectives, self.starts, strict=True)
        return sum(objective.n * start.shape[1] for objective, start in pairs)

    @property
    def linear(self) -> bool:
        objective = self.stack.objectives[0]
        return objective.linear and not objective.parameters.bounded

    @property
    def start(self) -> Array:
        return self.starts[0][self.fits, 0][:, self.stack.shared]

    def take(self, members: Indices) -> Self:
        return replace(self, fits=self.fits[members])

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        ends, residuals, columns = [], [], []
        for objective, solution in self._solved(beta):
            left, jacobian = objective.linearise(solution.beta)
            free = ~objective.parameters.at_bound(solution.beta)
            if (stuck := np.flatnonzero(solution.stop != Stop.CONVERGED)).size:
                own = jacobian[stuck] * (free[stuck] & ~self.stack.shared)[:, :, None]
                free[stuck] &= _within_reach(own, left[stuck], solution.beta[stuck])
            basis, common = eliminate(jacobian, self.stack.shared, free)
            left = left - np.vecmat(np.matvec(basis, left), basis)
            ends.append(solution.beta.reshape(len(beta), -1, len(self.stack.shared)))
            residuals.append(left.reshape(len(beta), -1))
            columns.append(common.swapaxes(0, 1).reshape(beta.shape[1], len(beta), -1))
        stacked = np.hstack(residuals)
        squares = np.vecdot(stacked, stacked)
        # The solver cannot tell what is rounding, since it sees only some of the parameters.
        stacked[squares <= self.floor[self.fits]] = 0
        lower = squares <= self.lowest[self.fits]
        self.lowest[self.fits[lower]] = squares[lower]
        for start, end in zip(self.starts, ends, strict=True):
            start[self.fits[lower]] = end[lower]
        return stacked, np.concatenate(columns, axis=2).swapaxes(0, 1)

    def solutions(self, outer: Solution) -> list[Solution]:
        """For each batch, given a solution in the shared parameters."""
        solutions = []
        stops, steps = self.stack.spread(outer.stop), self.stack.spread(outer.iterations)
        for (_, inner), stop, count in zip(self._solved(outer.beta), stops, steps, strict=True):
            stop = np.where(stop == Stop.CONVERGED, inner.stop, stop)
            solutions.append(Solution(outer.solver, inner.beta, stop, count + inner.iterations))
        return solutions

    def _solved(self, beta: Array) -> list[tuple[Objective, Solution]]:
        solved = []
        for objective, starts in zip(self.stack.objectives, self.starts, strict=True):
            groups, start = starts.shape[1], starts[self.fits]
            start[:, :, self.stack.shared] = beta[:, None]
            if not np.array_equal(self.fits, np.arange(len(starts))):
                objective = objective.take(
                    (self.fits[:, None] * groups + np.arange(groups)).ravel()
                )
            solved.append((objective, fit_own(objective, start.reshape(-1, start.shape[2]))))
        return solved


@dataclass(frozen=True)
class OtherGroups(Objective):
    """The term that all other groups of a fit add to one group's objective, each at its best."""

    whole: Eliminated
    rows: Indices  # (batch, 2): where each member's own residuals begin and end among the whole's

    @classmethod
    def of(cls, stack: Stack, betas: Sequence[Array], batch: int) -> "OtherGroups":
        """For the members of one batch of a single fit, about its minimum."""
        whole, members = Eliminated.of(stack, betas), np.arange(len(betas[batch]))
        whole.lowest.fill(-np.inf)  # so that every descent starts from the minimum
        sizes = [len(beta) * one.n for beta, one in zip(betas, stack.objectives, strict=True)]
        rows = sum(sizes[:batch]) + np.add.outer(members, [0, 1]) * stack.objectives[batch].n
        return cls(stack.observed[batch].parameters, whole.take(0 * members), rows)

    @property
    def n(self) -> int:
        return self.whole.n

    def take(self, members: Indices) -> Self:
        return replace(self, whole=self.whole.take(members), rows=self.rows[members])

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        shared, row = self.parameters.shared, np.arange(self.n)
        others = (row < self.rows[:, :1]) | (row >= self.rows[:, 1:])
        residuals, common = self.whole.linearise(beta[:, shared])
        jacobian = np.zeros((*beta.shape, self.n))
        jacobian[:, shared] = np.where(others[:, None], common, 0)
        return np.where(others, residuals, 0), jacobian


def solve_stack(
    stack: Stack, starts: Sequence[Array], max_iterations: int | None = None, rough: bool = False
) -> list[Solution]:
    """The minimum of a smooth objective downhill of the starts, for each batch."""
    if not stack.shared.any():
        pairs = zip(stack.objectives, starts, strict=True)
        return [descend(objective, start, max_iterations, rough) for objective, start in pairs]
    whole = Eliminated.of(stack, starts)
    outer = levenberg_marquardt(whole, whole.start, max_iterations or _ITERATIONS, rough=rough)
    return whole.solutions(outer)
