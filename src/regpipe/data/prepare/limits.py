"""Readings such as <0.05, which say only on which side of a number the truth lies."""

import numpy as np

from regpipe.config.noise import rival_of_limits
from regpipe.data.prepare.query import Query
from regpipe.data.prepare.row_filter import RowFilter
from regpipe.errors import InputError
from regpipe.expressions.differentiate import differentiate
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import Name, Node
from regpipe.types import Array, Columns


def admit_limits(rows: RowFilter, query: Query, response: str) -> None:
    """Read limits as numbers in this response's column, and in others' that only `where` uses."""
    own, used = query.column_of(response), query.values_for(response)
    others = {query.column_of(other) for other in query.responses}
    for name in rows.numbers:
        if query.same(name, own) or (name not in used and any(query.same(name, o) for o in others)):
            rows.admit_limits(name)


def refuse_bare_limits(rows: RowFilter, query: Query, response: str) -> None:
    """To drop a limit for want of an error bar would bias the fit."""
    column = query.column_of(response)
    if column is None or (sides := sides_in(rows, column)) is None:
        return
    for name in query.y_error.columns:
        rows.refuse(
            (sides != 0) & np.isnan(rows.numbers[name]),
            f"column '{column}' holds a limit, and column '{name}' no error bar for it. "
            "Give the error that a reading at the limit would have.",
        )


def response_limits(rows: RowFilter, query: Query, response: str) -> Array | None:
    """-1 where the response lies below its number, 1 where above, and else 0."""
    column = query.column_of(response)
    if column is None or (sides := sides_in(rows, column)) is None:
        return None
    if key := rival_of_limits(query.spec):
        rows.refuse(
            sides != 0,
            f"column '{column}' holds a limit, and limits do not combine with {key}. "
            "Remove that, or give the reading itself.",
        )
    sides = carried(sides, query.responses[response], column, rows.numbers)
    rows.refuse(
        np.isnan(sides),
        f"the response {response} neither rises nor falls with column '{column}' at this limit. "
        "Change the expression, or leave the row out with `where`.",
    )
    kept = sides[rows.kept]
    if len(kept) and kept.all():
        raise InputError(
            f"{rows.table.source or 'The table'} has only limits in column '{column}', which "
            "cannot fix a curve. It needs some readings that are plain numbers."
        )
    return sides if kept.any() else None


def carried(sides: Array, expression: Node, column: str, numbers: Columns) -> Array:
    """The sides of an expression of the column. They are NaN where it is flat at a limit."""
    if isinstance(expression, Name):
        return sides
    direction = np.sign(evaluate(differentiate(expression, column), numbers))
    return np.where(sides == 0, 0, sides * np.where(direction == 0, np.nan, direction))


def limits_sentence(sides: Array) -> str:
    below, above = int((sides < 0).sum()), int((sides > 0).sum())
    counts = [f"{n:,} {side}" for n, side in ((below, "below"), (above, "above")) if n]
    return f"Some readings are limits, with the truth beyond the number: {' and '.join(counts)}."


def sides_in(rows: RowFilter, column: str) -> Array | None:
    limits = rows.table.values[column].limits
    if limits is None or not rows.kept[limits.rows].any():
        return None
    sides = np.zeros(len(rows.kept))
    sides[limits.rows] = limits.sides
    return sides
