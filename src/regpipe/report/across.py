"""The groups against the reference, and their mean, in tables and in words."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from regpipe.errors import listing
from regpipe.figures.view import View
from regpipe.models.expansion import named_model
from regpipe.report import numbers, tables, units
from regpipe.report.tables import MOST_ROWS, Table, numeric, numerics, rest, words
from regpipe.types import Measurements

MOST_NAMED = 6  # groups that the first screen takes one by one
_MOST_PARAMETERS = 12
_LOGARITHM = re.compile(r"(?i:log|ln)|p[A-Z]")  # as in log_ec50 and pKa


@dataclass(frozen=True)
class _Wording:
    """What a sentence of comparison needs besides its numbers."""

    reference: str
    shifted: Collection[str]  # the parameters that have no ratio
    known: Mapping[str, str]  # their units
    confidence: float


def left_out(view: View, fit: str) -> str:
    """A sentence that counts the groups that no summary of this fit includes, if there are any."""
    fits = view.table("fits", fit)
    counts = {word: (fits["status"] == word).sum() for word in ("doubtful", "failed")}
    unsuited = len(fits) - sum(counts.values()) - len(view.sound(fits))
    parts = [f"{count:,} {word}" for word, count in counts.items() if count]
    parts += [f"{unsuited:,} that the fit does not suit"] * bool(unsuited)
    return f"Groups left out: {listing(parts)}." if parts else ""


def population_table(view: View, fit: str, known: Mapping[str, str], confidence: float) -> Table:
    frame = view.table("population", fit)
    rows = frame.head(MOST_ROWS)
    values = {
        "mean": "Mean",
        "std_error": "Std. error",
        **tables.limits(confidence),
        "spread": "Spread",
    }
    columns = [
        words("Parameter", rows["parameter"]),
        numeric("Groups", rows["groups"], numbers.count),
        *numerics(rows, values, list(map(numbers.rounding, rows["mean"], rows["std_error"]))),
        tables.unit_column(rows["parameter"], known),
    ]
    note = "The spread is the real standard deviation between groups, beyond their own errors."
    return Table(columns, f"{note} {left_out(view, fit)}{rest(frame, 'population')}")


def contrast_table(view: View, fit: str, known: Mapping[str, str], confidence: float) -> Table:
    frame = view.table("contrasts", fit)
    rows = frame.head(MOST_ROWS)
    columns = [words("Group", rows["group"]), words("Parameter", rows["parameter"])]
    columns.append(tables.unit_column(rows["parameter"], known))
    ratios = {name: f"Ratio, {text}" for name, text in tables.limits(confidence, "ratio_").items()}
    differences = {"difference": "Difference", **tables.limits(confidence)}
    for headings in (differences, {"ratio": "Ratio", **ratios}):
        roundings = list(map(_rounding, *(rows[name] for name in headings)))
        columns += numerics(rows, headings, roundings)
    columns += numerics(rows, {"p_value": "p", "p_adjusted": "Adjusted p"}, numbers.probability)
    note = "Each interval stands alone; the adjusted p allows for the number of groups (Holm)."
    if rows["p_value"].isna().any():
        note += " A doubtful or failed fit, of the group or the reference, gives no limits."
    return Table(columns, note + rest(frame, "contrasts"))


def covariances_cut(view: View, fit: str) -> str:
    """A sentence, if the file holds fewer groups than have a covariance."""
    rows = view.table("coefficients", fit)
    groups = rows.loc[rows["kind"].isin(["fitted", "shared"]), "group"].nunique()
    held = view.table("covariances", fit)["group"].nunique()
    if held == groups:
        return ""
    what = f"only the first {held:,} of {groups:,} groups" if held else "nothing"
    return f"To bound its size, tables/covariances.csv holds {what} of this fit."


def comparisons(
    view: View, fit: str, data: Measurements, known: Mapping[str, str], confidence: float
) -> list[str]:
    """The sentences of the conclusion."""
    if not data.reference:
        return []
    fits, rows = view.table("fits", fit), view.table("contrasts", fit)
    status, sound = fits.set_index("group")["status"], set(view.sound(fits)["group"])
    if data.reference not in sound:
        why = _why_not(status.get(data.reference))
        return [f"Nothing is compared with the reference, {data.reference}: {why}."]
    if rows.empty:
        return [f"This fit has no values to compare with the reference, {data.reference}."]
    others = [group for group in data.groups if group != data.reference]
    rows = rows[rows["parameter"].isin(rows["parameter"].unique()[:_MOST_PARAMETERS])]
    rows = view.sound(rows)
    shifted = _locations(view.fits[fit].model, data.rows.x, rows["parameter"].unique())
    wording = _Wording(data.reference, shifted, known, confidence)
    if len(others) > MOST_NAMED:
        return list(_counts(rows, wording))
    said: dict[str, list[str]] = {}
    for row in rows.itertuples():
        clause = f"{row.parameter} {_clause(row, wording)}"
        said.setdefault(str(row.group), []).append(clause)
    return [
        f"In {_group(group)}, {'; '.join(said[group])}."
        if group in said
        else f"Group {group} is not compared: {_why_not(status.get(group))}."
        for group in others
    ]


def _why_not(status: str | None) -> str:
    reasons = {"ok": "the fit does not suit it", "doubtful": "its fit is doubtful"}
    return reasons.get(status, "its fit failed") if status else "it has too few points"


def _counts(rows: pd.DataFrame, wording: _Wording) -> Iterator[str]:
    level = 1 - wording.confidence
    owner, adjusted, alike = _owner(wording.reference), f"adjusted p < {level:.3g}", []
    for parameter, part in rows.dropna(subset="p_value").groupby("parameter", sort=False):
        clear = part[part["p_adjusted"] < level]
        if clear.empty:
            alike.append(parameter)
            continue
        above, among = (clear["difference"] > 0).sum(), numbers.counted(len(part), "group")
        most = next(clear.iloc[[clear["difference"].abs().argmax()]].itertuples())
        yield (
            f"{parameter} is above {owner} in {above:,} of {among}, and below it in "
            f"{len(clear) - above:,} ({adjusted}). It differs most in {_group(str(most.group))}, "
            f"where it {_clause(most, wording)}."
        )
    if alike:
        names = listing(alike, _MOST_PARAMETERS)
        yield f"No group differs clearly from the reference in {names} ({adjusted})."


def _clause(row: Any, wording: _Wording) -> str:
    """A ratio needs two values that are clear of zero on one side, and a zero that means none."""
    owner, shifted = _owner(wording.reference), wording.shifted
    if math.isnan(row.p_value):
        return f"cannot be compared with {owner}"
    if row.ratio_lower > 0 and math.isfinite(row.ratio_upper) and row.parameter not in shifted:
        show = _rounding(row.ratio, row.ratio_lower, row.ratio_upper, brief=True)
        limits = tables.interval(row.ratio_lower, row.ratio_upper, show, wording.confidence)
        return f"is {show(row.ratio)} times {owner} ({limits})"
    show = _rounding(row.difference, row.lower, row.upper, brief=True)
    size = units.after(show(row.difference), wording.known.get(row.parameter, ""))
    limits = tables.interval(row.lower, row.upper, show, wording.confidence)
    return f"differs from {owner} by {size} ({limits})"


def _rounding(value: float, lower: float, upper: float, brief: bool = False) -> numbers.Rounding:
    """By the nearer limit, of which a sentence needs fewer digits than a table."""
    nearer = min(value - lower, upper - value)
    error = nearer * 3 if brief else nearer / 2
    # A small ratio's lower limit must not read as zero.
    return numbers.rounding(value, min(error, 5 * lower) if 0 < lower < value / 2 else error, 3)


def _locations(model: str, predictors: Collection[str], names: Collection[str]) -> list[str]:
    """The parameters whose zero is arbitrary: logarithms, and positions along a predictor."""
    named = named_model(model, predictors)
    formula, along = (named.formula, ["x"]) if named else (model, predictors)
    x = "|".join(map(re.escape, along))
    patterns = (
        rf"\(\s*(?:{x})\s*-\s*(\w+)\s*\)",
        rf"\(\s*(\w+)\s*-\s*(?:{x})\s*\)",
        rf"(?:gauss|lorentz|voigt)\(\s*(?:{x})\s*,\s*(\w+)\s*,",
    )
    positions = {name for pattern in patterns for name in re.findall(pattern, formula)}
    return [name for name in names if name in positions or _LOGARITHM.match(name)]


def _is_word(label: str) -> bool:
    return label.isalpha() and len(label) > 2


def _group(label: str) -> str:
    return label if _is_word(label) else f"group {label}"


def _owner(reference: str) -> str:
    return f"the {reference}’s" if _is_word(reference) else f"that of group {reference}"


def methods(view: View) -> Iterator[str]:
    if len(contrasts := view.table("contrasts")):
        yield (
            f"Groups were compared with {_group(contrasts['reference'].iloc[0])} by combining the "
            "limits of the two estimates (MOVER, which for Wald limits gives t intervals for "
            "differences and Fieller’s for ratios), and p-values were adjusted by Holm’s method."
        )
    if len(view.table("population")):
        yield (
            "Means across groups are from a random-effects model (restricted maximum likelihood, "
            "Knapp–Hartung limits), without the groups whose fit was doubtful, failed or unsuited."
        )
