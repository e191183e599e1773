"""Closing rows that hold the totals, means or other statistics of the rows above them."""

from collections.abc import Callable, Container, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from regpipe.types import Array

MOST_ROWS = 8
_NEAR = 1_000  # rows above from which a column's digits and size are judged
_DIGITS = 12
_STATISTICS: dict[str, Callable[[Array], Any]] = {
    "sum": np.sum,
    "mean": np.mean,
    "sd": lambda values: np.std(values, ddof=1),
    "population sd": np.std,
    "variance": lambda values: np.var(values, ddof=1),
    "standard error": lambda values: np.std(values, ddof=1) / np.sqrt(len(values)),
    "cv": lambda values: 100 * np.std(values, ddof=1) / np.mean(values),
    "median": np.median,
    "least": np.min,
    "greatest": np.max,
    "count": len,
}


@np.errstate(all="ignore")
def first_summary(columns: Sequence[Array], set_off: Container[int]) -> int:
    """The first row of the summary, or else the number of rows.

    `set_off` are the rows, from the end as -1, that an empty row or their label sets apart.
    """
    count = len(columns[0])
    for start in range(max(count - MOST_ROWS, 3), count):
        apart = start - count in set_off
        if not _stands_out(columns, start, apart):
            continue
        each = (_statistics(columns, start, row, apart) for row in range(start, count))
        kinds = list(takewhile(bool, each))
        if len(kinds) == count - start and {"sum", "mean", "sd"} & set.union(*kinds):
            return start
    return count


def _stands_out(columns: Sequence[Array], row: int, set_off: bool) -> bool:
    """Whether a row is unlike the data, as the centre of a design or the top standard is not."""
    known = [column for column in columns if np.isfinite(column[row])]
    if set_off or (known and np.isnan(columns[0][row])):
        return bool(known)
    if len(known) < 2 or row < 4:
        return False
    above = np.array([column[max(row - _NEAR, 0) : row] for column in known])
    values = np.array([column[row] for column in known])
    if any(_decimals(v) > _decimals(column) for v, column in zip(values, above, strict=True)):
        return True
    size = np.fmax.reduce(np.abs(values) / np.fmax.reduce(np.abs(above), axis=1))
    # 10, 20, 30, 40 and 100 with proportional readings end in their own totals.
    ratios = above[1] / above[0] / (values[1] / values[0])
    return bool(size > 3 or (size > 1.5 and (np.abs(ratios[np.isfinite(ratios)] - 1) > 0.2).any()))


def _statistics(columns: Sequence[Array], start: int, row: int, set_off: bool) -> set[str]:
    """Those of the rows above `start` that a row holds in each number, or if set off in most."""
    pairs = [
        (column[row], column[:start][np.isfinite(column[:start])])
        for column in columns
        if np.isfinite(column[row])
    ]
    pairs = [(value, above) for value, above in pairs if (above != value).any()]
    found = set()
    for name in _STATISTICS:
        held = [len(above) > 1 and _is(name, value, above) for value, above in pairs]
        # A total may still count a cell that has since been emptied.
        stale = [name == "sum" and len(above) < start for _, above in pairs]
        checked = [is_it for is_it, old in zip(held, stale, strict=True) if is_it or not old]
        if 2 * sum(checked) > len(checked) if set_off else sum(held) == len(held) > 0:
            found.add(name)
    return found


def _is(statistic: str, value: float, above: Array) -> bool:
    """To the digits shown. A total may be that of values which are shown rounded."""
    decimals = max(_decimals(value), min(_decimals(above[-_NEAR:]), 2))
    tolerance = 0.5 * 10.0**-decimals
    if statistic == "sum" and decimals:
        tolerance *= 1 + np.sqrt(len(above))
    # Fewer than two digits would match by chance.
    tolerance = min(tolerance, 0.02 * abs(value)) + 1e-9 * abs(value)
    return bool(abs(_STATISTICS[statistic](above) - value) <= tolerance)


def _decimals(values: Array | float) -> int:
    """How many it takes to write these numbers, whose first twelve digits count."""
    known = np.ravel(values)[np.isfinite(np.ravel(values))]
    largest = np.abs(known).max(initial=0)
    first = int(np.clip(-np.log10(largest), 0, 290)) if largest else 0
    for decimals in range(first, first + _DIGITS):
        if (np.abs(np.round(known, decimals) - known) <= 1e-12 * np.abs(known)).all():
            return decimals
    return first + _DIGITS
