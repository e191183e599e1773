"""Random values of the nonlinear parameters, drawn by the start rules.

Arrays are (members, candidates, rows). Every member uses the same random numbers, so what it draws
does not depend on its neighbours.
"""

from functools import cached_property
from typing import Any

import numpy as np

from regpipe.expressions.evaluate import evaluate_plainly
from regpipe.expressions.nodes import Node
from regpipe.solvers.search.projection import Projected
from regpipe.solvers.search.spectrum import strongest_turns
from regpipe.solvers.search.start_rules import RESPONSE, SIGN, TARGET, Kind, StartRule, plan
from regpipe.types import Array, Indices

_PROBES = 12
_PEAKS = 12
_Values = dict[str, Any]


class Candidates:
    """For a problem sorted by x. `signal` is what remains to be explained, (members, n)."""

    def __init__(self, problem: Projected, signal: Array, random: np.random.Generator) -> None:
        self.problem, self.signal, self.random = problem, signal, random
        self.members, self.n = signal.shape
        self.data = {**problem.x, RESPONSE: problem.y}
        rows = np.unique([min(1, self.n - 1), *np.linspace(0, self.n - 1, _PROBES).astype(int)])
        self.probes = {name: column[:, None, rows] for name, column in self.data.items()}
        self.spectra: dict[Node, Array] = {}

    def draw(self, count: int, wanted: tuple[str, ...], theta: Array | None = None) -> Array:
        """(members, count, q): the wanted parameters afresh, and the others as in `theta`."""
        names = self.problem.structure.nonlinear
        drawn = np.empty((self.members, count, len(names)))
        drawn[:] = np.nan if theta is None else theta[:, None]
        for rules in plan(self.problem.structure, wanted):
            place = names.index(rules[0].parameter)
            weights = np.array([rule.weight for rule in rules])
            choice = self.random.choice(len(rules), count, p=weights / weights.sum())
            for index in np.unique(choice):
                some = np.flatnonzero(choice == index)
                known = dict(zip(names, drawn[:, some].transpose(2, 0, 1)[..., None], strict=True))
                drawn[:, some, place] = self.follow(rules[index], known, len(some))
            drawn[..., place] = self.confine(drawn[..., place], place)
        return drawn

    def follow(self, rule: StartRule, known: _Values, count: int) -> Array:
        if rule.kind is Kind.CROSSING:
            values = known | self.places(count)
        elif rule.kind in (Kind.LEVEL, Kind.SIZE):
            values = known | self.at(self.random.integers(self.n, size=(1, count)))
        else:
            values = known | self.probes
        values[TARGET] = self.target(rule, values, count)
        values[SIGN] = np.where(self.chance(0.25, count), -1.0, 1.0)
        return self.pick(evaluate_plainly(rule.solution, values), count)

    def target(self, rule: StartRule, values: _Values, count: int) -> Array:
        if rule.kind is Kind.NUMBER:
            return 10 ** self.random.normal(0.05, 0.4, (count, 1))
        if rule.kind is Kind.PHASE:
            return self.random.uniform(-np.pi, np.pi, (count, 1))
        if rule.kind is Kind.LEVEL:
            other = self.at(self.random.integers(self.n, size=(1, count)))[RESPONSE]
            return values[RESPONSE] - other * self.chance(0.3, count)
        reference = evaluate_plainly(rule.reference, values)
        if rule.kind is Kind.CROSSING:
            return reference
        if rule.kind is Kind.SIZE:
            return reference * np.where(self.chance(0.4, count), 1.0, self.jitter(count))
        if rule.kind is Kind.BALANCE:
            return reference * self.jitter(count)
        if rule.kind is Kind.WAVE:
            extent = np.fmax.reduce(reference, axis=2) - np.fmin.reduce(reference, axis=2)
            spectrum = self.spectrum(rule.reference, values, np.isfinite(extent).argmax(axis=1))
            return reference / extent[..., None] * self.turns(spectrum, count)
        # Far from x = 0 an argument can be large, while its change across the data is modest.
        size = np.abs(reference)
        change = size / (size - np.fmin.reduce(size, axis=2, keepdims=True))
        return self.jitter(count) * np.where(self.chance(0.7, count), change, 1.0)

    def spectrum(self, shape: Node, values: _Values, candidate: Indices) -> Array:
        """The periodogram along a wave's argument, as a usable candidate of each member has it."""
        if shape not in self.spectra:
            names, members = self.problem.structure.nonlinear, np.arange(self.members)
            known = {name: values[name][members, candidate] for name in names}
            position = evaluate_plainly(shape, {**self.problem.x, **known})
            self.spectra[shape] = strongest_turns(position, self.signal, _PEAKS)
        return self.spectra[shape]

    def turns(self, peaks: Array, count: int) -> Array:
        """How far a wave turns across the data: mostly as a peak of the periodogram says."""
        rank = (peaks.shape[1] * self.random.random(count) ** 3).astype(np.intp)
        # A squared wave, or an overtone, shows at a multiple of the frequency in the formula.
        harmonic = self.random.choice([1, 2, 3], (count, 1), p=[0.72, 0.23, 0.05])
        seen = (peaks[:, rank, None] + self.random.normal(0, 0.7, (count, 1))) / harmonic
        blind = np.exp(self.random.uniform(np.log(0.5), np.log(min(3 * self.n, 150)), (count, 1)))
        return np.where(self.chance(0.3, count), blind, seen)

    def pick(self, solutions: Array, count: int) -> Array:
        """One of the values that the probes ask for, or one spread evenly between the extremes."""
        solutions = np.atleast_1d(solutions)
        if solutions.shape[-1] == 1:
            return np.broadcast_to(solutions[..., 0], (self.members, count))
        solutions = np.broadcast_to(solutions, (self.members, count, solutions.shape[-1]))
        usable = np.where(np.isfinite(solutions) & (solutions != 0), solutions, np.nan)
        by_probe = np.ascontiguousarray(usable.transpose(2, 0, 1))
        low, high = np.fmin.reduce(by_probe), np.fmax.reduce(by_probe)
        share = self.random.random(count)
        between = np.where(high / low > 0, low * (high / low) ** share, low + share * (high - low))
        one = usable[:, np.arange(count), self.random.integers(usable.shape[2], size=count)]
        return np.where(np.isnan(one) | self.chance(0.6, count)[:, 0], between, one)

    def places(self, count: int) -> _Values:
        """Points of the data, more often where the signal is strong, and some beyond its ends."""
        rank = (self.n * self.random.random(count) ** 3).astype(np.intp)
        anywhere = self.random.integers(self.n, size=count)
        inside = self.at(np.where(self.chance(0.5, count)[:, 0], self.salient[:, rank], anywhere))
        overhang = 10 ** self.random.uniform(-2.5, 1, (count, 1))
        outside, above = self.chance(0.25, count), self.chance(0.5, count)
        # Exactly on a point, a formula such as sin(x - a)/(x - a) has no value.
        nudge = self.random.normal(0, 0.2 / self.n, (count, 1))
        for name, column in self.problem.x.items():
            low, high = column.min(axis=1)[:, None, None], column.max(axis=1)[:, None, None]
            beyond = np.where(above, high + overhang * (high - low), low - overhang * (high - low))
            scope = np.minimum(high - low, np.abs(inside[name]) + (high - low) / self.n)
            inside[name] = np.where(outside, beyond, inside[name] + nudge * scope)
        return inside

    @cached_property
    def salient(self) -> Indices:
        return np.argsort(-np.abs(self.signal), axis=1, kind="stable")

    def at(self, rows: Indices) -> _Values:
        return {name: np.take_along_axis(c, rows, 1)[..., None] for name, c in self.data.items()}

    def confine(self, values: Array, place: int) -> Array:
        """Bring values inside their bounds. Bounds on both sides also say where to look."""
        bounds, count = self.problem.parameters, values.shape[1]
        low, high = bounds.lower[place], bounds.upper[place]
        if np.isinf(low) and np.isinf(high):
            return values
        values = np.where((values > low) & (values < high), values, -values)
        keep = (values > low) & (values < high)
        share = self.random.random(count)
        if np.isinf(low) or np.isinf(high):
            edge, inwards = (high, -1) if np.isinf(low) else (low, 1)
            return np.where(keep, values, edge + inwards * abs(edge) * 10 ** (5 * share - 4))
        spread = low * (high / low) ** share if low * high > 0 else low + share * (high - low)
        return np.where(keep & self.chance(0.8, count)[:, 0], values, spread)

    def jitter(self, count: int) -> Array:
        decades = np.where(self.chance(0.2, count), 1.8, 0.55)
        return 10 ** (decades * self.random.normal(size=(count, 1)))

    def chance(self, probability: float, count: int) -> Any:
        return self.random.random((count, 1)) < probability
