"""Dates written as plain digits, and clocks that do not run evenly."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regpipe.types import Array

Times = NDArray[Any]

# By their digits. The first is ISO's, which reads only one way; the others need `date_format`.
_ISO = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_OTHERS = {6: ("%Y%m", "%y%m%d"), 7: ("%d%m%Y", "%m%d%Y"), 8: ("%d%m%Y", "%m%d%Y")}
_SAMPLE = 20
_HOUR = np.timedelta64(1, "h")
_LEAP = np.timedelta64(30, "m")
# One for each of the rules by which most of the world's laboratories change their clocks.
_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York"),
    *("America/Santiago", "Asia/Jerusalem", "Australia/Sydney", "Pacific/Auckland"),
)


def compact_dates(numbers: Array, date_format: str | None = None) -> Times | None:
    """The dates, if every number is one: under the format, or else in the form 20260131."""
    form = date_format or _ISO.get(_digits(numbers))
    dates = None if form is None else _parsed(numbers, form)
    return dates if dates is None or date_format or _are_recent(dates) else None


def doubtful_format(numbers: Array) -> str | None:
    """Another format under which all are dates, in more months than chance would explain."""
    for form in _OTHERS.get(_digits(numbers), ()):
        if (dates := _parsed(numbers, form)) is not None and _are_recent(dates):
            known = np.unique(dates[~np.isnat(dates)])
            months = np.unique(known.astype("M8[Y]" if form == "%Y%m" else "M8[M]"))
            if len(known) > 4 and 1 < len(months) < len(known):
                return form
    return None


def _digits(numbers: Array) -> int:
    first = next((number for number in numbers[:_SAMPLE].tolist() if number > 0), 0.0)
    return len(f"{first:.0f}") if first.is_integer() else 0


def _parsed(numbers: Array, form: str) -> Times | None:
    width = len(form.replace("%Y", "%Y00"))
    # Most columns are no dates, which their first rows show at little cost.
    for part in (numbers[:_SAMPLE], numbers):
        codes, distinct = pd.factorize(part)
        if (distinct != np.floor(distinct)).any() or (distinct < 10 ** (width - 3)).any():
            return None
        texts = [f"{number:0{width}.0f}" for number in distinct.tolist()]
        try:
            dates = pd.to_datetime(texts, format=form).to_numpy().astype("M8[us]")
        except (ValueError, re.error):
            return None
    return np.append(dates, np.datetime64("NaT", "us"))[codes] if len(dates) else None


def _are_recent(dates: Times) -> bool:
    return not ((dates < np.datetime64("1850")) | (dates >= np.datetime64("2100"))).any()


def clock_change(times: Times) -> tuple[int, str] | None:
    """The first row at which a local clock was put back or forward, and a zone that did so."""
    rows = np.flatnonzero(~np.isnat(times))
    times = times[rows]
    if len(times) > 1 and times[0] > times[-1] + _HOUR:
        rows, times = rows[::-1], times[::-1]
    steps: Times = np.diff(times)
    odd = np.flatnonzero((steps[1:-1] < np.timedelta64(0)) | (abs(np.diff(steps[:-1])) > _LEAP))
    before, step, after = steps[odd], steps[odd + 1], steps[odd + 2]
    back = (step < np.timedelta64(0)) & (step >= -_HOUR)
    # An hour more or less than the steps on either side, give or take their jitter.
    slack = np.minimum(before, _HOUR) // 10
    leap: Times = abs(step - before)
    even = (abs(after - before) <= slack) & (abs(leap - _HOUR) <= slack)
    if not (kept := back | even).any():
        return None
    found, before, step, back, even = odd[kept], before[kept], step[kept], back[kept], even[kept]
    landings = times[found + 2]
    for zone in _ZONES if times.dtype.kind == "M" else ():
        # A clock that is put back lands in an hour that repeats. One put forward skips an hour.
        probes = np.where(step > before, times[found + 1] + before, landings)
        local = pd.DatetimeIndex(probes).tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        if local.hasnans:
            return int(rows[found[np.argmax(local.isna())] + 2]), zone
    # A series that begins again is the next group's.
    reset = found[back & even & (landings > times[0])]
    return (int(rows[reset[0] + 2]), _ZONES[0]) if len(reset) == 1 == back.sum() else None


def midnight(times: Times) -> int | None:
    """The first row at which a clock with no date runs on through midnight, in step."""
    steps, day = np.diff(times), 24 * _HOUR
    wraps = (steps[1:] < -day / 2) & (abs(steps[1:] + day - steps[:-1]) <= steps[:-1] // 10)
    return int(np.argmax(wraps)) + 2 if wraps.any() else None


def in_utc(times: Times, zone: str) -> Times:
    """Local times in UTC. NaT for one that never was, or came twice and cannot be placed."""
    local = pd.DatetimeIndex(np.ravel(times))
    early, late = (
        local.tz_localize(zone, ambiguous=np.full(len(local), summer), nonexistent="NaT")
        .tz_convert(None)
        .to_numpy()
        for summer in (True, False)
    )
    early, late = np.minimum(early, late), np.maximum(early, late)
    known = np.flatnonzero(~np.isnat(early))
    twice = np.flatnonzero(early[known] < late[known])
    for run in np.split(twice, np.flatnonzero(np.diff(twice) > 1) + 1) if len(twice) else ():
        around = early[known[[max(run[0] - 1, 0), min(run[-1] + 1, len(known) - 1)]]]
        rows = known[run[::-1] if around[0] > around[1] + _HOUR else run]
        steps = np.diff(early[rows])
        back = np.flatnonzero(steps < np.timedelta64(0))
        if len(back) == 1:
            second = rows[back[0] + 1 :]
        elif len(rows) % 2 == 0 and not steps.any():  # hourly readings
            second = rows[len(rows) // 2 :]
        else:
            early[rows] = np.datetime64("NaT", "us")
            continue
        early[second] = late[second]
    return early.reshape(np.shape(times))
