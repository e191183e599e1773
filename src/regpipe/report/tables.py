"""The report's tables, as cells that are ready to show."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from regpipe.figures.view import View, method_title
from regpipe.report import numbers
from regpipe.report.equation import subscripted
from regpipe.results import KEYS, TABLES

MOST_ROWS = 200

# The tone of each word of judgement, as a class of the style sheet.
TONES = {
    **dict.fromkeys(["selected", "pass"], "good"),
    **dict.fromkeys(["doubtful", "warning", "extrapolated"], "warn"),
    **dict.fromkeys(["failed", "refused"], "bad"),
}


@dataclass(frozen=True)
class Cell:
    text: str = ""
    value: float | None = None  # what a copy as CSV holds; None for text
    link: str = ""
    badge: bool = False
    aside: str = ""  # shown after the text, and not copied


@dataclass(frozen=True)
class HtmlRow:
    cells: list[Cell]
    remark: str = ""  # a sentence under the row
    marked: bool = False


@dataclass(frozen=True)
class HtmlTable:
    headings: list[str]
    rows: list[HtmlRow]
    note: str
    numeric: list[bool]  # by column


def table(headings: Sequence[str], rows: Sequence[HtmlRow], note: str = "") -> HtmlTable | None:
    """A table without its empty columns; None if it has no rows."""
    if not rows:
        return None
    kept = [at for at in range(len(headings)) if any(row.cells[at].text for row in rows)]
    return HtmlTable(
        [headings[at] for at in kept],
        [HtmlRow([row.cells[at] for at in kept], row.remark, row.marked) for row in rows],
        note,
        [any(row.cells[at].value is not None for row in rows) for at in kept],
    )


def numeric(value: float, show: Callable[[float], str] = numbers.number) -> Cell:
    return Cell() if math.isnan(value) else Cell(show(value), float(value))


def badge(word: str) -> Cell:
    return Cell(word, badge=True)


def verdict(fit: Any) -> str:
    """The one word for a row of `fits`."""
    if fit.status == "failed":
        return "failed"
    return "selected" if fit.selected else fit.verdict


def correlations(view: View) -> HtmlTable | None:
    frame = view.table("correlations").head(MOST_ROWS)
    first = frame.groupby("summary")["predictor"].transform("first")
    frame = frame.assign(
        summary=frame["summary"].where(first == frame["predictor"], "As for " + first + ".")
    )
    rows = [
        HtmlRow(
            [
                Cell(row.predictor),
                numeric(row.pearson, numbers.near_one),
                numeric(row.pearson_p, numbers.probability),
                numeric(row.spearman, numbers.near_one),
                numeric(row.spearman_p, numbers.probability),
            ],
            row.summary,
        )
        for row in frame.itertuples()
    ]
    return table(["Predictor", "Pearson r", "p", "Spearman ρ", "p"], rows)


def comparison(view: View, links: dict[str, str]) -> HtmlTable | None:
    one_decimal = partial(numbers.fixed, decimals=1)
    rows = [
        HtmlRow(
            [
                Cell(name, link=links[name]),
                badge(verdict(fit)),
                badge(fit.status if fit.status == "doubtful" else ""),
                numeric(fit.parameters, numbers.count),
                numeric(fit.r2, numbers.near_one),
                numeric(fit.chi2_p, numbers.probability),
                numeric(fit.aic, one_decimal),
                numeric(fit.bic, one_decimal),
                *(numeric(error) for error in (fit.train_rmse, fit.cv_rmse, fit.fresh_rmse)),
                numeric(fit.curve_shift, partial(numbers.number, digits=2)),
            ],
            fit.message if fit.status == "failed" else fit.reason,
            fit.selected,
        )
        for name, fit in view.fits.items()
    ]
    headings = ["Fit", "Verdict", "Status", "Parameters", "R²", "p of χ²", "AIC", "BIC"]
    headings += ["Training error", "Cross-validated", "Fresh error", "Curve shift"]
    note = (
        "Errors are root mean squares, in the units of the response. "
        "The curve shift is how far the curve moves when it is fitted again."
    )
    methods = {method_title(fit.method) for fit in view.fits.values() if math.isfinite(fit.aic)}
    if len(methods) > 1:
        note += " AIC and BIC do not always compare across methods."
    return table(headings, rows, note)


def coefficients(frame: pd.DataFrame, symbols: Mapping[str, str]) -> HtmlTable | None:
    """`symbols` has those of the parameters that go by another name in the equation."""
    rows = []
    for row in frame.head(MOST_ROWS).itertuples():
        rounded = rounding_of(row)
        values = (row.estimate, row.std_error, row.lower, row.upper)
        aside = ", ".join(filter(None, [subscripted(symbols.get(row.parameter, "")), role(row)]))
        cells = [
            Cell(row.group),
            Cell(row.parameter, aside=aside),
            *(numeric(v, rounded) for v in values),
        ]
        rows.append(HtmlRow([*cells, numeric(row.p_value, numbers.probability)]))
    kinds = [kind.replace("wald", "Wald") for kind in frame["interval"].unique() if kind]
    note = f"Intervals: {', '.join(kinds)}." if kinds else ""
    headings = ["Group", "Parameter", "Estimate", "Std. error", "Lower", "Upper", "p"]
    return table(headings, rows, note + _rest(frame, "coefficients"))


def rounding_of(row: Any) -> numbers.Rounding:
    """For a row of `coefficients`, which may have limits and no standard error."""
    if row.kind in ("fixed", "tuning"):
        return numbers.trimmed(row.estimate, 3 if row.kind == "tuning" else 12)
    if math.isfinite(row.std_error):
        return numbers.rounding(row.estimate, row.std_error)
    return numbers.from_limits(row.estimate, row.lower, row.upper)


def role(row: Any) -> str:
    """What a reader must know of a row of `coefficients` besides its numbers."""
    if row.kind != "fixed" and math.isinf(row.std_error):
        return "undetermined"
    if row.kind == "fitted" and math.isnan(row.std_error) and math.isnan(row.lower):
        return "error unknown"
    return "" if row.kind in ("fitted", "noise") else row.kind


def statistics(fit: Any) -> list[tuple[str, str]]:
    chi2 = numbers.number(fit.chi2)
    tested = math.isfinite(fit.chi2_p)
    if tested:
        chi2 += f" on {numbers.count(fit.dof)} d.f."
        chi2 += f" (p = {numbers.probability(fit.chi2_p)})".replace("= <", "< ")
    stepped = fit.solver != "direct" and fit.iterations > 0
    entries = {
        "Points": numbers.count(fit.n),
        "R²": numbers.near_one(fit.r2),
        "Sum of squares": numbers.number(fit.rss),
        "χ²" if tested else "Weighted squares": chi2,
        "Log-likelihood": numbers.fixed(fit.loglik, 1),
        "Log-evidence": numbers.fixed(fit.log_evidence, 1),
        "Steps": numbers.count(fit.iterations) if stepped else "",
    }
    return [(name, text) for name, text in entries.items() if text]


def predictions(frame: pd.DataFrame, labels: Mapping[str, str]) -> HtmlTable | None:
    predictors = [name for name in frame if name not in (*KEYS, *TABLES["predictions"])]
    shown = frame.head(MOST_ROWS)
    places = shown[["group", *predictors]].itertuples(index=False, name=None)
    rows = []
    for place, row in zip(places, shown[list(TABLES["predictions"])].itertuples(), strict=True):
        rounded = numbers.from_limits(row.estimate, row.lower, row.upper)
        values = (row.estimate, row.lower, row.upper, row.prediction_lower, row.prediction_upper)
        cells = [*map(_as_given, place), badge("extrapolated" if row.extrapolated else "")]
        rows.append(HtmlRow([*cells, *(numeric(value, rounded) for value in values)]))
    headings = ["Group", *(labels.get(name, name) for name in predictors), "Note", "Estimate"]
    headings += ["Lower", "Upper", "New point, lower", "New point, upper"]
    note = "Lower and upper bound the curve; a new point also scatters about it."
    return table(headings, rows, note + _rest(frame, "predictions"))


def inversions(frame: pd.DataFrame, response: str, predictor: str) -> HtmlTable | None:
    rows = []
    for row in frame.head(MOST_ROWS).itertuples():
        rounded = numbers.from_limits(row.estimate, row.lower, row.upper)
        cells = [numeric(value, rounded) for value in (row.estimate, row.lower, row.upper)]
        flag = badge("extrapolated" if row.extrapolated else "")
        rows.append(HtmlRow([Cell(row.group), _as_given(row.y), flag, *cells], row.message))
    headings = ["Group", f"Measured {response}", "Note", predictor, "Lower", "Upper"]
    return table(headings, rows, _rest(frame, "inverse"))


def _as_given(value: Any) -> Cell:
    if isinstance(value, str):
        return Cell(value)
    return Cell() if pd.isna(value) else Cell(f"{value:.12g}".replace("-", "−"), float(value))


def _rest(frame: pd.DataFrame, name: str) -> str:
    if len(frame) <= MOST_ROWS:
        return ""
    return f" These are the first {MOST_ROWS} of {len(frame):,} rows; tables/{name}.csv has all."
