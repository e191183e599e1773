"""The data behind the table of groups, which the reader sorts and searches."""

import base64
import json
from typing import Any

import numpy as np
import pandas as pd

from regpipe.figures.view import View
from regpipe.report.groups import severity

_MOST_PARAMETERS = 20
_SINGLE_PRECISION = 1e-4  # the least relative error at which a float32 holds every digit shown


def group_table(view: View, groups: pd.DataFrame, budget: int) -> tuple[str, list[str]]:
    """JSON that is safe inside a script element, and if that is not everything, what it holds.

    It holds as much as fits in `budget` bytes: first fewer fits, then only the worst groups.
    """
    leading = view.table("fits", view.leading or "").set_index("group")["status"]
    trouble = np.maximum(severity(groups["status"]), severity(leading.reindex(groups.index)))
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
    by_parameter = view.per_group(name).groupby("parameter", sort=False)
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
    dtype = "<u1" if len(words) < 256 else "<u4"
    return {"title": title, "words": words.tolist()} | _packed(codes, dtype)


def _numbers(title: str, values: pd.Series, double: bool = False, **kind: bool) -> dict[str, Any]:
    array = values.to_numpy(float)
    sizes = np.abs(array[np.isfinite(array) & (array != 0)])
    double = double or bool(((sizes < 1e-37) | (sizes > 1e37)).any())
    return {"title": title, **kind} | _packed(array, "<f8" if double else "<f4")


def _packed(array: np.ndarray, dtype: str) -> dict[str, str]:
    return {"type": dtype[1:], "bytes": base64.b64encode(array.astype(dtype).tobytes()).decode()}


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
