"""What the robust methods share: starts that outliers cannot wreck, and the summing up."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regpipe.inference.fit import Estimate, Fit, transform_of
from regpipe.methods.parametric import minimum
from regpipe.methods.status import with_status
from regpipe.methods.task import Task
from regpipe.solvers.batches import overwrite
from regpipe.solvers.factor import Inverse
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.robust_scale import median, robust_scale
from regpipe.types import Array, Dataset, Indices

_GROSS = 5.0  # scales; a point further off is kept from the search
_CAP = 10.0  # scales; when minima are compared, a point further off counts as only this far

Descend = Callable[[Problem, Array], Solution]


def robust_minimum(data: Dataset, problem: Problem, task: Task, descend: Descend) -> Solution:
    """The minimum for a nonlinear model, given a way to `descend` from a start.

    The search is one for least squares, which a gross outlier can lead anywhere. So it is run on
    points whose outliers are pulled in: first to their neighbours, then to the best curve so far.
    """
    spec, names = task.spec, problem.model.parameters
    if task.start is not None:
        return descend(problem, task.start)
    if not spec.search and all(name in spec.start for name in names):
        return descend(problem, np.tile([spec.start[name] for name in names], (data.batch, 1)))

    def from_search(members: Indices, y: Array) -> Solution:
        some = problem.take(members)
        return descend(some, minimum(data.take(members), replace(some, y=y[members]), task).beta)

    def improve(y: Array, members: Indices) -> None:
        if members.size:
            _keep_better(problem.take(members), best, from_search(members, y), members)

    calm = _among_neighbours(data)
    best = from_search(np.arange(data.batch), calm)
    # A sharp peak looks like an outlier to its neighbours.
    improve(data.y, np.flatnonzero((calm != data.y).any(axis=1)))
    residuals = problem.residuals(best.beta)
    scale = robust_scale(residuals)[:, None]
    gross = np.abs(residuals) > _GROSS * scale
    pulled = data.y - problem.noise.colour(
        np.where(gross, residuals - np.sign(residuals) * scale, 0)
    )
    improve(pulled, np.flatnonzero(gross.any(axis=1)))
    return best


def _among_neighbours(data: Dataset) -> Array:
    """y, with each point that stands far from its neighbours replaced by their median."""
    numeric = data.numeric
    if len(data.x) == 1 and numeric and data.n > 6:
        order = np.lexsort((data.y, data.x[numeric[0]]))
        y = np.take_along_axis(data.y, order, axis=1)
        window = np.clip(np.arange(data.n) - 2, 0, data.n - 5)[:, None] + np.arange(5)
        usual = np.empty_like(y)
        np.put_along_axis(usual, order, np.sort(y[:, window], axis=2)[:, :, 2], axis=1)
        spread = robust_scale(np.diff(y, axis=1))
    else:
        usual = np.broadcast_to(median(data.y)[:, None], data.y.shape)
        spread = robust_scale(data.y - usual)
    return np.where(np.abs(data.y - usual) > _GROSS * spread[:, None], usual, data.y)


def _keep_better(problem: Problem, best: Solution, other: Solution, members: Indices) -> None:
    """By absolute residuals, capped so that no curve wins by chasing one huge outlier."""
    both = np.nan_to_num(
        [np.abs(problem.residuals(beta)) for beta in (best.beta[members], other.beta)], nan=np.inf
    )
    cap = _CAP * np.quantile(both, 0.7, axis=2, method="higher").min(axis=0)
    held, offered = np.minimum(both, cap[:, None]).sum(axis=2)
    better = (offered < (1 - 1e-6) * held) | (best.stop[members] == Stop.NOT_FINITE)
    better &= other.stop != Stop.NOT_FINITE
    overwrite(best, members, other, better)


def robust_fit(
    data: Dataset,
    task: Task,
    problem: Problem,
    solution: Solution,
    covariance: Inverse,
    scale: Array,
) -> Fit:
    reported = np.matvec(transform_of(problem), solution.beta)
    dof = np.where(data.n > covariance.rank, data.n - covariance.rank, np.nan)
    # An exact fit leaves no scatter from which errors could be told.
    exact = np.where(dof > 0, 1.0, np.nan)
    estimate = Estimate(problem, solution, covariance.scaled(exact), reported)
    fit = Fit(
        data=data,
        curve=estimate,
        noise=problem.noise,
        scale=scale * exact,
        dof=dof,
        complexity=covariance.rank.astype(float),
        estimate=estimate,
        noise_parameters=1,
    )
    return with_status(fit, task)
