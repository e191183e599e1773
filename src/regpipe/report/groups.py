"""Summaries of a grouped response, and the data of the table that lists its groups."""

import base64
import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from regpipe.figures.view import GROWTH, View
from regpipe.report import numbers
from regpipe.report.across import left_out
from regpipe.report.tables import ERRORS, MOST_ROWS, UNWEIGHTED, Table, numeric, numerics, words

_STATUSES = ("ok", "doubtful", "failed")
_MOST_PARAMETERS = 20
_SINGLE_PRECISION = 1e-4  # the least relative error at which a float32 holds every digit shown


def overview(view: View) -> pd.DataFrame:
    """A row for each group: its selected fit, status, points and warnings."""
    fits = view.table("fits")
    order = np.lexsort([_severity(fits["status"]), fits["fit"] != view.leading, ~fits["selected"]])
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


def _severity(statuses: pd.Series) -> np.ndarray:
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
    errors = view.summarised.groupby("fit")[list(ERRORS)].median().reindex(totals.index)
    columns = [
        words("Fit", totals.index, "fit"),
        *(numeric(word, totals[word], numbers.count) for word in counts),
        *numerics(errors, ERRORS),
    ]
    marked = [name == view.leading and bool(view.selections) for name in totals.index]
    note = "Counts of groups, and the median of their root-mean-square errors."
    if unsound := len(fits) - len(view.summarised):
        note += f" The medians leave out {unsound:,} doubtful, failed or unsuited fits."
    return Table(columns, note + UNWEIGHTED * view.weighted, marked=marked)


def spread(view: View, fit: str) -> pd.DataFrame:
    """For each parameter that groups do not share, the median and range of its estimates."""
    rows = view.sound(view.per_group(fit)).dropna(subset="estimate")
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


def group_table(view: View, groups: pd.DataFrame, budget: int) -> tuple[str, list[str]]:
    """JSON that is safe inside a script element, and if that is not everything, what it holds.

    It holds as much as fits in `budget` bytes: first fewer fits, then only the worst groups.
    """
    leading = view.table("fits", view.leading or "").set_index("group")["status"]
    trouble = np.maximum(_severity(groups["status"]), _severity(leading.reindex(groups.index)))
    worst_first = groups.iloc[np.lexsort([-groups["warnings"], groups["selected"], -trouble])]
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
    held = []
    if len(kept) < len(groups):
        held.append(f"the {len(kept):,} worst of {len(groups):,} groups")
    if len(sheets) <= len(names):
        held.append(f"{len(sheets) - 1} of {len(names)} fits")
    return f'{{"groups":{labels},"sheets":[{",".join(sheets)}]}}', held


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
    if fits["noise"].replace("", None).nunique() > 1:
        columns.append(_words("Noise", fits["noise"]))
    by_parameter = view.per_group(name).groupby("parameter", sort=False)
    for parameter, part in list(by_parameter)[:_MOST_PARAMETERS]:
        part = part.drop_duplicates("group").set_index("group").reindex(groups)
        fine = (part["std_error"] < _SINGLE_PRECISION * part["estimate"].abs()).any()
        paired = parameter not in GROWTH
        columns.append(_numbers(parameter, part["estimate"], double=bool(fine), estimate=paired))
        if paired:
            columns.append(_numbers(f"± {parameter}", part["std_error"], error=True))
    columns += [_numbers("R²", fits["r2"]), _numbers("Cross-validated", fits["cv_rmse"])]
    if fits["message"].fillna("").ne("").any():
        columns.append(_words("Message", fits["message"]) | {"long": True})
    return _json({"title": f"Fit: {name}", "columns": columns})


def _words(title: str, values: pd.Series) -> dict[str, Any]:
    codes, texts = pd.factorize(values.fillna(""))
    dtype = "<u1" if len(texts) < 256 else "<u4"
    return {"title": title, "words": texts.tolist()} | _packed(codes, dtype)


def _numbers(title: str, values: pd.Series, double: bool = False, **kind: bool) -> dict[str, Any]:
    array = values.to_numpy(float)
    sizes = np.abs(array[np.isfinite(array) & (array != 0)])
    double = double or bool(((sizes < 1e-37) | (sizes > 1e37)).any())
    return {"title": title, **kind} | _packed(array, "<f8" if double else "<f4")


def _packed(array: np.ndarray, dtype: str) -> dict[str, str]:
    return {"type": dtype[1:], "bytes": base64.b64encode(array.astype(dtype).tobytes()).decode()}


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
