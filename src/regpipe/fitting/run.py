"""The one route from data to a fit: pose, search, settle the noise, add the priors, and sum up."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from regpipe.errors import InputError
from regpipe.fitting.branch import on_one_branch
from regpipe.fitting.fit import Fit, SharingTest
from regpipe.fitting.minimum import Minimum, robust_solver, settle, weighed
from regpipe.fitting.named_solver import by_named_solver
from regpipe.fitting.odr_search import odr_minimum
from regpipe.fitting.priors import priors_of
from regpipe.fitting.robust_search import robust_minimum, surrogate
from regpipe.fitting.search import refuse_infinite_terms, smooth_minimum
from regpipe.fitting.summary import summarise
from regpipe.fitting.task import Task, refuse_extreme_sizes
from regpipe.objective.errors_in_x import ErrorsInX
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Linearised, Stack
from regpipe.solvers.local.scoring import SAMPLE
from regpipe.solvers.solution import Solution
from regpipe.types import Array, Dataset

# From a stack with priors and the minimum without them, a start for each batch.
Restart = Callable[[Stack, Minimum], Sequence[Solution]]


@np.errstate(all="ignore")  # what is not finite is reported in the fit's status
def run(
    data: Dataset,
    task: Task,
    start: Array | None = None,
    known_r: Array | None = None,
    known: Solution | None = None,
) -> Fit:
    """The fit of each member on its own. With a `start`, in the user's terms, there is no search.

    R of a linear problem's whitened [X, y], or the minimum of the data's term, may be known.
    """
    if not task.refit:
        refuse_extreme_sizes(data)
    if task.method.smoother:
        return task.source(data, task)

    def restart(stack: Stack, found: Minimum) -> list[Solution]:
        term = surrogate(stack.observed[0], found.betas[0])
        return [smooth_minimum(term, task, _in_coordinates(term, start), stack.penalties[0])]

    found = minimum_of(data, task, start, known_r, known)
    return finish(on_one_branch(found, task, None if start is None else [start]), task, restart)[0]


def minimum_of(
    data: Dataset,
    task: Task,
    start: Array | None = None,
    known_r: Array | None = None,
    known: Solution | None = None,
) -> Minimum:
    """Of the data's term, with its noise settled."""
    observed = task.pose(data)
    if known_r is not None:
        observed.known_r.append(known_r)
    stack = Stack([data], [observed], data.batch, task.refit)
    if known is None and observed.long and observed.likelihood.provisional:
        known = _from_a_sample(data, observed, task, start)
    if known is not None:
        return settle(Minimum(stack, [known]), task, exact=True)
    return settle(lone_minimum(stack, task, _in_coordinates(observed, start)), task, exact=True)


def _from_a_sample(
    data: Dataset, observed: Observed, task: Task, start: Array | None
) -> Solution | None:
    """A first curve of a linear model, from which few rounds on all the rows settle the noise."""
    if not observed.model.linear or observed.parameters.bounded:
        return None
    if start is None:
        try:
            found = minimum_of(data.thinned(SAMPLE, quickly=True), replace(task, refit=True))
        except InputError:
            return None
        if found.solutions[0].stop.any():
            return None
        start = np.matvec(found.stack.observed[0].model.transform, found.betas[0])
    beta = np.matvec(np.linalg.inv(observed.model.transform), start)
    # A row outside the sample may break a term, which the plain route then names.
    return Solution.at(beta) if np.isfinite(observed.values(beta)).all() else None


def _in_coordinates(observed: Observed, start: Array | None) -> Array | None:
    if start is None or observed.linear or not observed.model.linear:
        return start
    return np.matvec(np.linalg.inv(observed.model.transform), start)


def lone_minimum(stack: Stack, task: Task, start: Array | None = None) -> Minimum:
    """The lowest minimum of the data's term, in a stack of one batch that shares nothing."""
    (data,), (observed,) = stack.data, stack.observed
    if isinstance(observed, ErrorsInX):
        return odr_minimum(stack, task, start)
    if descend := robust_solver(observed.likelihood, task):
        solution = robust_minimum(data, observed, task, descend, start)
    else:
        solution = smooth_minimum(observed, task, start)
    refuse_infinite_terms(data, observed, solution)
    return Minimum(stack, [solution])


def finish(
    found: Minimum, task: Task, restart: Restart, sharing: SharingTest | None = None
) -> list[Fit]:
    """From the minimum of the data's term, a fit for each batch."""
    if task.spec.prior or task.method.bayesian:
        at = Linearised(found.stack, found.betas)
        stack = replace(weighed(at), priors=priors_of(at, task))
        found = settle(Minimum(stack, restart(stack, found)), task, exact=False)
    found, doubts = by_named_solver(found, task)
    if sharing and (np.any(found.unsettled) or any(one.stop.any() for one in found.solutions)):
        sharing = SharingTest(np.nan, np.nan)  # the cost of sharing is not known
    return summarise(found, task, doubts, sharing)
