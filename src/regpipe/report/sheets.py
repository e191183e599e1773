"""The columns of the table of groups: a sheet for each fit, and one of correlations."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from regpipe.figures.view import GROWTH, View
from regpipe.report.packing import packed, packed_texts
from regpipe.report.states import check_name, verdicts
from regpipe.report.units import heading

Packed = dict[str, Any]
Units = Mapping[str, Mapping[str, str]]  # by fit and parameter

_MOST_PARAMETERS = 40
_MOST_PREDICTORS = 3
_SINGLE_PRECISION = 1e-4  # the least relative error at which a float32 holds every digit shown


def fit_sheet(view: View, fits: pd.DataFrame, units: Units) -> Packed:
    """`fits` has a row of that table for each group, by label, with its `state`."""
    keys = pd.DataFrame({"group": fits.index, "fit": fits["fit"].array, "row": range(len(fits))})
    findings = view.table("findings")
    findings = findings[findings["level"] != "pass"].merge(keys)
    mixed = fits["fit"].nunique() > 1
    reasons = (fits["message"].fillna("") + " " + fits["reason"].fillna("")).str.strip()
    columns = [
        _texts("Status", fits["state"], tags=True),
        _texts("Fit", fits["fit"], hidden=not mixed),
        _texts("Warnings", _checks(findings, "warning", len(fits)), tags=True),
        *_parameters(view, keys, units, mixed),
        *_measures(fits),
        _texts("Notes", _checks(findings, "note", len(fits)), tags=True, hidden=True),
        _texts("Verdict", verdicts(fits), tags=True),
        _texts("Reason", reasons, long=True),
    ]
    said = {name: packed_texts(findings[name]) for name in ("level", "message", "remedy")}
    return {"columns": columns, "findings": said | {"row": packed(findings["row"].array, "u4")}}


def _checks(findings: pd.DataFrame, level: str, count: int) -> np.ndarray:
    """For each row, the names of its findings of that level."""
    names = np.full(count, "", dtype=object)
    for check, rows in findings[findings["level"] == level].groupby("check", sort=False)["row"]:
        own = rows.unique()
        names[own] += np.where(names[own] == "", "", ", ").astype(object) + check_name(str(check))
    return names


def _parameters(view: View, keys: pd.DataFrame, units: Units, mixed: bool) -> Iterator[Packed]:
    """What all groups have in common is shown with a group's picture, and not in its row."""
    rows = view.table("coefficients").merge(keys).dropna(subset="estimate")
    rows = rows[~rows["parameter"].isin(GROWTH)]  # a finding gives these in words
    commons = {fit: set(view.common(fit)["parameter"]) for fit in rows["fit"].unique()}
    parts = rows.groupby(["fit", "parameter"], sort=False)
    for (fit, name), part in islice(parts, _MOST_PARAMETERS):
        kind, common = part["kind"].iloc[0], name in commons[fit]
        values = part.drop_duplicates("row").set_index("row").reindex(keys["row"])
        fine = (values["std_error"] < _SINGLE_PRECISION * values["estimate"].abs()).any()
        asides = units[str(fit)].get(str(name), ""), kind * (kind != "fitted")
        title = heading(f"{fit}: " * mixed + str(name), ", ".join(filter(None, asides)))
        column = _numbers(title, values["estimate"], bool(fine), parameter=True, hidden=common)
        for limit in ("lower", "upper"):
            column[limit] = _floats(values[limit], bool(fine))
        yield column | {"error": _floats(values["std_error"])}


def _measures(fits: pd.DataFrame) -> Iterator[Packed]:
    if fits["noise"].replace("", None).nunique() > 1:
        yield _texts("Noise", fits["noise"])
    if fits["chi2_p"].notna().any():
        counts = fits["noise"].isin(["poisson", "binomial"]).any()
        yield _numbers("Deviance" if counts else "χ²", fits["chi2"])
        yield _numbers("d.f.", fits["dof"], count=True)
    yield _numbers("Points", fits["n"], count=True, hidden=True)
    yield _numbers("R²", fits["r2"])
    yield _numbers("Cross-validated error", fits["cv_rmse"], hidden=True)


def correlation_sheet(view: View, groups: pd.Index) -> Packed:
    columns = []
    by_predictor = list(view.table("correlations").groupby("predictor", sort=False))
    for predictor, rows in by_predictor[:_MOST_PREDICTORS]:
        rows = rows.set_index("group").reindex(groups)
        columns.append(_numbers(f"Pearson r with {predictor}", rows["pearson"]))
        columns.append(_numbers(f"Spearman ρ with {predictor}", rows["spearman"]))
    return {"columns": columns}


def _texts(title: str, values: Any, **kind: bool) -> Packed:
    return {"title": title, "text": True, "values": packed_texts(values), **kind}


def _numbers(title: str, values: pd.Series, double: bool = False, **kind: bool) -> Packed:
    return {"title": title, "values": _floats(values, double), **kind}


def _floats(values: pd.Series, double: bool = False) -> Packed:
    array = values.to_numpy(float)
    sizes = np.abs(array[np.isfinite(array) & (array != 0)])
    return packed(array, "f8" if double or ((sizes < 1e-37) | (sizes > 1e37)).any() else "f4")
