"""Whether the scatter of a response grows, judged once for all of its fits.

Each model is first fitted as a pilot. The best of them gives the residuals, and the curve that the
scatter follows. So rivals share one noise, and a poor model is judged under it too.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from regpipe.batches import take_rows
from regpipe.errors import InputError
from regpipe.fitting.run import minimum_of, run
from regpipe.fitting.scatter.contrasts import (
    FEWEST_IN_RUNS,
    between_samples,
    contrasts,
    independent_points,
)
from regpipe.fitting.scatter.evidence import COARSE, FINE, Grid, Residuals, weigh
from regpipe.fitting.scatter.limits import CutResiduals
from regpipe.fitting.scatter.screen import can_screen, plainly_even
from regpipe.fitting.task import Task, refuse_extreme_sizes
from regpipe.objective.curve import Curve, ParametricCurve
from regpipe.objective.growth import Growth
from regpipe.objective.robust_scale import robust_scale
from regpipe.objective.stack import Linearised
from regpipe.qr import ROUNDING, Covariance, gram_schmidt
from regpipe.solvers.solution import Solution
from regpipe.types import Array, Dataset, Flags, Indices

_SUSPECTED = -5.0  # the evidence, at a first look, from which a second is worth its cost
_HOPELESS = -2.0  # the same, after a first weighted fit
_UNASKED = 5.0  # added to the score of a model that no one asked for
_RAISED = 0.015  # of the curve's range; a baseline nearer zero makes no difference
_FOR_A_BASELINE = 2.0  # the evidence that one costs
_LIKELIER = 1.0  # in log-likelihood
_MOST_ROWS, _WORTH_NO_SORT, _SEARCH_OUTWEIGHS = 2_000, 20_000, 300_000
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
    log_likelihood: Array  # only where there are limits, and otherwise NaN
    solution: Solution | None = None

    @classmethod
    def of(cls, task: Task, data: Dataset, start: Array | None = None) -> "_Pilot":
        unknown = np.full(data.batch, np.nan)
        if task.model is None:
            fit = run(data, replace(task, refit=True))
            fitted = np.where(fit.usable[:, None], fit.fitted, np.nan)
            return cls(task, fit.curve, fitted, fit.complexity, unknown)
        found = minimum_of(data, replace(task, refit=task.refit or start is not None), start)
        (term,), (solution,) = found.stack.observed, found.solutions
        reported = np.matvec(term.model.transform, solution.beta)
        curve = ParametricCurve(term, solution.beta, reported, Covariance.unknown(*reported.shape))
        size = np.full(data.batch, float(reported.shape[1]))
        at = Linearised(found.stack, found.betas)
        (likelihood,) = (data.limits is not None and at.log_likelihoods) or [unknown]
        return cls(task, curve, term.values(solution.beta), size, likelihood, solution)

    @property
    def start(self) -> Array | None:
        return self.curve.reported if isinstance(self.curve, ParametricCurve) else None

    def take(self, members: Indices) -> "_Pilot":
        """A smoother's curve stays whole."""
        curve = self.curve
        if isinstance(curve, ParametricCurve):
            own = curve.observed.take(members), curve.beta[members], curve.reported[members]
            curve = ParametricCurve(*own, curve.covariance)
        fitted, size = self.fitted[members], self.complexity[members]
        return _Pilot(self.task, curve, fitted, size, self.log_likelihood[members])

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
        known = self._on_all_rows(data)
        found = FoundScatter(np.zeros(data.batch, bool))
        found = replace(found, solutions=[(self.pilots[k], one) for k, one in known.items()])
        screened = can_screen(data) and not (self.stated or together)
        # Any sample can show that the scatter is even, which spares the sort for the usual one.
        for quickly in (True, False) if screened and data.n > _WORTH_NO_SORT else (False,):
            sample = data.thinned(_MOST_ROWS, quickly)
            # On a sample a pilot stands for no fit, and needs few digits.
            tasks = [replace(task, refit=sample is not data) for task in self.pilots]
            starts = [known[k].beta if k in known else None for k in range(len(tasks))]
            if not (pilots := _fitted(list(zip(tasks, starts, strict=True)), sample)):
                return found
            if sample is data and data.samples is None:
                found = replace(
                    found, solutions=[(p.task, p.solution) for p in pilots if p.solution]
                )
            even = _Round(sample, pilots, np.ones(sample.y.shape), together)
            members = np.arange(data.batch)
            if screened and not (members := members[~plainly_even(sample, even.fitted)]).size:
                return found
        if grown := self._looked_at(even.take(members)):
            last, growth, suspects, shown = grown
            members, sd = members[suspects], np.ones(data.y.shape)
            level = last.fitted if sample.n == data.n else last.values(data.take(members))
            members, growth = members[shown], growth.take(np.flatnonzero(shown))
            sd[members] = np.nan_to_num(growth.sd(level[shown]), nan=1, posinf=1)
            found = replace(
                found, grows=np.isin(np.arange(data.batch), members), growth=growth, sd=sd
            )
        return found

    def _on_all_rows(self, data: Dataset) -> dict[int, Solution]:
        """By pilot. Where the search costs more than the rows, one serves both it and its fit."""
        if not _MOST_ROWS < data.n < _SEARCH_OUTWEIGHS or data.samples is not None or self.stated:
            return {}
        known = {}
        for k, task in enumerate(self.pilots):
            if task.method.automatic and task.model and not task.model.linear:
                with suppress(InputError):
                    refuse_extreme_sizes(data)
                    known[k] = minimum_of(data, task).solutions[0]
        return known

    def _looked_at(self, even: "_Round") -> tuple["_Round", Growth, Indices, Flags] | None:
        """The weighted pilots and the function of the suspects, and in which of those it grows."""
        level = _first_level(even.data, even.fitted)
        evidence, growth = even.weigh(level, COARSE)
        members, kept = np.arange(even.data.batch), (evidence > _SUSPECTED) | self.stated
        kept &= even.informative
        for _ in range(2):
            if not (own := np.flatnonzero(kept)).size:
                return None
            even, growth, members = even.take(own), growth.take(own), members[own]
            sd = growth.sd(level[own])
            starts = [(pilot.task, pilot.start) for pilot in even.pilots]
            if not (weighted := _fitted(starts, replace(even.data, y_error=sd, absolute=False))):
                return None
            last = _Round(even.data, weighted, sd, even.together)
            level = last.fitted
            evidence, growth = last.weigh(level, FINE)
            # Among many points the weights hardly move the curve, and another round changes little.
            kept = (evidence > _HOPELESS) | (self.stated or even.data.n < _MANY)
        shown = ((evidence > self.needed) & last.beats(even)) | self.stated
        shown &= np.isfinite(level).all(axis=1)
        return (last, growth, members, shown) if shown.any() else None


class _Round:
    """The best pilot of each member, under one set of weights."""

    def __init__(self, data: Dataset, pilots: Sequence[_Pilot], sd: Array, together: bool) -> None:
        self.data, self.pilots, self.sd, self.together = data, pilots, sd, together
        self.scores = np.array([pilot.score(data, sd) for pilot in pilots])
        self.best = self.scores.argmin(axis=0)
        self.fitted = self._chosen([pilot.fitted for pilot in pilots])
        self.misses = data.misses(self.fitted)

    def take(self, members: Indices) -> "_Round":
        if len(members) == self.data.batch:
            return self
        pilots = [pilot.take(members) for pilot in self.pilots]
        return _Round(self.data.take(members), pilots, self.sd[members], self.together)

    def beats(self, even: "_Round") -> Flags:
        """Weights must not excuse a model that a more curved one, with even scatter, would beat."""
        curved = even.score_if_curved()
        if self.data.limits is None:
            return self.pool(self.scores.min(axis=0) - curved) < 0
        # The scores count a limit as a reading that hardly misses, which would favour growth under
        # a lower limit and hide it under an upper one.
        gain = 2 * (self.log_likelihood() - even.log_likelihood())
        gain -= self.penalty() - even.penalty()
        return self.pool(gain) > np.maximum(2 * _LIKELIER, self.pool(even.scores.min(0) - curved))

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

    def penalty(self) -> Array:
        size = self._chosen([pilot.complexity for pilot in self.pilots])
        return _score(np.ones(len(size)), size, self.data)

    def log_likelihood(self) -> Array:
        return self._chosen([pilot.log_likelihood for pilot in self.pilots])

    def values(self, data: Dataset) -> Array:
        used = [
            p.curve.values(data.x) if k in self.best else data.y for k, p in enumerate(self.pilots)
        ]
        return self._chosen(used)

    def weigh(self, level: Array, grid: Grid) -> tuple[Array, Growth]:
        if self.data.limits is not None and self.data.n >= _MANY:
            size = self._chosen([pilot.complexity for pilot in self.pilots])
            cut = CutResiduals(self.data.y - self.fitted, self.data.limits, size)
            return self._from_either_origin([cut], level, grid)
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
        self, parts: Sequence[Residuals], level: Array, grid: Grid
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


def _first_level(data: Dataset, fitted: Array) -> Array:
    """The size of the response with no model: the readings, or the mean of their neighbours."""
    if data.limits is not None and data.n >= _MANY:  # limits say nothing of it
        return fitted
    if data.n < _MANY or len(data.x) > 1:
        return data.y
    window = np.clip(np.arange(data.n)[:, None] + np.arange(-2, 3), 0, data.n - 1)
    level = np.empty_like(data.y)
    np.put_along_axis(level, data.order, take_rows(data.y, data.order)[:, window].mean(axis=2), 1)
    return level
