"""Summaries of a grouped response."""

import pandas as pd

from regpipe.figures.view import GROWTH, View
from regpipe.report import numbers
from regpipe.report.across import left_out
from regpipe.report.states import verdicts
from regpipe.report.tables import (
    ERRORS,
    MOST_ROWS,
    UNWEIGHTED,
    Column,
    Table,
    numeric,
    numerics,
    words,
)


def comparison(view: View) -> Table:
    fits = view.table("fits")
    verdict = verdicts(fits)
    counts = {word: verdict == word for word in ("selected", "adequate", "overfit", "underfit")}
    counts |= {word: fits["status"] == word for word in ("doubtful", "failed")}
    totals = pd.DataFrame(counts).groupby(fits["fit"], sort=False).sum()
    errors = view.summarised.groupby("fit")[list(ERRORS)].median().reindex(totals.index)
    columns = [
        words("Fit", totals.index, "fit"),
        *(_count_column(word, totals[word]) for word in counts),
        *numerics(errors, ERRORS),
    ]
    marked = [name == view.leading and bool(view.selections) for name in totals.index]
    note = "Counts of groups, and the median of their root-mean-square errors."
    if unsound := len(fits) - len(view.summarised):
        note += f" The medians leave out {unsound:,} doubtful, failed or unsuited fits."
    return Table(columns, note + UNWEIGHTED * view.weighted, marked=marked)


def _count_column(word: str, totals: pd.Series) -> Column:
    rows = [(fit, word) if count else None for fit, count in totals.items()]
    return numeric(word.title(), totals, numbers.count)._replace(rows=rows)


def spread(view: View, fit: str) -> pd.DataFrame:
    """For each parameter that groups do not share, the median and range of its estimates."""
    rows = view.sound(view.per_group(fit)).dropna(subset="estimate")
    rows = rows[~rows["parameter"].isin(GROWTH)]  # each group has a shape of its own
    return rows.groupby("parameter", sort=False).agg(
        median=("estimate", "median"),
        least=("estimate", "min"),
        greatest=("estimate", "max"),
        error=("std_error", "median"),
    )


def spread_table(view: View, fit: str) -> Table:
    rows = spread(view, fit).head(MOST_ROWS)
    columns = [words("Parameter", rows.index)]
    for name in ("median", "least", "greatest"):
        roundings = list(map(numbers.rounding, rows[name], rows["error"]))
        columns.append(numeric(name.title(), rows[name], roundings))
    roundings = list(map(numbers.rounding, rows["median"], rows["error"]))
    columns.append(numeric("Median error", rows["error"], roundings))
    return Table(columns, f"Estimates over the groups. {left_out(view, fit)}")


def correlations(view: View) -> Table:
    rows, note = view.table("correlations"), "Pearson’s r and Spearman’s ρ, within each group."
    kept = rows["group"].isin(view.sound(view.foremost)["group"])
    if kept.any() and not kept.all():  # with no sound fit at all, they are all that there is
        unsound = numbers.counted(rows.loc[~kept, "group"].nunique(), "group")
        rows, note = rows[kept], f"{note} Left out: {unsound} with no sound fit."
    by_predictor = rows.groupby("predictor", sort=False)
    r = by_predictor["pearson"].agg(["median", "min", "max"])
    columns = [
        words("Predictor", r.index),
        *numerics(r, {"median": "Median r", "min": "Least", "max": "Greatest"}, numbers.near_one),
        numeric("Median ρ", by_predictor["spearman"].median(), numbers.near_one),
    ]
    return Table(columns, note)
