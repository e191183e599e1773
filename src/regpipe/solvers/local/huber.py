"""Huber's estimate, together with its scale, which is that of the median absolute residual.

Once it is known which points lie beyond the corner and which is the median, the equations of both
are linear, and one jump solves them. Where that guess is still too wrong to help, a step of
reweighted least squares improves it.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regpipe.batches import BLOCK, blocks
from regpipe.objective.basis import Basis
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.likelihoods.robust import CORNER, huber_weights
from regpipe.objective.noise import Independent
from regpipe.objective.observed import Observed
from regpipe.objective.robust_scale import MEDIAN_DEVIATION, least_scale, robust_scale
from regpipe.solvers.iteration import EPSILON, RUNNING, Point, State, iterate, no_steps
from regpipe.solvers.local import descend
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Indices

_ITERATIONS = 300
_PRECISION, _ROUGH_PRECISION = 1e-9, 1e-4  # in standard errors, about
_PROGRESS = 0.5  # a jump must cut the equations' imbalance to this share


@dataclass
class _HuberPoint(Point):
    """Its cost is the imbalance of the equations, and its Jacobian is an orthonormal basis."""

    root: Array  # from that basis to the parameters
    lengths: Array
    scale: Array
    least: Array  # scale


@dataclass
class _HuberState(State):
    point: _HuberPoint


def solve_huber(
    observed: Observed, start: Array, max_iterations: int | None = None, rough: bool = False
) -> Solution:
    state = _HuberState(_point(observed, start, None), no_steps(start))
    advance = partial(_advance, _ROUGH_PRECISION if rough else _PRECISION)
    solution = iterate("huber", observed, state, max_iterations or _ITERATIONS, advance)
    return replace(solution, path=None)  # with the scale changing, there is no one cost


def _point(observed: Observed, beta: Array, last: _HuberPoint | None) -> _HuberPoint:
    least = last.least if last else least_scale(observed.likelihood.noise, observed.y)
    if last and observed.model.linear:
        residuals = observed.pearson(beta)
        columns, root, lengths = last.jacobian, last.root, last.lengths
    else:
        residuals, jacobian = observed.whitened(beta)
        basis = Basis.of(jacobian)
        columns, root, lengths = basis.columns, basis.inverse.root, basis.inverse.lengths
    scale = np.maximum(robust_scale(residuals), least)
    corner = CORNER * scale[:, None]
    imbalance = np.linalg.norm(np.matvec(columns, np.clip(residuals, -corner, corner)), axis=1)
    return _HuberPoint(beta, imbalance, residuals, columns, root, lengths, scale, least)


def _advance(precision: float, observed: Observed, state: _HuberState) -> Indices:
    trial = _point(observed, _jump(state.point), state.point)
    inside = ~observed.parameters.at_bound(trial.beta).any(axis=1)
    jumped = inside & (trial.cost < _PROGRESS * state.point.cost)
    state.point = point = state.point.where(jumped, trial)
    state.steps += 1
    rounding = EPSILON * np.vecdot(np.abs(point.beta), point.lengths)
    allowed = precision * point.scale + 2 * CORNER * point.least + rounding
    stop = np.where(point.cost <= allowed, Stop.CONVERGED, RUNNING)
    rest = ~jumped & (stop == RUNNING)
    if rest.any():
        members = np.flatnonzero(rest)
        solution, beta = _reweighted(observed.take(members), point, members), point.beta.copy()
        beta[members] = solution.beta
        state.point = point.where(rest, _point(observed, beta, point))
        # At a bound the equations never balance, but the steps die out.
        still = np.abs(state.point.residuals - point.residuals).max(axis=1) <= allowed
        ended = (still | np.isnan(state.point.cost))[members]
        stop[members] = np.where(ended, solution.stop, RUNNING)
    return stop


def _jump(point: _HuberPoint) -> Array:
    """The solution, were no point to cross the corner or the median. NaN if it is unstable."""
    columns, residuals = point.jacobian, point.residuals
    batch, p, n = columns.shape
    normal, forces = np.tile(1e-10 * np.eye(p), (batch, 1, 1)), np.zeros((batch, p, 2))
    for part in blocks(n, 8 * BLOCK):
        some, own = columns[:, :, part], residuals[:, part]
        inside = np.abs(own) <= CORNER * point.scale[:, None]
        inner = some * inside[:, None, :]
        normal += np.nan_to_num(inner @ some.mT)
        forces[:, :, 0] += np.matvec(inner, own)
        forces[:, :, 1] += np.matvec(some, np.copysign(CORNER * ~inside, own))
    sizes = np.abs(residuals)
    fixed, per_scale = np.linalg.solve(normal, forces).transpose(2, 0, 1)
    middle = slice((n - 1) // 2, n // 2 + 1)
    each = np.arange(batch)[:, None]
    rows = np.argpartition(sizes, [middle.start, n // 2], axis=1)[:, middle]
    pull = (columns[each, :, rows] * np.sign(residuals[each, rows, None])).mean(axis=1)
    stiffness = MEDIAN_DEVIATION + np.vecdot(pull, per_scale)
    scale = (sizes[each, rows].mean(axis=1) - np.vecdot(pull, fixed)) / stiffness
    scale = np.where(stiffness > 0, np.maximum(scale, 0), np.nan)
    return point.beta + np.matvec(point.root, fixed + scale[:, None] * per_scale)


def _reweighted(observed: Observed, point: _HuberPoint, members: Indices) -> Solution:
    weights = huber_weights(point.residuals[members], CORNER * point.scale[members])
    noise = Independent(observed.likelihood.noise.whiten(np.sqrt(weights)))
    weighted = replace(observed, likelihood=Gaussian(noise))
    return descend(weighted, point.beta[members], max_iterations=8)
