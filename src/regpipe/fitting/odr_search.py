"""The lowest minimum where x has errors too. Large ones can put it far from the fit to y alone."""

from dataclasses import replace

import numpy as np

from regpipe.fitting.minimum import Minimum
from regpipe.fitting.search import refuse_infinite_terms, smooth_minimum
from regpipe.fitting.task import Task
from regpipe.objective.errors_in_x import ErrorsInX
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.noise import Independent
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Linearised, Stack
from regpipe.solvers.local.direct import solve_directly
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Flags

_TILTS = np.tan(np.pi * (np.arange(48) + 0.5) / 48)  # slopes at even angles all round
_SCANNED_ROWS = 500
_SLIGHT = 0.1  # errors in x that add only this share to the variances make no new minimum


def odr_minimum(stack: Stack, task: Task, start: Array | None) -> Minimum:
    y_only = smooth_minimum(stack.observed[0].approximation(), task, start)
    refuse_infinite_terms(stack.data[0], stack.observed[0], y_only)
    at = Linearised(stack, [y_only.beta])
    stack = stack.with_likelihoods(stack.likelihood.updated(at, True) or stack.likelihoods)
    (term,) = stack.observed
    assert isinstance(term, ErrorsInX)
    limit = None if task.names_solver else task.max_iterations
    start = y_only.beta if start is None else start
    solution = levenberg_marquardt(term, start, limit, rough=task.refit)
    if task.refit or not task.spec.search or not start.size:
        return Minimum(stack, [solution])
    return Minimum(stack, [_lowest(term, solution, y_only, task, limit)])


def _lowest(
    term: ErrorsInX, solution: Solution, y_only: Solution, task: Task, limit: int | None
) -> Solution:
    weights = term.project(solution.beta)[1]
    members = np.flatnonzero(_x_matters(term, weights) | (solution.stop != Stop.CONVERGED))
    rival = np.full_like(solution.beta, np.nan) if y_only.rival is None else y_only.rival.copy()
    starts = []
    if members.size and term.model.linear:
        starts = _tilted(term.take(members), y_only.beta[members], solution.beta[members])
    elif members.size:
        effective = np.nan_to_num(weights[members], nan=1.0)
        search = smooth_minimum(_in_y(term.take(members), effective), task)
        starts, rival[members] = [search.beta], np.nan if search.rival is None else search.rival
    for start in starts:
        if (offered := np.isfinite(start).all(axis=1)).any():
            some = term.take(members[offered])
            other = levenberg_marquardt(some, start[offered], limit)
            solution = solution.or_lower(some, members[offered], other)
    return replace(solution, rival=rival)


def _x_matters(term: ErrorsInX, weights: Array) -> Flags:
    """Whether errors in x rival those in y, on this curve or on a diagonal through the points."""
    noise = Independent(term.likelihood.noise.weights)
    shares = noise.colour(weights) ** -2 - 1
    for name, errors in term.x_error.items():
        slope = term.y.std(axis=1, keepdims=True) / term.x[name].std(axis=1, keepdims=True)
        shares = np.fmax(shares, noise.whiten(slope * errors) ** 2)
    return np.asarray(~(shares <= _SLIGHT).all(axis=1))


def _in_y(term: Observed, weights: Array | None) -> Observed:
    return Observed(term.parameters, term.model, term.x, term.y, Gaussian(Independent(weights)))


def _tilted(term: ErrorsInX, y_only: Array, found: Array) -> list[Array]:
    """Starts among the curves that are `y_only` stretched about its mean, or turned over.

    For a line those are all there are. A start is NaN where it would only lead to `found`.
    """
    term = term.rows(slice(None, None, 1 + term.n // _SCANNED_ROWS))
    mean, spread = term.y.mean(axis=1, keepdims=True), term.y.std(axis=1, keepdims=True)
    flat, raised = (
        solve_directly(replace(_in_y(term, None), y=level + 0 * term.y), np.zeros_like(found)).beta
        for level in (mean, mean + spread)
    )
    lift = term.values(raised) - term.values(flat)
    unit = (y_only - flat) * spread / term.values(y_only).std(axis=1, keepdims=True)
    starts, costs = np.empty((len(_TILTS), *found.shape)), np.empty((len(_TILTS), len(found)))
    for k, tilt in enumerate(_TILTS):
        residuals, weights, _ = term.project(flat + tilt * unit)
        column = weights * lift
        rise = np.nan_to_num(np.vecdot(column, residuals) / np.vecdot(column, column))[:, None]
        starts[k] = flat + tilt * unit + rise * (raised - flat)
        costs[k] = ((residuals - rise * column) ** 2).sum(axis=1)
    dips = (costs < np.roll(costs, 1, axis=0)) & (costs <= np.roll(costs, -1, axis=0))
    dips &= (dips.sum(axis=0) > 1) | (costs < term.squares(found))
    starts[~dips] = np.nan
    lowest = np.where(dips, costs, np.inf).argsort(axis=0)[:3]
    return list(starts[lowest, np.arange(len(found))])
