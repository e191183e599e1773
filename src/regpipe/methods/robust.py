"""What the robust methods share: starts that outliers cannot wreck, and the summing up."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regpipe.inference.fit import Estimate, Fit, transform_of
from regpipe.methods.parametric import minimum
from regpipe.methods.status import with_status
from regpipe.methods.task import Task
from regpipe.qr import Covariance
from regpipe.solvers.batches import overwrite, squares
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.quantile import check_loss
from regpipe.solvers.robust_scale import median, robust_scale
from regpipe.types import Array, Dataset, Flags, Indices

_GROSS = 5.0  # scales; a point further off is kept from the search
_CAP = 10.0  # scales; when minima are compared, a point further off counts as only this far
_NEAR, _FAR = 5, 13  # points in a neighbourhood
_HOPEFUL = 4.0  # a start with more than this many times the best loss is not followed

Descend = Callable[[Problem, Array], Solution]


def robust_minimum(
    data: Dataset, problem: Problem, task: Task, descend: Descend, quantile: float = 0.5
) -> Solution:
    """The minimum for a nonlinear model, given a way to `descend` from a start.

    The search is one for least squares, which a gross outlier can lead anywhere. So it is run on
    points whose outliers are pulled in: first to their neighbours, then to the best curve so far.
    """
    from regpipe.solvers.search import without_idle_terms

    spec, names = task.spec, problem.model.parameters
    if task.start is not None:
        return descend(problem, task.start)
    if not spec.search and all(name in spec.start for name in names):
        return descend(problem, np.tile([spec.start[name] for name in names], (data.batch, 1)))
    calm = _among_neighbours(data, _NEAR)
    found = minimum(data, replace(problem, y=calm), task)
    rival = np.full_like(found.beta, np.nan) if found.rival is None else found.rival
    best = replace(descend(problem, found.beta), rival=rival, from_start=found.from_start)

    def search_again(y: Array, wanted: Flags) -> None:
        if (members := np.flatnonzero(wanted)).size:
            some = problem.take(members)
            found = minimum(data.take(members), replace(some, y=y[members]), task)
            rival[members] = np.nan if found.rival is None else found.rival
            held, offered = _capped_losses(some, best.beta[members], found.beta, quantile)
            hopeful = offered < _HOPEFUL * held
            if (members := members[hopeful]).size:
                some = problem.take(members)
                _keep_better(some, best, descend(some, found.beta[hopeful]), members, quantile)

    # A run of outliers passes for a peak among few neighbours, and a sharp peak for outliers.
    calmer, calmed = _among_neighbours(data, _FAR), (calm != data.y).any(axis=1)
    unexplained = _pulled_in(problem, best.beta) != data.y
    suspect = calmed | unexplained.any(axis=1)
    search_again(calmer, suspect & ((calmer != data.y) & (calm == data.y)).any(axis=1))
    search_again(data.y, calmed & _adjacent(data, unexplained))
    search_again(_pulled_in(problem, best.beta), suspect)
    return without_idle_terms(problem, best, squares(problem, best.beta))


def _order(data: Dataset) -> Indices | None:
    """The points along the one predictor, if there is only one."""
    if len(data.x) > 1 or not data.numeric:
        return None
    return data.order


def _adjacent(data: Dataset, marked: Flags) -> Flags:
    """Whether a member may have two marked points next to each other."""
    order = _order(data)
    if order is None:
        return marked.sum(axis=1) > 1
    marked = np.take_along_axis(marked, order, axis=1)
    return np.asarray((marked[:, 1:] & marked[:, :-1]).any(axis=1))


def _among_neighbours(data: Dataset, count: int) -> Array:
    """y, with each point that stands far from its neighbours replaced by their median."""
    order = _order(data)
    if order is None or data.n < 2 * count:
        usual = np.broadcast_to(median(data.y)[:, None], data.y.shape)
        spread = robust_scale(data.y - usual)
    else:
        y = np.take_along_axis(data.y, order, axis=1)
        first = np.clip(np.arange(data.n) - count // 2, 0, data.n - count)
        middles = np.sort(y[:, first[:, None] + np.arange(count)], axis=2)[:, :, count // 2]
        usual = np.empty_like(y)
        np.put_along_axis(usual, order, middles, axis=1)
        spread = robust_scale(np.diff(y, axis=1))
    return np.where(np.abs(data.y - usual) > _GROSS * spread[:, None], usual, data.y)


def _pulled_in(problem: Problem, beta: Array) -> Array:
    """y, with each point that is far from the curve put one scale from it."""
    residuals = problem.residuals(beta)
    scale = robust_scale(residuals)[:, None]
    excess = np.where(np.abs(residuals) > _GROSS * scale, residuals - np.sign(residuals) * scale, 0)
    return problem.y - problem.noise.colour(excess)


def _capped_losses(problem: Problem, first: Array, second: Array, quantile: float) -> Array:
    """The loss of each, with residuals capped so that no curve wins by chasing a huge outlier."""
    both = np.nan_to_num([problem.residuals(first), problem.residuals(second)], nan=np.inf)
    cap = _CAP * np.quantile(np.abs(both), 0.7, axis=2, method="higher").min(axis=0)[:, None]
    return check_loss(np.clip(both, -cap, cap), quantile).sum(axis=2)


def _keep_better(
    problem: Problem, best: Solution, other: Solution, members: Indices, quantile: float
) -> None:
    held, offered = _capped_losses(problem, best.beta[members], other.beta, quantile)
    better = (offered < (1 - 1e-6) * held) & (other.stop != Stop.NOT_FINITE)
    overwrite(best, members, other, better)


def robust_fit(
    data: Dataset,
    task: Task,
    problem: Problem,
    solution: Solution,
    covariance: Covariance,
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
