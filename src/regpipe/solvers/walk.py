"""What Newton's method and the descents share: the loop, its trace, and the test of arrival."""

from collections.abc import Callable

import numpy as np

from regpipe.qr import invert, r_factor
from regpipe.solvers.problem import Problem, Solution, Stop, Trace
from regpipe.types import Array, Flags, Indices

RUNNING = -1
EPSILON = float(np.finfo(float).eps)
_MOST_TRACED = 600

# What a solver remembers of each member, batch first. It has "beta", "cost" and "steps".
State = dict[str, np.ndarray]
Advance = Callable[[Problem, State], Indices]


def state_at(problem: Problem, beta: Array) -> State:
    """The residuals, their Jacobian, half their sum of squares, and the direction downhill."""
    residuals, jacobian = problem.linearise(beta)
    downhill = np.matvec(jacobian, residuals)
    cost = np.where(np.isfinite(downhill).all(axis=1), np.vecdot(residuals, residuals) / 2, np.inf)
    return {
        "beta": beta,
        "residuals": residuals,
        "jacobian": jacobian,
        "downhill": downhill,
        "cost": cost,
    }


def accept(state: State, trial: State, kept: Flags) -> None:
    if kept.all():
        state.update(trial)
        return
    for key, new in trial.items():
        state[key] = np.where(kept.reshape(-1, *[1] * (new.ndim - 1)), new, state[key])


def walk(solver: str, problem: Problem, state: State, limit: int, advance: Advance) -> Solution:
    """Calls `advance`, which changes the state and says who stops, until every member has."""
    members = np.arange(len(state["beta"]))
    state["steps"] = np.zeros_like(members)
    beta, stops, steps = state["beta"].copy(), np.empty_like(members), np.empty_like(members)
    stop = np.where(np.isfinite(state["cost"]), RUNNING, Stop.NOT_FINITE)
    path = []
    while True:
        if len(beta) == 1:
            path.append((state["steps"][0], state["cost"][0], state["beta"][0]))
        done = (stop != RUNNING) | (state["steps"] >= limit)
        if done.any():
            ended = members[done]
            beta[ended], steps[ended] = state["beta"][done], state["steps"][done]
            stops[ended] = np.where(stop == RUNNING, Stop.ITERATION_LIMIT, stop)[done]
            if done.all():
                return Solution(solver, beta, stops, steps, _thinned(path) if path else None)
            left = np.flatnonzero(~done)
            members, problem = members[left], problem.take(left)
            state = {key: array[left] for key, array in state.items()}
        stop = advance(problem, state)


def _thinned(path: list[tuple[int, float, Array]]) -> Trace:
    if len(path) > _MOST_TRACED:  # enough points are kept for an even axis and a logarithmic one
        spaced = (space(1, len(path), _MOST_TRACED // 2) for space in (np.linspace, np.geomspace))
        path = [path[k - 1] for k in np.unique(np.rint([*spaced]).astype(int))]
    steps, cost, beta = (np.array(part, dtype=float) for part in zip(*path, strict=True))
    kept = np.isfinite(cost) & (np.diff(steps, append=np.inf) > 0)
    return Trace(steps[kept], cost[kept], beta[kept])


def pressed(problem: Problem, beta: Array, direction: Array) -> Flags:
    """The parameters that a bound keeps from moving in this direction."""
    return np.where(direction > 0, beta >= problem.upper, beta <= problem.lower)


def rounding(state: State) -> Array:
    """The length by which rounding the parameters alone moves the curve."""
    lengths = np.sqrt(np.vecdot(state["jacobian"], state["jacobian"]))
    return EPSILON * np.vecdot(np.abs(state["beta"]), lengths)


def blur(state: State) -> Array:
    """The least change of the cost that is more than rounding."""
    noise = 4 * rounding(state)
    return 1e-13 * state["cost"] + noise * (noise + np.sqrt(2 * state["cost"]))


def arrived(problem: Problem, state: State, n: int, precision: float) -> Flags:
    """Whether the minimum lies within `precision` standard errors, as Gauss-Newton sees it."""
    free = ~pressed(problem, state["beta"], state["downhill"])
    root = invert(r_factor(state["jacobian"] * free[:, :, None])).root
    distance = np.linalg.norm(np.vecmat(state["downhill"] * free, root), axis=1)
    return distance <= precision * np.sqrt(2 * state["cost"] / n) + 16 * rounding(state)
