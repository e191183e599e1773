"""The report's tables, as columns that are ready to show."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from regpipe.figures.view import View, method_title, of_counts
from regpipe.report import numbers, units
from regpipe.results import KEYS, TABLES
from regpipe.types import Measurements

MOST_ROWS = 200

Show = Callable[[float], str] | Sequence[Callable[[float], str]]  # for all rows, or one for each
ERRORS = {"train_rmse": "Training error", "cv_rmse": "Cross-validated", "fresh_rmse": "Fresh error"}
UNWEIGHTED = (
    " R² and these errors are unweighted, so the noisiest points dominate them. The verdicts "
    "allow for each point’s noise."
)
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Column(NamedTuple):
    heading: str
    texts: Sequence[str]
    kind: str = "text"  # or number, badge, or fit: a link to its card
    hidden: Sequence[Any] = ()  # of numbers, what a copy as CSV holds; of texts, an aside
    rows: Sequence[Any] = ()  # of counts of groups: the fit and the tag that find them in the table


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]  # one that is shorter than the first ends in blanks
    note: str = ""
    remarks: Sequence[str] = ()  # a sentence under each row
    marked: Sequence[bool] = ()

    @property
    def shown(self) -> list[Column]:
        return [column for column in self.columns if any(column.texts)]


def words(heading: str, texts: Iterable[str], kind: str = "text") -> Column:
    return Column(heading, list(texts), kind)


def numeric(heading: str, values: Iterable[float], show: Show = numbers.number) -> Column:
    values = list(map(float, values))
    shows: Sequence[Any] = [show] * len(values) if callable(show) else show
    texts = ["" if math.isnan(one) else own(one) for one, own in zip(values, shows, strict=True)]
    return Column(heading, texts, "number", values)


def numerics(
    frame: pd.DataFrame, headings: Mapping[str, str], show: Show = numbers.number
) -> list[Column]:
    return [numeric(heading, frame[name], show) for name, heading in headings.items()]


def limits(confidence: float, prefix: str = "") -> dict[str, str]:
    """The headings of an interval's two columns."""
    return {prefix + end: f"{numbers.percent(confidence)} {end}" for end in ("lower", "upper")}


def interval(lower: float, upper: float, show: Callable[[float], str], confidence: float) -> str:
    """For a sentence."""
    if math.isnan(lower) or math.isnan(upper):
        return ""
    return f"{numbers.percent(confidence)}: {show(lower)} to {show(upper)}"


def unit_column(parameters: Iterable[str], known: Mapping[str, str]) -> Column:
    return words("Unit", (known.get(name, "") for name in parameters))


def with_units(table: Table, known: Mapping[str, str]) -> Table:
    """Of a table whose first column names parameters."""
    return replace(table, columns=[*table.columns, unit_column(table.columns[0].texts, known)])


def in_unit(table: Table, unit: str) -> Table:
    """A comparison of fits, with the response's unit on the columns that have it."""
    sized = (*ERRORS.values(), "Curve shift")
    columns = [
        one._replace(heading=units.heading(one.heading, unit)) if one.heading in sized else one
        for one in table.columns
    ]
    return replace(table, columns=columns)


def verdict(fit: Any) -> str:
    """The one word for a row of `fits`."""
    if fit.status == "failed":
        return "failed"
    return "selected" if fit.selected else fit.verdict


def correlations(view: View) -> Table:
    rows = view.table("correlations").head(MOST_ROWS)
    first = rows.groupby("summary")["predictor"].transform("first")
    columns = [
        words("Predictor", rows["predictor"]),
        numeric("Pearson r", rows["pearson"], numbers.near_one),
        numeric("p", rows["pearson_p"], numbers.probability),
        numeric("Spearman ρ", rows["spearman"], numbers.near_one),
        numeric("p", rows["spearman_p"], numbers.probability),
    ]
    remarks = rows["summary"].where(first == rows["predictor"], "As for " + first + ".")
    return Table(columns, remarks=list(remarks))


def comparison(view: View) -> Table:
    rows, fits = view.table("fits"), view.fits.values()
    columns = [
        words("Fit", view.fits, "fit"),
        words("Verdict", map(verdict, fits), "badge"),
        words("Status", ("doubtful" * (fit.status == "doubtful") for fit in fits), "badge"),
        numeric("Parameters", rows["parameters"], numbers.count),
        numeric("R²", rows["r2"], numbers.near_one),
        numeric(
            "p of fit" if any(map(of_counts, fits)) else "p of χ²",
            rows["chi2_p"],
            numbers.probability,
        ),
        *numerics(rows, {"aic": "AIC", "bic": "BIC"}, partial(numbers.fixed, decimals=1)),
        *numerics(rows, ERRORS),
        numeric("Curve shift", rows["curve_shift"], partial(numbers.number, digits=2)),
    ]
    note = UNWEIGHTED * view.weighted
    if len({method_title(fit.method) for fit in fits if math.isfinite(fit.aic)}) > 1:
        note += " AIC and BIC do not always compare across methods."
    remarks = [fit.message if fit.status == "failed" else fit.reason for fit in fits]
    return Table(columns, note, remarks, list(rows["selected"]))


def coefficients(
    frame: pd.DataFrame, symbols: Mapping[str, str], known: Mapping[str, str], confidence: float
) -> Table:
    """`symbols` has those of the parameters that go by another name in the equation, and
    `known` their units.
    """
    shown = frame.head(MOST_ROWS)
    rows = list(shown.itertuples())
    names = [symbols.get(row.parameter, "").translate(_LOWERED) for row in rows]
    asides = [", ".join(filter(None, pair)) for pair in zip(names, map(role, rows), strict=True)]
    values = {"estimate": "Estimate", "std_error": "Std. error", **limits(confidence)}
    columns = [
        words("Group", shown["group"]),
        Column("Parameter", list(shown["parameter"]), hidden=asides),
        *numerics(shown, values, list(map(rounding_of, rows))),
        unit_column(shown["parameter"], known),
        numeric("p", shown["p_value"], numbers.probability),
    ]
    kinds = [kind.replace("wald", "Wald") for kind in frame["interval"].unique() if kind]
    note = f"Intervals: {', '.join(kinds)}." if kinds else ""
    return Table(columns, note + rest(frame, "coefficients"))


def covariances(frame: pd.DataFrame) -> Table:
    """Each pair of parameters once."""
    place = {name: at for at, name in enumerate(frame["other"].unique())}
    pairs = frame[frame["parameter"].map(place) < frame["other"].map(place)]
    rows = pairs.head(MOST_ROWS)
    columns = [
        words("Parameter", rows["parameter"]),
        words("With", rows["other"]),
        numeric("Covariance", rows["covariance"]),
        numeric("Correlation", rows["correlation"], numbers.near_one),
    ]
    return Table(columns, rest(pairs, "covariances"))


def rounding_of(row: Any) -> numbers.Rounding:
    """For a row of `coefficients`, which may have limits and no standard error."""
    if row.kind in ("fixed", "tuning"):
        return numbers.trimmed(row.estimate, 3 if row.kind == "tuning" else 12)
    if math.isfinite(row.std_error):
        return numbers.rounding(row.estimate, row.std_error)
    if row.kind == "noise" and math.isnan(row.lower):
        return numbers.trimmed(row.estimate, 3)
    return numbers.from_limits(row.estimate, row.lower, row.upper)


def role(row: Any) -> str:
    """What a reader must know of a row of `coefficients` besides its numbers."""
    if row.kind != "fixed" and math.isinf(row.std_error):
        return "undetermined"
    if row.kind == "fitted" and math.isnan(row.std_error) and math.isnan(row.lower):
        return "error unknown"
    return "" if row.kind in ("fitted", "noise") else row.kind


def goodness(fits: pd.DataFrame) -> str:
    """χ² or the deviance of these rows of one fit, where error bars or counts give it a scale."""
    scaled = fits["chi2_p"].notna() | fits["noise"].isin(["given", "poisson", "binomial"])
    fits = fits[scaled & fits["chi2"].notna()]
    if fits.empty:
        return ""
    first: Any = next(fits.itertuples())
    total, dof = numbers.number(fits["chi2"].sum(), 3), numbers.count(round(fits["dof"].sum(), 1))
    text = f"{'Deviance' if of_counts(first) else 'χ²'} = {total} on {dof} degrees of freedom"
    if len(fits) > 1:
        text += f", summed over {len(fits):,} groups"
    elif first.group:
        text += f" in group {first.group}"
    if fits["chi2_p"].isna().all():  # as when the scatter sets the scale of the errors
        return f"{text} (not used as a test)."
    if len(fits) > 1:
        return f"{text}."
    # Of few counts, the p is that of Pearson’s χ² and not of the deviance.
    name = "p of fit" if of_counts(first) else "p"
    return f"{text} ({name} = {numbers.probability(first.chi2_p)}).".replace("= <", "< ")


def statistics(fit: Any, unit: str = "") -> list[tuple[str, str]]:
    chi2 = numbers.number(fit.chi2)
    tested, counts = math.isfinite(fit.chi2_p), of_counts(fit)
    if tested or (counts and chi2):
        chi2 += f" on {numbers.count(fit.dof)} d.f."
    if tested and not counts:  # of few counts, the p is that of Pearson’s χ² and not the deviance
        chi2 += f" (p = {numbers.probability(fit.chi2_p)})".replace("= <", "< ")
    squares = numbers.number(fit.rss)
    stepped = fit.solver != "direct" and fit.iterations > 0
    plain = ", unweighted" * (fit.noise not in ("", "even"))
    entries = {
        "Points": numbers.count(fit.n),
        f"R²{plain}": numbers.near_one(fit.r2),
        f"Sum of squares{plain}": squares and units.after(squares, units.squared(unit)),
        "Deviance" if counts else "χ²" if tested else "Weighted squares": chi2,
        "p of fit": numbers.probability(fit.chi2_p) if tested and counts else "",
        "Log-likelihood": numbers.fixed(fit.loglik, 1),
        "Log-evidence": numbers.fixed(fit.log_evidence, 1),
        "Steps": numbers.count(fit.iterations) if stepped else "",
    }
    return [(name, text) for name, text in entries.items() if text]


def predictors_of(columns: Iterable[str]) -> list[str]:
    """Among those of `predictions`."""
    return [name for name in columns if name not in (*KEYS, *TABLES["predictions"])]


def predictions(frame: pd.DataFrame, data: Measurements, confidence: float) -> Table:
    rows, unit = frame.head(MOST_ROWS), units.of_column(data, data.response)
    given = [_given(data.labels.get(name, name), rows[name]) for name in predictors_of(frame)]
    new = {name: f"New point, {text}" for name, text in limits(confidence, "prediction_").items()}
    note = "The first limits bound the curve; a new point also scatters about it."
    flags = ("extrapolated" * flag for flag in rows["extrapolated"])
    headings = {"estimate": units.heading("Estimate", unit), **limits(confidence), **new}
    columns = _answers(rows, given, headings, flags)
    return Table(columns, note + rest(frame, "predictions"))


def inversions(frame: pd.DataFrame, data: Measurements, confidence: float) -> Table | None:
    if frame.empty:
        return None
    rows = frame.head(MOST_ROWS)
    response, predictor = (data.labels.get(k, k) for k in (data.response, data.rows.numeric[0]))
    replicated = (rows["n"] > 1).any()
    given = [words("Sample", rows["sample"])]
    if replicated:  # a mean has more digits than were measured
        given += [
            numeric("Readings", rows["n"], numbers.count),
            numeric(f"Mean {response}", rows["y"]),
        ]
    else:
        given.append(_given(f"Measured {response}", rows["y"]))
    flags = map(inverse_flag, rows["extrapolated"], rows["message"])
    columns = _answers(rows, given, {"estimate": predictor, **limits(confidence)}, flags)
    note = "Each interval allows for the curve’s error and the sample’s own scatter."
    return Table(columns, note + rest(frame, "inverse"), list(rows["message"]))


def inverse_flag(extrapolated: bool, message: str) -> str:
    return "extrapolated" if extrapolated else "warning" * bool(message)


def _answers(
    rows: pd.DataFrame, given: list[Column], headings: Mapping[str, str], flags: Iterable[str]
) -> list[Column]:
    roundings = [
        numbers.number if math.isnan(estimate) else numbers.from_limits(estimate, lower, upper)
        for estimate, lower, upper in zip(
            rows["estimate"], rows["lower"], rows["upper"], strict=True
        )
    ]
    note = words("Note", flags, "badge")
    return [words("Group", rows["group"]), *given, note, *numerics(rows, headings, roundings)]


def as_given(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.12g}".replace("-", "−")


def _given(heading: str, values: pd.Series) -> Column:
    if not pd.api.types.is_numeric_dtype(values):
        return words(heading, values)
    return numeric(heading, values, as_given)


def rest(frame: pd.DataFrame, name: str) -> str:
    if len(frame) <= MOST_ROWS:
        return ""
    return f" These are the first {MOST_ROWS} of {len(frame):,} rows; tables/{name}.csv has all."
