"""Gradient descent, on all rows at once or on a few at a time.

A step is the rate times the mean gradient. Preconditioned, it is taken in standardised parameters,
whose columns of the Jacobian are centred and have a mean square of one.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regpipe.objective.terms import Objective, Penalty
from regpipe.solvers.iteration import RUNNING, Point, State, iterate, no_steps
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Flags, Indices

STEPS = 20_000
_PRECISION, _STOCHASTIC_PRECISION = 1e-9, 1e-3  # in standard errors
_CHECK_EVERY = 5  # steps; the test of convergence costs more than a step
_BATCHES = 32  # in one pass over the rows, by default
_BLOWN_UP = 1e6  # times the first cost
_REMEMBERED = 10  # costs


@dataclass(frozen=True)
class Descent:
    n: int  # the rows over which a gradient is averaged
    intercept: Flags  # (batch, p): the parameter about which the other columns are centred, if any
    rate: float | None  # None has one chosen
    precondition: bool
    tolerance: float | None = None
    limit: int = STEPS
    batch_size: int | None = None


@dataclass
class _DescentState(State):
    first: Array  # the cost at the start
    recent: Array  # costs
    intercept: Flags
    means: Array  # of the Jacobian's columns, in intercepts
    scales: Array  # one over their mean squares
    rate: Array

    @property
    def centred(self) -> Array:
        level = np.vecmat(self.intercept.astype(float), self.point.jacobian)
        return self.point.jacobian - self.means[:, :, None] * level[:, None, :]

    def of_centred(self, gradient: Array) -> Array:
        return gradient - self.means * np.vecdot(self.intercept, gradient)[:, None]


def gradient_descent(objective: Objective, start: Array, settings: Descent) -> Solution:
    """With no rate given, each step's follows from the last two gradients (Barzilai-Borwein)."""
    state = _begin(objective, start, settings)
    if objective.linear:  # R stands for all the rows, so that no step's cost depends on them
        factor = objective.r_factor(np.zeros_like(start))
        objective = Penalty(objective.parameters, factor[:, :, :-1].mT, factor[:, :, -1])
        state.point = Point.of(objective, start)
    advance = _chosen_step if settings.rate is None else _given_step
    return iterate("gd", objective, state, settings.limit, partial(advance, settings))


def stochastic_descent(
    objective: Objective, start: Array, settings: Descent, random: np.random.Generator
) -> Solution:
    """Passes over the rows in random order.

    With no rate given, each step is corrected by what its rows said when the pass began (SVRG).
    That takes out the noise, so the descent settles at the minimum and not merely about it.
    """
    n = settings.n
    size = min(settings.batch_size or max(n // _BATCHES, min(8, (n + 3) // 4)), n)
    state = _begin(objective, start, settings)
    if settings.rate is None:
        shares = np.einsum("bp,bpn->bn", state.scales, state.centred**2)
        state.rate = 1 / (shares.mean(axis=1) + shares.max(axis=1) / size)
    advance = partial(_one_pass, replace(settings, batch_size=size), random)
    return iterate("sgd", objective, state, settings.limit, advance)


def _begin(objective: Objective, start: Array, settings: Descent) -> _DescentState:
    point = Point.of(objective, start)
    state = _DescentState(
        point,
        no_steps(start),
        first=point.cost + point.resolution,
        recent=np.tile(point.cost[:, None], _REMEMBERED),
        intercept=settings.intercept & settings.precondition,
        means=np.zeros_like(start),
        scales=np.ones_like(start),
        rate=np.full(len(start), settings.rate or 1.0),
    )
    _standardise(state, settings)
    if settings.rate is None:
        safe = settings.n / np.vecdot(state.scales, np.vecdot(state.centred, state.centred))
        state.rate = np.where(np.isfinite(safe), safe, 1.0)
    return state


def _standardise(state: _DescentState, settings: Descent) -> None:
    if not settings.precondition:
        return
    jacobian = state.point.jacobian
    level = np.vecmat(state.intercept.astype(float), jacobian)
    size = np.vecdot(level, level)[:, None]
    state.means = np.matvec(jacobian, level) * ~state.intercept / np.where(size > 0, size, 1)
    centred = state.centred
    squares = np.vecdot(centred, centred)
    # What centring leaves of a constant column is rounding, and must not be scaled up.
    real = squares > 1e-26 * np.vecdot(jacobian, jacobian)
    state.scales = np.where(real, settings.n / squares, 0.0)


def _stepped(objective: Objective, state: _DescentState, beta: Array, downhill: Array) -> Array:
    step = state.rate[:, None] * state.scales * state.of_centred(downhill)
    moved = objective.parameters.clip(beta + step)
    return moved - state.intercept * np.vecdot(state.means, moved - beta)[:, None]


def _small(settings: Descent, before: Array, after: Array) -> Flags:
    if settings.tolerance is None:
        return np.zeros(len(after), dtype=bool)
    return np.asarray((np.abs(after - before) <= settings.tolerance * np.abs(before)).all(axis=1))


def _given_step(settings: Descent, objective: Objective, state: _DescentState) -> Indices:
    beta, downhill = state.point.beta, state.point.downhill / settings.n
    state.point = Point.of(objective, _stepped(objective, state, beta, downhill))
    stop = _after_step(settings, objective, state, _small(settings, beta, state.point.beta))
    return _with_divergence(settings, state, stop, 1.0)


def _chosen_step(settings: Descent, objective: Objective, state: _DescentState) -> Indices:
    point, downhill = state.point, state.point.downhill
    trial = Point.of(objective, _stepped(objective, state, point.beta, downhill / settings.n))
    # Such steps may raise the cost for a while, but not above its recent values.
    kept = trial.cost <= state.recent.max(axis=1) + point.resolution
    step, turn = trial.beta - point.beta, (downhill - trial.downhill) / settings.n
    bend = np.vecdot(step, turn)
    rate = bend / np.vecdot(state.scales * (step != 0), state.of_centred(turn) ** 2)
    rate = np.where((rate > 0) & np.isfinite(rate), rate, 2 * state.rate)
    state.rate, state.point = np.where(kept, rate, state.rate / 4), point.where(kept, trial)
    state.recent[:, state.steps[0] % _REMEMBERED] = state.point.cost
    return _after_step(settings, objective, state, kept & _small(settings, point.beta, trial.beta))


def _after_step(
    settings: Descent, objective: Objective, state: _DescentState, small: Flags
) -> Indices:
    state.steps += 1
    if not objective.linear:
        _standardise(state, settings)
    stop = np.where(small, Stop.SMALL_STEP, RUNNING)
    if state.steps[0] % _CHECK_EVERY == 0:
        stop[state.point.converged(objective, settings.n, _PRECISION)] = Stop.CONVERGED
    return stop


def _with_divergence(
    settings: Descent, state: _DescentState, stop: Indices, leeway: float
) -> Indices:
    """Diverged is a cost that has blown up, or that ends over `leeway` times where it began."""
    ending = (stop != RUNNING) | (state.steps >= settings.limit)
    ceiling = state.first * np.where(ending, leeway, _BLOWN_UP)
    return np.where(state.point.cost <= ceiling, stop, Stop.DIVERGED)


def _one_pass(
    settings: Descent, random: np.random.Generator, objective: Objective, state: _DescentState
) -> Indices:
    n, point, beta = settings.n, state.point, state.point.beta
    assert settings.batch_size is not None
    batches = np.array_split(random.permutation(n), n // settings.batch_size)
    small, overall = np.zeros(len(beta), dtype=bool), point.downhill / n
    for rows in batches[: settings.limit - state.steps.max()]:
        residuals, jacobian = objective.linearise_rows(beta, rows)
        downhill = np.matvec(jacobian, residuals) / len(rows)
        if settings.rate is None:
            before = np.matvec(point.jacobian[:, :, rows], point.residuals[:, rows])
            downhill += overall - before / len(rows)
        moved = np.where(small[:, None], beta, _stepped(objective, state, beta, downhill))
        state.steps += ~small
        small, beta = small | _small(settings, beta, moved), moved
    state.point = Point.of(objective, beta)
    if settings.rate is None:
        kept = state.point.cost <= point.cost + point.resolution
        state.rate *= np.where(kept, 1.05, 0.5)
        state.point = point.where(kept, state.point)
    if not objective.linear:
        _standardise(state, settings)
    stop = np.where(small, Stop.SMALL_STEP, RUNNING)
    stop[state.point.converged(objective, n, _STOCHASTIC_PRECISION)] = Stop.CONVERGED
    return _with_divergence(settings, state, stop, 4.0)  # its noise may lift it off a good start
