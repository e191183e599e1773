"""Which rows a `where` condition keeps."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regpipe.data.prepare.query import ORDERINGS, text_comparison
from regpipe.data.prepare.times import Origin, is_date, parse_time, since
from regpipe.data.table import RawTable
from regpipe.errors import InputError
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import Call, Node, Number, names
from regpipe.types import Columns, Flags


def evaluate_where(
    node: Node, table: RawTable, numbers: Columns, origins: Mapping[str, Origin]
) -> tuple[Flags, Flags]:
    """The rows where the condition holds, and those where it fails.

    A row is in neither if the answer turns on a cell that holds no number.
    """
    if isinstance(node, Call) and node.function in ("and", "or", "not"):
        holds, fails = zip(
            *(evaluate_where(part, table, numbers, origins) for part in node.arguments), strict=True
        )
        if node.function == "not":
            return fails[0], holds[0]
        if node.function == "and":
            return np.logical_and.reduce(holds), np.logical_or.reduce(fails)
        return np.logical_or.reduce(holds), np.logical_and.reduce(fails)
    known = np.ones(len(table.lines), dtype=bool)
    if isinstance(node, Call) and text_comparison(node):
        truth = _compare_text(node, table, origins)
    else:
        if not all(name in numbers for name in names(node)):
            raise InputError("where: Join comparisons with quoted text by `and`, `or` and `not`.")
        if origins.keys() & set(names(node)) and _holds_bare_date(node):
            raise InputError(
                'where: Put a date in quotes, as in "2026-03-31", or it is arithmetic.'
            )
        truth = np.asarray(evaluate(node, numbers)).astype(bool)
        for name in names(node):
            known &= np.isfinite(numbers[name])
    return truth & known, ~truth & known


def _holds_bare_date(node: Node) -> bool:
    """Whether there is a 2026-03-31 or a 31/03/2026, which would count as 1992 or 0.005."""
    match node:
        case Call("-" | "/" as sign, (Call(first, (Number(), Number())), Number())):
            return sign == first
        case Call(_, arguments):
            return any(map(_holds_bare_date, arguments))
    return False


def _compare_text(node: Call, table: RawTable, origins: Mapping[str, Origin]) -> Any:
    """Each distinct label is compared once. An empty cell is the empty text."""
    sides = text_comparison(node)
    assert sides is not None
    column, text = sides
    if column.name in origins:
        origin = origins[column.name]
        moment = Number(_moment(text.value, origin))
        node = Call(node.function, tuple(moment if a == text else a for a in node.arguments))
        return evaluate(node, {column.name: since(table.values[column.name].array, origin)})
    if node.function in ORDERINGS:
        raise InputError(
            f"where: '{column.name}' holds no dates, so it cannot be ordered against "
            f'"{text.value}". Write a number without quotes.'
        )
    labels = table.labels[column.name]
    distinct = np.array([*labels.names, ""], dtype=object)
    return np.asarray(evaluate(node, {column.name: distinct}), dtype=bool)[labels.codes]


def _moment(text: str, origin: Origin) -> float:
    try:
        return float(since(parse_time(text, origin), origin))
    except (ValueError, OverflowError):
        form = "2026-03-31 or 2026-03-31 14:30" if is_date(origin) else "14:30 or 14:30:05"
        raise InputError(f'where: Write "{text}" in the form {form}.') from None
