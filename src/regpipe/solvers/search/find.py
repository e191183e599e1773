"""From a problem and an optional start to the best minimum, its rival, and what beat the start."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from regpipe.expressions.nodes import Number, substitute
from regpipe.models.formula import Formula
from regpipe.objective.noise import Independent
from regpipe.seeds import stream
from regpipe.solvers.batches import of_rows, squares
from regpipe.solvers.lm import levenberg_marquardt
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.search.branch import natural_branch
from regpipe.solvers.search.explore import explore, second_look
from regpipe.solvers.search.projection import Projected
from regpipe.solvers.search.signs import rounding, variance
from regpipe.solvers.search.structure import analyse
from regpipe.solvers.search.thinning import thinned
from regpipe.types import Array, Flags, Indices

_SURVEYED_ROWS = 16_384
_HARD_GOING = 25  # iterations
# In chi-squared:
_CLEARLY_LOWER = 1.0
_RIVAL = 4.0
_CONTENDER = 12.0


def find_minimum(
    problem: Problem,
    start: Mapping[str, float],
    search: bool,
    seed: int,
    max_iterations: int | None = None,
    trace: bool = False,
) -> Solution:
    """The least-squares minimum of a `Formula`: the global one, or else the one below `start`."""
    with np.errstate(all="ignore"):
        best = _best(_Finder(problem, seed, max_iterations, trace), start, search)
        return without_idle_terms(problem, best.solution, best.squares)


def without_idle_terms(problem: Problem, solution: Solution, sums: Array) -> Solution:
    """In an exact fit, an amplitude that is mere rounding becomes zero. Otherwise the parameters
    of its term would seem to be determined.
    """
    assert isinstance(problem.model, Formula)
    floor = rounding(problem)
    if not (exact := sums < floor).any():
        return solution
    structure, jacobian = analyse(problem.model), problem.linearise(solution.beta)[1]
    idle = solution.beta**2 * np.vecdot(jacobian, jacobian) < 1e-5 * floor[:, None]
    idle[:, structure.places(structure.nonlinear)] = False
    idle &= exact[:, None] & (problem.lower <= 0) & (problem.upper >= 0)
    return replace(solution, beta=np.where(idle, 0.0, solution.beta))


def _best(finder: "_Finder", start: Mapping[str, float], search: bool) -> "_Result":
    if not start:
        (best, *others), unsure = finder.searched()
        solution = replace(best.solution, rival=finder.rival(best, others), unsure=unsure)
        return _Result(solution, best.squares)
    home = finder.refined(start)
    if not search:
        return home
    found, unsure = finder.searched()
    gain = (home.squares - found[0].squares) / variance(finder.problem, found[0].squares)
    # A start that led to no minimum has no claim to be kept.
    beaten = gain > np.where(home.solution.stop == Stop.CONVERGED, _CLEARLY_LOWER, 0.0)
    best = home.unless(beaten, found[0])
    worth_telling = (gain > _CLEARLY_LOWER) & np.isfinite(home.squares)
    solution = replace(
        best.solution,
        rival=finder.rival(best, [*found, home]),
        unsure=unsure & beaten,
        from_start=_where(worth_telling, home.solution.beta, np.nan),
    )
    return _Result(solution, best.squares)


@dataclass(frozen=True)
class _Result:
    solution: Solution
    squares: Array  # infinite for a member that has no result

    def unless(self, chosen: Flags, other: "_Result") -> "_Result":
        mine, theirs = self.solution, other.solution
        solution = replace(
            theirs if chosen[0] else mine,
            beta=_where(chosen, theirs.beta, mine.beta),
            stop=np.where(chosen, theirs.stop, mine.stop),
            iterations=np.where(chosen, theirs.iterations, mine.iterations),
        )
        return _Result(solution, np.where(chosen, other.squares, self.squares))


class _Finder:
    def __init__(self, problem: Problem, seed: int, limit: int | None, trace: bool) -> None:
        assert isinstance(problem.model, Formula)
        self.problem, self.seed, self.limit, self.trace = problem, seed, limit, trace
        self.formula = problem.model
        self.structure = analyse(self.formula)
        self.nonlinear = self.structure.places(self.structure.nonlinear)
        self.batch = max(len(array) for array in (problem.y, *problem.x.values()))

    def survey(self, formula: Formula) -> Projected:
        """A stand-in for the problem: sorted, of modest size, with independent errors."""
        structure, problem = analyse(formula), self.problem
        places = self.structure.places(formula.parameters)
        x = {name: problem.x[name] for name in structure.predictors} or problem.x
        y = np.broadcast_to(problem.y, (self.batch, problem.y.shape[1]))
        plain = Problem(formula, x, y, problem.noise, problem.lower[places], problem.upper[places])
        ordered = of_rows(plain, np.argsort(next(iter(x.values())), axis=1))
        random = stream(self.seed, "search", "survey")
        return Projected.of(thinned(ordered, _SURVEYED_ROWS, random), structure)

    def finish(self, start: Array, members: Indices | None = None) -> _Result:
        """Descend on the real problem, for all members or for some."""
        problem = self.problem if members is None else self.problem.take(members)
        solution = levenberg_marquardt(problem, start, self.limit, self.trace)
        sums = np.where(solution.stop == Stop.NOT_FINITE, np.inf, squares(problem, solution.beta))
        if members is None:
            return _Result(solution, sums)

        def placed(values: np.ndarray, missing: float) -> np.ndarray:
            whole = np.full((self.batch, *values.shape[1:]), missing, dtype=values.dtype)
            whole[members] = values
            return whole

        beta, stop = placed(solution.beta, np.nan), placed(solution.stop, Stop.NOT_FINITE)
        spread = replace(solution, beta=beta, stop=stop, iterations=placed(solution.iterations, 0))
        return _Result(spread, placed(sums, np.inf))

    def searched(self) -> tuple[list[_Result], Flags]:
        """The lowest minimum, and then any others that come near it; and who may have a lower."""
        survey = self.survey(self.formula)
        independent = isinstance(self.problem.noise, Independent)
        unsure = np.zeros(self.batch, dtype=bool)
        if not self.nonlinear:
            return [self.finish(survey.complete(np.empty((self.batch, 0))))], unsure
        minima = explore(survey, self.seed)
        if independent:  # correlated errors leave a pattern about any curve
            unsure = second_look(survey, minima, self.seed)
        results = [self.finish(natural_branch(survey, survey.complete(minima.theta[:, 0]), {}))]
        rise = (minima.squares.T - minima.squares[:, 0]) / variance(survey, minima.squares[:, 0])
        # Correlated errors can change the order of the minima altogether.
        reach = _CONTENDER if independent else np.inf
        for place in range(1, len(rise)):
            if (members := np.flatnonzero(rise[place] < reach)).size:
                part = survey.take(members)
                beta = natural_branch(part, part.complete(minima.theta[members, place]), {})
                best, other = results[0], self.finish(beta, members)
                gain = (best.squares - other.squares) / variance(self.problem, other.squares)
                lower = gain > np.where(best.solution.stop == Stop.CONVERGED, 1e-6, 0.0)
                results = [best.unless(lower, other), *results[1:], other.unless(lower, best)]
        return results, unsure

    def refined(self, start: Mapping[str, float]) -> _Result:
        result = self.finish(self.completed(start))
        solution = result.solution
        hard = (solution.stop != Stop.CONVERGED) | (solution.iterations > _HARD_GOING)
        if self.limit is None and hard.any() and self.nonlinear and self.structure.linear:
            # From a poor start, descent with the linear parameters projected out goes further.
            members = np.flatnonzero(hard)
            part = self.survey(self.formula).take(members)
            theta = self.completed(start)[members][:, self.nonlinear]
            theta = levenberg_marquardt(part, theta, rough=True).beta
            other = self.finish(natural_branch(part, part.complete(theta), start), members)
            gain = (result.squares - other.squares) / variance(self.problem, other.squares)
            result = result.unless(gain > 1e-6, other)
        return result

    def completed(self, start: Mapping[str, float]) -> Array:
        """The start, with the best values of the parameters that it leaves out."""
        parameters = self.formula.parameters
        given = np.array([start.get(name, np.nan) for name in parameters])
        given = np.clip(given, self.problem.lower, self.problem.upper)
        beta = np.tile(given, (self.batch, 1))
        missing = tuple(name for name in parameters if name not in start)
        if missing:
            held = {
                n: Number(float(v)) for n, v in zip(parameters, given, strict=True) if n in start
            }
            survey = self.survey(Formula(substitute(self.formula.tree, held), missing))
            theta = explore(survey, self.seed).theta[:, 0] if survey.lower.size else beta[:, :0]
            beta[:, self.structure.places(missing)] = natural_branch(
                survey, survey.complete(theta), {}
            )
        return beta

    def rival(self, best: _Result, others: list[_Result]) -> Array:
        """The first other minimum that fits about as well and tells a different story."""
        rival = np.full_like(best.solution.beta, np.nan)
        unit = variance(self.problem, best.squares)
        for other in reversed(others):
            close = other.squares - best.squares < _RIVAL * unit
            moved = other.solution.beta - best.solution.beta
            members = np.flatnonzero(close & (other.solution.stop == Stop.CONVERGED) & moved.any(1))
            if not members.size:
                continue
            part = self.problem.take(members)
            residuals, jacobian = part.linearise(best.solution.beta[members])
            change = part.residuals(other.solution.beta[members]) - residuals
            foreseen = np.einsum("bp,bpn->bn", moved[members], jacobian)
            # The same curve is a symmetry or an alias. Within the standard errors is no news.
            floor = 1e-3 * unit + rounding(self.problem)
            differs = np.vecdot(change, change) > floor[members]
            far = np.vecdot(foreseen, foreseen) > 2 * _RIVAL * unit[members]
            # A curve with a pole between the points is no alternative to one without.
            tame = self.poles(part, other, members) <= self.poles(part, best, members)
            members = members[differs & far & tame]
            rival[members] = other.solution.beta[members]
        return rival

    def poles(self, part: Problem, result: _Result, members: Indices) -> Indices:
        """How many denominators change sign within the data."""
        below = self.formula.parts(
            self.structure.denominators, part.x, result.solution.beta[members]
        )
        return np.sum((below.min(axis=2) < 0) & (below.max(axis=2) > 0), axis=1)


def _where(members: Flags, chosen: Array, otherwise: Array | float) -> Array:
    return np.where(members[:, None], chosen, otherwise)
