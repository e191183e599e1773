"""Changes of the parameters that may leave a formula's curve as it is, read from the tree."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from regpipe.expressions.differentiate import differentiate, linear_parts
from regpipe.expressions.evaluate import evaluate_plainly
from regpipe.expressions.nodes import ONE, Call, Name, Node, children, fold, names, substitute
from regpipe.solvers.search.naming import pace, phase_order
from regpipe.solvers.search.start_rules import plan
from regpipe.solvers.search.structure import Structure, terms

_GROWTH = "the exponential"


@dataclass(frozen=True)
class Move:
    """Each of `parts` takes the value that its target had. Other parameters may make up for it."""

    parts: tuple[Node, ...]
    targets: tuple[Node, ...]

    @property
    def names(self) -> frozenset[str]:
        return frozenset(name for part in self.parts for name in names(part))


@dataclass(frozen=True)
class Flip(Move):
    """A change of sign."""

    weights: tuple[float, ...]  # of each part's being positive


@dataclass(frozen=True)
class Exchange(Move):
    """Of two sides. Each list has the same quantities of its side, the most telling first."""

    first: tuple[Node, ...]
    second: tuple[Node, ...]
    rates: tuple[Node, ...] = ()  # the slow side's and the fast side's, if the formula tells which


@lru_cache(maxsize=64)
def moves(structure: Structure) -> list[Move]:
    if one_to_one(structure):
        return []
    return [*_flips(structure), *_like_terms(structure), *_unlike_rates(structure)]


def one_to_one(structure: Structure) -> bool:
    """Whether it rises or falls with one exponential of a linear predictor, as in a regression."""
    own, tree = set(structure.nonlinear), structure.formula.tree
    growths = [n for n in structure.contents if _is(n, "exp") and structure.contents[n] & own]
    if len(growths) != 1 or not linear_parts(children(growths[0])[0], structure.nonlinear):
        return False

    def abridged(node: Node, arguments: list[Node]) -> Node:
        whole = Call(node.function, tuple(arguments)) if isinstance(node, Call) else node
        return Name(_GROWTH) if node == growths[0] else whole

    outer = fold(tree, abridged)
    if own & set(names(outer)):
        return False
    if structure.linear:  # a sigmoid with a top and a bottom can be turned over
        return linear_parts(outer, [_GROWTH]) is not None
    values = dict.fromkeys(names(outer), 1.0) | {_GROWTH: np.geomspace(1e-3, 1e3, 61)}
    steps = np.diff(evaluate_plainly(outer, values))
    return bool((steps > 0).all() or (steps < 0).all())


def _flips(structure: Structure) -> Iterator[Flip]:
    weights: dict[Node, float] = {p: _weight(structure, p) for p in map(Name, structure.nonlinear)}
    # A sum that is squared has a second root, as in Fano's line shape.
    bases = [children(node)[0] for node in structure.contents if _is(node, "^")]
    for part in dict.fromkeys(term for base in bases for _, term in terms(base)):
        if weights.get(part) == 0:
            yield Flip((part,), (Call("/", (Call("neg", (ONE,)), part)),), (0.0,))
    for parts in [*combinations(weights, 1), *combinations(weights, 2)]:
        if any(own := tuple(weights[part] for part in parts)):
            yield Flip(parts, tuple(Call("neg", (part,)) for part in parts), own)


def _weight(structure: Structure, parameter: Name) -> float:
    """The sign of a position or a phase depends on the origin of x, and so counts for nothing."""
    structure = structure.elementary
    sums = [[term for _, term in terms(node)] for node in structure.sums if structure.varies(node)]
    if any(parameter in parts for parts in sums):
        return 0.0
    users = (node for node in structure.contents if parameter in children(node))
    return 2.0 if any(map(structure.varies, users)) else 1.0


def _like_terms(structure: Structure) -> Iterator[Exchange]:
    """Pairs of parts that differ only in their parameters."""
    # Positions and frequencies are drawn first, and are what terms should be ordered by.
    order = [rules[0].parameter for rules in plan(structure, structure.nonlinear)]
    found: dict[tuple[tuple[str, ...], ...], None] = {}
    for one, other in _like_parts(structure):
        partners = {a: b for a, b in zip(one, other, strict=True) if a != b}
        own = tuple(name for name in order if partners.get(name) in order)
        sides = own, tuple(partners[name] for name in own)
        if own and set(own).isdisjoint(sides[1]):
            found[tuple(sorted(sides, key=structure.places))] = None
    # Factors of a denominator can be alike but for their scale, as K1 + x and 1 + x/K2 are.
    factors = [part for node in structure.denominators if _is(node, "*") for part in children(node)]
    lone = [structure.contents[part] & set(order) for part in factors if structure.varies(part)]
    single = [name for name in structure.nonlinear if {name} in lone]
    found |= {((a,), (b,)): None for a, b in combinations(single, 2)}
    # Where f and 1 - f weigh two terms, exchanging the terms exchanges those too.
    fractions: list[dict[Node, Node]] = [{}]
    for fraction in map(Name, structure.nonlinear):
        if (rest := Call("-", (ONE, fraction))) in structure.contents:
            fractions.append({fraction: rest})
    for pair in reversed(found):  # whole terms before their pieces
        first, second = (tuple(map(Name, side)) for side in pair)
        rates = _by_pace(structure, _rate(structure, first), _rate(structure, second))
        for more in fractions:
            targets: tuple[Node, ...] = (*second, *first, *more.values())
            yield Exchange((*first, *second, *more), targets, first, second, rates)


def _like_parts(structure: Structure) -> Iterator[tuple[list[str], list[str]]]:
    by_shape = defaultdict(list)
    for node in filter(structure.varies, structure.contents):
        own = [name for name in names(node) if name not in structure.predictors]
        by_shape[substitute(node, {name: Name(f"`{i}") for i, name in enumerate(own)})].append(own)
    for parts in by_shape.values():
        yield from combinations(parts, 2)


def _unlike_rates(structure: Structure) -> Iterator[Exchange]:
    """Pairs of exponentials whose rates are written in different ways, as ka and Cl/V."""
    like = [move.names for move in _like_terms(structure)]
    for first, second in combinations(exponents(structure), 2):
        a, b = (structure.contents[side] - set(structure.predictors) for side in (first, second))
        if a - b and b - a and not any(a ^ b <= known for known in like):
            rates = _by_pace(structure, first, second) or (first, second)
            yield Exchange((first, second), (second, first), (first,), (second,), rates)


def exponents(structure: Structure) -> list[Node]:
    """Those that are straight lines in the predictors."""
    found = [children(node)[0] for node in structure.contents if _is(node, "exp")]
    return [
        node
        for node in filter(structure.varies, found)
        if not any(x in names(differentiate(node, x)) for x in structure.predictors)
    ]


def _rate(structure: Structure, side: tuple[Name, ...]) -> Node | None:
    """The exponent that holds the first of these parameters, or else where it meets a predictor."""
    varying = (*exponents(structure), *filter(structure.varies, structure.contents))
    return next((node for node in varying if side[0].name in structure.contents[node]), None)


def _by_pace(structure: Structure, first: Node | None, second: Node | None) -> tuple[Node, ...]:
    """Slow and then fast: by the names, or so that a difference of exponentials is positive."""
    if first is None or second is None:
        return ()
    a, b = structure.contents[first], structure.contents[second]
    lead = pace(b - a) - pace(a - b)
    exponentials = {Call("exp", (node,)) for node in exponents(structure)}
    for node in structure.sums:
        signed = [(s, structure.contents[term]) for s, term in terms(node) if term in exponentials]
        lead = lead or int(sum(s * ((a <= own) - (b <= own)) for s, own in signed) / 2)
    lead = lead or phase_order(b - a, a - b)
    return () if not lead else (first, second) if lead > 0 else (second, first)


def _is(node: Node, function: str) -> bool:
    return isinstance(node, Call) and node.function == function
