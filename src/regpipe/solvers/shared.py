"""Least squares over many groups with some parameters in common, at a cost linear in the groups.

For given shared parameters every group is fitted on its own. What remains is a problem in the
shared parameters alone, whose Jacobian is what the groups' own parameters cannot absorb: its
normal matrix is the Schur complement of the stacked problem's.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from regpipe.models.linear import Linear
from regpipe.qr import augmented_r, invert, orthonormal
from regpipe.solvers.batches import is_unbounded
from regpipe.solvers.lm import levenberg_marquardt
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.types import Array, Flags, Indices

_ROUNDING = 2e-15
_ABSORBED = 1e-12  # what is left of a shared column below this share is rounding


@dataclass(frozen=True)
class _Own(Problem):
    """The problem in each group's own parameters. The bounds are those of these alone."""

    shared: Flags  # (p,)
    common: Array  # the values of the shared parameters

    def whole(self, own: Array) -> Array:
        beta = np.empty((len(own), len(self.shared)))
        beta[:, self.shared], beta[:, ~self.shared] = self.common, own
        return beta

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        residuals, jacobian = super().linearise(self.whole(beta))
        return residuals, jacobian[:, ~self.shared]


def within(problem: Problem, chosen: Flags) -> Problem:
    """With the bounds of some parameters alone."""
    return replace(problem, lower=problem.lower[chosen], upper=problem.upper[chosen])


def fit_own(problem: Problem, shared: Flags, common: Array, start: Array) -> Solution:
    """Each group's minimum, with all its parameters, when the shared ones are `common`."""
    own = _Own(**vars(within(problem, ~shared)), shared=shared, common=common)
    beta = start[:, ~shared]
    if beta.size and not (isinstance(problem.model, Linear) and is_unbounded(own)):
        solution = levenberg_marquardt(own, beta, max_iterations=200)
        return replace(solution, beta=own.whole(solution.beta))
    if beta.size:
        factor = augmented_r(*own.linearise(beta)[::-1])
        beta = beta + np.matvec(invert(factor[:, :-1, :-1]).root, factor[:, :-1, -1])
    count = len(beta)
    return Solution("lm", own.whole(beta), np.full(count, Stop.CONVERGED), np.ones(count, np.intp))


def rounding_floor(batches: list[Problem]) -> float:
    """The sum of squares that rounding alone may leave."""
    return sum(float(((_ROUNDING * one.noise.whiten(one.y)) ** 2).sum()) for one in batches)


def eliminate(jacobian: Array, shared: Flags, free: Flags | bool = True) -> tuple[Array, Array]:
    """The orthonormal basis of each group's `free` own columns, and the shared ones less that."""
    own, common = (jacobian * np.expand_dims(free, -1))[:, ~shared], jacobian[:, shared]
    if shared.all():
        return own, common
    basis = orthonormal(own)
    left = common - (common @ basis.mT) @ basis
    left -= (left @ basis.mT) @ basis  # twice, since the basis is orthonormal only to rounding
    real = np.vecdot(left, left) > _ABSORBED**2 * np.vecdot(common, common)
    return basis, left * real[:, :, None]


@dataclass(frozen=True)
class _Common(Problem):
    """The problem in the shared parameters: a batch of one, with the points of all groups."""

    batches: list[Problem]
    shared: Flags
    floor: float
    starts: list[Array]  # the groups' parameters at the lowest cost so far
    lowest: list[float] = field(default_factory=lambda: [np.inf])

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        ends, residuals, columns = [], [], []
        for problem, start in zip(self.batches, self.starts, strict=True):
            end = fit_own(problem, self.shared, beta[0], start).beta
            left, jacobian = problem.linearise(end)
            free = (end > problem.lower) & (end < problem.upper)
            basis, common = eliminate(jacobian, self.shared, free)
            ends.append(end)
            residuals.append((left - np.vecmat(np.matvec(basis, left), basis)).ravel())
            columns.append(common.swapaxes(0, 1).reshape(beta.size, -1))
        stacked = np.concatenate(residuals)
        if stacked @ stacked <= self.floor:  # the solver cannot tell, seeing only some parameters
            stacked.fill(0)
        if stacked @ stacked <= self.lowest[0]:
            self.lowest[0], self.starts[:] = stacked @ stacked, ends
        return stacked[None], np.concatenate(columns, axis=1)[None]

    def take(self, members: Indices) -> Self:
        return self


def solve_shared(
    batches: list[Problem], shared: Flags, starts: list[Array], max_iterations: int | None = None
) -> list[Solution]:
    """The minimum downhill of the starts, which agree in the shared parameters."""
    y = np.concatenate([problem.y.ravel() for problem in batches])[None]
    stacked = replace(within(batches[0], shared), y=y)
    common = _Common(
        **vars(stacked),
        batches=batches,
        shared=shared,
        floor=rounding_floor(batches),
        starts=list(starts),
    )
    outer = levenberg_marquardt(common, starts[0][:1, shared], max_iterations or 200)
    solutions = []
    for problem, start in zip(batches, common.starts, strict=True):
        inner = fit_own(problem, shared, outer.beta[0], start)
        stop = inner.stop if outer.stop[0] == Stop.CONVERGED else outer.stop.repeat(len(start))
        solutions.append(Solution("lm", inner.beta, stop, outer.iterations + inner.iterations))
    return solutions
