"""Summaries of a grouped response."""

from collections import Counter

import numpy as np
import pandas as pd

from regpipe.figures.view import View
from regpipe.report import numbers
from regpipe.report.tables import ERRORS, MOST_ROWS, Table, numeric, numerics, words

_STATUSES = ("ok", "doubtful", "failed")


def overview(view: View) -> pd.DataFrame:
    """A row for each group: its selected fit, status, points and warnings."""
    fits = view.table("fits")
    order = np.lexsort([severity(fits["status"]), fits["fit"] != view.leading, ~fits["selected"]])
    best = fits.iloc[order].drop_duplicates("group").set_index("group")
    best = best.reindex(fits["group"].unique())
    findings = view.table("findings")
    warned = findings[findings["level"] == "warning"].groupby(["group", "fit"]).size()
    warnings = warned.reindex(pd.MultiIndex.from_arrays([best.index, best["fit"]]), fill_value=0)
    return best.assign(warnings=warnings.to_numpy(), chosen=best["fit"].where(best["selected"], ""))


def by_status(groups: pd.DataFrame) -> Counter[str]:
    """Those that are sound count as `unselected` if no fit is adequate."""
    unselected = (groups["status"] == "ok") & ~groups["selected"]
    return Counter(groups["status"].mask(unselected, "unselected").tolist())


def severity(statuses: pd.Series) -> np.ndarray:
    """From 0 for ok to 2 for failed, and -1 for a fit that was not tried."""
    return pd.Index(_STATUSES).get_indexer(statuses)


def comparison(view: View) -> Table:
    fits = view.table("fits")
    counts = {"Selected": fits["selected"]}
    counts |= {
        word: fits["verdict"] == word.lower() for word in ("Adequate", "Overfit", "Underfit")
    }
    counts |= {word: fits["status"] == word.lower() for word in ("OK", "Doubtful", "Failed")}
    totals = pd.DataFrame(counts).groupby(fits["fit"], sort=False).sum()
    columns = [
        words("Fit", totals.index, "fit"),
        *(numeric(word, totals[word], numbers.count) for word in counts),
        *numerics(fits.groupby("fit", sort=False)[list(ERRORS)].median(), ERRORS),
    ]
    marked = [name == view.leading and bool(view.selections) for name in totals.index]
    note = "Counts of groups, and the median of their root-mean-square errors."
    return Table(columns, note, marked=marked)


def spread(view: View, fit: str) -> pd.DataFrame:
    """For each parameter that groups do not share, the median and range of its estimates."""
    rows = view.per_group(fit).dropna(subset="estimate")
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
    return Table(columns, "Estimates over the groups.")


def correlations(view: View) -> Table:
    by_predictor = view.table("correlations").groupby("predictor", sort=False)
    r = by_predictor["pearson"].agg(["median", "min", "max"])
    columns = [
        words("Predictor", r.index),
        *numerics(r, {"median": "Median r", "min": "Least", "max": "Greatest"}, numbers.near_one),
        numeric("Median ρ", by_predictor["spearman"].median(), numbers.near_one),
    ]
    return Table(columns, "Pearson’s r and Spearman’s ρ, within each group.")
