"""The iterative solver that the user names, judged against the true minimum."""

from dataclasses import replace

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.fitting.fit import Note
from regpipe.fitting.minimum import Minimum
from regpipe.fitting.status import NO_MINIMUM, assignments, without_solver
from regpipe.fitting.task import Task
from regpipe.objective.stack import Linearised, Stack
from regpipe.objective.terms import Objective
from regpipe.seeds import stream
from regpipe.solvers.iteration import Point
from regpipe.solvers.local.descent import STEPS, Descent, gradient_descent, stochastic_descent
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.local.newton import newton
from regpipe.solvers.shared import Eliminated
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Flags

_SAME_DIGITS = 1e-7
_CLEARLY_WORSE = 1.0  # standard errors' worth of cost


def by_named_solver(found: Minimum, task: Task) -> tuple[Minimum, list[list[Note]]]:
    """Where the solver ends, and for each batch the doubts about that.

    With shared parameters it works on those, and each group's own follow them exactly.
    """
    stack, exact = found.stack, found.solutions[0]
    wanted = task.names_solver and exact.beta.size
    if not wanted or (task.refit and not _stops_early(task.spec)):
        return found, [[] for _ in found.solutions]
    if not stack.shared.any():
        solution, notes = _judged(stack.objectives[0], exact, found, task)
        return replace(found, solutions=[solution]), [notes]
    whole = Eliminated.of(stack, found.betas)
    outer, notes = _judged(whole, Solution.at(whole.start), found, task)
    # Such a fit is one, so a note on it holds for every group.
    texts = [(flags, note if isinstance(note, str) else note(0)) for flags, note in notes]
    spread: list[list[Note]] = [
        [(stack.spread(f)[k], text) for f, text in texts] for k in range(len(stack.data))
    ]
    return replace(found, solutions=whole.solutions(outer)), spread


def _judged(
    objective: Objective, exact: Solution, found: Minimum, task: Task
) -> tuple[Solution, list[Note]]:
    spec, stack, best = task.spec, found.stack, Point.of(objective, exact.beta)
    solution = _solve(objective, _start(objective, best, stack, spec), stack, task)
    if task.refit:
        return solution, []
    end = Point.of(objective, solution.beta)
    variance = stack.likelihood.scatter(Linearised(stack, found.betas)).dispersion
    excess = np.maximum(end.cost - best.cost - best.resolution, 0)
    gap = np.where(excess > 0, np.sqrt(2 * excess / variance), 0)  # in standard errors
    same = (np.abs(solution.beta - exact.beta) <= _SAME_DIGITS * np.abs(exact.beta)).all(axis=1)
    there = (same | (gap <= _allowed_gap(spec))) & (exact.stop == Stop.CONVERGED)
    # What counts is where a solver ended, not which of its rules ended it.
    solution = replace(solution, stop=np.where(there, Stop.CONVERGED, solution.stop), aim=best.beta)
    elsewhere = (solution.stop == Stop.CONVERGED) & ~same & ~(gap <= _CLEARLY_WORSE) & spec.search
    if spec.solver == "lm" and spec.search and not spec.max_iterations:
        # To the search, which uses this solver too, a start is only a hint.
        lost = elsewhere | ((solution.stop != Stop.CONVERGED) & (exact.stop == Stop.CONVERGED))
        abandoned = np.where(lost[:, None], solution.beta, np.nan) if lost.any() else None
        solution = solution.replaced(np.arange(len(lost)), exact, lost)
        solution, elsewhere = replace(solution, from_start=abandoned), np.zeros_like(lost)
    if exact.rival is not None:
        solution = replace(solution, rival=np.where(elsewhere[:, None], np.nan, exact.rival))
    if exact.unsure is not None:
        solution = replace(solution, unsure=exact.unsure & ~(end.cost < 0.99 * best.cost))
    # Standard errors mean nothing where the minimum passes through every point.
    noisy = (np.sqrt(best.cost) > 1e5 * best.rounding) & np.isfinite(gap)

    def remainder(i: int) -> str:
        at = assignments(objective.parameters.names, best.beta[i], stack.observed[0].model.linear)
        if noisy[i] and gap[i] > 0:
            return f"The minimum lies {gap[i]:.3g} standard errors away, at {at}."
        return f"Its cost is {end.cost[i]:.3g}; the minimum, at {at}, costs {best.cost[i]:.3g}."

    short = np.isin(solution.stop, [Stop.SMALL_STEP, Stop.ITERATION_LIMIT, Stop.STALLED])
    local = "The solver ended in a local minimum that is clearly not the lowest."
    endless = short & (exact.stop != Stop.CONVERGED) & spec.search & (task.max_iterations is None)
    return solution, [
        (elsewhere, f"{local} {without_solver(spec)}"),
        (((short & (end.cost >= best.cost)) | elsewhere) & ~endless, remainder),
        (endless, f"That alone will not do, as the search found no minimum either. {NO_MINIMUM}"),
    ]


def _stops_early(spec: FitSpec) -> bool:
    """Whether the user's settings make the descent's early stop a part of the estimator."""
    given = spec.learning_rate or spec.tolerance or spec.max_iterations
    return spec.solver in ("gd", "sgd") and bool(given)


def _allowed_gap(spec: FitSpec) -> float:
    """The standard errors by which a solver may miss, and still count as having arrived."""
    if spec.solver == "sgd":
        return 0.1
    return 0.01 if spec.tolerance else -1.0  # others are held to the digits of the minimum


def _solve(objective: Objective, start: Array, stack: Stack, task: Task) -> Solution:
    spec = task.spec
    if spec.solver == "lm":
        return levenberg_marquardt(objective, start, spec.max_iterations, trace=len(start) == 1)
    if spec.solver == "newton":
        return newton(objective, start, spec.max_iterations)
    settings = Descent(
        objective.n,
        _intercept(stack, start),
        spec.learning_rate,
        spec.learning_rate is None if spec.precondition is None else spec.precondition,
        spec.tolerance,
        spec.max_iterations or STEPS,
        spec.batch_size,
    )
    if spec.solver == "gd":
        return gradient_descent(objective, start, settings)
    return stochastic_descent(objective, start, settings, stream(task.seed, "sgd"))


def _intercept(stack: Stack, beta: Array) -> Flags:
    """Marks the first unbounded parameter that moves all points alike, if there is one."""
    if stack.shared.any():
        return np.zeros(beta.shape, bool)
    (term,) = stack.observed
    jacobian = term.model.linearise(term.x, beta)[1]
    level = (jacobian == jacobian[:, :, :1]).all(axis=2) & (jacobian[:, :, 0] != 0)
    level &= np.isinf(term.parameters.lower) & np.isinf(term.parameters.upper)
    return level & (level.cumsum(axis=1) == 1)


def _start(objective: Objective, best: Point, stack: Stack, spec: FitSpec) -> Array:
    # Where the variance follows the curve, a curve of zero may have no likelihood.
    from_zero = stack.observed[0].model.linear and not stack.likelihood.follows_curve
    start = np.zeros_like(best.beta) if from_zero else _displaced(objective, best, stack)
    for j, name in enumerate(objective.parameters.names):
        if name in spec.start:
            start[:, j] = spec.start[name]
    return objective.parameters.clip(start)


def _displaced(objective: Objective, best: Point, stack: Stack) -> Array:
    """A point well off the minimum, yet near enough for the model to be roughly linear."""
    beta, bounds = best.beta, objective.parameters
    terms = [term.approximation() for term in stack.observed]
    spread = stack.pooled([t.likelihood.residuals(t.y, t.y.mean(1, keepdims=True)) for t in terms])
    most = np.linalg.norm(spread, axis=1, keepdims=True) / np.linalg.norm(best.jacobian, axis=2)
    shift = -np.sign(beta) * np.fmin(np.abs(beta), most) / 2
    inside = bounds.clip(beta + shift) == beta + shift
    shift = bounds.clip(beta + np.where(inside, shift, -shift)) - beta
    for _ in range(20):
        foreseen = np.vecmat(shift, best.jacobian)
        surprise = objective.residuals(beta + shift) - best.residuals + foreseen
        near = np.vecdot(surprise, surprise) <= 0.1 * np.vecdot(foreseen, foreseen)
        if near.all():
            break
        shift[~near] /= 2
    return beta + shift
