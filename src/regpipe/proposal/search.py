"""A beam search over formulas. Each round changes the best ones by a term or a factor."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from regpipe.proposal.candidate import Candidate, Factor, Term, kind_of, padded
from regpipe.proposal.screening import Offer, Screen
from regpipe.proposal.shapes import LAWS, POWERS, SHAPES
from regpipe.proposal.sums import Points, Sums, polished
from regpipe.types import Array

PER_PARAMETER = 5.5  # in deviance
_VAGUE = 7.0  # added for a parameter that the data leave undetermined
_DRIFT = 14.0  # what correlated errors must gain
_EXACT = 1e-12  # of the squares of y: what the solver's roughness can leave of an exact fit
_MOST_PARAMETERS, _MOST_TERMS = 32, 11
_MOST_KINDS = 3  # of terms along one predictor; more would be a smoother and no law
_ROUNDS, _BEAM = 14, 4
_OFFERS = 9  # that are fitted, of each change
_STEPS, _FINAL_STEPS = 10, 60


class Search:
    def __init__(self, points: Points) -> None:
        self.points, self.screen, self.n = points, Screen(points), len(points.y)
        self.several = len(points.axes) > 1
        places = len(np.unique([axis.x for axis in points.axes], axis=1).T)
        self.most = max(min(_MOST_PARAMETERS, places - 1 - (places > 4), self.n // 2), 2)
        self.pool: dict[object, Candidate] = {}
        self.expanded: dict[object, float] = {}

    @cached_property
    def _charges(self) -> Array:
        """By the number of parameters: what the F test's thresholds are to chi-squared's."""
        dof = np.maximum(self.n - np.arange(1, self.most + 12), 1)
        thresholds = special.fdtri(1, dof, special.chdtr(1, PER_PARAMETER))
        steps = self.n * np.log1p(thresholds / dof) / PER_PARAMETER
        return np.r_[1, np.cumsum(steps) / np.arange(1, len(steps) + 1)]

    @cached_property
    def _floor(self) -> float:
        y = self.points.y
        white = self.points.noise.whiten(np.array([y - y.mean(), y])[None])[0]
        return float(np.vecdot(white, white) @ [_EXACT, 1e-28]) + 1e-300

    def score(self, one: Candidate, leniency: float = 1.0) -> float:
        """The deviance, and a charge for the parameters and the structure. Lower is better."""
        return self.n * math.log(one.squares + self._floor) + leniency * self.charge(one)

    def charge(self, one: Candidate) -> float:
        plain = PER_PARAMETER * one.size + one.cost + _VAGUE * one.vague
        plain += 2 * math.log(len(self.points.axes)) * one.factors  # for the choice of predictor
        return plain * self._charges[one.size]

    def ranked(self, leniency: float = 1.0) -> list[Candidate]:
        return sorted(self.pool.values(), key=lambda one: self.score(one, leniency))

    def begin(self) -> None:
        self.fit(list(self._first()))

    def widen(self) -> None:
        """Looks among the rare shapes for something shorter or closer than the best so far."""
        best = self.ranked()[0]
        if best.size <= 2 or (best.size == 3 and best.label in LAWS and self._leaves_noise(best)):
            return
        self.screen, self.expanded = Screen(self.points, rare=True), {}
        found: list[Candidate] = []
        roots: list[list[Term]] = [[], [()], [(Factor("line", 0),)]]
        for terms, count in zip(roots, (60, 40, 15), strict=True):
            held = self._held(Candidate.of(terms))
            found += self._best(terms, (), self.screen.single(held), count)
            found += self._best(terms, (), self.screen.products(held, 2 * count), 2 * count)
        self.fit(found)
        self.improve(2)

    def improve(self, rounds: int = _ROUNDS) -> None:
        idle = 0
        for _ in range(rounds):
            before = self.score(self.ranked()[0])
            children = [child for one in self._parents() for child in self._changed(one)]
            self.fit([*children, *self._longer_series()])
            best = self.ranked()[0]
            gain = before - self.score(best)
            idle = 0 if gain > 1 else idle + 1
            if idle > (not self._leaves_noise(best)) or self._follows_drift(best, gain):
                break

    def finish(self) -> None:
        self.fit(self.ranked(0.7)[:30], _FINAL_STEPS)
        # Enough peaks and waves would follow any drift. It is then no formula that is missing.
        drifting = min(self.pool.values(), key=self._score_with_drift)
        if not self.several and self._score_with_drift(drifting) < self.score(self.ranked()[0]):
            self.pool = {k: one for k, one in self.pool.items() if one.size <= drifting.size}

    def _score_with_drift(self, one: Candidate) -> float:
        """Were the errors a first-order autoregression."""
        return self.score(one) + self.n * math.log1p(-(max(one.correlation, 0) ** 2)) + _DRIFT

    def _follows_drift(self, best: Candidate, gain: float) -> bool:
        drift = min(map(self._score_with_drift, self.pool.values()))
        return not self.several and best.size > 8 and self.score(best) - drift > 3 * gain

    def fit(self, candidates: Sequence[Candidate], steps: int = _STEPS) -> None:
        distinct = list({one.terms: one for one in candidates if self._allowed(one)}.values())
        for one in polished(self.points, distinct, steps) if distinct else ():
            known = self.pool.get(one.structure)
            if np.isfinite(one.squares) and (known is None or self.score(one) <= self.score(known)):
                self.pool[one.structure] = one

    def _allowed(self, one: Candidate) -> bool:
        kinds = set(one.structure) - {()}
        if not (0 < one.size <= self.most and len(one.terms) <= _MOST_TERMS):
            return False
        fixed = [kind_of(term) for term in one.terms if not any(factor.z for factor in term)]
        if len(set(fixed)) < len(fixed) or one.label == "line":  # a line has its intercept
            return False
        return all(map(self._is_product, kinds)) and (self.several or len(kinds) <= _MOST_KINDS)

    def _is_product(self, kind: tuple[tuple[str, int], ...]) -> bool:
        """Whether its factors are few, and do not merge into one."""
        for axis in {axis for _, axis in kind}:
            own = [shape for shape, place in kind if place == axis]
            merging = [sum(shape in family for shape in own) for family in _MERGING]
            if len(own) > 2 + (not self.several) or max(merging) > 1:
                return False
        return True

    def _first(self) -> Iterator[Candidate]:
        """Every shape alone, on a constant and on a line; and the best products."""
        lines = [(Factor("line", axis),) for axis in range(len(self.points.axes))]
        roots: list[list[Term]] = [[], [()], [(), *lines[: self.most - 3]]]
        for terms in roots:
            root = Candidate.of(terms)
            yield root
            held = self._held(root)
            offers = list(self.screen.single(held))
            yield from self._best(terms, (), offers, _OFFERS * (2 if len(terms) > 1 else 99))
            if len(terms) < 2 or self.several:
                yield from self._best(terms, (), self.screen.products(held, 80), 3 * _OFFERS)
        if self.several:
            yield from self._power_laws()

    def _power_laws(self) -> Iterator[Candidate]:
        """A product of many powers, which no one factor gives away, from the logarithms."""
        axes, y = self.points.axes, np.abs(self.points.y)
        places = [k for k, axis in enumerate(axes) if axis.x.min() > 0]
        design = np.column_stack([np.ones(self.n), *(np.log(axes[k].x) for k in places)])
        weights = np.sqrt(y / y.max())
        powers = np.linalg.lstsq(design * weights[:, None], np.log(y + 1e-300) * weights)[0][1:]
        span = axes[0].ranges(SHAPES["power"])[0]
        z = np.clip((powers - span.low) / span.span, 0, 1).tolist()
        order = np.argsort(-np.abs(powers) * design[:, 1:].std(axis=0))[:8].tolist()
        for count in range(1, len(order) + 1):
            term = tuple(Factor("power", places[k], (z[k],)) for k in order[:count])
            yield from (Candidate.of([term]), Candidate.of([(), term]))

    def _parents(self) -> list[Candidate]:
        """The best by the score, and by one that forgives a richer formula on its way."""
        chosen: list[Candidate] = []
        for leniency, count in ((1.0, _BEAM - 1), (0.3, _BEAM)):
            for one in self.ranked(leniency)[: 2 * _BEAM]:
                if len(chosen) < count and self._is_new(one.structure, one):
                    chosen.append(one)
        return chosen

    def _longer_series(self) -> Iterator[Candidate]:
        """A sum of like terms may fit poorly until the last is in, so each has a beam to itself."""
        best, leaders = self.ranked()[0], dict[tuple[str, bool], Candidate]()
        for one in self.ranked(0.3) if not self.several else ():
            shapes = [term[0].shape for term in one.terms if len(term) == 1]
            repeated = [shape for shape in shapes if shape in _SERIES]
            rest = set(shapes) - {"line", *repeated[-1:]}
            if repeated and max(map(len, one.terms)) == 1 and rest <= {"decay"}:
                leaders.setdefault((repeated[-1], () in one.terms), one)
        for (shape, _), one in leaders.items():
            if one.size <= best.size + 2 and self._is_new((shape, one.structure), one):
                terms, held = list(one.terms), self._held(one)
                offers = [o for o in self.screen.single(held) if o[1][0].shape in (shape, "line")]
                yield from self._best(terms, (), offers, 2)
                yield from self._variants(terms, ((shape, 0),))

    def _is_new(self, key: object, one: Candidate) -> bool:
        """Whether it has not been changed yet, or has found a lower minimum since."""
        if new := one.squares < 0.9 * self.expanded.get(key, np.inf):
            self.expanded[key] = one.squares
        return new

    def _changed(self, one: Candidate) -> Iterator[Candidate]:
        terms = list(one.terms)
        yield one  # which may not have settled yet
        yield Candidate.of([*terms, ()])
        held = self._held(one)
        yield from self._best(terms, (), self.screen.single(held), _OFFERS)
        if self.several:
            yield from self._best(terms, (), self.screen.products(held, 30), _OFFERS)
        for kind in {kind_of(term) for term in terms if term and any(f.z for f in term)}:
            yield from self._variants(terms, kind)
        for k, term in enumerate(terms):
            others = terms[:k] + terms[k + 1 :]
            yield Candidate.of(others)
            if len(terms) <= 4:
                yield from self._changed_term(others, term)
        yield from self._pruned(one)

    def _pruned(self, one: Candidate) -> Iterator[Candidate]:
        """Less its weakest terms, several at once: a new term can make many old ones needless."""
        columns = self._columns(one)[0] * self.screen.weights
        sizes = np.abs(one.amplitudes[: len(columns)]) * np.linalg.norm(columns, axis=1)
        terms = [one.terms[k] for k in np.argsort(-sizes)]
        yield from (Candidate.of(terms[:count]) for count in range(1, len(terms) - 1))
        # A feature may be right, on a background that several terms only mimic.
        features = [term for term in terms if any("x0" in SHAPES[f.shape].parameters for f in term)]
        if features and len(terms) - len(features) > 1:
            for kept in (features, [(), *features]):
                offers = self.screen.single(self._held(Candidate(tuple(kept))))
                yield from self._best(kept, (), offers, _OFFERS // 2)

    def _changed_term(self, others: list[Term], term: Term) -> Iterator[Candidate]:
        """With a factor more, a factor less, one exchanged, or something else altogether."""
        held = self._held(Candidate(tuple(others)))
        for kept in {term, (), *(term[:f] + term[f + 1 :] for f in range(len(term)))}:
            yield Candidate.of([*others, kept])
            column = self._columns(Candidate((kept,)))[0][0]
            offers = self.screen.single(held, column)
            yield from self._best(others, kept, offers, _OFFERS if len(term) < 3 else 4)
        if term and any(others) and not self.screen.rare:
            yield from self._best(others, (), self.screen.products(held, 30), _OFFERS // 2)

    def _variants(
        self, terms: list[Term], kind: tuple[tuple[str, int], ...]
    ) -> Iterator[Candidate]:
        """One of the terms of this kind split in two, or all of them given a kindred shape."""
        like = [term for term in terms if kind_of(term) == kind]
        others = [term for term in terms if kind_of(term) != kind]
        for k, term in enumerate(like):
            for step in (0.01, 0.06):
                halves = [tuple(_moved(f, side * step) for f in term) for side in (-1, 1)]
                yield Candidate.of([*others, *like[:k], *halves, *like[k + 1 :]])
        for shape in _PEAKS if len(like[0]) == 1 and like[0][0].shape in _PEAKS else ():
            peaks = [(Factor(shape, f.axis, _as_peak(f, shape)),) for (f,) in like]
            yield Candidate.of([*others, *peaks])

    def _best(
        self, others: list[Term], kept: Term, offers: Iterable[Offer], count: int
    ) -> list[Candidate]:
        scored = []
        for squares, factors in offers:
            # The grid is coarse, so that a shape with parameters has more to gain from a fit.
            charge = sum(SHAPES[factor.shape].cost + len(factor.z) for factor in factors)
            scored.append((self.n * math.log(squares + 1e-300) + charge, factors))
        found = []
        for _, factors in sorted(scored):
            if self._allowed(one := Candidate.of([*others, (*kept, *factors)])):
                found.append(one)
            if len(found) == count:
                break
        return found

    def _columns(self, one: Candidate) -> tuple[Array, Array]:
        columns, slopes = Sums.of(self.points, [one]).columns(padded([one]))
        return columns[0, : len(one.terms)], slopes[0, : len(one.z)]

    def _held(self, one: Candidate) -> Array:
        """The directions in which the formula can move by itself."""
        return np.concatenate(self._columns(one))

    def _leaves_noise(self, one: Candidate) -> bool:
        plain = not self.several and one.correlation + one.size / self.n < self.n**-0.5
        return plain or one.squares <= self._floor


_POWERS = ("line", "square", "cube", "root", "inverse", "inverse_square", "inverse_root", "power")
_MERGING = ((*_POWERS, *POWERS), ("decay", "growth"))
_SERIES = ("decay", "gaussian", "hill", "lorentzian", "saturation", "wave")
_PEAKS = ("gaussian", "lorentzian", "sech", "voigt", "tailed")


def _moved(factor: Factor, step: float) -> Factor:
    return factor._replace(z=tuple(z + step * (j == 0) for j, z in enumerate(factor.z)))


def _as_peak(factor: Factor, shape: str) -> tuple[float, ...]:
    known = dict(zip(SHAPES[factor.shape].parameters, factor.z, strict=True))
    return tuple(known.get(name, known["w"]) for name in SHAPES[shape].parameters)
