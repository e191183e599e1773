"""Expressions of the columns, rewritten in terms of the response."""

from collections.abc import Container

from regpipe.expressions.nodes import Call, Name, Node, fold
from regpipe.expressions.solve import solve

# The response itself, be it a column or an expression. No config can spell an empty name.
RESPONSE = Name("")


def solved_for(column: str, expression: Node) -> Node | None:
    """The column in terms of `RESPONSE`, which equals the expression, if that can be undone."""
    return solve(column, expression, RESPONSE)


def unsigned(node: Node, factors: Container[str]) -> Node:
    """A product such as 0.1*y, with these of its factors taken as absolute values."""

    def rebuild(part: Node, arguments: list[Node]) -> Node:
        if isinstance(part, Name) and part.name in factors:
            return Call("abs", (part,))
        if isinstance(part, Call) and part.function in ("*", "/"):
            return Call(part.function, tuple(arguments))
        return part

    return fold(node, rebuild)


def terms(node: Node) -> list[Node]:
    """What a sum adds up. Anything else is its own only term."""

    def gather(part: Node, inner: list[list[Node]]) -> list[Node]:
        is_sum = isinstance(part, Call) and part.function == "+"
        return [term for each in inner for term in each] if is_sum else [part]

    return fold(node, gather)
