"""Levenberg-Marquardt for a batch of problems, each with its own damping.

Small arrays have the batch last, as in `quadratic`. Every test is a ratio, so units never matter.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from regpipe.batches import blocks
from regpipe.objective.terms import InUnits, Objective
from regpipe.results import SolverPath
from regpipe.solvers.iteration import EPSILON, RUNNING
from regpipe.solvers.local.quadratic import Form, NormalEquations, Orthogonal
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Flags, Indices

CHUNK = 16_000  # values evaluated at once, so that the model's temporaries stay in the cache

_ITERATIONS, _ROUGH_ITERATIONS = 2_000, 200
_RELATIVE_ERROR = 2e-11
_PATIENCE = 14  # iterations in a row without progress
_MOST_FOR_NORMAL_EQUATIONS = 24  # parameters; for more, LAPACK is quicker as well as safer
_ILL_CONDITIONED = -2
_EXTREME = 400  # powers of two


def levenberg_marquardt(
    objective: Objective,
    start: Array,
    max_iterations: int | None = None,
    trace: bool = False,
    rough: bool = False,
) -> Solution:
    """The minimum downhill of each start: to ten digits, or if `rough` to 1e-3 standard errors."""
    if max_iterations is None:
        max_iterations = _ROUGH_ITERATIONS if rough else _ITERATIONS
    if np.abs(np.frexp(start)[1]).max(initial=0) > _EXTREME:
        return _rescaled(objective, start, max_iterations, rough)
    run = _Run(objective, start, max_iterations, rough, trace)
    members = np.arange(len(start))
    with np.errstate(all="ignore"):
        if start.shape[1] <= _MOST_FOR_NORMAL_EQUATIONS and members.size:
            run.descend(members, NormalEquations())
            members = np.flatnonzero(run.stop == _ILL_CONDITIONED)
        if members.size:
            run.descend(members, Orthogonal())
    return Solution("lm", run.beta, run.stop, run.iterations, run.trace())


def _rescaled(objective: Objective, start: Array, limit: int, rough: bool) -> Solution:
    """A parameter near 1e-200 has derivatives whose squares overflow, unless it is given a unit."""
    exponents = np.frexp(start)[1]
    coarse = np.where(np.abs(exponents) > _EXTREME, np.trunc(exponents / 128) * 128, 0)
    kinds, kind = np.unique(coarse, axis=0, return_inverse=True)
    solution = Solution.at(start)
    for k, unit in enumerate(2.0 ** np.minimum(kinds, 896)):
        members = np.flatnonzero(kind == k)
        part = InUnits.of(objective.take(members), unit)
        found = levenberg_marquardt(part, start[members] / unit, limit, rough=rough)
        solution = solution.replaced(members, replace(found, beta=found.beta * unit))
    return solution


@dataclass
class _Running:
    """The members that are still running."""

    members: Indices
    beta: Array
    packed: Array
    products: Array
    scale: Array  # of each column of the Jacobian, with a fading memory of larger values
    damping: Array
    growth: Array  # what a failed step multiplies the damping by
    distance: Array  # the gain that the last undamped step promised
    idle: Indices
    iterations: Indices

    def keep(self, kept: Flags) -> "_Running":
        return _Running(*(getattr(self, field.name).compress(kept, -1) for field in fields(self)))

    @property
    def squares(self) -> Array:
        return self.products[-1, -1]

    @property
    def norms(self) -> Array:
        return np.sqrt(np.einsum("iib->ib", self.products[:-1, :-1]))


class _Run:
    def __init__(self, objective: Objective, start: Array, limit: int, rough: bool, trace: bool):
        self.objective, self.limit, self.rough = objective, limit, rough
        parameters = objective.parameters
        self.lower, self.upper = parameters.lower[:, None], parameters.upper[:, None]
        self.bounded = parameters.bounded
        self.beta = parameters.clip(start)
        self.stop = np.full(len(start), RUNNING, dtype=np.intp)
        self.iterations = np.zeros(len(start), dtype=np.intp)
        self.path: dict[int, tuple[float, Array]] | None = {} if trace else None
        self.n = objective.n
        self.pieces: list[Objective] = []

    def descend(self, members: Indices, form: Form) -> None:
        state = self.begin(members, form)
        while state.members.size:
            if self.path is not None and state.members[0] == 0:
                self.path[state.iterations[0]] = state.squares[0] / 2, state.beta[:, 0].copy()
            norms = state.norms
            state.scale = np.maximum(norms, state.scale / 2)
            free = self.free(state) & (norms > 0)
            step = form.step(state.packed, np.where(free, 1 / state.scale, 0.0), state.damping)
            # The length by which rounding the parameters alone moves the curve.
            rounding = EPSILON * np.einsum("ib,ib->b", np.abs(state.beta), norms)
            gain = form.gain(state.packed, step)
            stop = self.judge(state, form, gain, np.where(free, 1 / norms, 0.0), rounding)
            running = stop == RUNNING
            if not running.all():
                state = self.retire(state, stop)
                step, gain, rounding = step[:, running], gain[running], rounding[running]
            if state.members.size:
                self.attempt(state, form, step, gain, rounding)

    def begin(self, members: Indices, form: Form) -> _Running:
        beta, count = self.beta[members].T.copy(), len(members)
        self.pieces = []
        packed = self.pack(members, beta, form)
        state = _Running(
            members,
            beta,
            packed,
            form.products(packed),
            scale=np.zeros_like(beta),
            damping=np.where(self.iterations[members] > 0, 1e-10, 1e-4),
            growth=np.full(count, 4.0),
            distance=np.full(count, np.inf),
            idle=np.zeros(count, dtype=np.intp),
            iterations=self.iterations[members],
        )
        finite = np.isfinite(state.products.trace())
        if finite.all():
            return state
        return self.retire(state, np.where(finite, RUNNING, Stop.NOT_FINITE))

    def pack(self, members: Indices, beta: Array, form: Form) -> Array:
        chunks = list(blocks(len(members), CHUNK // self.n))
        if not self.pieces:
            whole = len(chunks) == 1 and len(members) == len(self.beta)
            take = self.objective.take
            self.pieces = [self.objective] if whole else [take(members[c]) for c in chunks]
        packed = [
            form.pack(*piece.linearise(beta[:, chunk].T))
            for piece, chunk in zip(self.pieces, chunks, strict=True)
        ]
        return packed[0] if len(packed) == 1 else np.concatenate(packed, axis=-1)

    def free(self, state: _Running) -> Flags | bool:
        """The parameters that no bound holds back."""
        if not self.bounded:
            return True
        downhill = state.products[:-1, -1]
        return np.where(downhill > 0, state.beta < self.upper, state.beta > self.lower)

    def clipped(self, beta: Array) -> Array:
        return np.clip(beta, self.lower, self.upper) if self.bounded else beta

    def judge(
        self, state: _Running, form: Form, gain: Array, units: Array, rounding: Array
    ) -> Indices:
        """Why each member stops, if it does. One that has converged takes its last step here."""
        stop = np.where(state.iterations >= self.limit, Stop.ITERATION_LIMIT, RUNNING)
        stop[np.isnan(gain)] = _ILL_CONDITIONED if isinstance(form, NormalEquations) else RUNNING
        variance = state.squares / self.n
        stuck = state.idle >= _PATIENCE
        close = (gain <= 1e-3 * variance + 1e6 * rounding**2) | stuck
        if not close.any():
            state.distance.fill(np.inf)
            return stop

        # Damping makes any step small, so only the undamped one tells how far the minimum is.
        step = form.step(state.packed, units, 0.0)
        distance = np.abs(form.gain(state.packed, step))
        rate = np.sqrt(distance / state.distance)
        # A long step that gains nothing, as along a flat valley, is not taken unseen.
        size = np.abs(state.beta) + np.sqrt(variance) * units
        short = (np.abs(step) <= 0.03 * size).all(axis=0) & (state.iterations < self.limit)
        left = np.where(short & (rate > 0), np.minimum(3 * rate, 1.0), 1.0)  # once it is taken
        if self.rough:
            arrived = left**2 * distance <= 1e-6 * variance
        else:
            arrived = (left * np.abs(step) <= _RELATIVE_ERROR * size).all(axis=0)
            arrived &= left**2 * distance <= 1e-12 * variance
        arrived = close & (arrived | (distance <= rounding**2))
        state.beta = np.where(arrived & short, self.clipped(state.beta + step), state.beta)
        state.iterations += arrived & short

        if stuck.any():
            at_noise = distance <= 1e-4 * variance + 1e6 * rounding**2
            at_noise |= (np.abs(step) <= 1e-9 * np.abs(state.beta)).all(axis=0)
            stop[stuck] = np.where(at_noise, Stop.CONVERGED, Stop.STALLED)[stuck]
        stop[arrived] = Stop.CONVERGED
        if isinstance(form, NormalEquations):
            stop[close & np.isnan(distance)] = _ILL_CONDITIONED
        state.idle[close & (rate < 0.95) & (rate > 0)] -= 1
        state.distance = np.where(close, distance, np.inf)
        return stop

    def attempt(
        self, state: _Running, form: Form, step: Array, gain: Array, rounding: Array
    ) -> None:
        """Try a step, keep it where it helps, and set the damping by how well it was foreseen."""
        trial = self.clipped(state.beta + step)
        step = trial - state.beta
        resolution = 1e-11 * state.squares + 8 * rounding * np.sqrt(state.squares)
        fine, lost = gain <= resolution, gain <= rounding**2
        gain = form.gain(state.packed, step)
        packed = self.pack(state.members, trial, form)
        products = form.products(packed)
        fall = state.squares - products[-1, -1]
        # The sum of squares stops changing at half the digits. Its slopes at both ends do not.
        by_slopes = np.einsum("ib,ib->b", step, state.products[:-1, -1] + products[:-1, -1])
        ratio = np.where(fine & (np.abs(fall) <= 100 * resolution), by_slopes, fall) / gain
        kept = (ratio > 1e-4) & (gain > 0) & np.isfinite(products.trace())

        state.idle = np.where(kept & (fall > resolution), 0, state.idle + 1)
        easing = np.maximum(1 - (2 * ratio - 1) ** 3, np.where(abs(ratio - 1) < 0.03, 0.02, 0.25))
        # A step that is lost in the parameters' rounding calls for less damping, not more.
        factor = np.where(lost | ~step.any(axis=0), 1e-3, np.where(kept, easing, state.growth))
        state.damping = np.clip(state.damping * factor, 1e-28, 1e28)
        state.growth = np.where(kept, 3.0, 2 * state.growth)
        state.iterations += 1
        if kept.all():
            state.beta, state.packed, state.products = trial, packed, products
        else:
            state.beta = np.where(kept, trial, state.beta)
            state.packed = np.where(kept, packed, state.packed)
            state.products = np.where(kept, products, state.products)

    def retire(self, state: _Running, stop: Indices) -> _Running:
        done = stop != RUNNING
        members = state.members[done]
        self.beta[members] = state.beta.T[done]
        self.stop[members] = stop[done]
        self.iterations[members] = state.iterations[done]
        self.pieces = []
        return state.keep(~done)

    def trace(self) -> SolverPath | None:
        if not self.path:
            return None
        # The last step is taken unseen, and is too small to change the cost.
        self.path[self.iterations[0]] = self.path[max(self.path)][0], self.beta[0]
        costs, betas = zip(*self.path.values(), strict=True)
        return SolverPath(np.array(list(self.path), dtype=float), np.array(costs), np.array(betas))
