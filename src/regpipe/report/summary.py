"""The few lines with which a run ends."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from regpipe.errors import listing
from regpipe.figures.view import View, method_title
from regpipe.report import noise, numbers, tables, units
from regpipe.report.attention import attention
from regpipe.report.inputs import ResponseSection, Section
from regpipe.report.prose import selection_counts
from regpipe.report.states import overview
from regpipe.types import Measurements

MOST_LINES = 10  # for one dataset
MOST_GROUPS = 4  # with more, the median stands for them
WIDTH = 96
# What is kept first, of too many lines.
_OUTCOME, _FIRST_TROUBLE, _FIRST_VALUES, _OTHER_TROUBLE, _REST = range(5)
_TYPED = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")

Line = tuple[int, str]  # its rank and its text


def summary_lines(sections: Sequence[Section], confidence: float = 0.95) -> list[str]:
    lines = [
        line
        for section in sections
        for line in _foremost(list(_section_lines(section, confidence)))
    ]
    lines += ["± is one standard error."] * any("±" in line for line in lines)
    # A name from a file must not steer the terminal.
    return ["".join(c if c.isprintable() else " " for c in line) for line in lines]


def _foremost(lines: list[Line]) -> list[str]:
    if len(lines) <= MOST_LINES:
        return [text for _, text in lines]
    kept = sorted(range(len(lines)), key=lambda at: lines[at][0])[: MOST_LINES - 1]
    return [*(lines[at][1] for at in sorted(kept)), "  The rest is in the report."]


def _section_lines(section: Section, confidence: float) -> Iterator[Line]:
    if section.refusal:
        first, *rest = section.refusal.splitlines()
        yield _OUTCOME, f"{section.dataset}: refused. {first}"
        yield from ((_OTHER_TROUBLE, f"  {line}") for line in rest)
    for response in section.responses:
        several = len(section.responses) > 1 or section.refusal
        title = section.dataset + (f" ({response.conclusion.response})" if several else "")
        yield from _response_lines(title, response, confidence)


def _response_lines(title: str, response: ResponseSection, confidence: float) -> Iterator[Line]:
    view, data = response.view, response.summary
    notices = attention(view, overview(view) if data.grouped else None)
    checks = dict.fromkeys(one.check.replace("_", " ") for one in notices if one.level == "warning")
    checks.pop("ambiguous", None)
    taken = noise.taken(view.foremost, data.rows)
    remarks = [f"noise: {taken}"] * bool(taken) + [f"warnings: {listing(checks)}"] * bool(checks)
    if any(notice.check == "ambiguous" for notice in notices):
        remarks.append("the data cannot tell it from a rival")
    yield _OUTCOME, f"{title}: " + "; ".join([_outcome(view, data), *remarks])
    for fit in view.accepted:
        for at, line in enumerate(_value_lines(view, fit, data, confidence)):
            yield _FIRST_VALUES if at < 2 else _REST, line
    grave = [one for one in notices if one.level not in ("note", "pass")]
    for at, notice in enumerate(one for one in grave if one.check != "ambiguous"):
        rank = _OTHER_TROUBLE if at else _FIRST_TROUBLE
        # A notice that names no fit is of each group's own.
        fits = listing(filter(None, notice.fits)) or listing(view.accepted) or view.leading
        yield rank, "  " + f"{fits}: " * bool(fits) + f"{notice.level}. {notice.message}"


def _value_lines(view: View, fit: str, data: Measurements, confidence: float) -> Iterator[str]:
    known = units.of_parameters(data, view.fits[fit].model)

    def values_of(rows: pd.DataFrame) -> Iterator[str]:
        return (_value(row, known, confidence) for row in _reported(rows).itertuples())

    if not data.grouped:
        yield from _wrapped(
            f"{fit}: " * (len(view.accepted) > 1), values_of(view.table("coefficients", fit))
        )
        return
    yield from _wrapped("all groups: ", values_of(view.common(fit)))
    rows = _reported(view.own(fit))
    if len(data.groups) <= MOST_GROUPS:
        for group, own in rows.groupby("group", sort=False):
            yield from _wrapped(f"{fit} in {group}: ", values_of(own))
    else:
        medians = (
            view.sound(rows).groupby("parameter", sort=False)[["estimate", "std_error"]].median()
        )
        values = (
            f"{name} = {_typed(numbers.with_error(value, error, numbers.rounding(value, error)))}"
            + units.after("", known.get(name, ""))
            for name, value, error in medians.itertuples()
        )
        yield from _wrapped(f"median value and error of {fit}: ", values)


def _reported(coefficients: pd.DataFrame) -> pd.DataFrame:
    return coefficients[~coefficients["kind"].isin(["tuning", "noise"])].dropna(subset="estimate")


def _value(row: Any, known: Mapping[str, str], confidence: float) -> str:
    rounded = tables.rounding_of(row)
    text = numbers.with_error(row.estimate, row.std_error, rounded)
    asides = [tables.role(row) if row.kind not in ("derived", "shared") else ""]
    if row.interval != "wald":
        asides.append(_typed(tables.interval(row.lower, row.upper, rounded, confidence)))
    aside = "; ".join(filter(None, asides))
    text = units.after(_typed(text), known.get(row.parameter, ""))
    return f"{row.parameter} = {text}" + f" ({aside})" * bool(aside)


def _typed(text: str) -> str:
    """Numbers as one would type them, which any terminal can show."""
    return text.replace("×10", "e").translate(_TYPED).replace("∞", "inf")


def _wrapped(label: str, values: Iterable[str]) -> Iterator[str]:
    line = ""
    for value in values:
        if line and len(line) + len(value) > WIDTH:
            yield line + ","
            line = f"    {value}"
        else:
            line = f"{line}, {value}" if line else f"  {label}{value}"
    if line:
        yield line


def _outcome(view: View, data: Measurements) -> str:
    if view.leading is None:
        return "no fit succeeded"
    if not view.accepted:
        return "no candidate is adequate"
    if not view.selections:
        return f"fitted {listing(view.accepted)}; quantiles away from the median do not compete"
    if data.grouped:
        return f"selected {selection_counts(view)} of {len(data.groups):,} groups"
    fit = view.fits[view.leading]
    return f"selected {view.leading} ({fit.model or method_title(fit.method)})"
