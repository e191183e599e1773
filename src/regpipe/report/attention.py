"""What a reader must not miss: failures, doubts and findings."""

import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap

import numpy as np
import pandas as pd

from regpipe.diagnostics.finding import chance
from regpipe.figures.view import View
from regpipe.report.numbers import counted
from regpipe.report.states import INADEQUATE, UNSUITED, check_name

_LEVELS = (UNSUITED, "warning", "note", "pass")
_CHANCE_SHARE = 0.1  # of many sound groups, up to this share get a warning by chance alone
_ODD_BY_CHANCE = 0.03  # and up to this share are rejected
# The checks that every fit gets, if it has points enough.
_USUAL_CHECKS = ("lack_of_fit", "autocorrelation", "uneven_scatter", "outlier", "heavy_tails")


@dataclass(frozen=True)
class Notice:
    level: str  # failed, doubtful, unsuited, or a finding's level
    fits: tuple[str, ...]
    message: str
    remedy: str = ""
    check: str = ""
    count: str = ""  # of groups, with which the message opens
    rows: tuple[str, str] | None = None  # the fit and the tag that find those groups in the table
    lost: bool = False  # it is about a rival that was not selected


def attention(view: View, groups: pd.DataFrame | None) -> list[Notice]:
    """For the first screen. `groups` is the overview of the groups, if there are any."""
    notices = _of_one(view) if groups is None else _of_groups(view, groups)
    merged: dict[str, Notice] = {}  # each sentence once, with all the fits of which it is said
    for notice in notices:
        first = merged.get(notice.message, notice)
        fits = tuple(dict.fromkeys(first.fits + notice.fits))
        merged[notice.message] = replace(first, fits=fits, lost=first.lost and notice.lost)
    return list(merged.values())


def needs_attention(view: View, groups: pd.DataFrame | None, notices: list[Notice]) -> bool:
    """For a failure, for the selected fit, or for having none."""
    inadequate = groups is not None and (groups["state"] == INADEQUATE).mean() > _CHANCE_SHARE
    grave = (one for one in notices if one.level not in ("note", "pass"))
    return not view.accepted or inadequate or any(not one.lost for one in grave)


def _of_one(view: View) -> list[Notice]:
    table = view.table("findings", view.leading or "")
    unsound = [
        # The rest of what is doubtful about a rival is on its card.
        replace(one, message=re.split(r"(?<=[a-z]\.) (?=[A-Z])", one.message)[0], lost=True)
        if one.level == "doubtful" and view.leading not in one.fits
        else one
        for one in troubles(view.table("fits"), False)
    ]
    return unsound + findings(table[_qualifies(table)], False)


def _qualifies(table: pd.DataFrame) -> pd.Series:
    return (table["level"] == "warning") | (table["check"] == "ambiguous")


def _of_groups(view: View, groups: pd.DataFrame) -> list[Notice]:
    """They count the same rows as the first sheet of the table of groups shows."""
    table, own = view.table("findings"), groups.reset_index()
    sharing = table[table["check"] == "sharing"]
    sharing = sharing[(sharing["level"] != "pass") | sharing["fit"].isin(view.selections)]
    table = table[_qualifies(table) & (table["check"] != "sharing")]
    table = table.merge(own[["group", "fit", "state"]])
    odd = table[(table["check"] == "odd_group") & (table["state"] == UNSUITED)]
    odd = odd.assign(level=UNSUITED) if len(odd) > _ODD_BY_CHANCE * len(own) else odd.head(0)
    table = table[table["check"] != "odd_group"]
    common = table.groupby("check")["group"].transform("nunique") > _CHANCE_SHARE * len(own)
    return [
        *troubles(own.assign(fit=""), True),
        *_failed_rivals(view, own),
        *findings(pd.concat([odd, table[common]]).assign(fit=""), True),
        *(replace(one, lost=view.leading not in one.fits) for one in findings(sharing, True)),
    ]


def _failed_rivals(view: View, groups: pd.DataFrame) -> list[Notice]:
    """Of those that failed where the group's own fit did not."""
    failed = view.table("fits").query("status == 'failed'")
    if failed.empty:
        return []
    served = failed["group"].isin(groups.loc[groups["state"] != "failed", "group"])
    rivals = failed[failed["fit"].isin(failed.loc[served, "fit"])]
    aside = "The counts above are of the selected fit, and not of this rival."
    return [replace(one, message=f"{one.message} {aside}") for one in troubles(rivals, True)]


def troubles(fits: pd.DataFrame, grouped: bool) -> list[Notice]:
    """A notice for each of these fits that failed or is doubtful."""
    message = fits["message"].array
    return [
        _among(Notice(status, (fit,), message[rows[0]]), fits, rows, status)
        if grouped
        else Notice(status, (fit,), message[rows[0]])
        for (status, fit), rows in _gathered(fits, ("status", "fit"), ("failed", "doubtful"))
    ]


def findings(table: pd.DataFrame, grouped: bool) -> list[Notice]:
    """Findings, the gravest first. Of groups, one example stands for each check."""
    message, remedy, p_value = (table[name].array for name in ("message", "remedy", "p_value"))
    notices = []
    for (level, fit, check), rows in _gathered(table, ("level", "fit", "check"), _LEVELS):
        notice, each = partial(Notice, level, (fit,), check=check), grouped and check != "sharing"
        if each and level == "pass":
            notices.append(notice(f"In {counted(len(rows), 'group')}."))
        elif each:
            worst = np.take(rows, p_value[rows].argsort(kind="stable")).tolist()
            tag = UNSUITED if level == UNSUITED else check_name(check)
            notices.append(_among(notice(message[worst[0]], remedy[worst[0]]), table, worst, tag))
        elif level == "pass" and len(rows) == 1 and check != "sharing":
            tested = f" ({chance(p_value[rows[0]])})." if p_value[rows[0]] >= 0 else "."
            notices.append(notice(message[rows[0]][:-1] + tested))
        else:
            notices += starmap(notice, {message[row]: remedy[row] for row in rows}.items())
    return notices


def untested(table: pd.DataFrame, fit: str) -> list[Notice]:
    """From the findings of one fit."""
    done = set(table["check"].unique())
    missing = [check for check in _USUAL_CHECKS if check not in done]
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


def _among(notice: Notice, table: pd.DataFrame, rows: list[int], tag: str) -> Notice:
    """The notice of the first of these rows, with how many groups they lie in."""
    groups = table["group"].array[rows].unique()
    count = f"In group {groups[0]}" if len(groups) == 1 else f"In {counted(len(groups), 'group')}"
    example = f", such as {groups[0]}" * (len(groups) > 1)
    message = f"{count}{example}: {notice.message}"
    return replace(notice, message=message, count=count, rows=(notice.fits[0], tag))
