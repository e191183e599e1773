"""A formula as the search knows it: a sum of terms, each an amplitude times some shapes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regpipe.expressions.nodes import Name
from regpipe.expressions.typeset import plain
from regpipe.proposal.axis import Axis
from regpipe.proposal.shapes import LAWS, SHAPES
from regpipe.types import Array

# In deviance, as the costs of the shapes.
_TERM, _PRODUCT, _REPEAT, _MEDLEY = 1.5, 2.0, 1.0, 3.0
_NO_INTERCEPT = 4.0  # a sloping baseline has no reason to pass through zero
_LAW = 3.5  # off the cost of a named model
_LEAST = 1.5  # of one that is as short as a line
_PLAIN = {"1": -3.5, "1 + line": -1.5}  # so that noise, and a line, are left alone
_BARE = 5.0  # a lone shape with one parameter is no rival to the constant, or to the line
_DEGREES = {"1": 0, "line": 1, "square": 2, "cube": 3}


class Factor(NamedTuple):
    shape: str
    axis: int
    z: tuple[float, ...] = ()  # the coordinates of its parameters


Term = tuple[Factor, ...]  # the constant has no factor


def kind_of(term: Term) -> tuple[tuple[str, int], ...]:
    return tuple(factor[:2] for factor in term)


@dataclass(frozen=True)
class Candidate:
    terms: tuple[Term, ...]
    squares: float = np.inf  # of the whitened residuals, once it is fitted
    amplitudes: tuple[float, ...] = field(default=(), repr=False)
    vague: bool = False  # the data leave a parameter undetermined
    correlation: float = 0.0  # of neighbouring residuals

    @classmethod
    def of(cls, terms: Iterable[Term]) -> "Candidate":
        return cls(tuple(sorted(tuple(sorted(term)) for term in terms)))

    @cached_property
    def structure(self) -> tuple[tuple[tuple[str, int], ...], ...]:
        return tuple(sorted(map(kind_of, self.terms)))

    @cached_property
    def z(self) -> list[float]:
        return [value for term in self.terms for factor in term for value in factor.z]

    @property
    def size(self) -> int:
        return len(self.terms) + len(self.z)

    @cached_property
    def label(self) -> str:
        """As in `LAWS`."""
        return " + ".join("*".join(shape for shape, _ in kind) or "1" for kind in self.structure)

    @cached_property
    def factors(self) -> int:
        return sum(map(len, self.terms))

    @cached_property
    def cost(self) -> float:
        """The more formulas are tried, the better the best of them fits noise."""
        if self.label in _PLAIN:
            return _PLAIN[self.label]
        varying = [kind for kind in self.structure if kind]
        along_one = len({axis for kind in varying for _, axis in kind}) == 1
        cost = _BARE * (self.size == 1 and along_one) + _TERM * (len(varying) - 1)
        sloping = any(len(kind) == 1 and kind[0][0] in _DEGREES for kind in varying)
        if sloping and () not in self.structure and self.label not in LAWS:
            cost += _NO_INTERCEPT
        for kind, count in Counter(self.structure).items():
            costs = [SHAPES[shape].cost for shape, _ in kind]
            if len(kind) > 1:  # a power is the commonest of factors
                pairs = zip(costs, kind, strict=True)
                costs = [c if SHAPES[shape].parameters else c / 2 for c, (shape, _) in pairs]
            cost += sum(costs) + _REPEAT * (count - 1)
            # Laws in several quantities are products as a rule.
            cost += _PRODUCT * (len(kind) - len({axis for _, axis in kind}))
        # Unlike shapes, if there are enough of them, can mimic anything.
        shapes = {shape for kind in self.structure for shape, _ in kind if SHAPES[shape].parameters}
        cost += _MEDLEY * max(len(shapes) - 1, 0) ** 2 / 2
        return max(cost - _LAW, _LEAST * (self.size <= 2)) if self.label in LAWS else cost

    def written(self, axes: Sequence[Axis], taken: Collection[str]) -> tuple[str, dict[str, float]]:
        """As text, with the value of each parameter. None is named like one of `taken`."""
        if self.label == "1":
            return "constant", {}
        order = sorted(range(len(self.terms)), key=lambda k: _place(self.terms[k]))
        terms = [self.terms[k] for k in order]
        named = iter(_distinct(_names(terms, len(axes)), taken))
        texts, values = [], {}
        for term, k in zip(terms, order, strict=True):
            text = next(named)
            values[text] = self.amplitudes[k]
            for factor in sorted(term, key=_place_in_product):
                shape, axis = SHAPES[factor.shape], axes[factor.axis]
                own = {name: next(named) for name in shape.parameters}
                for name, span, z in zip(own.values(), axis.ranges(shape), factor.z, strict=True):
                    values[name] = float(span.at(np.array(z))[0])
                if "phi" in own:
                    values[own["phi"]] = float(np.angle(np.exp(1j * values[own["phi"]])))
                part = _renamed(shape.text, own | {shape.variable: _variable(axis, factor)})
                part = f"({part})" if shape.is_sum else part
                text += part[1:] if part.startswith("1/") else f"*{part}"
            texts.append(text)
        return " + ".join(texts), values


def _place(term: Term) -> tuple[int, Term]:
    return (_DEGREES.get("*".join(factor.shape for factor in term) or "1", 9), term)


def _place_in_product(factor: Factor) -> tuple[bool, int, int]:
    text = SHAPES[factor.shape].text
    return text.startswith("1/"), len(text), factor.axis


def _names(terms: Sequence[Term], predictors: int) -> list[str]:
    degrees = [_place(term)[0] for term in terms]
    if predictors == 1 and max(degrees) < 9:
        return [f"b{degree}" for degree in degrees]
    found = []
    for term, degree in zip(terms, degrees, strict=True):
        found.append("c" if degree == 0 else "b" if degree < 9 else "A")
        for factor in sorted(term, key=_place_in_product):
            found += SHAPES[factor.shape].parameters
    return found


def _distinct(names: Sequence[str], taken: Collection[str]) -> list[str]:
    counts, seen, found = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        if counts[name] > 1:
            name += "_" * name[-1].isdigit() + str(seen[name])
        while name in taken or name in found:
            name += "_"
        found.append(name)
    return found


def _variable(axis: Axis, factor: Factor) -> str:
    name = plain(Name(axis.name))
    if not axis.shifts(SHAPES[factor.shape]):
        return name
    return f"({name} {'-' if axis.shift > 0 else '+'} {abs(axis.shift):.15g})"


def _renamed(text: str, names: dict[str, str]) -> str:
    return re.sub(r"[A-Za-z_]\w*", lambda match: names.get(match[0], match[0]), text)


def padded(candidates: Sequence[Candidate]) -> Array:
    """Their coordinates, (candidates, the most that any has)."""
    z = np.full((len(candidates), max(1, *(len(one.z) for one in candidates))), 0.5)
    for row, one in zip(z, candidates, strict=True):
        row[: len(one.z)] = one.z
    return z
