"""Dates and times as numbers: so many days, hours or seconds since an origin."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regpipe.data.read.clocks import in_utc
from regpipe.types import Array

# The start, as an ISO date or a clock time, and the unit. A zone may follow a date and time.
Origin = tuple[str, str]

_UNITS = {"days": "D", "hours": "h", "seconds": "s"}
_SECOND = np.timedelta64(1, "s")


def is_time(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "mM"


def choose_origin(times: NDArray[Any], zone: str | None = None, utc: bool = False) -> Origin:
    known = times[~np.isnat(times)]
    if not len(known):
        return ("1970-01-01" if times.dtype.kind == "M" else "00:00:00"), "seconds"
    start = known.min()
    span = known.max() - start
    unit = "days" if span > np.timedelta64(5, "D") else "hours"
    if span <= np.timedelta64(3, "h"):
        unit = "seconds"
    if times.dtype.kind == "m":
        # A stopwatch keeps its zero. A wall clock starts at its first reading.
        seconds = int(start // _SECOND) if start > span else 0
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}", unit
    if (known == known.astype("M8[D]")).all():
        return str(start.astype("M8[D]")), "days"
    if zone is None:
        return str(start.astype("M8[s]")).replace("T", " "), unit
    moment = pd.Timestamp(start.astype("M8[s]"))
    local = moment.tz_localize("UTC").tz_convert(zone).tz_localize(None) if utc else moment
    return f"{local} {zone}", unit


def is_date(origin: Origin) -> bool:
    return "-" in origin[0]


def since(times: NDArray[Any], origin: Origin, utc: bool = False) -> Array:
    """Unless they are in UTC, the times are local to the origin's zone. NaN if they cannot be."""
    parts, unit = origin[0].split(" "), origin[1]
    zone = parts.pop() if len(parts) == 3 else None
    start = parse_time(" ".join(parts), origin)
    if zone is not None:
        local = pd.Timestamp(start[()]).tz_localize(zone, True, "shift_forward")
        start, times = local.tz_convert(None).to_numpy(), times if utc else in_utc(times, zone)
    return (times - start) / np.array(1, dtype=f"m8[{_UNITS[unit]}]")


def parse_time(text: str, like: Origin) -> NDArray[Any]:
    """An ISO date or a clock time, whichever the origin is. Anything else raises ValueError."""
    if is_date(like):
        return np.array(text, dtype="M8[us]")
    parts = [float(part) for part in text.split(":")]
    seconds = np.dot([*parts, 0.0] if len(parts) == 2 else parts, [3600, 60, 1])
    return np.array(round(seconds * 1e6), dtype="m8[us]")
