"""Gradient descent, on all rows at once or on a few at a time.

A step is the rate times the mean gradient. Preconditioned, it is taken in standardised parameters,
whose columns of the Jacobian are centred and have a mean square of one.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from regpipe.models.linear import Linear
from regpipe.solvers.batches import of_rows
from regpipe.solvers.direct import data_r
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.walk import RUNNING, State, accept, arrived, blur, state_at, walk
from regpipe.types import Array, Flags, Indices

STEPS = 20_000
_PRECISION, _STOCHASTIC_PRECISION = 1e-9, 1e-3  # in standard errors
_CHECK_EVERY = 5  # steps; the test of arrival costs more than a step
_BATCHES = 32  # in one pass over the rows, by default
_BLOWN_UP = 1e6  # times the first cost


@dataclass(frozen=True)
class Descent:
    rate: float | None  # None has one chosen
    precondition: bool
    tolerance: float | None = None
    limit: int = STEPS
    batch_size: int | None = None


@dataclass(frozen=True)
class _Reduced(Problem):
    """A linear problem with R of its [X, y] for rows, so that no step's cost depends on n."""

    factor: Array

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        design = self.factor[:, :, :-1]
        return self.factor[:, :, -1] - np.matvec(design, beta), design.mT

    def take(self, members: Indices) -> Self:
        return replace(self, factor=self.factor[members])


def gradient_descent(problem: Problem, start: Array, settings: Descent) -> Solution:
    """With no rate given, each step's follows from the last two gradients (Barzilai-Borwein)."""
    state = _begin(problem, start, settings)
    if type(problem) is Problem and isinstance(problem.model, Linear):
        problem = _Reduced(**vars(problem), factor=data_r(problem))
        state |= state_at(problem, start)
    state["recent"] = np.tile(state["cost"][:, None], 10)
    advance = _chosen_step if settings.rate is None else _given_step
    return walk("gd", problem, state, settings.limit, partial(advance, settings))


def stochastic_descent(
    problem: Problem, start: Array, settings: Descent, random: np.random.Generator
) -> Solution:
    """Passes over the rows in random order.

    With no rate given, each step is corrected by what its rows said when the pass began (SVRG).
    That takes out the noise, so the descent settles at the minimum and not merely about it.
    """
    n = problem.y.shape[1]
    size = min(settings.batch_size or max(n // _BATCHES, min(8, (n + 3) // 4)), n)
    state = _begin(problem, start, settings)
    if settings.rate is None:
        shares = np.einsum("bp,bpn->bn", state["scales"], _centred(state) ** 2)
        state["rate"] = 1 / (shares.mean(axis=1) + shares.max(axis=1) / size)
    advance = partial(_one_pass, replace(settings, batch_size=size), random)
    return walk("sgd", problem, state, settings.limit, advance)


def _begin(problem: Problem, start: Array, settings: Descent) -> State:
    state = state_at(problem, start)
    state["first"] = state["cost"] + blur(state)
    state["intercept"] = _intercept(problem, start) & settings.precondition
    state["means"], state["scales"] = np.zeros_like(start), np.ones_like(start)
    _standardise(problem, state, settings)
    centred = _centred(state)
    safe = problem.y.shape[1] / np.vecdot(state["scales"], np.vecdot(centred, centred))
    state["rate"] = np.where(np.isfinite(safe), safe, 1.0)
    if settings.rate is not None:
        state["rate"].fill(settings.rate)
    return state


def _intercept(problem: Problem, beta: Array) -> Flags:
    """Marks the first unbounded parameter that moves all points alike, if there is one."""
    jacobian = problem.model.linearise(problem.x, beta)[1]
    level = (jacobian == jacobian[:, :, :1]).all(axis=2) & (jacobian[:, :, 0] != 0)
    level &= np.isinf(problem.lower) & np.isinf(problem.upper)
    return level & (level.cumsum(axis=1) == 1)


def _standardise(problem: Problem, state: State, settings: Descent) -> None:
    if not settings.precondition:
        return
    jacobian, intercept = state["jacobian"], state["intercept"]
    level = np.vecmat(intercept.astype(float), jacobian)
    size = np.vecdot(level, level)[:, None]
    state["means"] = np.matvec(jacobian, level) * ~intercept / np.where(size > 0, size, 1)
    centred = _centred(state)
    squares = np.vecdot(centred, centred)
    # What centring leaves of a constant column is rounding, and must not be scaled up.
    real = squares > 1e-26 * np.vecdot(jacobian, jacobian)
    state["scales"] = np.where(real, problem.y.shape[1] / squares, 0.0)


def _centred(state: State) -> Array:
    level = np.vecmat(state["intercept"].astype(float), state["jacobian"])
    return state["jacobian"] - state["means"][:, :, None] * level[:, None, :]


def _of_centred(state: State, gradient: Array) -> Array:
    return gradient - state["means"] * np.vecdot(state["intercept"], gradient)[:, None]


def _stepped(problem: Problem, state: State, beta: Array, mean_downhill: Array) -> Array:
    step = state["rate"][:, None] * state["scales"] * _of_centred(state, mean_downhill)
    moved = np.minimum(np.maximum(beta + step, problem.lower), problem.upper)
    return moved - state["intercept"] * np.vecdot(state["means"], moved - beta)[:, None]


def _small(settings: Descent, before: Array, after: Array) -> Flags:
    if settings.tolerance is None:
        return np.zeros(len(after), dtype=bool)
    return np.asarray((np.abs(after - before) <= settings.tolerance * np.abs(before)).all(axis=1))


def _given_step(settings: Descent, problem: Problem, state: State) -> Indices:
    beta = state["beta"]
    state |= state_at(problem, _stepped(problem, state, beta, state["downhill"] / _rows(problem)))
    stop = _after_step(settings, problem, state, _small(settings, beta, state["beta"]))
    return _with_divergence(settings, state, stop, 1.0)


def _chosen_step(settings: Descent, problem: Problem, state: State) -> Indices:
    beta, n = state["beta"], _rows(problem)
    trial = state_at(problem, _stepped(problem, state, beta, state["downhill"] / n))
    # Such steps may raise the cost for a while, but not above its recent values.
    kept = trial["cost"] <= state["recent"].max(axis=1) + blur(state)
    step, turn = trial["beta"] - beta, (state["downhill"] - trial["downhill"]) / n
    bend = np.vecdot(step, turn)
    rate = bend / np.vecdot(state["scales"] * (step != 0), _of_centred(state, turn) ** 2)
    rate = np.where((rate > 0) & np.isfinite(rate), rate, 2 * state["rate"])
    state["rate"] = np.where(kept, rate, state["rate"] / 4)
    accept(state, trial, kept)
    state["recent"][:, state["steps"][0] % state["recent"].shape[1]] = state["cost"]
    return _after_step(settings, problem, state, kept & _small(settings, beta, state["beta"]))


def _after_step(settings: Descent, problem: Problem, state: State, small: Flags) -> Indices:
    state["steps"] += 1
    if not isinstance(problem, _Reduced):
        _standardise(problem, state, settings)
    stop = np.where(small, Stop.SMALL_STEP, RUNNING)
    if state["steps"][0] % _CHECK_EVERY == 0:
        stop[arrived(problem, state, _rows(problem), _PRECISION)] = Stop.CONVERGED
    return stop


def _with_divergence(settings: Descent, state: State, stop: Indices, leeway: float) -> Indices:
    """Diverged is a cost that has blown up, or that ends over `leeway` times where it began."""
    ending = (stop != RUNNING) | (state["steps"] >= settings.limit)
    ceiling = state["first"] * np.where(ending, leeway, _BLOWN_UP)
    return np.where(state["cost"] <= ceiling, stop, Stop.DIVERGED)


def _one_pass(
    settings: Descent, random: np.random.Generator, problem: Problem, state: State
) -> Indices:
    n, beta = _rows(problem), state["beta"]
    assert settings.batch_size is not None
    batches = np.array_split(random.permutation(n), n // settings.batch_size)
    small = np.zeros(len(beta), dtype=bool)
    for rows in batches[: settings.limit - state["steps"].max()]:
        residuals, jacobian = of_rows(problem, rows).linearise(beta)
        downhill = np.matvec(jacobian, residuals) / len(rows)
        if settings.rate is None:
            before = np.matvec(state["jacobian"][:, :, rows], state["residuals"][:, rows])
            downhill += state["downhill"] / n - before / len(rows)
        moved = np.where(small[:, None], beta, _stepped(problem, state, beta, downhill))
        state["steps"] += ~small
        small, beta = small | _small(settings, beta, moved), moved
    trial = state_at(problem, beta)
    if settings.rate is None:
        kept = trial["cost"] <= state["cost"] + blur(state)
        state["rate"] *= np.where(kept, 1.05, 0.5)
        accept(state, trial, kept)
    else:
        state |= trial
    if not isinstance(problem.model, Linear):
        _standardise(problem, state, settings)
    stop = np.where(small, Stop.SMALL_STEP, RUNNING)
    stop[arrived(problem, state, n, _STOCHASTIC_PRECISION)] = Stop.CONVERGED
    return _with_divergence(settings, state, stop, 4.0)  # its noise may lift it off a good start


def _rows(problem: Problem) -> int:
    return problem.y.shape[1]
