"""A model as it would be printed."""

from regpipe.expressions.nodes import ONE, Call, Name, Node
from regpipe.expressions.typeset import mathml
from regpipe.models.build import Definition

MOST_TERMS = 13


def equation(definition: Definition) -> str:
    """The right-hand side, as MathML."""
    written = definition.written
    if not isinstance(written, dict):
        return mathml(written)
    # Parameters that are named after their terms would read as squares, so they get symbols.
    numbered = all(name == f"b{k}" for k, name in enumerate(written))
    parts: list[Node] = []
    for k, (name, term) in enumerate(list(written.items())[:MOST_TERMS]):
        symbol = Name(name if numbered else f"c{k}")
        shown = term if numbered or not _has_level(term) else Name(name)
        parts.append(symbol if term == ONE else Call("*", (symbol, shown)))
    total = parts[0]
    for part in [*parts[1:], *([Name("…")] if len(written) > MOST_TERMS else [])]:
        total = Call("+", (total, part))
    return mathml(total)


def _has_level(term: Node) -> bool:
    return isinstance(term, Call) and (
        term.function == "==" or any(map(_has_level, term.arguments))
    )
