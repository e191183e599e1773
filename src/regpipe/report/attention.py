"""What a reader must not miss: failures, doubts and findings."""

from dataclasses import dataclass, replace

import pandas as pd

from regpipe.figures.view import View
from regpipe.report.numbers import counted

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
    return [
        Notice(status, (fit,), _among(rows, grouped))
        for status in ("failed", "doubtful")
        for fit, rows in fits[fits["status"] == status].groupby("fit", sort=False)
    ]


def findings(table: pd.DataFrame, grouped: bool) -> list[Notice]:
    """Findings, the gravest first. Of groups, one example stands for each check."""
    notices = []
    for level in _LEVELS:
        for (fit, check), rows in table[table["level"] == level].groupby(
            ["fit", "check"], sort=False
        ):
            if grouped and check != "sharing":
                worst = rows.sort_values("p_value", kind="stable")
                message = (
                    f"In {counted(len(rows), 'group')}." if level == "pass" else _among(worst, True)
                )
                notices.append(Notice(level, (fit,), message, worst["remedy"].iloc[0], check))
                continue
            for row in rows.drop_duplicates("message").itertuples():
                notices.append(Notice(level, (fit,), row.message, row.remedy, check))
    return notices


def _among(rows: pd.DataFrame, grouped: bool) -> str:
    group, message = rows["group"].iloc[0], rows["message"].iloc[0]
    if not grouped:
        return str(message)
    count = rows["group"].nunique()
    where = f"In group {group}" if count == 1 else f"In {counted(count, 'group')}, such as {group}"
    return f"{where}: {message}"
