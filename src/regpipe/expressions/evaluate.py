"""Trees to numbers: in floating point, and by slower means at the points where that gives none."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np

from regpipe.errors import InputError, suggest
from regpipe.expressions.logarithmic import without_overflow
from regpipe.expressions.nodes import ZERO, Call, Node, Number, children, walk
from regpipe.expressions.program import Program, program
from regpipe.expressions.series import limits

_LOGARITHMS = ("ln", "log10", "log2")
_POLES_AT_ZERO = (*_LOGARITHMS, "cot", "csc", "coth", "csch")
_EXPONENTIAL = ("exp", "sinh", "cosh", "sech", "csch", "erfc", "gamma", "besseli")
_UNFLAGGED = {"gamma", "besseli"}  # scipy's functions overflow with no floating-point flag
_ROUNDED_ZERO = 1e-15  # of the largest value in a column


class Evaluator:
    """Several trees. If they hold derivatives, `of` is the tree that was differentiated."""

    def __init__(self, roots: Sequence[Node], of: Node | None = None) -> None:
        *switched, last = _switched([*roots, of or ZERO])
        self._roots, self._of = tuple(switched), last if of else None
        self._values = (last,) if of else self._roots
        self._program = Program(self._roots)
        self._unflagged = bool(self._program.functions & _UNFLAGGED)
        self._delicate = tuple(_undefined_at_zero(self._values))

    def run(self, values: Mapping[str, Any], into: Sequence[Any] = ()) -> list[Any]:
        """The value of each tree. If there are arrays `into`, the trees are written to them."""
        for name in self._delicate:
            values = self._snapped(values, name)
        flags: dict[str, int] = {}
        with np.errstate(all="call", under="ignore", call=flags.__setitem__):
            results = self._program.run(values, into)
        if not (flags or self._unflagged):
            return results
        with np.errstate(all="ignore"):
            return self._repaired(list(into) or results, values, "overflow" in flags, bool(into))

    def _snapped(self, values: Mapping[str, Any], name: str) -> Mapping[str, Any]:
        """A grid through zero may hold 1e-16 in its place, where 0/0 would lose all its digits."""
        if getattr(values[name], "shape", ())[-1:] <= (1,):
            return values
        size = np.abs(values[name])
        rounded = (size < _ROUNDED_ZERO * size.max(axis=-1, keepdims=True)) & (size > 0)
        if not (rounded.any() and _removable(self._values, name)):
            return values
        return {**values, name: np.where(rounded, 0.0, values[name])}

    def _repaired(
        self, results: list[Any], values: Mapping[str, Any], overflowed: bool, owned: bool
    ) -> list[Any]:
        # A derivative can be finite and wrong where the value has failed, so that is watched too.
        trees = self._watched
        parts = results + program(*trees[len(results) :]).run(values)
        if math.isfinite(sum(np.add.reduce(part, axis=None) for part in parts)):
            return results
        values = {name: values[name] for name in program(*trees).names}
        shape = np.broadcast_shapes(*map(np.shape, [*parts, *values.values()]))
        for k in range(len(results) * owned, len(parts)):
            parts[k] = np.full(shape, parts[k], dtype=np.float64)
        if (overflowed or self._unflagged) and _may_come_back(self._values):
            failed = ~reduce(np.logical_and, map(np.isfinite, parts))
            _put(parts, failed, without_overflow(trees, _at(values, failed)))
        own = [parts[trees.index(tree)] for tree in self._values]
        undefined = reduce(np.logical_or, map(np.isnan, own))
        if undefined.any() and (singular := self._singular(values, undefined)).any():
            _put(parts, singular, limits(trees, _at(values, singular)))
        if self._of is not None:
            steep = np.isfinite(own[0]) & ~reduce(np.logical_and, map(np.isfinite, parts))
            if steep.any():
                flat = program(*self._roots, flat=True).run(values)
                for part, value in zip(parts, flat, strict=False):
                    np.copyto(part, value, where=steep & ~np.isfinite(part))
        return [part[()] for part in parts[: len(results)]]

    @cached_property
    def _watched(self) -> tuple[Node, ...]:
        return (*self._roots, *(tree for tree in self._values if tree not in self._roots))

    def _singular(self, values: Mapping[str, Any], undefined: Any) -> Any:
        """Where a part is at its pole, and none is outside its domain."""
        poles, domains = _hazards(self._values)
        parts = program(*poles, *domains).run(values)
        at_pole = reduce(np.logical_or, (part == 0 for part in parts[: len(poles)]), np.False_)
        if not (at_pole := at_pole & undefined).any():
            return at_pole
        inside = [*(part >= 0 for part in parts[len(poles) :]), *map(np.isfinite, values.values())]
        return reduce(np.logical_and, inside, at_pole & bool(values))


def _at(values: Mapping[str, Any], chosen: Any) -> dict[str, Any]:
    return {
        name: np.broadcast_to(value, chosen.shape)[chosen].astype(np.float64)
        for name, value in values.items()
    }


def _put(parts: list[Any], chosen: Any, new: Any) -> None:
    for part, values in zip(parts, new, strict=True):
        part[chosen] = np.where(np.isnan(values), part[chosen], values)


def _switched(roots: Sequence[Node]) -> list[Node]:
    """A product with a step is zero where the step is, even if the rest has no value there."""
    steps: dict[Node, Node] = {}
    new: dict[Node, Node] = {}
    for node in walk(*roots):
        new[node] = node
        if not isinstance(node, Call):
            continue
        if steps:
            new[node] = Call(node.function, tuple(new[part] for part in node.arguments))
        factors = node.arguments[: {"*": 2, "/": 1, "neg": 1}.get(node.function, 0)]
        if node.function == "step":
            steps[node] = new[node]
        elif switches := [steps[factor] for factor in factors if factor in steps]:
            steps[node] = reduce(lambda left, right: Call("*", (left, right)), switches)
            new[node] = Call("if", (steps[node], new[node], ZERO))
    return [new[root] for root in roots]


@lru_cache(maxsize=512)
def _hazards(trees: tuple[Node, ...]) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """The parts that make a pole when they are zero, and those that must not be negative."""
    poles, domains, calls = [], [], [node for node in walk(*trees) if isinstance(node, Call)]
    for call in calls:
        first, last = call.arguments[0], call.arguments[-1]
        if call.function == "/" or call.function in _POLES_AT_ZERO:
            poles.append(last)
        if call.function == "^" and not isinstance(last, Number):
            poles.append(first)
        root = call.function == "^" and not _whole(last)
        if root or call.function in ("sqrt", *_LOGARITHMS):
            domains.append(first)
    branches = any(call.function == "if" for call in calls)  # one that is not taken has no say
    return tuple(poles), () if branches else tuple(domains)


def _whole(node: Node) -> bool:
    match node:
        case Number(value) | Call("neg", (Number(value),)):
            return float(value).is_integer()
    return False


@lru_cache(maxsize=512)
def _may_come_back(trees: tuple[Node, ...]) -> bool:
    """Whether a part that overflows may be brought back into range, as it is not in A*exp(k*x)."""
    large: set[Node] = set()
    for node in walk(*trees):
        function, count = getattr(node, "function", ""), sum(p in large for p in children(node))
        if count > 1 and function in ("*", "/"):
            return True
        if count and function in ("sqrt", "^", "lambertw", *_LOGARITHMS):
            return True
        power = function == "^" and not isinstance(children(node)[1], Number)
        if count or power or function in _EXPONENTIAL:
            large.add(node)
    return False


@lru_cache(maxsize=512)
def _undefined_at_zero(trees: tuple[Node, ...]) -> dict[str, dict[str, Any]]:
    """The names at whose zero a tree is NaN, each with such a point, otherwise arbitrary."""
    plain = program(*trees)
    if not (_hazards(trees)[0] and (count := len(plain.names))):
        return {}
    grid = np.where(np.eye(count), 0.0, 1 / np.sqrt(2.0 + np.arange(count))[:, None])
    values = dict(zip(plain.names, grid, strict=True))
    with np.errstate(all="ignore"):
        undefined = reduce(np.logical_or, map(np.isnan, plain.run(values)), np.zeros(count, bool))
    return {plain.names[k]: _at(values, np.arange(count) == k) for k in np.flatnonzero(undefined)}


@lru_cache(maxsize=512)
@np.errstate(all="ignore")
def _removable(trees: tuple[Node, ...], name: str) -> bool:
    return bool(np.isfinite(limits(trees, _undefined_at_zero(trees)[name])).all())


@lru_cache(maxsize=512)
def _evaluator(root: Node) -> Evaluator:
    return Evaluator((root,))


def evaluate(node: Node, values: Mapping[str, Any]) -> Any:
    """The value of a tree, broadcast over its names. Where there is none it is inf or NaN."""
    try:
        return _evaluator(node).run(values)[0]
    except KeyError as missing:
        name = missing.args[0]
        raise InputError(f"'{name}' is not known here. {suggest(name, values)}".strip()) from None


@np.errstate(all="ignore")
def evaluate_plainly(node: Node, values: Mapping[str, Any]) -> Any:
    """In floating point alone, for guesses of which many may fail."""
    return program(node).run(values)[0]


def failing_part(node: Node, point: Mapping[str, float]) -> Node:
    """The innermost part that leaves a tree without a finite value at this point."""
    while True:
        parts = children(node)
        if isinstance(node, Call) and node.function == "if":
            parts = (parts[1 if evaluate(parts[0], point) else 2],)
        failed = [part for part in parts if not np.isfinite(evaluate(part, point))]
        if not failed:
            return node
        node = failed[0]
