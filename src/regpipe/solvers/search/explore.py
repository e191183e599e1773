"""Rounds of draw, screen and descend, which keep the few lowest minima of each member."""

from dataclasses import dataclass

import numpy as np

from regpipe.batches import portions
from regpipe.expressions.nodes import Name
from regpipe.seeds import stream
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.search.candidates import Candidates
from regpipe.solvers.search.criteria import negligible, patternless, settled, variance
from regpipe.solvers.search.projection import Projected
from regpipe.solvers.search.structure import Structure, terms
from regpipe.solvers.search.thinning import spread_rows, thinned
from regpipe.solvers.solution import Stop
from regpipe.types import Array, Flags, Indices

KEPT = 4  # minima for each member
_SCREENED_ROWS = (256, 256, 512, 1024)  # by round: later ones are reached only in doubt
_MOST_ROUNDS = 16
_MOST_BLOCKS = 16
_SECOND_LOOKS, _CONFIRMATIONS = 5, 2  # rounds, and how many of them must agree
_MUCH_LEFT = 0.1  # of the variance of y
_LEADERS = 4
_MANY = 32  # members
_VALUES_AT_ONCE = 20_000  # of y, in a thorough search


@dataclass
class Minima:
    """For each member, the lowest first. An empty place has infinite squares."""

    theta: Array  # (members, k, q)
    squares: Array  # (members, k)

    @classmethod
    def none(cls, members: int, q: int) -> "Minima":
        return cls(np.full((members, KEPT, q), np.nan), np.full((members, KEPT), np.inf))

    def take(self, members: Indices) -> "Minima":
        return Minima(self.theta[members], self.squares[members])

    def put(self, members: Indices, other: "Minima") -> None:
        self.theta[members], self.squares[members] = other.theta, other.squares

    def joined(self, other: "Minima") -> "Minima":
        return Minima(
            np.hstack([self.theta, other.theta]), np.hstack([self.squares, other.squares])
        )

    def at(self, places: Indices) -> "Minima":
        rows = np.arange(len(places))[:, None]
        return Minima(self.theta[rows, places], self.squares[rows, places])

    def lowest(self, count: int, problem: Projected) -> "Minima":
        """Leaving out repeats: those that differ by next to nothing in chi-squared."""
        unit = variance(problem, self.squares.min(axis=1))[:, None]
        # Of two that tie, by whatever symmetry, the one with fewer negative values stays.
        merit = self.squares + 1e-5 * unit * (self.theta < 0).sum(axis=2)
        ranked = self.at(np.argsort(merit, axis=1, kind="stable"))
        ranked.squares[:, 1:][np.diff(ranked.squares, axis=1) < 1e-4 * unit] = np.inf
        return ranked.at(np.argsort(ranked.squares, axis=1, kind="stable")[:, :count])


def explore(problem: Projected, seed: int) -> Minima:
    """The lowest minima of a problem that is sorted by its first predictor."""
    members, n = problem.y.shape
    found = Minima.none(members, len(problem.parameters))
    pending = np.arange(members)
    # With few points, a wrong minimum leaves no pattern to know it by.
    if members >= _MANY and n >= 10 + 2 * len(problem.model.parameters):
        leaders = np.linspace(0, members - 1, _LEADERS).astype(np.intp)
        hints = _thorough(problem.take(leaders), seed).theta[:, 0]
        pending = np.concatenate(
            [
                some[_follow(problem.take(some), hints, seed, found, some)]
                for some in portions(pending, 5 * _VALUES_AT_ONCE // n)
            ]
        )
    for some in portions(pending, _VALUES_AT_ONCE // n):
        part = problem.take(some)
        found.put(some, _thorough(part, seed).joined(found.take(some)).lowest(KEPT, part))
    return found


def second_look(problem: Projected, found: Minima, seed: int) -> Flags:
    """Which members' best minimum may be only the luckiest of many. Adds what it finds.

    A poor fit with patterned residuals is a wrong model or a missed minimum. The best that a wrong
    model can do is reached again by rounds that know nothing of it; a chance find seldom is.
    """
    members, q = len(problem.y), len(problem.parameters)
    signal = _about_median(problem)
    much = np.maximum(_MUCH_LEFT * np.vecdot(signal, signal), negligible(problem))
    unsure = np.isfinite(found.squares[:, 0]) & (found.squares[:, 0] > much) & (q > 1)
    agreed = np.zeros(members, dtype=np.intp)
    modulated = problem.structure.modulated  # its side bands draw every round, so none confirms
    for some in portions(np.flatnonzero(unsure), _VALUES_AT_ONCE // signal.shape[1]):
        for number in range(_SECOND_LOOKS + 1):
            part = problem.take(some)
            plain = patternless(part, part.residuals(found.theta[some, 0]))
            unsure[some] = ~plain & ((agreed[some] < _CONFIRMATIONS) | modulated)
            if number == _SECOND_LOOKS or not (some := some[unsure[some]]).size:
                break
            part, known = problem.take(some), found.take(some)
            random = stream(seed, "search", "again", str(number))
            fresh = _round(part, Minima.none(len(some), q), 0, random)
            rise = (fresh.squares[:, 0] - known.squares[:, 0]) / variance(part, known.squares[:, 0])
            agreed[some] = np.where(rise < -1, 0, agreed[some] + (rise < 1))
            found.put(some, known.joined(fresh).lowest(KEPT, part))
    return unsure


def _follow(problem: Projected, hints: Array, seed: int, found: Minima, places: Indices) -> Indices:
    """Descend from the best of the hints and a few draws. Returns who needs a thorough search."""
    members, random = np.arange(len(places)), stream(seed, "search", "follow")
    names, signal = problem.structure.nonlinear, _about_median(problem)
    drawn = Candidates(problem, signal, random).draw(4 * len(names) ** 2, names)
    positive = (hints > 0).all(axis=0)
    drawn = np.where(positive, np.abs(drawn), drawn)
    drawn = np.hstack([np.broadcast_to(hints, (len(members), *hints.shape)), drawn])
    sample = problem.rows(spread_rows(signal.shape[1], 24 * len(names) ** 2, random))
    start = drawn[members, sample.screen(members, drawn).argmin(axis=1)]
    solution = levenberg_marquardt(problem, start, 30, rough=True)
    squares = problem.screen(members, solution.beta[:, None])[:, 0]
    found.theta[places, 0], found.squares[places, 0] = solution.beta, squares
    clear = squares < 0.3 * np.vecdot(signal, signal)
    # A sign that no hint has may mark another branch, where the member alone would not end.
    usual = ~(solution.beta[:, positive] < 0).any(axis=1)
    sound = clear & usual & (solution.stop == Stop.CONVERGED) & settled(problem, solution.beta)
    return np.flatnonzero(~sound)


def _thorough(problem: Projected, seed: int) -> Minima:
    members, q = len(problem.y), len(problem.parameters)
    found = Minima.none(members, q)
    active, idle = np.arange(members), np.zeros(members, dtype=np.intp)
    # Fruitless rounds before a doubtful minimum is accepted. Waves have many more to go through.
    patience = min(q + 1, 4) * (2 if problem.structure.elementary.waves else 1)
    for number in range(_MOST_ROUNDS):
        part, before = problem.take(active), found.take(active)
        after = _round(part, before, number, stream(seed, "search", str(number)))
        found.put(active, after)
        best = after.squares[:, 0]
        gained = before.squares[:, 0] - best > 0.01 * variance(part, best)
        idle[active] = np.where(gained, 0, idle[active] + 1)
        # With one parameter the draws cover the ground. With more, a round must confirm the last.
        calm = settled(part, after.theta[:, 0]) & (idle[active] >= min(q - 1, 1))
        active = active[~calm & (idle[active] < patience)]
        if not active.size:
            break
    return found


def _round(problem: Projected, known: Minima, number: int, random: np.random.Generator) -> Minima:
    names, blocks = problem.structure.nonlinear, problem.structure.blocks
    members, best = np.arange(len(problem.y)), known.theta[:, 0]
    sample = thinned(problem, _SCREENED_ROWS[min(number, len(_SCREENED_ROWS) - 1)], random)

    def shortlist(drawn: Array, count: int) -> Minima:
        # The very best candidates crowd into one basin, so the ranks thin out down the list.
        ranks = np.arange(count) + (drawn.shape[1] / 3 * np.linspace(0, 1, count) ** 4).astype(int)
        squares = sample.screen(members, drawn)
        return Minima(drawn, squares).at(np.argsort(squares, axis=1, kind="stable")[:, ranks])

    size = min(len(names), 5)
    drawn = Candidates(problem, _about_median(problem), random).draw(64 * size**2, names)
    starts = shortlist(drawn, 4 if size == 1 else 8 * size)
    if number and blocks:
        candidates = Candidates(problem, np.nan_to_num(problem.residuals(best)), random)
        for index in random.permutation(len(blocks))[:_MOST_BLOCKS]:
            size = min(len(blocks[index]), 3)
            drawn = candidates.draw(24 * size**2, blocks[index], best)
            starts = starts.joined(shortlist(drawn, 3 * size))

    if number == 1:
        mirrored = _mirrored(problem.structure, best)
        starts = starts.joined(Minima(mirrored, sample.screen(members, mirrored)))

    starts = descend(sample, starts, 12).lowest(max(KEPT, starts.squares.shape[1] // 5), sample)
    starts = descend(sample, starts, 60).lowest(KEPT, sample)
    if sample is not problem:
        starts = descend(problem, starts, 30)
    return known.joined(starts).lowest(KEPT, problem)


def _mirrored(structure: Structure, theta: Array) -> Array:
    """With each parameter negated, and each two of a sum exchanged: (members, starts, q).

    A lopsided curve, such as Gompertz's, fits nearly as well when it is turned over.
    """
    names = [Name(name) for name in structure.nonlinear]
    starts = list(theta * (1 - 2 * np.eye(len(names)))[:, None])
    for node in structure.sums:
        places = [names.index(term) for _, term in terms(node) if term in names]
        if len(places) == 2:
            starts.append(theta.copy())
            starts[-1][:, places] = theta[:, places[::-1]]
    return np.stack(starts, axis=1)


def descend(problem: Projected, starts: Minima, iterations: int) -> Minima:
    theta, squares = starts.theta.copy(), starts.squares.copy()
    usable = np.isfinite(squares)
    owners = usable.nonzero()[0]
    if owners.size:
        ends = levenberg_marquardt(problem.take(owners), theta[usable], iterations, rough=True).beta
        theta[usable], squares[usable] = ends, problem.screen(owners, ends[:, None])[:, 0]
    return Minima(theta, squares)


def _about_median(problem: Projected) -> Array:
    return problem.noise.whiten(problem.y - np.median(problem.y, axis=1, keepdims=True))
