"""Exact derivatives, and the split of an expression that is linear in its parameters."""

from collections.abc import Sequence
from functools import cache, lru_cache

from regpipe.expressions.functions import FUNCTIONS
from regpipe.expressions.nodes import (
    CHAIN,
    ONE,
    ZERO,
    Call,
    Name,
    Node,
    Number,
    fold,
    substitute,
    walk,
)
from regpipe.expressions.parse import parse_rule


def differentiate(node: Node, name: str) -> Node:
    return _adjoints(node).get(Name(name), ZERO)


@lru_cache(maxsize=256)
def _adjoints(root: Node) -> dict[Node, Node]:
    """The derivative of the root by each of its parts.

    This is reverse mode: from the root down. So the derivatives share their work, and in
    1/(1 + exp(big)) the vanishing outer factor is known before it meets the infinite inner one.
    """
    adjoints: dict[Node, Node] = {root: ONE}
    for node in reversed(list(walk(root))):
        if isinstance(node, Call) and node in adjoints:
            terms = _pullback(node, adjoints[node])
            for argument, term in zip(node.arguments, terms, strict=False):
                adjoints[argument] = _add(adjoints.get(argument, ZERO), term)
    return adjoints


def _pullback(node: Call, outer: Node) -> tuple[Node, ...]:
    """`outer` times the derivative of the call by each argument."""
    u, v = node.arguments[0], node.arguments[-1]
    if node.function in ("+", "-"):
        return outer, outer if node.function == "+" else _negate(outer)
    if node.function == "neg":
        return (_negate(outer),)
    if node.function in ("*", CHAIN):
        return _times(outer, v), _times(outer, u)
    if node.function == "/":
        inverse = Call("/", (ONE, v))
        return _times(outer, inverse), _times(_times(outer, node), _negate(inverse))
    if node.function == "^":
        less = Number(v.value - 1) if isinstance(v, Number) else Call("-", (v, ONE))
        lowered = u if less == ONE else Call("^", (u, less))
        return _times(_times(outer, v), lowered), _times(_times(outer, node), Call("ln", (u,)))
    if node.function in FUNCTIONS:
        given = dict(zip(FUNCTIONS[node.function].names, node.arguments, strict=True), f=node)
        slopes = [substitute(rule, given) for rule in _rules(node.function)]
        if node.function == "sqrt":  # always a product, where an infinite slope can be caught
            return (Call(CHAIN, (outer, slopes[0])),)
        return tuple(_times(outer, slope) for slope in slopes)
    return ()  # comparisons are flat wherever they have a slope


@cache
def _rules(function: str) -> list[Node]:
    return [parse_rule(text) for text in FUNCTIONS[function].derivatives.split(";")]


def _add(left: Node, right: Node) -> Node:
    if ZERO in (left, right):
        return right if left == ZERO else left
    return Call("+", (left, right))


def _negate(node: Node) -> Node:
    if isinstance(node, Call) and node.function == "neg":
        return node.arguments[0]
    return ZERO if node == ZERO else Call("neg", (node,))


def _times(left: Node, right: Node, function: str = CHAIN) -> Node:
    if ZERO in (left, right):
        return ZERO
    if ONE in (left, right):
        return right if left == ONE else left
    return Call(function, (left, right))


# A linear form: the factor of each parameter by name, and the offset under None.
_Form = dict[str | None, Node]


def linear_parts(node: Node, parameters: Sequence[str]) -> tuple[Node, tuple[Node, ...]] | None:
    """`offset, columns` with node = offset + sum(parameter * column), or None if there are none."""
    wanted = set(parameters)

    def combine(part: Node, forms: list[_Form | None]) -> _Form | None:
        if isinstance(part, Name) and part.name in wanted:
            return {part.name: ONE}
        known = [form for form in forms if form is not None]
        if len(known) < len(forms):
            return None
        if not isinstance(part, Call) or all(list(form) == [None] for form in known):
            return {None: part}
        return _linear_call(part, known)

    form = fold(node, combine)
    if form is None:
        return None
    return form.get(None, ZERO), tuple(form.get(name, ZERO) for name in parameters)


def _linear_call(call: Call, forms: list[_Form]) -> _Form | None:
    left, right = forms[0], forms[-1]
    u, v = call.arguments[0], call.arguments[-1]
    if call.function == "neg":
        return {key: _negate(part) for key, part in left.items()}
    if call.function in ("+", "-"):
        total = dict(left)
        for key, part in right.items():
            total[key] = _add(left.get(key, ZERO), part if call.function == "+" else _negate(part))
        return total
    if call.function in ("*", CHAIN) and list(left) == [None]:
        return {key: _times(u, part, call.function) for key, part in right.items()}
    if call.function in ("*", CHAIN) and list(right) == [None]:
        return {key: _times(part, v, call.function) for key, part in left.items()}
    if call.function == "if" and list(left) == [None]:
        return {
            key: Call("if", (u, forms[1].get(key, ZERO), right.get(key, ZERO)))
            for key in forms[1] | right
        }
    if call.function == "/" and list(right) == [None]:
        return {key: Call("/", (part, v)) for key, part in left.items()}
    return None
