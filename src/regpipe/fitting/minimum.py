"""The minimum of a stack: the choice of solver, and the loop that fits the noise along with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regpipe.fitting.task import Task
from regpipe.objective.likelihoods.base import Likelihood, Scatter
from regpipe.objective.likelihoods.robust import Huber
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Linearised, Stack
from regpipe.qr import ROUNDING
from regpipe.solvers.breaks import with_breaks_at_rest
from regpipe.solvers.local.huber import solve_huber
from regpipe.solvers.quantile.coupled import solve_coupled
from regpipe.solvers.quantile.nonlinear import solve_quantile
from regpipe.solvers.shared import solve_stack
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Flags

_ROUNDS, _ROUGH_ROUNDS = 50, 30
_ROUGH = 1e-3  # in chi-squared: the move of the curve at which a refit is settled
_UNSETTLED = 1e-4  # and that at which a fit is doubted

Descend = Callable[[Observed, Array], Solution]


@dataclass(frozen=True)
class Minimum:
    stack: Stack
    solutions: Sequence[Solution]  # for each batch
    unsettled: Flags | bool = False  # for each fit: the noise and the curve did not agree

    @property
    def betas(self) -> list[Array]:
        return [solution.beta for solution in self.solutions]


def robust_solver(likelihood: Likelihood, task: Task) -> Descend | None:
    """The fast path for a robust loss on its own, which needs no loop for the scale."""
    if likelihood.quantile is not None:
        limit = task.max_iterations
        return partial(solve_quantile, quantile=likelihood.quantile, max_iterations=limit)
    if isinstance(likelihood, Huber):
        return partial(solve_huber, max_iterations=task.max_iterations, rough=task.refit)
    return None


def descend(stack: Stack, starts: Sequence[Array], task: Task) -> list[Solution]:
    """The minimum downhill of the starts, with the noise as it stands."""
    if (quantile := stack.likelihood.quantile) is not None:
        return solve_coupled(stack, starts, quantile, task.max_iterations, task.refit)
    solutions = solve_stack(stack, starts, task.max_iterations, task.refit)
    if stack.shared.any() or task.max_iterations:
        return solutions
    return list(map(with_breaks_at_rest, stack.observed, stack.objectives, solutions))


def settle(found: Minimum, task: Task, exact: bool) -> Minimum:
    """Fits the noise to the curve and the curve under that noise, in turn.

    `exact` says that `found` is a minimum of the stack's objective already, and not only a start.
    """
    stack, solutions = found.stack, found.solutions
    broken = [np.isin(solution.stop, (Stop.NOT_FINITE, Stop.DIVERGED)) for solution in solutions]
    moving, shift = stack.total(broken) == 0, np.zeros(stack.fits)
    rounds, betas = _ROUGH_ROUNDS if task.refit else _ROUNDS, found.betas
    for done in range(1, 2 * rounds + 1):
        at = Linearised(stack, betas)
        stack = _updated(at, moving)
        if exact and (stack is at.stack or _own_solver(stack, task)):
            return Minimum(stack, solutions)
        last = stack is at.stack or stack.likelihood.settles_at_once(at)
        # On many rows each step counts, and the next round takes any that this one leaves out.
        each = task if last or not stack.observed[0].long else replace(task, refit=True)
        pairs = zip(solutions, descend(stack, at.betas, each), stack.spread(moving), strict=True)
        solutions = [old.continued(new, moved) for old, new, moved in pairs]
        if last:
            return Minimum(stack, solutions)
        betas = [solution.beta for solution in solutions]
        shift = _shift(at, Linearised(stack, betas))
        rough = (
            task.refit and not stack.objectives[0].linear
        )  # a linear round costs next to nothing
        moving &= shift > (_ROUGH if rough else stack.likelihood.tolerance)
        if done == rounds:
            moving &= shift > _UNSETTLED
        if not moving.any():
            break
        if done >= rounds:  # a poor model can swing between two curves, which half steps damp
            steps = zip(at.betas, betas, stack.spread(moving), strict=True)
            betas = [np.where(on[:, None], (old + new) / 2, new) for old, new, on in steps]
    return Minimum(stack, solutions, moving & (shift > _UNSETTLED))


def _own_solver(stack: Stack, task: Task) -> bool:
    return not stack.coupled and robust_solver(stack.likelihood, task) is not None


def _updated(at: Linearised, moving: Flags) -> Stack:
    """The same stack if it has nothing to fit but the curve."""
    stack = at.stack
    if (likelihoods := stack.likelihood.updated(at, moving)) is not None:
        stack = stack.with_likelihoods(likelihoods)
    if stack.priors and not stack.likelihood.known_scale:
        stack = weighed(Linearised(stack, at.betas))
    return stack


def weighed(at: Linearised) -> Stack:
    """With the scatter that priors are weighed against. Iterated, it is MacKay's fixed point."""
    stack, found = at.stack, at.stack.likelihood.scatter(at)
    if stack.likelihood.known_scale:
        return replace(stack, scatter=found)
    size = np.sqrt(stack.total([term.rounding for term in stack.observed]) / stack.n) / ROUNDING
    size = np.where(size > 0, size, 1)
    # With no spare points the scatter can vanish, and the priors would vanish with it.
    least = size * (ROUNDING if stack.n > stack.unknowns else 1e-3)
    unknown = np.isnan(found.error_scale) & (stack.scatter is None)
    error = np.where(unknown, size, np.fmax(found.error_scale, least))
    dispersion = np.where(error == found.error_scale, found.dispersion, error**2)
    return replace(stack, scatter=Scatter(found.scale, found.dof, error, dispersion))


def _moved(term: Observed, old: Array, new: Array) -> Array:
    """The squares of the whitened change of the curve; by R where that is exact."""
    if term.linear:
        return np.matvec(term.r_factor(new)[:, :-1, :-1], new - old) ** 2
    values = term.values(new)
    return term.likelihood.noise_at(values).whiten(values - term.values(old)) ** 2


def _shift(before: Linearised, after: Linearised) -> Array:
    """How far each fit has moved in a round, in chi-squared."""
    stack = after.stack
    moved = stack.total(list(map(_moved, stack.observed, before.betas, after.betas)))
    rounding = stack.total([term.rounding for term in stack.observed])
    shift = np.maximum(moved - rounding, 0) / stack.likelihood.dispersion(after)
    if stack.scatter is None or before.stack.scatter is None:
        return shift
    return np.fmax(shift, np.log(stack.scatter.error_scale / before.stack.scatter.error_scale) ** 2)
