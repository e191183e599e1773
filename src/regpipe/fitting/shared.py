"""One fit to many groups that have some parameters in common."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, fdtrc

from regpipe.fitting.branch import on_one_branch
from regpipe.fitting.fit import Fit, SharingTest
from regpipe.fitting.minimum import Minimum, settle
from regpipe.fitting.robust_search import surrogate
from regpipe.fitting.run import finish, lone_minimum
from regpipe.fitting.search import smooth_minimum
from regpipe.fitting.shared_search import Groups, Members, shared_minimum, shared_starts
from regpipe.fitting.status import NO_VALUE
from regpipe.fitting.task import Task
from regpipe.objective.errors_in_x import ErrorsInX
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Linearised, Stack
from regpipe.qr import invert
from regpipe.solvers.local import descend
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Dataset, Indices


class GroupsFailedError(Exception):
    """Some groups cannot take part, and the others must be fitted without them."""

    def __init__(self, reasons: Sequence[dict[int, str]]) -> None:
        self.reasons = reasons  # for each batch, by member


@np.errstate(all="ignore")  # what is not finite is reported in the fit's status
def fit_shared(batches: Sequence[Dataset], task: Task) -> list[Fit]:
    """A fit for each batch of equally large groups, all from one global minimum."""
    stack = Stack(batches, [task.pose(data) for data in batches], fits=1)
    alone = [
        _fit_alone(data, term, task) for data, term in zip(batches, stack.observed, strict=True)
    ]

    def searched(stack: Stack, near: Sequence[Array]) -> list[Solution]:
        terms = [
            surrogate(*pair).approximation() for pair in zip(stack.observed, near, strict=True)
        ]
        groups = Groups(replace(stack, observed=terms), alone)
        starts = shared_starts(groups, task)
        _refuse_unusable(groups.usable(starts), batches)
        return shared_minimum(groups, starts, task)

    exact = stack.likelihood.quadratic and not isinstance(stack.observed[0], ErrorsInX)
    found = settle(Minimum(stack, searched(stack, alone)), task, exact)
    if any(reasons := [dict(one.failures) for one in found.stack.likelihoods]):
        raise GroupsFailedError(reasons)
    found = on_one_branch(found, task)
    test = _sharing_test(found, alone, changed=not exact or found.stack is not stack)
    return finish(found, task, lambda stack, found: searched(stack, found.betas), test)


@np.errstate(all="ignore")
def refit_shared(
    batches: Sequence[Dataset], task: Task, starts: Sequence[Array], fits: int
) -> list[Fit]:
    """Many such fits at once, each from its start."""
    stack = Stack(batches, [task.pose(data) for data in batches], fits, rough=True)
    solutions = [Solution.at(start) for start in starts]
    found = on_one_branch(settle(Minimum(stack, solutions), task, exact=False), task, starts)
    return finish(found, task, lambda *_: solutions)


def _refuse_unusable(usable: Members, batches: Sequence[Dataset]) -> None:
    reasons = [
        dict.fromkeys(np.setdiff1d(np.arange(data.batch), usable.get(k, [])).tolist(), NO_VALUE)
        for k, data in enumerate(batches)
    ]
    if any(reasons):
        raise GroupsFailedError(reasons)


def _fit_alone(data: Dataset, observed: Observed, task: Task) -> Array:
    """Each group's own minimum, of a robust loss or else of squares; NaN if it has none."""
    p = len(observed.parameters)
    alone, members = np.full((data.batch, p), np.nan), np.arange(data.batch)
    if observed.model.linear:
        members = np.flatnonzero(np.isfinite(observed.values(np.ones_like(alone))).all(axis=1))
    if data.n < p or not members.size:
        return alone
    term = observed.take(members)
    if observed.likelihood.robust:
        (solution,) = lone_minimum(
            Stack([data.take(members)], [term], len(members)), task
        ).solutions
    else:
        solution = smooth_minimum(term.approximation(), task)
    alone[members] = np.where((solution.stop != Stop.NOT_FINITE)[:, None], solution.beta, np.nan)
    return alone


def _sharing_test(found: Minimum, alone: Sequence[Array], changed: bool) -> SharingTest:
    """By the rise in the deviance. `changed`: the groups were fitted alone under another noise."""
    stack, at = found.stack, Linearised(found.stack, found.betas)
    likelihood, tallies = stack.likelihood, np.zeros(3)
    for k, term in enumerate(stack.observed):
        own = descend(term, alone[k]).beta if changed and not likelihood.robust else alone[k]
        (apart, rank), costs = _apart(term, own, at.r_factors[k]), term.squares(at.betas[k])
        tallies += [costs.sum(), np.minimum(apart, costs).sum(), rank.sum()]
    cost, cost_apart, rank_apart = tallies
    saved, dof = rank_apart - np.rint(stack.total(at.complexity)[0]), stack.n - rank_apart
    if saved > 0 and likelihood.known_scale:
        return SharingTest(cost - cost_apart, chdtrc(saved, cost - cost_apart))
    if saved <= 0 or dof <= 0 or cost <= 10 * sum(term.rounding.sum() for term in stack.observed):
        return SharingTest(np.nan, np.nan)  # nothing to test, or a ratio of rounding errors
    scatter = likelihood.scatter(at)
    variance = cost_apart / dof if likelihood.criterion else scatter.dispersion[0]
    statistic = (cost - cost_apart) / saved / variance
    return SharingTest(statistic, fdtrc(saved, min(dof, scatter.dof[0]), statistic))


def _apart(term: Observed, alone: Array, factor: Array) -> tuple[Array, Indices]:
    """Each group's deviance and number of parameters, were nothing shared.

    A group too small to be fitted alone keeps what its linearised model cannot explain.
    """
    design, target = factor[:, :-1, :-1], factor[:, :-1, -1]
    inverse = invert(design)
    left = target - np.matvec(design, np.matvec(inverse.root, target))
    linearised, squares = np.vecdot(left, left) + factor[:, -1, -1] ** 2, term.squares(alone)
    return np.where(np.isfinite(squares), squares, linearised), inverse.rank
