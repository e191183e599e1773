"""A formula in elementary functions, from which the scales of its parameters can be read."""

from regpipe.expressions.functions import FUNCTIONS
from regpipe.expressions.nodes import ZERO, Call, Node, fold, substitute
from regpipe.expressions.parse import parse

_GAUSS = "exp(-((x - centre)/sigma)^2/2)/sigma/2.5"
_LORENTZ = "1/(1 + ((x - centre)/half_width)^2)/half_width/pi"
# Each need only have the positions, widths and frequencies of its function. An operator's
# arguments are a and b.
_LIKENESSES = {
    "gauss": _GAUSS,
    "lorentz": _LORENTZ,
    "voigt": f"({_GAUSS} + {_LORENTZ})/2",
    "sinc": "sin(u)/sqrt(1 + u^2)",
    "besselj": "cos(x)*cosh(n)",
    "besseli": "cosh(x)*cosh(n)",
    "atan2": "atan(y/x)",
    "min": "(a + b - abs(a - b))/2",
    "max": "(a + b + abs(a - b))/2",
    "if": "condition*a + (1 - condition)*b",
    "step": "(1 + sign(u))/2",
    **dict.fromkeys((">", ">=", "!="), "(1 + sign(a - b))/2"),
    **dict.fromkeys(("<", "<=", "=="), "(1 - sign(a - b))/2"),
    "and": "a*b",
    "or": "a + b",
    "not": "1 - a",
}


def elementary(tree: Node, parameters: frozenset[str]) -> Node:
    def rebuild(node: Node, parts: list[tuple[Node, bool]]) -> tuple[Node, bool]:
        """The new part, and whether it holds a parameter."""
        if not isinstance(node, Call):
            return node, getattr(node, "name", None) in parameters
        arguments, open_ = tuple(part for part, _ in parts), any(holds for _, holds in parts)
        if not open_ or node.function not in _LIKENESSES:
            return Call(node.function, arguments), open_
        if node.function in ("min", "max") and ZERO in arguments:  # zero sets no scale
            return Call("abs", (arguments[arguments[0] == ZERO],)), True
        names = FUNCTIONS[node.function].names if node.function in FUNCTIONS else "ab"
        given = dict(zip(names, arguments, strict=False))
        return substitute(parse(_LIKENESSES[node.function]), given), True

    return fold(tree, rebuild)[0]
