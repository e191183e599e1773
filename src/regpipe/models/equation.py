"""A model as it would be printed."""

from regpipe.expressions.nodes import ONE, Call, Name, Node
from regpipe.expressions.typeset import mathml
from regpipe.models.build import Definition

MOST_TERMS = 13
CLAUSE = '<mspace width="1em"></mspace>'  # before each named part, where a line may break


def equation(definition: Definition) -> str:
    """The right-hand side, as MathML."""
    written = definition.written
    if not isinstance(written, dict):
        parts_named = (
            f"<mo>,</mo>{CLAUSE}{_inner(Name(name))}<mo>=</mo>{_inner(part)}"
            for name, part in definition.let.items()
        )
        return f"<mrow>{_inner(written)}{''.join(parts_named)}</mrow>"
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


def _inner(node: Node) -> str:
    return mathml(node).removeprefix("<mrow>").removesuffix("</mrow>")


def _has_level(term: Node) -> bool:
    return isinstance(term, Call) and (
        term.function == "==" or any(map(_has_level, term.arguments))
    )
