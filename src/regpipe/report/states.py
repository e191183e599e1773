"""The one word for each group, from which every count of groups is made."""

import numpy as np
import pandas as pd

from regpipe.figures.view import View

FINE, UNSUITED, INADEQUATE = "fine", "unsuited", "no adequate fit"
STATES = ("failed", "doubtful", UNSUITED, INADEQUATE, FINE)  # the gravest first
_STATUSES = pd.Index(["ok", "doubtful", "failed"])


def overview(view: View) -> pd.DataFrame:
    """By label, the row of `fits` that speaks for each group, with its `state` and `warned`.

    That is its selected fit, or else the leading one, or else the soundest that was tried.
    """
    fits, findings = view.table("fits"), view.table("findings")
    severity = _STATUSES.get_indexer(fits["status"])
    order = np.lexsort([severity, fits["fit"] != view.leading, ~fits["selected"]])
    rows = fits.iloc[order].drop_duplicates("group").set_index("group")
    rows = rows.reindex(fits["group"].unique())
    keys = pd.MultiIndex.from_arrays([rows.index, rows["fit"]])

    def has(found: pd.Series) -> np.ndarray:
        return keys.isin(pd.MultiIndex.from_frame(findings.loc[found, ["group", "fit"]]))

    odd = findings["check"] == "odd_group"
    unopposed = (rows["verdict"] == "adequate") & bool(view.accepted and not view.selections)
    cases = [rows["status"] != "ok", rows["selected"] | unopposed, has(odd)]
    state = np.select(cases, [rows["status"].to_numpy(object), FINE, UNSUITED], INADEQUATE)
    return rows.assign(state=state, warned=has(findings["level"] == "warning"))


def of_fit(view: View, name: str, groups: pd.Index) -> pd.DataFrame:
    """As `overview`, of one fit, whose state is just its status."""
    rows = view.table("fits", name).set_index("group").reindex(groups)
    return rows.assign(fit=name, state=rows["status"].fillna("not tried"))


def worst_first(groups: pd.DataFrame) -> pd.DataFrame:
    gravity = pd.Index(STATES).get_indexer(groups["state"])
    return groups.iloc[np.lexsort([~groups["warned"], gravity])]


def verdicts(fits: pd.DataFrame) -> pd.Series:
    return fits["verdict"].mask(fits["selected"].eq(True), "selected")


def check_name(check: str) -> str:
    return check.replace("_", " ")
