"""The minimum of a robust loss, from starts that outliers cannot wreck."""

from dataclasses import replace

import numpy as np

from regpipe.fitting.minimum import Descend
from regpipe.fitting.search import smooth_minimum
from regpipe.fitting.task import Task
from regpipe.objective.likelihoods.robust import check_loss
from regpipe.objective.observed import Observed
from regpipe.objective.robust_scale import median, robust_scale
from regpipe.solvers.quantile.nonlinear import look_nearby
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Dataset, Flags, Indices

_GROSS = 5.0  # scales; a point further off is kept from the search
_CAP = 10.0  # scales; when minima are compared, a point further off counts as only this far
_NEAR, _FAR = 5, 13  # points in a neighbourhood
_HOPEFUL = 4.0  # a start with more than this many times the best loss is not followed


def surrogate(observed: Observed, beta: Array) -> Observed:
    """What a search can work on: for a robust loss, least squares with the outliers pulled in."""
    if not observed.likelihood.robust:
        return observed
    return replace(observed.approximation(), y=_pulled_in(observed, beta))


def robust_minimum(
    data: Dataset, observed: Observed, task: Task, descend: Descend, start: Array | None
) -> Solution:
    """Given a way to `descend` from a start."""
    spec, names, quantile = task.spec, observed.parameters.names, observed.likelihood.quantile
    if observed.model.linear:  # the loss is convex, and the simplex needs no start
        zero = np.zeros((data.batch, len(names)))
        return descend(
            observed, zero if quantile else smooth_minimum(observed.approximation(), task).beta
        )
    if start is not None:
        return descend(observed, start)
    if not spec.search and all(name in spec.start for name in names):
        return descend(observed, np.tile([spec.start[name] for name in names], (data.batch, 1)))
    solution = _searched(data, observed, task, descend)
    if quantile and spec.search and not task.refit and not spec.max_iterations:
        return look_nearby(observed, solution, quantile)
    return solution


def _searched(data: Dataset, observed: Observed, task: Task, descend: Descend) -> Solution:
    """The search is one for least squares, which a gross outlier can lead anywhere. So it is run on
    points whose outliers are pulled in: first to their neighbours, then to the best curve so far.
    """
    from regpipe.solvers.search import without_idle_terms

    plain, calm = observed.approximation(), _among_neighbours(data, _NEAR)
    found = smooth_minimum(replace(plain, y=calm), task)
    rival = np.full_like(found.beta, np.nan) if found.rival is None else found.rival
    best = replace(descend(observed, found.beta), rival=rival, from_start=found.from_start)

    def search_again(best: Solution, y: Array, wanted: Flags) -> Solution:
        if not (members := np.flatnonzero(wanted)).size:
            return best
        found = smooth_minimum(replace(plain.take(members), y=y[members]), task)
        rival[members] = np.nan if found.rival is None else found.rival
        held, offered = _capped_losses(observed.take(members), best.beta[members], found.beta)
        if not (hopeful := offered < _HOPEFUL * held).any():
            return best
        members, some = members[hopeful], observed.take(members[hopeful])
        other = descend(some, found.beta[hopeful])
        held, offered = _capped_losses(some, best.beta[members], other.beta)
        better = (offered < (1 - 1e-6) * held) & (other.stop != Stop.NOT_FINITE)
        return best.replaced(members, other, better)

    # A run of outliers passes for a peak among few neighbours, and a sharp peak for outliers.
    calmer, calmed = _among_neighbours(data, _FAR), (calm != data.y).any(axis=1)
    unexplained = _pulled_in(observed, best.beta) != data.y
    suspect = calmed | unexplained.any(axis=1)
    best = search_again(best, calmer, suspect & ((calmer != data.y) & (calm == data.y)).any(axis=1))
    best = search_again(best, data.y, calmed & _adjacent(data, unexplained))
    best = search_again(best, _pulled_in(observed, best.beta), suspect)
    return without_idle_terms(plain, best, plain.squares(best.beta))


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


def _pulled_in(observed: Observed, beta: Array) -> Array:
    """y, with each point that is far from the curve put one scale from it."""
    residuals = observed.pearson(beta)
    scale = robust_scale(residuals)[:, None]
    excess = np.where(np.abs(residuals) > _GROSS * scale, residuals - np.sign(residuals) * scale, 0)
    return observed.y - observed.likelihood.noise.colour(excess)


def _capped_losses(observed: Observed, first: Array, second: Array) -> Array:
    """The loss of each, with residuals capped so that no curve wins by chasing a huge outlier."""
    both = np.nan_to_num([observed.pearson(first), observed.pearson(second)], nan=np.inf)
    cap = _CAP * np.quantile(np.abs(both), 0.7, axis=2, method="higher").min(axis=0)[:, None]
    return check_loss(np.clip(both, -cap, cap), observed.likelihood.quantile or 0.5).sum(axis=2)
