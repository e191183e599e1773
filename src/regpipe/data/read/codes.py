"""Codes such as -999, which instruments and people write where they have no value."""

import re
from collections.abc import Sequence

import numpy as np

from regpipe.data.read.kinds import rough_number
from regpipe.data.table import Values
from regpipe.types import Array

# Nines, the null of well logs, the ends of 16-bit and 32-bit integers, and overflow marks.
_CODE = re.compile(
    r"-?(99+(\.9+)?|999\.25|3276[78]|65535|214748364[78]|(1|9\.9+1?|3\.40\d*)e\+(3\d|99))"
)
_GAP = 3  # how many times the range of the other values lies between them and a lone code


def without_codes(values: Values, codes: Sequence[str]) -> Values:
    """With no value in the cells that hold one of the numbers or texts under `missing`."""
    texts = {code.strip().casefold() for code in codes}
    unreadable = {row: t for row, t in values.unreadable.items() if t.casefold() not in texts}
    limits = values.limits and values.limits.among(np.isin(values.limits.rows, list(unreadable)))
    numbers = [number for code in codes if (number := rough_number(code)) is not None]
    array = values.array
    if array.dtype.kind == "f":
        array = np.where(np.isin(array, numbers), np.nan, array)
    return values._replace(array=array, unreadable=unreadable, limits=limits)


@np.errstate(over="ignore")
def suspected_codes(column: Array) -> list[float]:
    """The usual codes that lie far outside the column's other values."""
    if not len(column) or not any(_is_code(end.reduce(column)) for end in (np.fmin, np.fmax)):
        return []
    distinct = np.unique(column[np.isfinite(column)])
    low, high = 0, len(distinct)
    while low < high and distinct[low] < 0 and _is_code(distinct[low]):
        low += 1
    while low < high and _is_code(distinct[high - 1]):
        high -= 1
    if len(others := distinct[low:high]) < 2:
        return []
    ends = [*distinct[:low].tolist(), *distinct[high:].tolist()]
    return [code for code in ends if _is_far(code, others, np.count_nonzero(column == code) > 1)]


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.12g}"))


def _is_far(code: float, others: Array, repeated: bool | np.bool_) -> bool:
    if code < 0:
        code, others = -code, -others[::-1]
    before, nearest = others[-2:].tolist()
    if nearest <= 0:  # the only value of its sign
        return bool(code - nearest > _GAP * np.diff(others).max())
    # A series of dilutions reaches 999 by steps that are each as large.
    factor = max(2, 1.5 * nearest / before) if before > 0 else 2
    gap = (1 if repeated else _GAP) * np.ptp(others)
    return bool(code - nearest > gap and code > factor * nearest)
