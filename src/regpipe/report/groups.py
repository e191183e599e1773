"""Summaries of a grouped response."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from regpipe.figures.view import View
from regpipe.report import numbers
from regpipe.report.tables import MOST_ROWS, Cell, HtmlRow, HtmlTable, numeric, table

_STATUSES = ("ok", "doubtful", "failed")


@dataclass(frozen=True)
class GroupCounts:
    """Groups by the status of their selected fit, or with none selected, of the leading fit."""

    fine: int
    unselected: int  # sound fits, but none adequate
    doubtful: int
    failed: int

    @property
    def total(self) -> int:
        return self.fine + self.unselected + self.doubtful + self.failed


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


def by_status(groups: pd.DataFrame) -> GroupCounts:
    statuses = groups["status"].value_counts()
    sound, doubtful, failed = (int(statuses.get(status, 0)) for status in _STATUSES)
    fine = int((groups["selected"] & (groups["status"] == "ok")).sum())
    return GroupCounts(fine, sound - fine, doubtful, failed)


def severity(statuses: pd.Series) -> np.ndarray:
    """From 0 for ok to 2 for failed, and -1 for a fit that was not tried."""
    return pd.Index(_STATUSES).get_indexer(statuses)


def comparison(view: View, links: dict[str, str]) -> HtmlTable | None:
    rows = []
    for name, fits in view.table("fits").groupby("fit", sort=False):
        words = pd.concat([fits["verdict"].value_counts(), fits["status"].value_counts()])
        counts = [words.get(word, 0) for word in ("adequate", "overfit", "underfit", *_STATUSES)]
        cells = [numeric(n, numbers.count) for n in (view.selections.get(name, 0), *counts)]
        errors = [
            numeric(fits[column].median()) for column in ("train_rmse", "cv_rmse", "fresh_rmse")
        ]
        marked = name == view.leading and bool(view.selections)
        rows.append(HtmlRow([Cell(name, link=links[name]), *cells, *errors], marked=marked))
    headings = ["Fit", "Selected", "Adequate", "Overfit", "Underfit", "OK", "Doubtful", "Failed"]
    headings += ["Training error", "Cross-validated", "Fresh error"]
    return table(
        headings, rows, "Counts of groups, and the median of their root-mean-square errors."
    )


def spread(view: View, fit: str) -> pd.DataFrame:
    """For each parameter that groups do not share, the median and range of its estimates."""
    rows = view.per_group(fit).dropna(subset="estimate")
    return rows.groupby("parameter", sort=False).agg(
        median=("estimate", "median"),
        least=("estimate", "min"),
        greatest=("estimate", "max"),
        error=("std_error", "median"),
    )


def spread_table(view: View, fit: str) -> HtmlTable | None:
    rows = []
    for row in spread(view, fit).head(MOST_ROWS).itertuples():
        rounded = numbers.rounding(row.median, row.error)
        ends = [numeric(end, numbers.rounding(end, row.error)) for end in (row.least, row.greatest)]
        rows.append(
            HtmlRow(
                [Cell(row.Index), numeric(row.median, rounded), *ends, numeric(row.error, rounded)]
            )
        )
    headings = ["Parameter", "Median", "Least", "Greatest", "Median error"]
    return table(headings, rows, "Estimates over the groups.")


def correlations(view: View) -> HtmlTable | None:
    rows = []
    for name, part in view.table("correlations").groupby("predictor", sort=False):
        values = [*part["pearson"].quantile([0.5, 0, 1]), part["spearman"].median()]
        rows.append(HtmlRow([Cell(name), *(numeric(value, numbers.near_one) for value in values)]))
    headings = ["Predictor", "Median r", "Least", "Greatest", "Median ρ"]
    return table(headings, rows, "Pearson’s r and Spearman’s ρ, within each group.")
