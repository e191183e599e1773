"""An equation solved for one of its names."""

from regpipe.expressions.differentiate import linear_parts
from regpipe.expressions.nodes import Call, Node, names, substitute
from regpipe.expressions.parse import parse

# What one argument of each function is, given the result r and the other argument a.
_INVERSES = {
    "+": ("r - a", "r - a"),
    "-": ("r + a", "a - r"),
    "*": ("r/a", "r/a"),
    "/": ("r*a", "a/r"),
    "neg": ("-r",),
    "ln": ("exp(r)",),
    "log10": ("10^r",),
    "log2": ("2^r",),
    "exp": ("ln(r)",),
    "sqrt": ("r^2",),
}
_POSITIVE_POWERS = {"^": ("r^(1/a)", "ln(r)/ln(a)")}


def solve(name: str, expression: Node, result: Node, positive: bool = False) -> Node | None:
    """What the name is where the expression equals the result, if that can be undone.

    With `positive`, a power is undone too, by its positive root.
    """
    inverses = _INVERSES | _POSITIVE_POWERS if positive else _INVERSES
    while isinstance(expression, Call):
        arguments = expression.arguments
        holders = [index for index, part in enumerate(arguments) if name in names(part)]
        if len(holders) > 1 and (parts := linear_parts(expression, [name])):
            return Call("/", (Call("-", (result, parts[0])), parts[1][0]))
        if len(holders) != 1 or expression.function not in inverses:
            return None
        inverse = parse(inverses[expression.function][holders[0]])
        result = substitute(inverse, {"r": result, "a": arguments[holders[0] - 1]})
        expression = arguments[holders[0]]
    return result
