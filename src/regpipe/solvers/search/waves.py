"""Among the frequencies and phases that give a wave the same points, those that one would write.

Each move is only a proposal. It is made if, with the linear parameters solved for again, the curve
is unchanged, so no symmetry has to be proved from the tree.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations, product

import numpy as np

from regpipe.expressions.differentiate import differentiate
from regpipe.expressions.nodes import Node, names
from regpipe.solvers.search.criteria import negligible, variance
from regpipe.solvers.search.projection import Projected
from regpipe.solvers.search.structure import Structure
from regpipe.types import Array, Flags

_MOST_PASSES = 8
# In chi-squared. The rounding of an even grid lets an alias fit a little better by chance.
_ALIAS_ALLOWANCE = 12.0


def natural_waves(problem: Projected, beta: Array, start: Mapping[str, float]) -> Array:
    """Low and positive frequencies, and small phases. A wave with a start stays as it is."""
    branch = _Waves(problem, beta, start)
    for _ in range(_MOST_PASSES):
        before = branch.beta.copy()
        for wave in problem.structure.waves:
            if start.keys().isdisjoint(names(wave)):
                branch.lower_alias(wave)
                branch.turn(wave)
        if np.array_equal(before, branch.beta, equal_nan=True):
            break
    return branch.beta


class _Waves:
    def __init__(self, problem: Projected, beta: Array, start: Mapping[str, float]) -> None:
        self.problem, self.structure = problem, problem.structure
        self.beta = beta.copy()
        parameters = self.structure.formula.parameters
        self.nonlinear = self.structure.places(self.structure.nonlinear)
        self.signs = np.array([-1 if start.get(name, 1) < 0 else 1 for name in parameters])
        waves = self.structure.waves
        self.phases = [place for wave in waves for place in _roles(self.structure, wave)[1]]
        # One negative width or rate is worse than any number of negative amplitudes.
        self.penalties = np.ones(len(parameters))
        self.penalties[self.nonlinear], self.penalties[self.phases] = len(parameters), 0

    def oddness(self, beta: Array) -> Array:
        phases = np.arctan(np.abs(beta[:, self.phases])).sum(axis=1) / (2 * len(self.phases) + 1)
        return (beta * self.signs < 0) @ self.penalties + phases

    def propose(self, moved: Array, who: Flags, better: bool = False, alias: bool = False) -> None:
        """Move these members if the curve stays, and if it is less odd or known to be `better`."""
        theta, bounds = moved[:, self.nonlinear], self.problem.parameters
        allowed = ((theta >= bounds.lower) & (theta <= bounds.upper)).all(axis=1)
        members = np.flatnonzero(who & allowed & (moved != self.beta).any(axis=1))
        if not members.size:
            return
        part, old = self.problem.take(members), self.beta[members]
        residuals = part.residuals(old[:, self.nonlinear])
        change = part.residuals(theta[members]) - residuals
        unit = variance(part, np.vecdot(residuals, residuals))
        same = np.vecdot(change, change) <= 1e-8 * unit + negligible(part)
        if alias:
            same |= np.vecdot(change, change + 2 * residuals) < _ALIAS_ALLOWANCE * unit
        if same.any():
            new = part.complete(theta[members])
            same &= better | (self.oddness(new) < self.oddness(old) - 1e-9)
            self.beta[members[same]] = new[same]

    def lower_alias(self, wave: Node) -> None:
        frequencies, phases = _roles(self.structure, wave)
        for place, power, half in product(frequencies, (1, -1), (0, np.pi)):
            angles = self.value(wave, self.beta)
            step = _even_step(angles)
            moved = self.beta.copy()
            moved[:, place] *= (1 - 2 * np.pi * np.round(step / (2 * np.pi)) / step) ** power
            lower = np.ptp(self.value(wave, moved), axis=1) < np.ptp(angles, axis=1)
            moved = self.phased(wave, moved, phases, angles[:, 0] + half)
            self.propose(moved, (step > np.pi) & lower, better=True, alias=True)

    def turn(self, wave: Node) -> None:
        """Try the mirror image of a wave, and its half turn."""
        frequencies, phases = _roles(self.structure, wave)
        everyone = np.ones(len(self.beta), dtype=bool)
        for places, half in product([(), *combinations(frequencies, 1)], (0, np.pi)):
            moved = self.beta.copy()
            moved[:, places] *= -1
            angle = self.value(wave, self.beta)[:, 0] * (-1 if places else 1) + half
            self.propose(self.phased(wave, moved, phases, angle), everyone)

    def phased(self, wave: Node, beta: Array, phases: list[int], angle: Array) -> Array:
        """With the smallest phase that gives the wave this angle at the first point."""
        for place in phases[:1]:
            name = self.structure.formula.parameters[place]
            slope = self.value(differentiate(wave, name), beta)[:, 0]
            turned = beta[:, place] * slope + angle - self.value(wave, beta)[:, 0]
            beta[:, place] = (np.pi - (np.pi - turned) % (2 * np.pi)) / slope
        return beta

    def value(self, node: Node, beta: Array) -> Array:
        return self.structure.formula.parts((node,), self.problem.x, beta)[:, 0]


def _even_step(angles: Array) -> Array:
    """The step of the nearly even grid, gaps allowed, that the angles lie on; NaN if none."""
    steps = np.abs(np.diff(angles, axis=1))
    multiples = steps / np.where(steps > 0, steps, np.inf).min(axis=1, initial=np.inf)[:, None]
    even = (np.abs(multiples - multiples.round()) < 0.2).all(axis=1)
    return np.where(even, steps.sum(axis=1) / multiples.round().sum(axis=1), np.nan)


@lru_cache(maxsize=256)
def _roles(structure: Structure, wave: Node) -> tuple[list[int], list[int]]:
    """The places of the parameters that stretch a wave, and of those that only shift it."""
    inside = [name for name in structure.nonlinear if name in structure.contents[wave]]
    shifts = [
        n for n in inside if {n, *structure.predictors}.isdisjoint(names(differentiate(wave, n)))
    ]
    return structure.places([n for n in inside if n not in shifts]), structure.places(shifts)
