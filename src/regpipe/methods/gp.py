"""Any model as the mean, with the covariance of its errors fitted too.

The kernel is tuned on the model's linearisation, and the model is refitted under that kernel, in
turn. A linear model with no bounds needs one round.
"""

from dataclasses import replace

import numpy as np

from regpipe.errors import InputError, TooFewPointsError
from regpipe.gp.correlated import Correlated, KernelCovariance
from regpipe.gp.deviance import ProfiledDeviance
from regpipe.gp.kernel_model import MOST_LENGTHS
from regpipe.gp.tuning import tune
from regpipe.inference.fit import Fit
from regpipe.limits import DENSE_ROWS
from regpipe.methods.gp_summary import summarised
from regpipe.methods.kriging import Kriging, Layout, Tuned, lay_out, white_noise
from regpipe.methods.parametric import least_squares_fit, minimum, pose
from regpipe.methods.task import Task
from regpipe.models.linear import Linear
from regpipe.objective.noise import Independent
from regpipe.solvers.lm import levenberg_marquardt
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.types import Array, Dataset, Flags

ROUNDS = 30


def gp(data: Dataset, task: Task) -> Fit:
    noise_parameters = _count_noise_parameters(data, task)
    problem = pose(data, task, Independent.from_errors(data.y_error))
    solution = minimum(data, problem, task)
    members, failures, unsettled, problem, solution = _alternate(data, task, problem, solution)
    # The noise is the whole fitted covariance, so no scale is left to estimate.
    fit = least_squares_fit(data, task, problem, solution, known_scale=True)
    assert fit.estimate is not None
    fit = replace(
        fit,
        curve=Kriging(fit.estimate, members),
        family="",
        noise_parameters=noise_parameters,
        failures={**failures, **fit.failures},
    )
    if task.refit:
        return fit
    return summarised(fit, task, members).doubting(
        unsettled,
        "The kernel and the model did not settle on one fit. Give a `start`, simplify the "
        "`model`, or try another `kernel`.",
    )


def _count_noise_parameters(data: Dataset, task: Task) -> int:
    """Also refuses data that cannot determine them, or that would take too long."""
    assert task.model is not None
    d, p = len(data.numeric), len(task.model.parameters)
    if not d:
        raise InputError(
            "`method: gp` needs a numeric predictor to measure distances along. Add one to `x`, "
            "or use another `method`."
        )
    count = (d if d <= MOST_LENGTHS else 1) + 1 + white_noise(data, task.spec)[1]
    if data.n <= p + count:
        raise TooFewPointsError(
            f"`method: gp` fits {p + count} parameters here, {count} of them for the noise, but "
            f"there are only {data.n} points. Use another `method`, or add data."
        )
    if data.n > DENSE_ROWS and (d > 1 or data.covariance is not None):
        raise InputError(
            f"`method: gp` takes at most {DENSE_ROWS:,} points with several numeric predictors or "
            f"a `covariance`, and there are {data.n:,}. Keep fewer with `where`, or use another "
            "`method`."
        )
    return count


def _alternate(
    data: Dataset, task: Task, problem: Problem, solution: Solution
) -> tuple[list[Tuned | None], dict[int, str], Flags, Problem, Solution]:
    members: list[Tuned | None] = [None] * data.batch
    failures: dict[int, str] = {}
    moving = ~np.isin(solution.stop, (Stop.NOT_FINITE, Stop.DIVERGED))
    for _ in range(ROUNDS):
        values, jacobian = problem.model.linearise(data.x, solution.beta)
        held = (solution.beta <= problem.lower) | (solution.beta >= problem.upper)
        jacobian[held] = 0
        columns = np.concatenate([jacobian, (data.y - values)[:, None]], axis=1)
        for i in np.flatnonzero(moving).tolist():
            try:
                members[i] = _tuned(data, i, task, columns[i], members[i])
            except InputError as error:
                members[i], failures[i], moving[i] = None, str(error), False
        noise = tuple(
            one.covariance if one else KernelCovariance.identity(data.n) for one in members
        )
        problem = replace(problem, noise=Correlated(noise))
        if isinstance(problem.model, Linear) and not task.spec.bounds:
            return members, failures, moving & False, problem, minimum(data, problem, task)
        found = levenberg_marquardt(problem, solution.beta, rough=task.refit)
        solution = replace(
            found,
            iterations=solution.iterations + moving * found.iterations,
            rival=solution.rival,
            from_start=solution.from_start,
        )
        shift = problem.noise.whiten(problem.model.values(data.x, solution.beta) - values)
        moving &= np.vecdot(shift, shift) > (1e-3 if task.refit else 1e-9)
        if not moving.any():
            break
    unsettled = moving & (np.vecdot(shift, shift) > 1e-4)
    return members, failures, unsettled, problem, solution


def _tuned(data: Dataset, member: int, task: Task, columns: Array, last: Tuned | None) -> Tuned:
    """`columns` are the member's Jacobian and residuals."""
    if not np.isfinite(columns).all():
        raise InputError(
            "The model has no finite slope at its best fit. Add `bounds`, or change the `model`."
        )
    layout = last.layout if last else _checked_layout(data, member, task, columns[-1])
    columns = columns.take(layout.order, axis=1)
    columns[-1] /= layout.unit
    likelihood = ProfiledDeviance(layout.model, columns, task.spec.likelihood == "reml")
    best = tune(likelihood, task.refit, last.best if last else None)
    if not np.isfinite(best.deviance):
        raise InputError(
            "No covariance of this kernel fits these points. Set `nugget: true`, or try another "
            "`kernel`."
        )
    return Tuned(layout, likelihood, best)


def _checked_layout(data: Dataset, member: int, task: Task, residuals: Array) -> Layout:
    scatter = float(np.abs(residuals).max())
    layout = lay_out(data, member, task.spec, scatter)
    if layout is None:
        raise InputError(
            "All the points lie at one place, so their correlation by distance cannot be fitted. "
            "Use another `method`."
        )
    model = layout.model
    if scatter <= 1e-14 * np.abs(data.y[member]).max() and not (model.known_scale and scatter):
        raise InputError(
            "The model passes through every point, which leaves no errors to correlate. Use "
            "another `method`."
        )
    if not model.known_scale and not model.nugget:
        tied = np.flatnonzero(~np.diff(model.points).any(axis=0))
        if len(tied):
            pair = data.naming(data.lines[member, layout.order[tied[0] : tied[0] + 2]])
            raise InputError(
                f"The points on {pair} lie at the same place, so their errors "
                "can differ only by independent noise. Set `nugget: true`."
            )
    return layout
