"""Summaries of a grouped response, and the data behind its table to sort and search."""

import base64
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regpipe.figures.view import View
from regpipe.report import numbers
from regpipe.report.tables import MOST_ROWS, Cell, Row, Table, figure, table

_STATUSES = ("ok", "doubtful", "failed")
_MOST_PARAMETERS = 20
_SINGLE_PRECISION = 1e-4  # the least relative error at which a float32 holds every digit shown


@dataclass(frozen=True)
class Tally:
    """Groups by the status of their selected fit, or with none selected, of the leading fit."""

    fine: int
    unselected: int  # sound fits, but none adequate
    doubtful: int
    failed: int

    @property
    def total(self) -> int:
        return self.fine + self.unselected + self.doubtful + self.failed


@dataclass(frozen=True)
class Browser:
    data: str  # JSON, safe inside a script element
    note: str


def overview(view: View) -> pd.DataFrame:
    """A row for each group: its selected fit, status, points and warnings."""
    fits = view.table("fits")
    order = np.lexsort([_gravity(fits["status"]), fits["fit"] != view.leading, ~fits["selected"]])
    best = fits.iloc[order].drop_duplicates("group").set_index("group")
    best = best.reindex(fits["group"].unique())
    findings = view.table("findings")
    warned = findings[findings["level"] == "warning"].groupby(["group", "fit"]).size()
    warnings = warned.reindex(pd.MultiIndex.from_arrays([best.index, best["fit"]]), fill_value=0)
    return best.assign(warnings=warnings.to_numpy(), chosen=best["fit"].where(best["selected"], ""))


def tally(groups: pd.DataFrame) -> Tally:
    counts = groups["status"].value_counts()
    sound, doubtful, failed = (int(counts.get(status, 0)) for status in _STATUSES)
    fine = int((groups["selected"] & (groups["status"] == "ok")).sum())
    return Tally(fine, sound - fine, doubtful, failed)


def _gravity(statuses: pd.Series) -> np.ndarray:
    return pd.Index(_STATUSES).get_indexer(statuses)


def comparison(view: View, links: dict[str, str]) -> Table | None:
    rows = []
    for name, fits in view.table("fits").groupby("fit", sort=False):
        words = pd.concat([fits["verdict"].value_counts(), fits["status"].value_counts()])
        counts = [words.get(word, 0) for word in ("adequate", "overfit", "underfit", *_STATUSES)]
        cells = [figure(n, numbers.count) for n in (view.selections.get(name, 0), *counts)]
        errors = [
            figure(fits[column].median()) for column in ("train_rmse", "cv_rmse", "fresh_rmse")
        ]
        marked = name == view.leading and bool(view.selections)
        rows.append(Row([Cell(name, link=links[name]), *cells, *errors], marked=marked))
    headings = ["Fit", "Selected", "Adequate", "Overfit", "Underfit", "OK", "Doubtful", "Failed"]
    headings += ["Training error", "Cross-validated", "Fresh error"]
    return table(
        headings, rows, "Counts of groups, and the median of their root-mean-square errors."
    )


def spread(view: View, fit: str) -> pd.DataFrame:
    """For each parameter that groups do not share, the median and range of its estimates."""
    rows = view.table("coefficients", fit)
    rows = rows[~rows["kind"].isin(["shared", "fixed"])].dropna(subset="estimate")
    return rows.groupby("parameter", sort=False).agg(
        median=("estimate", "median"),
        least=("estimate", "min"),
        greatest=("estimate", "max"),
        error=("std_error", "median"),
    )


def common(view: View, fit: str) -> pd.DataFrame:
    """The rows of `coefficients` that are the same in every group, once each."""
    rows = view.table("coefficients", fit)
    rows = rows[rows["kind"].isin(["shared", "fixed"])].dropna(subset="estimate")
    return rows.drop_duplicates("parameter").assign(group="")


def spread_table(view: View, fit: str) -> Table | None:
    rows = []
    for row in spread(view, fit).head(MOST_ROWS).itertuples():
        rounded = numbers.rounding(row.median, row.error)
        ends = [figure(end, numbers.rounding(end, row.error)) for end in (row.least, row.greatest)]
        rows.append(
            Row([Cell(row.Index), figure(row.median, rounded), *ends, figure(row.error, rounded)])
        )
    headings = ["Parameter", "Median", "Least", "Greatest", "Median error"]
    return table(headings, rows, "Estimates over the groups.")


def correlations(view: View) -> Table | None:
    rows = []
    for name, part in view.table("correlations").groupby("predictor", sort=False):
        values = [*part["pearson"].quantile([0.5, 0, 1]), part["spearman"].median()]
        rows.append(Row([Cell(name), *(figure(value, numbers.near_one) for value in values)]))
    headings = ["Predictor", "Median r", "Least", "Greatest", "Median ρ"]
    return table(headings, rows, "Pearson’s r and Spearman’s ρ, within each group.")


def browser(view: View, groups: pd.DataFrame, budget: int) -> Browser:
    """As much as fits in `budget` bytes: first fewer fits, then only the worst groups."""
    leading = view.table("fits", view.leading or "").set_index("group")["status"]
    gravity = np.maximum(_gravity(groups["status"]), _gravity(leading.reindex(groups.index)))
    worst_first = groups.iloc[np.lexsort([-groups["warnings"], groups["selected"], -gravity])]
    names = list(dict.fromkeys([*filter(None, [view.leading]), *view.selections, *view.fits]))
    kept = worst_first
    while True:
        labels = _json(kept.index.tolist())
        sheets = [_fit_sheet(view, names[0], kept.index), _overview_sheet(view, kept)]
        size = len(labels) + sum(map(len, sheets))
        if size <= budget or len(kept) <= 100:
            break
        kept = kept.head(max(100, int(0.95 * len(kept) * budget / size) // 100 * 100))
    for name in names[1:]:
        sheet = _fit_sheet(view, name, kept.index)
        if (size := size + len(sheet)) > budget:
            break
        sheets.insert(-1, sheet)
    left_out = []
    if len(kept) < len(groups):
        left_out.append(f"the {len(kept):,} worst of {len(groups):,} groups")
    if len(sheets) <= len(names):
        left_out.append(f"{len(sheets) - 1} of {len(names)} fits")
    note = f"To keep the report small, it holds {' and '.join(left_out)}. " if left_out else ""
    return Browser(
        f'{{"groups":{labels},"sheets":[{",".join(sheets)}]}}',
        f"The groups in most trouble come first. {note}The files in tables/ have every row.",
    )


def _overview_sheet(view: View, groups: pd.DataFrame) -> str:
    columns = [
        _words("Selected", groups["chosen"]),
        _words("Status", groups["status"]),
        _numbers("Warnings", groups["warnings"], count=True),
        _numbers("Points", groups["n"], count=True),
    ]
    by_predictor = list(view.table("correlations").groupby("predictor", sort=False))
    for predictor, rows in by_predictor[:3]:
        rows = rows.set_index("group").reindex(groups.index)
        columns.append(_numbers(f"r with {predictor}", rows["pearson"]))
        columns.append(_numbers(f"ρ with {predictor}", rows["spearman"]))
    return _json({"title": "Selection and correlations", "columns": columns})


def _fit_sheet(view: View, name: str, groups: pd.Index) -> str:
    fits = view.table("fits", name).set_index("group").reindex(groups)
    verdict = fits["verdict"].mask(fits["selected"].eq(True), "selected")
    columns = [_words("Status", fits["status"].fillna("not tried")), _words("Verdict", verdict)]
    rows = view.table("coefficients", name)
    by_parameter = rows[~rows["kind"].isin(["shared", "fixed"])].groupby("parameter", sort=False)
    for parameter, part in list(by_parameter)[:_MOST_PARAMETERS]:
        part = part.drop_duplicates("group").set_index("group").reindex(groups)
        fine = (part["std_error"] < _SINGLE_PRECISION * part["estimate"].abs()).any()
        columns.append(_numbers(parameter, part["estimate"], double=bool(fine), estimate=True))
        columns.append(_numbers(f"± {parameter}", part["std_error"], error=True))
    columns += [_numbers("R²", fits["r2"]), _numbers("Cross-validated", fits["cv_rmse"])]
    if fits["message"].fillna("").ne("").any():
        columns.append(_words("Message", fits["message"]) | {"long": True})
    return _json({"title": f"Fit: {name}", "columns": columns})


def _words(title: str, values: pd.Series) -> dict[str, Any]:
    codes, words = pd.factorize(values.fillna(""))
    return {"title": title, "words": words.tolist()} | _packed(
        codes, "<u1" if len(words) < 256 else "<u4"
    )


def _numbers(title: str, values: pd.Series, double: bool = False, **kind: bool) -> dict[str, Any]:
    array = values.to_numpy(float)
    sizes = np.abs(array[np.isfinite(array) & (array != 0)])
    double = double or bool(((sizes < 1e-37) | (sizes > 1e37)).any())
    return {"title": title, **kind} | _packed(array, "<f8" if double else "<f4")


def _packed(array: np.ndarray, dtype: str) -> dict[str, str]:
    return {"type": dtype[1:], "bytes": base64.b64encode(array.astype(dtype).tobytes()).decode()}


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
