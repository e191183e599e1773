"""Whether the scatter of a response grows, judged once for all of its fits.

Each model is first fitted as a pilot. The best of them gives the residuals, and the curve that the
scatter follows. So rivals share one noise, and a poor model is judged under it too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from regpipe.batches import take_rows
from regpipe.errors import InputError
from regpipe.fitting.run import minimum_of, run
from regpipe.fitting.scatter.contrasts import (
    FEWEST_IN_RUNS,
    Contrasts,
    between_samples,
    contrasts,
    independent_points,
)
from regpipe.fitting.scatter.evidence import COARSE, FINE, Grid, weigh
from regpipe.fitting.task import Task, refuse_extreme_sizes
from regpipe.objective.curve import Curve, ParametricCurve
from regpipe.objective.growth import Growth
from regpipe.objective.robust_scale import robust_scale
from regpipe.qr import ROUNDING, Covariance, gram_schmidt
from regpipe.solvers.solution import Solution
from regpipe.types import Array, Dataset, Flags, Indices

_SUSPECTED = -5.0  # the evidence, at a first look, from which a second is worth its cost
_UNASKED = 5.0  # added to the score of a model that no one asked for
_RAISED = 0.015  # of the curve's range; a baseline nearer zero makes no difference
_FOR_A_BASELINE = 2.0  # the evidence that one costs
_MOST_ROWS = 2_000
_MANY = 30  # points, among which neighbours give a level and outliers can be told
_OUTLYING = 4.0  # robust standard deviations


@dataclass(frozen=True)
class FoundScatter:
    """Of a batch."""

    grows: Flags
    growth: Growth | None = None  # of the members in which it grows
    sd: Array | None = None  # (batch, n), relative; 1 in the others
    solutions: Sequence[tuple[Task, Solution]] = ()  # under even scatter


@dataclass(frozen=True)
class _Pilot:
    task: Task
    curve: Curve
    fitted: Array
    complexity: Array
    solution: Solution | None = None

    @classmethod
    def of(cls, task: Task, data: Dataset, start: Array | None = None) -> "_Pilot":
        if task.model is None:
            fit = run(data, replace(task, refit=True))
            return cls(
                task, fit.curve, np.where(fit.usable[:, None], fit.fitted, np.nan), fit.complexity
            )
        found = minimum_of(data, replace(task, refit=start is not None), start)
        (term,), (solution,) = found.stack.observed, found.solutions
        reported = np.matvec(term.model.transform, solution.beta)
        curve = ParametricCurve(term, solution.beta, reported, Covariance.unknown(*reported.shape))
        size = np.full(data.batch, float(reported.shape[1]))
        return cls(task, curve, term.values(solution.beta), size, solution)

    def score(self, data: Dataset, sd: Array) -> Array:
        squares = np.sum((data.misses(self.fitted) / sd) ** 2, axis=1)
        return _score(squares, self.complexity, data) + 2 * np.log(sd).sum(axis=1)


def _score(squares: Array, complexity: Array, data: Dataset, surcharge: float = 0) -> Array:
    """BIC, or where the points are few the stricter corrected AIC. A sample counts as one."""
    k, n = complexity + 1, independent_points(data)
    penalty = np.maximum(k * np.log(n), 2 * k * n / np.maximum(n - k - 1, 0.5)) + surcharge
    score = data.n * (np.log(squares) + penalty / n)
    return np.where(np.isnan(score) | (n - complexity < 2), np.inf, score)


@dataclass(frozen=True)
class ScatterFinder:
    pilots: Sequence[Task]
    stated: bool  # the user said that it grows, and only its form is to be found
    needed: float = 0.0  # the evidence from which it is taken to grow
    _known: dict[bytes, FoundScatter] = field(default_factory=dict)

    def of(self, groups: Indices, data: Dataset) -> FoundScatter:
        """Each group on its own."""
        if (key := groups.tobytes()) not in self._known:
            self._known[key] = self.find(data, together=False)
        return self._known[key]

    @np.errstate(all="ignore")
    def find(self, data: Dataset, together: bool) -> FoundScatter:
        sample, grows = data.thinned(_MOST_ROWS), np.zeros(data.batch, bool)
        if not (pilots := _fitted([(task, None) for task in self.pilots], sample)):
            return FoundScatter(grows)
        solutions = [(p.task, p.solution) for p in pilots if p.solution and sample is data]
        solutions = solutions if data.samples is None else []
        even = _Round(sample, pilots, np.ones(sample.y.shape), together)
        level = _first_level(sample)
        evidence, growth = even.weigh(level, COARSE)
        suspected = ((evidence > _SUSPECTED) | self.stated) & even.informative
        if not (members := np.flatnonzero(suspected)).size:
            return FoundScatter(grows, solutions=solutions)
        sample, level, growth = sample.take(members), level[members], growth.take(members)
        starts = [
            (p.task, p.curve.reported[members] if isinstance(p.curve, ParametricCurve) else None)
            for p in pilots
        ]
        for _ in range(2):
            sd = growth.sd(level)
            weighted = _fitted(starts, replace(sample, y_error=sd, absolute=False))
            if not weighted:
                return FoundScatter(grows, solutions=solutions)
            last = _Round(sample, weighted, sd, together)
            level = last.fitted
            evidence, growth = last.weigh(level, FINE)
        # Weights must not excuse a model that a more curved one, with even scatter, would beat.
        better = last.pool(last.scores.min(axis=0) - even.score_if_curved()[members]) < 0
        shown = ((evidence > self.needed) & better) | self.stated
        shown &= np.isfinite(level).all(axis=1)
        if not shown.any():
            return FoundScatter(grows, solutions=solutions)
        grows[members[shown]], sd = True, np.ones(data.y.shape)
        level = level if sample.n == data.n else last.values(data.take(members))
        sd[members[shown]] = np.nan_to_num(growth.sd(level)[shown], nan=1, posinf=1)
        return FoundScatter(grows, growth.take(np.flatnonzero(shown)), sd, solutions)


class _Round:
    """The best pilot of each member, under one set of weights."""

    def __init__(self, data: Dataset, pilots: Sequence[_Pilot], sd: Array, together: bool) -> None:
        self.data, self.pilots, self.sd, self.together = data, pilots, sd, together
        self.scores = np.array([pilot.score(data, sd) for pilot in pilots])
        self.best = self.scores.argmin(axis=0)
        self.fitted = self._chosen([pilot.fitted for pilot in pilots])
        self.misses = data.misses(self.fitted)

    @property
    def informative(self) -> Flags:
        noisy = np.abs(self.misses).max(axis=1) > 100 * ROUNDING * np.abs(self.data.y).max(axis=1)
        return noisy & np.isfinite(self.scores.min(axis=0))

    def pool(self, values: Array) -> Array:
        return (
            np.nansum(values, axis=-1, keepdims=True) + np.zeros_like(values)
            if self.together
            else values
        )

    def score_if_curved(self) -> Array:
        """The best score, were the square and the cube of the curve allowed as terms too."""
        score = self.scores.min(axis=0)
        if self.data.n >= _MANY:  # runs of neighbours then leave no misfit
            return score
        t = self.fitted / np.abs(self.fitted).max(axis=1, keepdims=True)
        columns = np.concatenate([self._jacobian().swapaxes(0, 1), [t**2, t**3, self.misses]])
        left = np.cumsum(gram_schmidt(columns)[:, :-4:-1, -1] ** 2, axis=1)
        size = self._chosen([pilot.complexity for pilot in self.pilots])
        curved = [_score(left[:, 2 - k], size + k, self.data, _UNASKED) for k in (1, 2)]
        return np.min([score, *curved], axis=0)

    def values(self, data: Dataset) -> Array:
        used = [
            p.curve.values(data.x) if k in self.best else data.y for k, p in enumerate(self.pilots)
        ]
        return self._chosen(used)

    def weigh(self, level: Array, grid: Grid) -> tuple[Array, Growth]:
        misses, jacobian = self.misses, self._jacobian()
        if self.data.n >= _MANY and grid is FINE:
            # By the weights alone, outliers would be cut only at one end, and look like growth.
            most = np.maximum(
                self.sd * robust_scale(misses / self.sd)[:, None], robust_scale(misses)[:, None]
            )
            most *= _OUTLYING
            misses = np.where(most > 0, np.clip(misses, -most, most), misses)
        smoothed = all(pilot.task.model is None for pilot in self.pilots)
        parts = list(contrasts(self.data, self.fitted, jacobian, misses, self.sd, smoothed))
        found = self._from_either_origin(parts, level, grid)
        if means := between_samples(self.data, jacobian, self.misses, self.sd):
            # The curve is known by the samples, so their scatter has the last word.
            theirs = self._from_either_origin([means], level, grid)
            found = _preferring(theirs[0] > np.minimum(found[0], 0), theirs, found)
        return found

    def _from_either_origin(
        self, parts: Sequence[Contrasts], level: Array, grid: Grid
    ) -> tuple[Array, Growth]:
        """A signal may ride on a baseline, just under its lowest values, that adds no scatter."""
        whole = level.reshape(1, -1) if self.together else level
        low, near, high = np.quantile(whole, [0, 0.15, 1], axis=1) + np.zeros(len(level))
        top, baseline = np.maximum(high, -low), low - (near - low) / 2
        found = weigh(parts, level, np.zeros(len(level)), top, grid, self.pool)
        if not (raised := (np.abs(baseline) > _RAISED * (high - low)) & (high > low)).any():
            return found
        evidence, growth = weigh(parts, level, baseline, high - baseline, grid, self.pool)
        evidence -= _FOR_A_BASELINE
        return _preferring(raised & (evidence > found[0]), (evidence, growth), found)

    def _chosen(self, arrays: Sequence[Array]) -> Array:
        return np.array(arrays)[self.best, np.arange(len(self.best))]

    def _jacobian(self) -> Array:
        """Padded with zeros to the most parameters. A smoother has a constant in their place."""
        curves = {k: self.pilots[k].curve for k in np.unique(self.best).tolist()}
        parts = {
            k: curve.model.linearise(self.data.x, curve.beta)[1]
            if isinstance(curve, ParametricCurve)
            else np.ones((self.data.batch, 1, self.data.n))
            for k, curve in curves.items()
        }
        jacobian = np.zeros((self.data.batch, max(j.shape[1] for j in parts.values()), self.data.n))
        for k, part in parts.items():
            jacobian[self.best == k, : part.shape[1]] = part[self.best == k]
        return np.nan_to_num(jacobian, posinf=0, neginf=0)


def _preferring(
    where: Flags, one: tuple[Array, Growth], other: tuple[Array, Growth]
) -> tuple[Array, Growth]:
    return np.where(where, one[0], other[0]), other[1].unless(where, one[1])


def _fitted(tasks: Sequence[tuple[Task, Array | None]], data: Dataset) -> list[_Pilot]:
    # Of few points a smoother takes up an unknown part, so a formula tells more of their scatter.
    fewest = _MANY + 10 if any(task.model for task, _ in tasks) else FEWEST_IN_RUNS
    pilots = []
    for task, start in tasks:
        if task.model is not None or data.n >= fewest:
            try:
                refuse_extreme_sizes(data)
                pilots.append(_Pilot.of(task, replace(data, samples=None), start))
            except InputError:
                continue  # its own fit will say why
    return pilots


def _first_level(data: Dataset) -> Array:
    """The size of the response with no model: the readings, or the mean of their neighbours."""
    if data.n < _MANY or len(data.x) > 1:
        return data.y
    window = np.clip(np.arange(data.n)[:, None] + np.arange(-2, 3), 0, data.n - 1)
    level = np.empty_like(data.y)
    np.put_along_axis(level, data.order, take_rows(data.y, data.order)[:, window].mean(axis=2), 1)
    return level
