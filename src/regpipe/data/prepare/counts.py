"""Responses that count: events, or successes out of so many trials."""

import numpy as np

from regpipe.data.prepare.query import Query
from regpipe.data.prepare.response import terms
from regpipe.data.prepare.row_filter import RowFilter
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import Call, Name, Node
from regpipe.types import Array, Flags

_SLACK = 1e-12  # a rate times its time misses the count by a rounding error
_FIRST_LOOK = 100  # rows


def is_count(values: Array) -> Flags:
    with np.errstate(invalid="ignore"):
        return np.abs(values - np.rint(values)) <= _SLACK * values


def all_counts(values: Array) -> bool:
    return bool(is_count(values[:_FIRST_LOOK]).all() and is_count(values).all())


def checked_counts(rows: RowFilter, node: Node, what: str, remedy: str) -> Array:
    values = rows.computed(node, what)
    rows.refuse(
        ~is_count(values),
        lambda row: (
            f"{what} is {values[row]:.12g}{rows.origin_of(node, row)}, but a count is a whole "
            f"number, and not negative. {remedy}"
        ),
    )
    return np.rint(values)


def shares(rows: RowFilter, successes: Node, trials: Node) -> tuple[Array, Array]:
    """The share that succeeded, and the trials. A row of no trials is dropped."""
    remedy = "Give the number itself, not a share or a mean, or leave the row out with `where`."
    k = checked_counts(rows, successes, "the number of successes", remedy)
    n = checked_counts(rows, trials, "the number of trials", "Correct it, or `out_of`.")
    rows.refuse(
        k > n,
        lambda row: (
            f"there are more successes, {k[row]:.0f}{rows.origin_of(successes, row)}, than "
            f"trials, {n[row]:.0f}{rows.origin_of(trials, row)}. `out_of` is the number of all "
            "trials, not of the failures: correct it, or leave the row out with `where`."
        ),
    )
    rows.drop(n == 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return k / n, n


def share_error(share: Array, trials: Array) -> Array:
    """Half a success and half a failure are added, so that no bar is zero."""
    with np.errstate(invalid="ignore", divide="ignore"):
        p = (share * trials + 0.5) / (trials + 1)
        return np.sqrt(p * (1 - p) / trials)


def written_ratio(query: Query, response: str) -> tuple[Node, Node] | None:
    """The top and the bottom, if the response is written as a/b or a/(a + b)."""
    match query.responses[response]:
        case Call("/", (Name(name) as top, bottom)):
            parts = terms(bottom)
            columns = [part.name for part in parts if isinstance(part, Name)]
            includes = any(query.same(name, column) for column in columns)
            if len(columns) == len(parts) and includes == (len(parts) > 1):
                return top, bottom
    return None


def holds_proportions(rows: RowFilter, top: Node, bottom: Node) -> bool:
    kept = rows.kept_rows()

    def values(node: Node) -> Array:
        return np.asarray(evaluate(node, rows.numbers))[kept]

    whole = all(all_counts(values(node)) for node in (top, *terms(bottom)))
    return whole and bool((values(top) <= values(bottom)).all())
