"""From an objective and any start to the best minimum, its rival, and what beat the start."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from regpipe.expressions.nodes import Number, substitute
from regpipe.models.formula import Formula, with_alias
from regpipe.objective.observed import Observed
from regpipe.objective.terms import Objective
from regpipe.seeds import stream
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.local.scoring import by_scoring
from regpipe.solvers.search.branch import chosen_branch
from regpipe.solvers.search.canonical import canonical_start
from regpipe.solvers.search.criteria import negligible, variance
from regpipe.solvers.search.explore import explore, second_look
from regpipe.solvers.search.projection import Projected
from regpipe.solvers.search.structure import Structure, analyse
from regpipe.solvers.search.symmetry import Curves
from regpipe.solvers.search.thinning import thinned
from regpipe.solvers.search.waves import natural_waves
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Flags, Indices

_SEARCHED_ROWS = 16_384
_HARD_GOING = 25  # iterations
# In chi-squared:
_CLEARLY_LOWER = 1.0
_RIVAL = 4.0
_CONTENDER = 12.0

Start = Mapping[str, float]


def without_idle_terms(observed: Observed, solution: Solution, sums: Array) -> Solution:
    """In an exact fit, an amplitude that is mere rounding becomes zero. Otherwise the parameters
    of its term would seem to be determined.
    """
    assert isinstance(observed.model, Formula)
    floor, bounds = negligible(observed), observed.parameters
    if not (exact := sums < floor).any():
        return solution
    structure, jacobian = analyse(observed.model), observed.whitened(solution.beta)[1]
    idle = solution.beta**2 * np.vecdot(jacobian, jacobian) < 1e-5 * floor[:, None]
    idle[:, structure.places(structure.nonlinear)] = False
    idle &= exact[:, None] & (bounds.lower <= 0) & (bounds.upper >= 0)
    return replace(solution, beta=np.where(idle, 0.0, solution.beta))


@dataclass(frozen=True)
class _Costed:
    solution: Solution
    squares: Array  # infinite for a member that has no solution

    def unless(self, chosen: Flags, other: "_Costed") -> "_Costed":
        solution = self.solution.replaced(np.arange(len(chosen)), other.solution, chosen)
        return _Costed(solution, np.where(chosen, other.squares, self.squares))


@dataclass(frozen=True)
class Search:
    """For the minima of the term of a `Formula`, plus any `added` term.

    Starts are sought on the term's least-squares approximation, and finished on the whole.
    """

    observed: Observed
    seed: int
    added: Objective | None = None
    hint: Start = field(default_factory=dict)  # the priors' means, where a minimum may lie
    max_iterations: int | None = None
    trace: bool = False

    @np.errstate(all="ignore")
    def minimum(self, start: Start, search: bool = True) -> Solution:
        """The global minimum, or without `search` the one below `start`."""
        best = self._best(start) if search or not start else self._refined(start)
        return without_idle_terms(
            self.observed, self._on_branch(best.solution, start), best.squares
        )

    def _on_branch(self, solution: Solution, start: Start) -> Solution:
        """An added term tells the branches of the hinted parameters apart, and shifts the rest."""
        names = self.observed.parameters.names
        wanted = np.array([start.get(name, self.hint.get(name, np.nan)) for name in names])
        pinned = np.isin(names, list(self.hint)) & (self.added is not None)
        beta = chosen_branch(Curves.of(self.observed, solution.beta), wanted, pinned)
        moved = np.flatnonzero((beta != solution.beta).any(axis=1) & np.isfinite(beta).all(axis=1))
        if self.added and moved.size:
            beta[moved] = self._finish(beta[moved], moved).solution.beta[moved]
        return replace(solution, beta=beta)

    def _best(self, start: Start) -> _Costed:
        found, unsure = self._searched()
        if not start:
            rival = self._rival(found[0], found[1:])
            return _Costed(replace(found[0].solution, rival=rival, unsure=unsure), found[0].squares)
        home = self._refined(start)
        gain = self._gain(home, found[0])
        # A start that led to no minimum has no claim to be kept.
        beaten = gain > np.where(home.solution.stop == Stop.CONVERGED, _CLEARLY_LOWER, 0.0)
        best = home.unless(beaten, found[0])
        worth_telling = (gain > _CLEARLY_LOWER) & np.isfinite(home.squares)
        solution = replace(
            best.solution,
            rival=self._rival(best, [*found, home]),
            unsure=unsure & beaten,
            from_start=np.where(worth_telling[:, None], home.solution.beta, np.nan),
        )
        return _Costed(solution, best.squares)

    @cached_property
    def _objective(self) -> Objective:
        return self.observed + self.added

    @cached_property
    def _structure(self) -> Structure:
        assert isinstance(self.observed.model, Formula)
        return analyse(self.observed.model)

    @property
    def _batch(self) -> int:
        return max(len(array) for array in (self.observed.y, *self.observed.x.values()))

    def _gain(self, held: _Costed, other: _Costed) -> Array:
        return (held.squares - other.squares) / variance(self.observed, other.squares)

    def _surrogate(self, formula: Formula) -> Projected:
        """A stand-in for the problem: sorted, of modest size, with independent errors."""
        structure, term = analyse(formula), self.observed.approximation()
        x = {name: with_alias(term.x)[name] for name in structure.predictors} or term.x
        y = np.broadcast_to(term.y, (self._batch, term.n))
        parameters = term.parameters.only(np.isin(term.parameters.names, formula.parameters))
        whole = Projected.of(Observed(parameters, formula, x, y, term.likelihood), structure)
        ordered = whole.rows(np.argsort(next(iter(x.values())), axis=1))
        return thinned(ordered, _SEARCHED_ROWS, stream(self.seed, "search", "survey"))

    def _finish(self, start: Array, members: Indices | None = None, afar: bool = False) -> _Costed:
        """Descend on the real objective, for all members or for some."""
        objective = self._objective if members is None else self._objective.take(members)
        plain = self.max_iterations is None and not self.trace
        solution = by_scoring(objective, start, afar=afar) if plain else None
        solution = solution or levenberg_marquardt(
            objective, start, self.max_iterations, self.trace
        )
        sums = np.where(solution.stop == Stop.NOT_FINITE, np.inf, objective.squares(solution.beta))
        if members is None:
            return _Costed(solution, sums)
        nothing = Solution.at(np.full((self._batch, start.shape[1]), np.nan))
        squares = np.full(self._batch, np.inf)
        squares[members] = sums
        return _Costed(nothing.replaced(members, solution), squares)

    def _searched(self) -> tuple[list[_Costed], Flags]:
        """The lowest minimum, and then any others that come near it; and who may have a lower."""
        unsure = np.zeros(self._batch, dtype=bool)
        near = None if self.added else canonical_start(self.observed, self._structure)
        if near is not None and not (only := self._finish(near)).solution.stop.any():
            return [only], unsure
        surrogate = self._surrogate(self._structure.formula)
        if not self._structure.nonlinear:
            return [self._finish(surrogate.complete(np.empty((self._batch, 0))))], unsure
        minima = explore(surrogate, self.seed)
        if self.observed.separable:  # correlated errors leave a pattern about any curve
            unsure = second_look(surrogate, minima, self.seed)
        found = [self._finish(_natural(surrogate, minima.theta[:, 0]))]
        lowest = minima.squares[:, 0]
        rise = (minima.squares.T - lowest) / variance(surrogate, lowest)
        for place in range(1, len(rise)):
            if (members := np.flatnonzero(rise[place] < self._contending(surrogate.n))).size:
                beta = _natural(surrogate.take(members), minima.theta[members, place])
                found = self._ranked(found, self._finish(beta, members))
        if self.hint and self.added:
            found = self._ranked(found, self._refined(self.hint))
        return found, unsure

    def _contending(self, n: int) -> float:
        """The rise on the surrogate, in chi-squared, up to which a minimum may be the lowest."""
        likelihood = self.observed.likelihood
        if self.added or not self.observed.separable:
            return np.inf  # what the surrogate leaves out can change the order altogether
        if likelihood.quadratic:
            return _CONTENDER
        return _CONTENDER + 2 * n if likelihood.follows_curve else np.inf  # only its weights differ

    def _ranked(self, found: list[_Costed], other: _Costed) -> list[_Costed]:
        best = found[0]
        lower = self._gain(best, other) > np.where(best.solution.stop == Stop.CONVERGED, 1e-6, 0.0)
        return [best.unless(lower, other), *found[1:], other.unless(lower, best)]

    def _refined(self, start: Start) -> _Costed:
        structure, beta = self._structure, self._completed(start)
        found = self._finish(beta, afar=True)
        hard = (found.solution.stop != Stop.CONVERGED) | (found.solution.iterations > _HARD_GOING)
        if self.max_iterations is None and hard.any() and structure.nonlinear and structure.linear:
            # From a poor start, descent with the linear parameters projected out goes further.
            members = np.flatnonzero(hard)
            part = self._surrogate(structure.formula).take(members)
            theta = beta[members][:, structure.places(structure.nonlinear)]
            theta = levenberg_marquardt(part, theta, rough=True).beta
            other = self._finish(natural_waves(part, part.complete(theta), start), members)
            found = found.unless(self._gain(found, other) > 1e-6, other)
        return found

    def _completed(self, start: Start) -> Array:
        """The start, with the best values of the parameters that it leaves out."""
        parameters = self.observed.parameters
        given = parameters.clip(np.array([start.get(name, np.nan) for name in parameters.names]))
        beta = np.tile(given, (self._batch, 1))
        if missing := tuple(name for name in parameters.names if name not in start):
            pairs = zip(parameters.names, given.tolist(), strict=True)
            held = {name: Number(value) for name, value in pairs if name in start}
            rest = self._surrogate(Formula(substitute(self._structure.formula.tree, held), missing))
            theta = explore(rest, self.seed).theta[:, 0] if len(rest.parameters) else beta[:, :0]
            beta[:, self._structure.places(missing)] = _natural(rest, theta)
        return beta

    def _rival(self, best: _Costed, others: list[_Costed]) -> Array:
        """The first other minimum that fits about as well and tells a different story."""
        rival, beta = np.full_like(best.solution.beta, np.nan), best.solution.beta
        unit = variance(self.observed, best.squares)
        for other in reversed(others):
            close = other.squares - best.squares < _RIVAL * unit
            moved = other.solution.beta - beta
            members = np.flatnonzero(close & (other.solution.stop == Stop.CONVERGED) & moved.any(1))
            if not members.size:
                continue
            part, there = self.observed.take(members), other.solution.beta[members]
            residuals, jacobian = part.linearise(beta[members])
            change = part.residuals(there) - residuals
            foreseen = np.einsum("bp,bpn->bn", moved[members], jacobian)
            # The same curve is a symmetry or an alias. Within the standard errors is no news.
            floor = 1e-3 * unit + negligible(self.observed)
            differs = np.vecdot(change, change) > floor[members]
            far = np.vecdot(foreseen, foreseen) > 2 * _RIVAL * unit[members]
            # A curve with a pole between the points is no alternative to one without.
            regular = self._poles(part, there) <= self._poles(part, beta[members])
            rival[members[differs & far & regular]] = there[differs & far & regular]
        return rival

    def _poles(self, part: Observed, beta: Array) -> Indices:
        """How many denominators change sign within the data."""
        below = self._structure.formula.parts(self._structure.denominators, part.x, beta)
        return np.sum((below.min(axis=2) < 0) & (below.max(axis=2) > 0), axis=1)


def _natural(surrogate: Projected, theta: Array) -> Array:
    return natural_waves(surrogate, surrogate.complete(theta), {})
