"""What a reader must not miss: failures, doubts and findings."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from regpipe.diagnostics.finding import chance
from regpipe.figures.view import View
from regpipe.report.numbers import counted

_LEVELS = ("warning", "note", "pass")
CHANCE_SHARE = 0.1  # of many sound groups, up to this share get a warning by chance alone
_ODD_BY_CHANCE = 0.03  # and up to this share are rejected
# The checks that every fit gets, if it has points enough.
_USUAL_CHECKS = ("lack_of_fit", "autocorrelation", "uneven_scatter", "outlier", "heavy_tails")


@dataclass(frozen=True)
class Notice:
    level: str  # failed, doubtful, or a finding's level
    fits: tuple[str, ...]
    message: str
    remedy: str = ""
    check: str = ""


def attention(view: View, grouped: bool) -> list[Notice]:
    """For the first screen: every fit that is not sound, and what qualifies the selected one."""
    table, fits = view.table("findings"), view.table("fits")
    sharing = table[table["check"] == "sharing"]
    odd = table[table["check"] == "odd_group"]
    odd = odd if len(odd) > _ODD_BY_CHANCE * fits["group"].nunique() else odd.head(0)
    table = table[(table["level"] == "warning") | (table["check"] == "ambiguous")]
    table = table[(table["check"] != "sharing") & (table["level"] != "pass")]
    if view.selections:
        table = table.merge(fits.loc[fits["selected"], ["group", "fit"]])
    else:
        table = table[table["fit"] == view.leading]
    if grouped:
        counts = table.groupby(["fit", "check"])["group"].transform("size")
        table = table[counts > CHANCE_SHARE * fits["group"].nunique()]
    merged: dict[str, Notice] = {}  # each sentence once, with all the fits of which it is said
    for notice in troubles(fits, grouped) + findings(pd.concat([odd, table, sharing]), grouped):
        first = merged.get(notice.message, notice)
        merged[notice.message] = replace(first, fits=tuple(dict.fromkeys(first.fits + notice.fits)))
    return list(merged.values())


def troubles(fits: pd.DataFrame, grouped: bool) -> list[Notice]:
    """A notice for each of these fits that failed or is doubtful."""
    unsound = _gathered(fits, ("status", "fit"), ("failed", "doubtful"))
    return [Notice(status, (fit,), _among(fits, rows, grouped)) for (status, fit), rows in unsound]


def findings(table: pd.DataFrame, grouped: bool) -> list[Notice]:
    """Findings, the gravest first. Of groups, one example stands for each check."""
    message, remedy, p_value = (table[name].array for name in ("message", "remedy", "p_value"))
    notices = []
    for (level, fit, check), rows in _gathered(table, ("level", "fit", "check"), _LEVELS):
        if level == "pass" and len(rows) == 1 and not grouped and check != "sharing":
            tested = f" ({chance(p_value[rows[0]])})." if p_value[rows[0]] >= 0 else "."
            said = {message[rows[0]][:-1] + tested: ""}
        elif grouped and check != "sharing":
            worst = np.take(rows, p_value[rows].argsort(kind="stable")).tolist()
            passed = f"In {counted(len(rows), 'group')}."
            said = {passed if level == "pass" else _among(table, worst, True): remedy[worst[0]]}
        else:
            said = {message[row]: remedy[row] for row in rows}
        notices += [Notice(level, (fit,), *sentences, check) for sentences in said.items()]
    return notices


def untested(table: pd.DataFrame, fit: str) -> list[Notice]:
    """From the findings of one fit."""
    missing = [check for check in _USUAL_CHECKS if check not in set(table["check"])]
    return [Notice("untested", (fit,), "", check=check) for check in missing]


def _gathered(
    table: pd.DataFrame, keys: tuple[str, ...], firsts: tuple[str, ...]
) -> list[tuple[tuple[str, ...], list[int]]]:
    """The rows for each combination of keys, of those whose first is in `firsts`, in that order.

    They are given by place, since a small DataFrame costs a millisecond for each thing done to it.
    """
    places: dict[tuple[str, ...], list[int]] = {}
    for place, key in enumerate(zip(*(table[key].tolist() for key in keys), strict=True)):
        if key[0] in firsts:
            places.setdefault(key, []).append(place)
    return sorted(places.items(), key=lambda item: firsts.index(item[0][0]))


def _among(table: pd.DataFrame, rows: list[int], grouped: bool) -> str:
    """The message of the first of these rows, and in how many groups they lie."""
    groups, message = table["group"].array[rows], table["message"].array[rows[0]]
    count, first = len(groups.unique()), groups[0]
    where = f"In group {first}" if count == 1 else f"In {counted(count, 'group')}, such as {first}"
    return f"{where}: {message}" if grouped else message
