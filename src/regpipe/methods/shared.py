"""One least-squares fit to many groups that have some parameters in common."""

from dataclasses import dataclass, replace

import numpy as np

from regpipe.errors import InputError
from regpipe.inference.fit import Fit
from regpipe.methods.least_squares import noise_of, with_percentage_scatter
from regpipe.methods.parametric import least_squares_fit, pose
from regpipe.methods.shared_search import (
    Groups,
    fit_alone,
    shared_minimum,
    shared_starts,
    usable_groups,
)
from regpipe.methods.task import Task, refuse_extreme_sizes
from regpipe.qr import augmented_r, invert, r_factor
from regpipe.solvers.batches import overwrite, squares
from regpipe.solvers.problem import Solution, Stop
from regpipe.solvers.shared import eliminate, rounding_floor
from regpipe.types import Array, Dataset, Flags, Indices


@dataclass(frozen=True)
class _Pool:
    """What all groups have in common."""

    factor: Array  # (p, p): R of the shared parameters, in their columns, with all others refitted
    scale: float
    dof: float
    variance: float  # the most likely one, for the likelihood
    complexity: float  # each group's part of the shared parameters
    statistic: float
    p_value: float


@np.errstate(all="ignore")  # what is not finite is reported in the fit's status
def fit_shared(batches: list[Dataset], task: Task) -> list[Fit]:
    """A fit for each batch of equally large groups, all from one global minimum."""
    assert task.model is not None
    for data in batches:
        refuse_extreme_sizes(data)
    shared = np.isin(task.model.parameters, task.spec.shared)
    posed = [_pose(data, task) for data in batches]
    groups, refusals = [one for one, _ in posed], [refused for _, refused in posed]
    known_scale = noise_of(batches[0].take(slice(0)), task.spec.method)[1]
    starts = shared_starts(groups, shared, task)
    usable = usable_groups(groups, starts)
    kept = [groups[k].take(members) for k, members in usable.items()]
    found = shared_minimum(kept, shared, [starts[k][m] for k, m in usable.items()], task)
    pool = _pool(kept, found, shared, known_scale)
    solutions = [_left_out(start) for start in starts]
    for (k, members), solution in zip(usable.items(), found, strict=True):
        overwrite(solutions[k], members, solution)
    fits = [_fit(g, s, shared, pool, task) for g, s in zip(groups, solutions, strict=True)]
    return [
        replace(fit, noise_parameters=int(not known_scale), failures={**fit.failures, **refused})
        for fit, refused in zip(fits, refusals, strict=True)
    ]


def _pose(data: Dataset, task: Task) -> tuple[Groups, dict[int, str]]:
    """The groups, and why the method refuses some. A zero response has no percentage error."""
    refused, usable = {}, data
    if task.spec.method == "percentage":
        for member in np.flatnonzero(~data.y.all(axis=1)).tolist():
            try:
                noise_of(data.take(np.array([member])), task.spec.method)
            except InputError as error:
                refused[member] = str(error)
        usable = replace(data, y=np.where(data.y == 0, np.nan, data.y))
    problem = pose(data, task, noise_of(usable, task.spec.method)[0])
    return fit_alone(data, problem, task), refused


def _left_out(beta: Array) -> Solution:
    stop = np.full(len(beta), Stop.NOT_FINITE)
    return Solution("lm", np.full_like(beta, np.nan), stop, np.zeros_like(stop))


def _pool(
    batches: list[Groups], solutions: list[Solution], shared: Flags, known_scale: bool
) -> _Pool:
    p = len(shared)
    factor = np.zeros((p, p))
    if not batches:
        return _Pool(factor, *[np.nan] * 6)
    columns, tallies = [], np.zeros(6)
    for groups, solution in zip(batches, solutions, strict=True):
        residuals, jacobian = groups.problem.linearise(solution.beta)
        basis, common = eliminate(jacobian, shared)
        columns.append(common.swapaxes(0, 1).reshape(shared.sum(), -1))
        cost = np.vecdot(residuals, residuals)
        apart, rank = _apart(groups, augmented_r(jacobian, residuals))
        own_rank = np.rint(np.vecdot(basis, basis).sum(axis=1))
        parts = cost, np.minimum(apart, cost), own_rank, np.maximum(rank, own_rank)
        tallies += [len(cost), residuals.size, *(part.sum() for part in parts)]
    count, n, cost, cost_apart, own_rank, rank_apart = tallies
    common = r_factor(np.concatenate(columns, axis=1)[None])
    factor[np.ix_(shared, shared)] = common[0]
    shared_rank = invert(common).rank[0]
    rank = own_rank + shared_rank
    test = _sharing_test(
        cost, cost_apart, rank_apart - rank, np.inf if known_scale else n - rank_apart
    )
    if not known_scale and cost <= 100 * rounding_floor([groups.problem for groups in batches]):
        test = np.nan, np.nan  # a ratio of rounding errors
    if known_scale:
        return _Pool(factor, 1.0, np.inf, 1.0, shared_rank / count, *test)
    dof = n - rank if n > rank else np.nan
    variance = cost / n if n > rank else np.nan
    return _Pool(factor, np.sqrt(cost / dof), dof, variance, shared_rank / count, *test)


def _apart(groups: Groups, factor: Array) -> tuple[Array, Indices]:
    """Each group's sum of squares and number of parameters, were nothing shared.

    A group too small to be fitted alone keeps what its linearised model cannot explain.
    """
    design, target = factor[:, :-1, :-1], factor[:, :-1, -1]
    inverse = invert(design)
    left = target - np.matvec(design, np.matvec(inverse.root, target))
    linearised = np.vecdot(left, left) + factor[:, -1, -1] ** 2
    alone = squares(groups.problem, groups.alone)
    return np.where(np.isfinite(alone), alone, linearised), inverse.rank


def _sharing_test(cost: float, cost_apart: float, saved: float, dof: float) -> tuple[float, float]:
    """F against separate fits, or chi-squared where the errors are believed; and its p-value."""
    from scipy.special import chdtrc, fdtrc

    if saved <= 0 or dof <= 0:
        return np.nan, np.nan
    if np.isinf(dof):
        return cost - cost_apart, chdtrc(saved, cost - cost_apart)
    statistic = (cost - cost_apart) / saved / (cost_apart / dof)
    return statistic, fdtrc(saved, dof, statistic)


def _fit(groups: Groups, solution: Solution, shared: Flags, pool: _Pool, task: Task) -> Fit:
    data, problem = groups.data, groups.problem
    batch, p = solution.beta.shape
    residuals, jacobian = problem.linearise(solution.beta)
    basis = eliminate(jacobian, shared)[0]
    # The rows of the global R that bear on this group: its own, then those of the shared block.
    rows = np.concatenate([jacobian @ basis.mT, np.tile(pool.factor.T, (batch, 1, 1))], axis=2)
    factor = np.zeros((batch, p + 1, p + 1))
    factor[:, :-1, :-1], factor[:, -1, -1] = r_factor(rows), np.linalg.norm(residuals, axis=1)
    fit = least_squares_fit(
        data, task, problem, replace(solution, r_factor=factor), known_scale=True
    )
    assert fit.estimate is not None
    scale = np.full(batch, pool.scale)
    estimate = replace(fit.estimate, covariance=fit.estimate.covariance.scaled(scale))
    deviance = data.n * np.log(2 * np.pi * pool.variance) + factor[:, -1, -1] ** 2 / pool.variance
    fit = replace(
        fit.with_estimate(estimate),
        scale=scale,
        dof=np.full(batch, pool.dof),
        complexity=np.rint(np.vecdot(basis, basis).sum(axis=1)) + pool.complexity,
        loglik=-(deviance + problem.noise.log_determinant()) / 2,
        details={
            "sharing_statistic": np.full(batch, pool.statistic),
            "sharing_p": np.full(batch, pool.p_value),
        },
    )
    return with_percentage_scatter(fit) if task.spec.method == "percentage" else fit
