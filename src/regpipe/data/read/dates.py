"""Dates, clock times and durations from text."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regpipe.data.read.kinds import DAYS, MONTHS, WEEKDAY, ZONE
from regpipe.data.read.numerals import AmbiguousCellError, Strings, flags, floats, present
from regpipe.data.table import Values
from regpipe.errors import InputError

Times = NDArray[Any]

_PARTS = (
    rf"^(?:{WEEKDAY})?(?P<day>[^:]*?)(?:(?:^(?:(?P<d>\d+){DAYS})?|t|,? +)"
    rf"(?P<h>\d{{1,6}}):(?P<m>[0-5]\d)"
    rf"(?::(?P<s>[0-5]\d))?(?P<part>[.,]\d+)? ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>{ZONE})?)?$"
)
# Each way to read a day whose parts are set apart by spaces, and what to call it.
_ORDERS = {
    "%Y %m %d": "",
    "%d %m %Y": "day first",
    "%m %d %Y": "month first",
    "%d %m %y": "day first",
    "%m %d %y": "month first",
    "%y %m %d": "year first",
    "%d %b %Y": "",
    "%b %d %Y": "",
    "%Y %b %d": "",
    "%d %b %y": "day first",
    "%b %d %y": "month first",
    "%Y %m": "",
    "%m %Y": "",
    "%b %Y": "",
}


def formatted_times(text: Strings, date_format: str) -> Times:
    """The cells under the user's format, with NaT where one does not follow it."""
    cells = text.to_numpy(zero_copy_only=False)
    try:
        times = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"date_format: {error}. Write it as in %d/%m/%Y %H:%M.") from None
    moments = times.tz_localize(None).to_numpy().astype("M8[us]")
    has_day = re.search("%[dmYybBjGxc]", date_format) or "%" not in date_format
    return moments if has_day else moments - np.datetime64("1900-01-01")


def inferred_times(text: Strings) -> Values:
    """The cells as dates or else as durations, with NaT where neither."""
    try:
        return Values(pc.cast(text, pa.timestamp("us")).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        parts = pc.extract_regex(pc.utf8_lower(_past_a_day(text)), _PARTS)
    day = _field(parts, "day")
    dated = 2 * day.null_count < len(day) + text.null_count
    seconds = _seconds(parts, dated)
    if not dated:
        short = present(_field(parts, "h")) & ~present(_field(parts, "s"))
        if (unsure := short & ((seconds >= 24 * 3600) | present(_field(parts, "part")))).any():
            ways = "hours and minutes (%H:%M), or minutes and seconds (%M:%S or %M:%S.%f)"
            raise _two_ways(int(np.argmax(unsure)), ways)
        seconds[present(day)] = np.nan
        _refuse_midnight(seconds)
        return Values(_durations(seconds), note="was read as hours:minutes" if short.any() else "")
    days, order = _days(day)
    seconds[~present(_field(parts, "h"))] = 0
    zone = _field(parts, "zone")
    notes = [f"was read {order}"] if order else []
    if present(zone).any():
        seconds -= _offsets(zone)
        notes.append("was converted to UTC")
    return Values(
        days + _durations(seconds), note=" and ".join(notes), utc=bool(present(zone).any())
    )


def _past_a_day(text: Strings) -> Strings:
    """Among clock times, a spreadsheet's days of January 1900 are those of a duration."""
    if not pc.any(pc.match_substring_regex(text, r"^\d+:")).as_py():
        return text
    text = pc.replace_substring_regex(text, r"^1900-01-(\d\d)$", r"\1.00:00:00")
    return pc.replace_substring_regex(text, r"^1900-01-(\d\d)[ T]", r"\1.")


def _refuse_midnight(seconds: Times) -> None:
    """A clock that runs on through midnight would put the last rows before the first."""
    rows = np.flatnonzero(~np.isnan(seconds))
    hours = seconds[rows] / 3600
    back = rows[1:][np.diff(hours) < 0]
    if len(back) == 1 and hours[-1] < hours[0] and hours.max() < 24 and np.ptp(hours) > 12:
        raise AmbiguousCellError(
            back[0],
            "The clock seems to pass midnight. Write the date with each time, or set "
            "`date_format` to take the times as they stand.",
        )


def _field(parts: Any, name: str) -> Strings:
    field = pc.struct_field(parts, name)
    return pc.if_else(pc.equal(field, ""), None, field)


def _two_ways(row: int, ways: str) -> AmbiguousCellError:
    return AmbiguousCellError(row, f"It is {ways}. Give `date_format` for the whole cell.")


def _durations(seconds: Times) -> Times:
    return np.round(seconds * 1e6).astype("m8[us]")


def _seconds(parts: Any, dated: bool) -> Times:
    hours, minutes, seconds = (floats(_field(parts, name)) for name in "hms")
    fraction = floats(pc.replace_substring(_field(parts, "part"), ",", "."))
    half = pc.struct_field(parts, "half").to_numpy(zero_copy_only=False)
    twelve = np.where(hours <= 12, hours % 12 + 12 * (half == "p"), np.nan)
    hours = np.where((half == "a") | (half == "p"), twelve, hours)
    if dated:
        hours[hours > 24] = np.nan
    hours = hours + 24 * np.nan_to_num(floats(_field(parts, "d")))
    return 3600 * hours + 60 * minutes + np.nan_to_num(seconds) + np.nan_to_num(fraction)


def _offsets(zone: Strings) -> Times:
    """Seconds east of UTC; NaN for a time with no zone among times that have one."""
    digits = pc.utf8_rpad(pc.replace_substring_regex(zone, r"[^-\d]", ""), 1, "0")
    offset = floats(digits) * np.where(flags(pc.match_substring_regex(zone, r"\d.?\d\d")), 1, 100)
    return 3600 * np.trunc(offset / 100) + 60 * np.fmod(offset, 100)


def _days(day: Strings) -> tuple[Times, str]:
    """The order that reads the most days, if no other reads as many differently."""
    encoded = day.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    spaced = pc.replace_substring_regex(encoded.dictionary, r"(\d)(?:st|nd|rd|th)", r"\1")
    spaced = pc.replace_substring_regex(spaced, f"({MONTHS})[a-z]*", r"\1")
    spaced = pc.replace_substring_regex(spaced, "[-/., ]+", " ")
    # Where dates are written with dots, the month never comes first.
    dotted = pc.all(pc.match_substring(encoded.dictionary, ".")).as_py()
    readings = {
        form: formatted_times(spaced, form)
        for form in _ORDERS
        if not (dotted and form.startswith("%m %d"))
    }
    counts = {form: int((~np.isnat(days)).sum()) for form, days in readings.items()}
    best, *rivals = [form for form in counts if counts[form] == max(counts.values())]
    for rival in rivals:
        differ = readings[rival].view(np.int64) != readings[best].view(np.int64)
        # A two-digit year seldom comes first, so that reading must bring the dates closer.
        if differ.any() and (rival[1] != "y" or _span(readings[rival]) < _span(readings[best])):
            row = int(np.argmax(np.append(differ, False)[codes]))
            ways = " or ".join(_way(form, day[row].as_py()) for form in (best, rival))
            raise _two_ways(row, ways)
    return np.append(readings[best], np.datetime64("NaT", "us"))[codes], _ORDERS[best]


def _span(days: Times) -> Any:
    return np.nanmax(days) - np.nanmin(days)


def _way(form: str, day: str) -> str:
    mark = re.search("[-/.]", day)
    return f"{_ORDERS[form]} ({form.replace(' ', mark[0] if mark else ' ')})"
