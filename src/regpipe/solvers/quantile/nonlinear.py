"""The minimum of a quantile loss, for any model: linear problems in a trust region."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regpipe.objective.basis import Basis
from regpipe.objective.likelihoods.robust import check_loss
from regpipe.objective.observed import Observed
from regpipe.objective.parameters import Parameters
from regpipe.qr import invert, r_factor
from regpipe.solvers.iteration import EPSILON, RUNNING, Point, State, iterate, no_steps
from regpipe.solvers.quantile.linear import linear_quantile
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Indices

_ITERATIONS = 500
_PRECISION = 1e-10  # of a typical residual: a loss that can fall by no more is at its minimum
_NEARBY = np.array([-2.0, -0.7, 0.7, 2.0])  # standard errors
_NEARBY_ITERATIONS = 30
_RIDGED_ROWS = 2_000  # with more, the errors are too small for a valley to curve within them


@dataclass
class _TrustRegion(State):
    scale: Array  # of each column of the Jacobian, with a fading memory of larger values
    radius: Array


def solve_quantile(
    observed: Observed, start: Array, quantile: float, max_iterations: int | None = None
) -> Solution:
    """The minimum downhill of each start. A linear model needs none."""
    if observed.model.linear:
        return _solve_linear(observed, quantile)
    point = _point(observed, observed.parameters.clip(start), quantile)
    radius = 10 * _spread(point.residuals) * np.sqrt(observed.n)
    state = _TrustRegion(point, no_steps(start), np.zeros_like(start), radius)
    advance = partial(_advance, quantile)
    solution = iterate("simplex", observed, state, max_iterations or _ITERATIONS, advance)
    return replace(solution, path=None)  # its cost is no sum of squares


def _solve_linear(observed: Observed, quantile: float) -> Solution:
    (y, basis), parameters = observed.basis, observed.parameters
    zero = np.zeros(basis.columns.shape[:2])
    if not np.isfinite(y).all():
        return Solution.at(zero * np.nan, "simplex")
    box = (parameters.lower + zero, parameters.upper + zero) if parameters.bounded else None
    z, stop, pivots = linear_quantile(basis, y, quantile, box)
    return Solution("simplex", _moved(parameters, zero, basis, z), stop, pivots)


def _moved(parameters: Parameters, beta: Array, basis: Basis, z: Array) -> Array:
    """The parameters after a step. One that is at a bound but for rounding is put on it."""
    root = basis.inverse.root
    rounding = 1e-12 * (np.matvec(np.abs(root), np.abs(z)) + np.abs(beta))
    beta = beta + np.matvec(root, z)
    beta = np.where(beta <= parameters.lower + rounding, parameters.lower, beta)
    return np.where(beta >= parameters.upper - rounding, parameters.upper, beta)


def look_nearby(observed: Observed, solution: Solution, quantile: float) -> Solution:
    """With each member moved to a lower minimum close by, if there is one.

    The loss is ridged, so along a valley that curves it can dip more than once within the errors.
    """
    members = np.flatnonzero(solution.stop == Stop.CONVERGED)
    if not members.size or observed.n > _RIDGED_ROWS:
        return solution
    some, beta = observed.take(members), solution.beta[members]
    residuals, jacobian = some.whitened(beta)
    inverse = invert(r_factor(jacobian))
    weakest = np.linalg.svd(inverse.root * inverse.lengths[:, :, None]).Vh[:, 0]
    error = np.matvec(inverse.root, weakest) * _spread(residuals)[:, None]
    starts = beta + np.multiply.outer(_NEARBY, error)
    each = np.tile(np.arange(len(members)), len(_NEARBY))
    tried = solve_quantile(some.take(each), np.concatenate(starts), quantile, _NEARBY_ITERATIONS)
    moved = some.take(each).pearson(tried.beta)
    gains = (check_loss(residuals[each], quantile) - check_loss(moved, quantile)).sum(axis=1)
    # A large gain is another curve altogether, such as one that chases an outlier.
    small = gains / _spread(residuals)[each]
    gains = np.where((tried.stop == Stop.CONVERGED) & (small > 1e-7) & (small < 2), gains, 0)
    best = gains.reshape(len(_NEARBY), -1).argmax(axis=0) * len(members) + np.arange(len(members))
    lower, beta = gains[best] > 0, solution.beta.copy()
    beta[members[lower]] = tried.beta[best[lower]]
    return replace(solution, beta=beta)


def _point(observed: Observed, beta: Array, quantile: float) -> Point:
    residuals, jacobian = observed.whitened(beta)
    finite = np.isfinite(np.vecdot(jacobian, jacobian)).all(axis=1)
    cost = np.where(finite, check_loss(residuals, quantile).sum(axis=1), np.inf)
    return Point(beta, cost, residuals, jacobian)


def _spread(residuals: Array) -> Array:
    return np.quantile(np.abs(residuals), 0.8, axis=1)


def _advance(quantile: float, observed: Observed, state: _TrustRegion) -> Indices:
    point, parameters = state.point, observed.parameters
    beta, residuals, jacobian = point.beta, point.residuals, point.jacobian
    basis, loss = Basis.of(jacobian.copy()), check_loss(residuals, quantile)
    rounding = 8 * EPSILON * np.vecdot(np.abs(beta), np.abs(jacobian).sum(axis=2))
    state.scale = np.maximum(np.linalg.norm(jacobian, axis=2), state.scale / 2)
    radius = np.maximum(state.radius, rounding)
    most = radius[:, None] / np.where(state.scale > 0, state.scale, 1.0)
    box = np.maximum(parameters.lower - beta, -most), np.minimum(parameters.upper - beta, most)

    def gain_of(after: Array) -> Array:
        # Point by point, so that a gross outlier does not round away what the others gain.
        return (loss - check_loss(after, quantile)).sum(axis=1)

    def attempt(target: Array) -> tuple[Point, Array]:
        z = linear_quantile(basis, target, quantile, box, np.zeros_like(beta))[0]
        return _point(observed, _moved(parameters, beta, basis, z), quantile), z

    trial, z = attempt(residuals)
    change = np.vecmat(z, basis.columns)
    promise, gain = gain_of(residuals - change), gain_of(trial.residuals)
    poor = ~(gain > 0.75 * promise) & np.isfinite(trial.cost)
    if poor.any():
        # The rows that should be fitted exactly have curved away: aim off by as much.
        second = attempt(np.where(poor[:, None], trial.residuals + change, residuals))[0]
        better = poor & (gain_of(second.residuals) > gain) & np.isfinite(second.cost)
        trial = trial.where(better, second)
        gain = gain_of(trial.residuals)
    resolution = rounding + 8 * EPSILON * point.cost
    flat = promise <= _PRECISION * _spread(residuals) + resolution
    kept = np.isfinite(trial.cost) & np.where(flat, gain >= -resolution, gain > 1e-3 * promise)
    size = np.fmin(np.abs((trial.beta - beta) * state.scale).max(axis=1), radius)
    good, fair = kept & (gain > 0.75 * promise), kept & (gain > 0.25 * promise)
    state.radius = np.where(good, np.maximum(radius, 3 * size), np.where(fair, size, size / 4))
    state.point = point.where(kept, trial)
    state.steps += 1
    return np.where(flat, Stop.CONVERGED, RUNNING)
