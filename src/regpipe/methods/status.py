"""Whether the numbers of a fit can be trusted, and if not, why and what to do."""

import numpy as np

from regpipe.errors import listing
from regpipe.inference.fit import Estimate, Fit
from regpipe.methods.task import Task
from regpipe.models.linear import Linear
from regpipe.solvers.problem import Stop
from regpipe.types import Array, Flags

STOPPED_SHORT = {
    Stop.SMALL_STEP: "The solver stopped short of the minimum after {steps} steps, because its "
    "steps fell under the tolerance. Lower `tolerance`, or remove `solver`.",
    Stop.ITERATION_LIMIT: "The solver stopped short of a minimum at its limit of {steps} steps. "
    "Raise `max_iterations`; if the parameters keep growing, add `bounds` or simplify the `model`.",
    Stop.STALLED: "The solver stopped short of a minimum after {steps} steps, unable to lower "
    "the cost. Give a `start` or `bounds`, or simplify the `model`.",
}
FAILED = {
    Stop.DIVERGED: "The solver diverged: its steps raised the cost without limit. "
    "Lower `learning_rate`, or remove it to have one chosen.",
    Stop.NOT_FINITE: "The model has no finite value on these data at any parameters tried. "
    "Check the `model` for logarithms, roots or divisions that a row breaks, or give a `start`.",
}
UNSURE = (
    "The search may have missed the lowest minimum: the best that it found leaves a pattern in "
    "the residuals, and retries ended elsewhere. Give a `start` or `bounds`, or check the `model`."
)


def with_status(fit: Fit, task: Task) -> Fit:
    estimate = fit.estimate
    assert estimate is not None
    solution = estimate.solution
    for stop, message in FAILED.items():
        fit = fit.failing(solution.stop == stop, message)
    if task.refit:
        return fit
    short = np.isin(solution.stop, list(STOPPED_SHORT))
    fit = fit.doubting(
        short, lambda i: STOPPED_SHORT[solution.stop[i]].format(steps=solution.iterations[i])
    )
    fit = _with_rival(_with_undetermined(_with_bounds(fit, estimate), estimate), estimate)
    return fit if solution.unsure is None else fit.doubting(solution.unsure, UNSURE)


def _with_bounds(fit: Fit, estimate: Estimate) -> Fit:
    beta, problem = estimate.solution.beta, estimate.problem
    held = (beta <= problem.lower) | (beta >= problem.upper)
    return fit.doubting(
        held.any(axis=1),
        lambda i: (
            f"The fit ends at a bound of {_named(estimate, held[i])}, so its errors are not "
            "reliable. Widen `bounds`, or set the value under `fixed`."
        ),
    )


def _with_undetermined(fit: Fit, estimate: Estimate) -> Fit:
    covariance = estimate.covariance
    deficient = covariance.rank < covariance.root.shape[1]
    if not deficient.any():
        return fit
    free = np.isinf(estimate.errors)
    return fit.doubting(
        deficient,
        lambda i: (
            f"The data leave {_named(estimate, free[i])} undetermined: other values give the "
            "same curve. Set one under `fixed`, or remove it from the `model`."
        ),
    )


def _with_rival(fit: Fit, estimate: Estimate) -> Fit:
    rival = estimate.solution.rival
    if rival is None:
        return fit
    return fit.doubting(
        np.isfinite(rival).all(axis=1),
        lambda i: (
            f"A rival minimum fits about as well, at {assignments(estimate, rival[i])}. "
            "Choose between them with `bounds`, or add data."
        ),
    )


def assignments(estimate: Estimate, beta: Array) -> str:
    names = estimate.problem.model.parameters
    if isinstance(estimate.problem.model, Linear):  # its parameters may be named "1" or "x^2"
        return "(" + ", ".join(f"{value:.4g}" for value in beta) + ")"
    return ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, beta, strict=True))


def _named(estimate: Estimate, chosen: Flags) -> str:
    return listing(np.array(estimate.problem.model.parameters)[chosen], most=12)
