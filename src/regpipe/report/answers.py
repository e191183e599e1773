"""Predictions and calibrations: the rows that may be quoted, and a few for the first screen."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from regpipe.figures.view import View, named_group
from regpipe.report import numbers, tables, units
from regpipe.types import Measurements

MOST_SHOWN = 4  # of each kind, on the first screen


@dataclass(frozen=True)
class Answer:
    question: str
    value: str
    limits: str
    flag: str


@dataclass(frozen=True)
class Answers:
    title: str
    first: list[Answer]
    count: int
    flagged: int


def quotable(view: View, table: str, fit: str) -> pd.DataFrame:
    """Those of the groups in which the fit is adequate."""
    fits, rows = view.table("fits", fit), view.table(table, fit)
    if rows.empty:
        return rows
    return rows[rows["group"].isin(fits.loc[fits["verdict"] == "adequate", "group"])]


def withheld(view: View, fit: str) -> str:
    """A sentence, if the report leaves out any of this fit's answers."""
    counts = {
        f"tables/{table}.csv": len(view.table(table, fit)) - len(quotable(view, table, fit))
        for table in ("predictions", "inverse")
    }
    files = " and ".join(name for name, count in counts.items() if count)
    where = "Where this fit is not adequate," if view.grouped else "As this fit is not adequate,"
    return f"{where} its answers are only in {files}." if files else ""


def in_brief(view: View, data: Measurements, confidence: float) -> Iterator[Answers]:
    """From each group's selected fit."""
    if view.table("inverse").empty and view.table("predictions").empty:
        return
    fits = view.table("fits").query("selected")
    chosen, doubtful = fits[["group", "fit"]], fits.loc[fits["status"] == "doubtful", "group"]

    def with_doubts(rows: pd.DataFrame, flags: Iterable[str]) -> list[str]:
        pairs = zip(flags, rows["group"].isin(doubtful), strict=True)
        return [flag or "doubtful" * doubted for flag, doubted in pairs]

    if len(rows := view.table("inverse").merge(chosen)):
        along = data.rows.numeric[0]
        flags = with_doubts(rows, map(tables.inverse_flag, rows["extrapolated"], rows["message"]))
        asked = [_unknown(row, data) for row in rows.head(MOST_SHOWN).itertuples()]
        unit = units.of_column(data, along)
        yield _answers(f"Calibrated {along}", rows, asked, flags, unit, confidence)
    if len(rows := view.table("predictions").merge(chosen)):
        flags = with_doubts(rows, ("extrapolated" * flag for flag in rows["extrapolated"]))
        asked = [_place(row, data) for _, row in rows.head(MOST_SHOWN).iterrows()]
        name = data.response if data.rows.trials is None else data.labels[data.response]
        unit = units.of_column(data, data.response)
        yield _answers(f"Predicted {name}", rows, asked, flags, unit, confidence)


def _answers(
    title: str, rows: pd.DataFrame, asked: list[str], flags: list[str], unit: str, confidence: float
) -> Answers:
    def answer(row: Any, question: str, flag: str) -> Answer:
        question = f"{named_group(row.group)}, {question}" if row.group else question
        if math.isnan(row.estimate):
            return Answer(question, "no value", "", flag)
        show = numbers.from_limits(row.estimate, row.lower, row.upper)
        limits = tables.interval(row.lower, row.upper, show, confidence)
        return Answer(question, units.after(show(row.estimate), unit), limits, flag)

    first = list(map(answer, rows.itertuples(), asked, flags))
    return Answers(title, first, len(rows), sum(map(bool, flags)))


def _unknown(row: Any, data: Measurements) -> str:
    reading = numbers.trimmed(row.y, 6)(row.y) if math.isfinite(row.y) else "no reading"
    return row.sample or f"from {units.after(reading, units.of_column(data, data.response))}"


def _place(row: pd.Series, data: Measurements) -> str:
    values = ((name, row[name]) for name in tables.predictors_of(row.index))
    return "at " + ", ".join(
        f"{name} = {units.after(tables.as_given(value), units.of_column(data, name))}"
        for name, value in values
    )
