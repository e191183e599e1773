"""Least squares by the iterative solver that the user names, judged against the true minimum."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.inference.fit import Fit
from regpipe.methods.status import assignments
from regpipe.methods.task import Task
from regpipe.models.linear import Linear
from regpipe.qr import r_factor
from regpipe.seeds import stream
from regpipe.solvers.descent import STEPS, Descent, gradient_descent, stochastic_descent
from regpipe.solvers.lm import levenberg_marquardt
from regpipe.solvers.newton import newton
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.walk import State, blur, rounding, state_at
from regpipe.types import Array, Flags

_SAME_DIGITS = 1e-7
_CLEARLY_WORSE = 1.0  # standard errors' worth of cost


def fit_by_solver(
    problem: Problem, exact: Solution, task: Task, sum_up: Callable[[Solution], Fit]
) -> Fit:
    """The fit by `solver`. `exact` is the minimum; `sum_up` makes a fit of any solution."""
    spec = task.spec
    named = spec.solver not in ("auto", "direct") and problem.model.parameters
    if not named or (task.refit and not _stops_early(spec)):
        return sum_up(exact)
    best = state_at(problem, exact.beta)
    solution = _solve(problem, _start(problem, best, spec), task)
    if task.refit:
        return sum_up(solution)
    end, variance = state_at(problem, solution.beta), sum_up(exact).scale ** 2
    excess = np.maximum(end["cost"] - best["cost"] - blur(best), 0)
    gap = np.where(excess > 0, np.sqrt(2 * excess / variance), 0)  # in standard errors
    same = (np.abs(solution.beta - exact.beta) <= _SAME_DIGITS * np.abs(exact.beta)).all(axis=1)
    there = (same | (gap <= _allowed_gap(spec))) & (exact.stop == Stop.CONVERGED)
    # What counts is where a solver ended, not which of its rules ended it.
    solution = replace(solution, stop=np.where(there, Stop.CONVERGED, solution.stop))
    elsewhere = (solution.stop == Stop.CONVERGED) & ~same & ~(gap <= _CLEARLY_WORSE) & spec.search
    if spec.solver == "lm" and spec.search and not spec.max_iterations:
        # To the search, which uses this solver too, a start is only a hint.
        lost = elsewhere | ((solution.stop != Stop.CONVERGED) & (exact.stop == Stop.CONVERGED))
        solution, elsewhere = _mended(solution, exact, lost), np.zeros_like(lost)
    if exact.rival is not None:
        solution = replace(solution, rival=np.where(elsewhere[:, None], np.nan, exact.rival))
    if exact.unsure is not None:
        solution = replace(solution, unsure=exact.unsure & ~(end["cost"] < 0.99 * best["cost"]))
    fit = _with_gap(sum_up(solution), best, end["cost"], gap, elsewhere)
    aim = {"exact_beta": exact.beta, "exact_cost": best["cost"], "condition": _condition(best)}
    return replace(fit, details={**fit.details, **aim})


def _stops_early(spec: FitSpec) -> bool:
    """Whether the user's settings make the descent's early stop a part of the estimator."""
    given = spec.learning_rate or spec.tolerance or spec.max_iterations
    return spec.solver in ("gd", "sgd") and bool(given)


def _allowed_gap(spec: FitSpec) -> float:
    """The standard errors by which a solver may miss, and still count as having arrived."""
    if spec.solver == "sgd":
        return 0.1
    return 0.01 if spec.tolerance else -1.0  # others are held to the digits of the minimum


def _solve(problem: Problem, start: Array, task: Task) -> Solution:
    spec = task.spec
    if spec.solver == "lm":
        return levenberg_marquardt(problem, start, spec.max_iterations, trace=len(start) == 1)
    if spec.solver == "newton":
        return newton(problem, start, spec.max_iterations)
    settings = Descent(
        spec.learning_rate,
        spec.learning_rate is None if spec.precondition is None else spec.precondition,
        spec.tolerance,
        spec.max_iterations or STEPS,
        spec.batch_size,
    )
    if spec.solver == "gd":
        return gradient_descent(problem, start, settings)
    return stochastic_descent(problem, start, settings, stream(task.seed, "sgd"))


def _start(problem: Problem, best: State, spec: FitSpec) -> Array:
    linear = isinstance(problem.model, Linear)
    start = np.zeros_like(best["beta"]) if linear else _displaced(problem, best)
    for j, name in enumerate(problem.model.parameters):
        if name in spec.start:
            start[:, j] = spec.start[name]
    return np.clip(start, problem.lower, problem.upper)


def _displaced(problem: Problem, best: State) -> Array:
    """A point well off the minimum, yet near enough for the model to be roughly linear."""
    beta, jacobian = best["beta"], best["jacobian"]
    spread = problem.noise.whiten(problem.y - problem.y.mean(axis=1, keepdims=True))
    reach = np.linalg.norm(spread, axis=1, keepdims=True) / np.linalg.norm(jacobian, axis=2)
    shift = -np.sign(beta) * np.fmin(np.abs(beta), reach) / 2
    inside = (beta + shift >= problem.lower) & (beta + shift <= problem.upper)
    shift = np.clip(beta + np.where(inside, shift, -shift), problem.lower, problem.upper) - beta
    for _ in range(20):
        foreseen = np.vecmat(shift, jacobian)
        surprise = problem.residuals(beta + shift) - best["residuals"] + foreseen
        near = np.vecdot(surprise, surprise) <= 0.1 * np.vecdot(foreseen, foreseen)
        if near.all():
            break
        shift[~near] /= 2
    return beta + shift


def _mended(solution: Solution, exact: Solution, lost: Flags) -> Solution:
    if not lost.any():
        return solution
    return replace(
        solution,
        beta=np.where(lost[:, None], exact.beta, solution.beta),
        stop=np.where(lost, exact.stop, solution.stop),
        iterations=np.where(lost, exact.iterations, solution.iterations),
        trace=exact.trace,
        from_start=np.where(lost[:, None], solution.beta, np.nan),
    )


def _with_gap(fit: Fit, best: State, cost: Array, gap: Array, elsewhere: Flags) -> Fit:
    estimate = fit.estimate
    assert estimate is not None
    # Standard errors mean nothing where the minimum passes through every point.
    noisy = (np.sqrt(best["cost"]) > 1e5 * rounding(best)) & np.isfinite(gap)

    def remainder(i: int) -> str:
        at = assignments(estimate, best["beta"][i])
        if noisy[i] and gap[i] > 0:
            return f"The minimum lies {gap[i]:.3g} standard errors away, at {at}."
        return f"Its cost is {cost[i]:.3g}; the minimum, at {at}, costs {best['cost'][i]:.3g}."

    fit = fit.doubting(
        elsewhere,
        "The solver ended in a local minimum that is clearly not the lowest. "
        "Give another `start`, or remove `solver`.",
    )
    short = np.isin(estimate.solution.stop, [Stop.SMALL_STEP, Stop.ITERATION_LIMIT, Stop.STALLED])
    return fit.doubting((short & (cost >= best["cost"])) | elsewhere, remainder)


def _condition(best: State) -> Array:
    strengths = np.linalg.svdvals(np.nan_to_num(r_factor(best["jacobian"]), posinf=0, neginf=0))
    return strengths[:, 0] / strengths[:, -1]
