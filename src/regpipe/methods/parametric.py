"""The steps that all methods with a model share: pose, solve, and sum up as a fit."""

from dataclasses import replace

import numpy as np

from regpipe.errors import InputError, TooFewPointsError
from regpipe.expressions.typeset import plain
from regpipe.inference.covariance import sandwich
from regpipe.inference.fit import Estimate, Fit, transform_of
from regpipe.methods.status import with_status
from regpipe.methods.task import Task
from regpipe.models.linear import Linear
from regpipe.objective.noise import Noise
from regpipe.qr import augmented_r, invert
from regpipe.solvers.direct import from_r, solve_directly
from regpipe.solvers.lm import levenberg_marquardt
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.refine import refine
from regpipe.types import Dataset


def pose(data: Dataset, task: Task, noise: Noise) -> Problem:
    """The problem, in centred coordinates unless bounds or a solver need the user's own."""
    model, spec = task.model, task.spec
    assert model is not None
    p = len(model.parameters)
    if data.n < max(p - len(spec.prior) - len(spec.shared), 1):
        raise TooFewPointsError(
            f"The model has more parameters ({p}) than there are points ({data.n}), so no fit is "
            "unique. Use a simpler `model`, set some parameters under `fixed`, or add data."
        )
    own_coordinates = spec.bounds or spec.shared or spec.solver not in ("auto", "direct")
    if isinstance(model, Linear) and not own_coordinates:
        model = model.conditioned(data.x)
    given = [spec.bounds.get(name, (None, None)) for name in model.parameters]
    lower = np.array([-np.inf if low is None else low for low, _ in given])
    upper = np.array([np.inf if high is None else high for _, high in given])
    return Problem(model, data.x, data.y, noise, lower, upper)


def minimum(data: Dataset, problem: Problem, task: Task) -> Solution:
    """The least-squares minimum, by the surest route, whichever solver the user named."""
    spec = task.spec
    if isinstance(problem.model, Linear):
        solution = solve_directly(problem) if task.r_factor is None else from_r(task.r_factor)
        if (solution.stop == Stop.NOT_FINITE).any():
            _refuse_infinite_terms(data, problem.model)
        if not spec.bounds:
            return solution
        return levenberg_marquardt(problem, np.clip(solution.beta, problem.lower, problem.upper))
    if task.start is not None:
        return levenberg_marquardt(problem, task.start, rough=task.refit)
    from regpipe.solvers.search import find_minimum

    limit = spec.max_iterations if spec.solver in ("auto", "lm") else None
    start = {name: value for name, value in spec.start.items() if name not in spec.fixed}
    trace = spec.solver == "lm" and data.batch == 1
    return find_minimum(problem, start, spec.search, task.seed, limit, trace)


def _refuse_infinite_terms(data: Dataset, model: Linear) -> None:
    offset, design = model.linearise(data.x, np.zeros((data.batch, len(model.terms))))
    parts = (*design.swapaxes(0, 1), offset)
    for term, values in zip((*model.terms, model.offset), parts, strict=True):
        if not np.isfinite(values).all():
            raise InputError(
                f"The term '{plain(term)}' has no finite value on "
                f"{data.naming(data.lines[~np.isfinite(values)])}. Leave that out with `where`, or "
                "change the `model`."
            )


def least_squares_fit(
    data: Dataset, task: Task, problem: Problem, solution: Solution, known_scale: bool
) -> Fit:
    """The fit under Gaussian errors, whose size is `believed` or else set by the scatter."""
    refined = None if task.refit or solution.stop.any() else refine(problem, solution)
    solution, reported = refined or (solution, np.matvec(transform_of(problem), solution.beta))
    factor = solution.r_factor
    if factor is None:
        residuals, jacobian = problem.linearise(solution.beta)
        factor = augmented_r(jacobian, residuals)
        solution = replace(solution, r_factor=factor)
    inverse = invert(factor[:, :-1, :-1])
    squares = np.vecdot(factor[:, :, -1], factor[:, :, -1])
    n = data.n
    if known_scale:
        scale, dof = np.ones(data.batch), np.full(data.batch, np.inf)
        deviance = n * np.log(2 * np.pi) + squares
    else:
        dof = np.where(n > inverse.rank, n - inverse.rank, np.nan)
        scale = np.sqrt(squares / dof)
        deviance = np.where(dof > 0, n * np.log(2 * np.pi * squares / n) + n, np.nan)
    if task.spec.standard_errors == "hc3" and not task.refit:
        covariance = sandwich(inverse, *problem.linearise(solution.beta))
    else:
        covariance = inverse.scaled(scale)
    estimate = Estimate(problem, solution, covariance, reported)
    fit = Fit(
        data=data,
        curve=estimate,
        noise=problem.noise,
        scale=scale,
        dof=dof,
        complexity=inverse.rank.astype(float),
        estimate=estimate,
        loglik=-(deviance + problem.noise.log_determinant()) / 2,
        noise_parameters=int(not known_scale),
        family=task.spec.method,
    )
    return with_status(fit, task)
