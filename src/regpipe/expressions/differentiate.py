"""Exact derivatives, and the split of an expression that is linear in its parameters."""

from collections.abc import Sequence
from functools import lru_cache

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
from regpipe.expressions.parse import parse

# The derivative of f = function(u). Steps and comparisons are flat wherever they have a slope.
_SLOPES = {
    **{"exp": "f", "ln": "1/u", "log10": "1/ln(10)/u", "log2": "1/ln(2)/u"},
    **{"sqrt": "0.5/f", "abs": "sign(u)"},
    **{"erf": "2/sqrt(pi)*exp(-u^2)", "erfc": "-2/sqrt(pi)*exp(-u^2)"},
    **{"sin": "cos(u)", "cos": "-sin(u)", "tan": "1 + f^2"},
    **{"sec": "f*tan(u)", "csc": "-f*cot(u)", "cot": "-1 - f^2"},
    **{"asin": "1/sqrt(1 - u^2)", "acos": "-1/sqrt(1 - u^2)", "atan": "1/(1 + u^2)"},
    **{"sinh": "cosh(u)", "cosh": "sinh(u)", "tanh": "sech(u)^2"},
    **{"sech": "-f*tanh(u)", "csch": "-f*coth(u)", "coth": "-csch(u)^2"},
    **{"asinh": "1/sqrt(u^2 + 1)", "acosh": "1/sqrt(u^2 - 1)", "atanh": "1/(1 - u^2)"},
}


def differentiate(node: Node, name: str) -> Node:
    return _gradient(node).get(Name(name), ZERO)


@lru_cache(maxsize=256)
def _gradient(root: Node) -> dict[Node, Node]:
    """The derivative of the root by each of its parts.

    The chain rule runs from the root down. So the derivatives share their work, and in
    1/(1 + exp(big)) the vanishing outer factor is known before it meets the infinite inner one.
    """
    adjoints: dict[Node, Node] = {root: ONE}
    for node in reversed(list(walk(root))):
        if isinstance(node, Call) and node in adjoints:
            shares = _shares(node, adjoints[node])
            for argument, share in zip(node.arguments, shares, strict=False):
                adjoints[argument] = _add(adjoints.get(argument, ZERO), share)
    return adjoints


def _shares(node: Call, outer: Node) -> tuple[Node, ...]:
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
    if node.function in _SLOPES:
        return (_times(outer, substitute(parse(_SLOPES[node.function]), {"u": u, "f": node})),)
    return ()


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
    if call.function == "/" and list(right) == [None]:
        return {key: Call("/", (part, v)) for key, part in left.items()}
    return None
