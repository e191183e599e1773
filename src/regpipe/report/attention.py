"""What a reader must not miss: failures, doubts and findings."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from regpipe.figures.view import View
from regpipe.report.numbers import counted
from regpipe.types import Array, Indices, Texts

_LEVELS = ("warning", "note", "pass")
CHANCE_SHARE = 0.1  # of many sound groups, up to this share get a warning by chance alone


@dataclass(frozen=True)
class Notice:
    level: str  # failed, doubtful, or a finding's level
    fits: tuple[str, ...]
    message: str
    remedy: str = ""
    check: str = ""


def attention(view: View, grouped: bool) -> list[Notice]:
    """For the first screen: every fit that is not sound, and what qualifies the selected one."""
    notices = troubles(view.table("fits"), grouped)
    table, fits = view.table("findings"), view.table("fits")
    sharing = table[table["check"] == "sharing"]
    table = table[(table["level"] == "warning") | (table["check"] == "ambiguous")]
    table = table[(table["check"] != "sharing") & (table["level"] != "pass")]
    if view.selections:
        table = table.merge(fits.loc[fits["selected"], ["group", "fit"]])
    else:
        table = table[table["fit"] == view.leading]
    if grouped:
        counts = table.groupby(["fit", "check"])["group"].transform("size")
        table = table[counts > CHANCE_SHARE * fits["group"].nunique()]
    return _merged(notices + findings(pd.concat([table, sharing]), grouped))


def _merged(notices: list[Notice]) -> list[Notice]:
    """Each sentence once, with all the fits of which it is said."""
    by_message: dict[str, Notice] = {}
    for notice in notices:
        first = by_message.get(notice.message, notice)
        fits = tuple(dict.fromkeys(first.fits + notice.fits))
        by_message[notice.message] = replace(first, fits=fits)
    return list(by_message.values())


def troubles(fits: pd.DataFrame, grouped: bool) -> list[Notice]:
    """A notice for each of these fits that failed or is doubtful."""
    unsound = _gathered(fits, ("status", "fit"), ("failed", "doubtful"))
    return [Notice(status, (fit,), _among(rows, grouped)) for (status, fit), rows in unsound]


def findings(table: pd.DataFrame, grouped: bool) -> list[Notice]:
    """Findings, the gravest first. Of groups, one example stands for each check."""
    notices = []
    for (level, fit, check), rows in _gathered(table, ("level", "fit", "check"), _LEVELS):
        if grouped and check != "sharing":
            worst = rows.pick(np.argsort(rows.p_value, kind="stable"))
            passed = f"In {counted(len(rows.group), 'group')}."
            message = passed if level == "pass" else _among(worst, True)
            notices.append(Notice(level, (fit,), message, worst.remedy[0], check))
        else:
            said = dict(zip(rows.message, rows.remedy, strict=True))
            notices += [Notice(level, (fit,), *sentences, check) for sentences in said.items()]
    return notices


class _Messages(NamedTuple):
    """Plain arrays, since a small DataFrame costs a millisecond for each thing done to it."""

    group: Texts
    message: Texts
    remedy: Texts
    p_value: Array

    def pick(self, rows: Indices) -> "_Messages":
        return _Messages(
            self.group[rows], self.message[rows], self.remedy[rows], self.p_value[rows]
        )


def _gathered(
    table: pd.DataFrame, keys: tuple[str, ...], firsts: tuple[str, ...]
) -> list[tuple[tuple[str, ...], _Messages]]:
    """The rows for each combination of keys, of those whose first is in `firsts`, in that order."""
    places: dict[tuple[str, ...], list[int]] = {}
    for place, key in enumerate(zip(*(table[key].tolist() for key in keys), strict=True)):
        if key[0] in firsts:
            places.setdefault(key, []).append(place)
    if not places:
        return []
    blank = np.zeros(len(table))
    rows = _Messages._make(
        table[name].to_numpy() if name in table else blank for name in _Messages._fields
    )
    ordered = sorted(places, key=lambda key: firsts.index(key[0]))
    return [(key, rows.pick(np.array(places[key]))) for key in ordered]


def _among(rows: _Messages, grouped: bool) -> str:
    group, message = rows.group[0], rows.message[0]
    if not grouped:
        return str(message)
    count = len(set(rows.group))
    where = f"In group {group}" if count == 1 else f"In {counted(count, 'group')}, such as {group}"
    return f"{where}: {message}"
