"""Which rows a `where` condition keeps."""

import re
from difflib import get_close_matches

import numpy as np

from regpipe.data.prepare.query import ORDERINGS, text_comparison
from regpipe.data.prepare.row_filter import RowFilter
from regpipe.data.prepare.times import Origin, is_date, parse_time, since
from regpipe.data.read.clocks import compact_dates
from regpipe.errors import InputError
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import Call, Name, Node, Number, Text, names, walk
from regpipe.types import Flags


def evaluate_where(node: Node, rows: RowFilter) -> tuple[Flags, Flags]:
    """The rows where the condition holds, and those where it fails.

    A row is in neither if the answer turns on a cell that holds no number. An empty cell
    equals nothing, and a bare column holds only where it has a number other than 0.
    """
    if isinstance(node, Call) and node.function in ("and", "or", "not"):
        holds, fails = zip(*(evaluate_where(part, rows) for part in node.arguments), strict=True)
        if node.function == "not":
            return fails[0], holds[0]
        if node.function == "and":
            return np.logical_and.reduce(holds), np.logical_or.reduce(fails)
        return np.logical_or.reduce(holds), np.logical_and.reduce(fails)
    if isinstance(node, Call) and (comparison := text_comparison(node)):
        truth = _compare_text(node, *comparison[1:], rows)
        return truth, ~truth
    return _compare_numbers(node, rows)


def _compare_numbers(node: Node, rows: RowFilter) -> tuple[Flags, Flags]:
    used = names(node)
    if not rows.numbers.keys() >= set(used):
        raise InputError("where: Join comparisons with quoted text by `and`, `or` and `not`.")
    if rows.origins.keys() & set(used) and any(map(_is_bare_date, walk(node))):
        raise InputError('where: Put a date in quotes, as in "2026-03-31", or it is arithmetic.')
    truth = np.asarray(evaluate(node, rows.numbers)).astype(bool)
    known = np.ones(len(rows.kept), dtype=bool)
    for name in used:
        known &= np.isfinite(rows.numbers[name])
    holds, fails = truth & known, ~truth & known
    sign = "==" if isinstance(node, Name) else node.function if isinstance(node, Call) else ""
    if sign in ("==", "!="):
        empty = ~known
        for name in used:
            empty &= ~np.isinf(rows.numbers[name])
            empty[list(rows.table.values[name].unreadable)] = False
        return (holds | empty, fails) if sign == "!=" else (holds, fails | empty)
    return holds, fails


def check_labels(where: Node, rows: RowFilter) -> None:
    """A label that no row has is refused if it is nearly one that some row has, or else noted."""
    for _, name, text in filter(None, map(text_comparison, walk(where))):
        labels = rows.table.labels.get(name)
        if name in rows.origins or labels is None or text.value in ("", *labels.names):
            continue
        known = {label.casefold(): label for label in labels.names}
        absent = f"No row has the label '{text.value}' in column '{name}'."
        if near := get_close_matches(text.value.casefold(), known, n=1, cutoff=0.5):
            raise InputError(f"where: {absent} Did you mean '{known[near[0]]}'?")
        rows.notes.append(f"{absent} `where` names it.")


def _is_bare_date(node: Node) -> bool:
    """Whether this is a 2026-03-31, a 31/03/2026 or a 20260331, which would count as a number."""
    match node:
        case Number(value):
            return compact_dates(np.array([value], dtype=float)) is not None
        case Call("-" | "/" as sign, (Call(first, (Number(), Number())), Number())):
            return sign == first
    return False


def _compare_text(node: Call, name: str, text: Text, rows: RowFilter) -> Flags:
    """Each distinct label is compared once. An empty cell is the empty text."""
    if name in rows.origins:
        moment = Number(_moment(text.value, rows.origins[name]))
        node = Call(node.function, tuple(moment if a == text else a for a in node.arguments))
        return np.asarray(evaluate(node, rows.numbers), dtype=bool)
    if node.function in ORDERINGS:
        raise InputError(
            f"where: '{name}' holds no dates, so it cannot be ordered against "
            f'"{text.value}". Write a number without quotes.'
        )
    labels = rows.table.labels[name]
    distinct = np.array([*labels.names, ""], dtype=object)
    return np.asarray(evaluate(node, {name: distinct}), dtype=bool)[labels.codes]


def _moment(text: str, origin: Origin) -> float:
    try:
        iso = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
        moment = float(since(parse_time(iso, origin), origin))
    except (ValueError, OverflowError):
        form = "2026-03-31 or 2026-03-31 14:30" if is_date(origin) else "14:30 or 14:30:05"
        raise InputError(f'where: Write "{text}" in the form {form}.') from None
    if np.isnan(moment):
        raise InputError(f'where: "{text}" is not one moment in the `timezone`. Choose another.')
    return moment
