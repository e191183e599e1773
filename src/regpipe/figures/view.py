"""What the figures and the report share. It needs no matplotlib, so nor does the report."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regpipe.config.methods import METHODS
from regpipe.tables.suitability import rejected

DESCENTS = ("gd", "sgd")
STEPWISE = (*DESCENTS, "newton")  # the solvers whose steps are worth showing
GROWTH = ("scatter_factor", "scatter_floor", "scatter_power", "scatter_baseline")
_COMMON = ("shared", "fixed")  # the kinds of parameter that are the same in every group


@dataclass(frozen=True)
class Figure:
    """One that could not be drawn has no files, and its caption says why."""

    kind: str  # what it shows, which decides its place in the report
    fit: str  # empty if it belongs to no single fit
    caption: str
    files: Mapping[str, bytes]  # by name within the dataset's folder, the SVG first

    @property
    def svg(self) -> str:
        return next(iter(self.files.values()), b"").decode()


@dataclass(frozen=True)
class View:
    """The result tables of one response."""

    tables: Mapping[str, pd.DataFrame]
    # However small a table, pandas takes most of a millisecond to pick rows from it.
    _parts: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict, compare=False)

    def table(self, name: str, fit: str | None = None) -> pd.DataFrame:
        table = self.tables[name]
        if fit is None or not len(table):
            return table
        if (name, fit) not in self._parts:
            self._parts[name, fit] = table[table["fit"].to_numpy() == fit]
        return self._parts[name, fit]

    def per_group(self, fit: str) -> pd.DataFrame:
        """The rows of `coefficients` in which each group has a value of its own."""
        rows = self.table("coefficients", fit)
        return rows[~_is_common(rows)]

    def own(self, fit: str) -> pd.DataFrame:
        """Those of `per_group` whose groups this fit speaks for."""
        rows, speaking = self.per_group(fit), self.foremost
        if len(self.selections) < 2:
            return rows
        return rows[rows["group"].isin(speaking.loc[speaking["fit"] == fit, "group"])]

    def common(self, fit: str) -> pd.DataFrame:
        """The rows of `coefficients` that are the same in every group, once each."""
        rows = self.table("coefficients", fit)
        rows = rows[_is_common(rows)].dropna(subset="estimate")
        return rows.drop_duplicates("parameter").assign(group="")

    def parameters(self, fit: str) -> list[str]:
        """Those of the model itself, in its order."""
        rows = self.table("coefficients", fit)
        own = np.isin(rows["kind"].to_numpy(), ["fitted", *_COMMON])
        return list(pd.unique(rows["parameter"].to_numpy()[own]))

    @cached_property
    def grouped(self) -> bool:
        return bool(self.table("fits")["group"].ne("").any())

    @cached_property
    def succeeded(self) -> pd.DataFrame:
        """The rows of `fits` that have numbers."""
        table = self.table("fits")
        return table[table["status"] != "failed"]

    def sound(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Those that a summary across groups may use: the fit is `ok`, and suits the group."""
        if not self._unsound:
            return rows
        keys = zip(rows["group"].tolist(), rows["fit"].tolist(), strict=True)
        return rows[np.array([key not in self._unsound for key in keys], bool)]

    @cached_property
    def _unsound(self) -> set[tuple[str, str]]:
        fits, findings = self.table("fits"), self.table("findings")
        odd = findings["check"].to_numpy() == "odd_group"
        bad = (fits["status"].to_numpy() != "ok") | rejected(fits)
        return {
            key
            for table, chosen in ((fits, bad), (findings, odd))
            for key in zip(*(table[k].to_numpy()[chosen] for k in ("group", "fit")), strict=True)
        }

    @cached_property
    def summarised(self) -> pd.DataFrame:
        """The rows of `fits` whose errors stand for a fit. A lone one does, even if doubtful."""
        return self.sound(self.succeeded) if self.grouped else self.succeeded

    @cached_property
    def fits(self) -> dict[str, Any]:
        """A row of `fits` by name, in the config's order: of groups, the first that was fitted."""
        table = self.table("fits")
        names, failed = table["fit"].to_numpy(), table["status"].to_numpy() == "failed"
        owns = (np.flatnonzero(names == name) for name in pd.unique(names))
        first = table.take([own[failed[own].argmin()] for own in owns])
        return {row.fit: row for row in first.itertuples()}

    @cached_property
    def selections(self) -> dict[str, int]:
        """In how many groups each fit is selected, the most often first."""
        table = self.table("fits")
        return dict(Counter(table["fit"].to_numpy()[table["selected"]]).most_common())

    @cached_property
    def accepted(self) -> list[str]:
        """The selected fits. Outer quantiles do not compete, so by themselves they all stand."""
        rows = self.succeeded
        methods = (METHODS[name] for name in rows["method"].unique())
        if self.selections or not all("quantile" in method.keys for method in methods):
            return list(self.selections)
        return list(rows.loc[rows["verdict"] == "adequate", "fit"].unique())

    @cached_property
    def leading(self) -> str | None:
        """The fit to show first: the selected one, or else the one that predicts best."""
        if self.accepted:
            return self.accepted[0]
        rows = self.summarised if len(self.summarised) else self.succeeded
        errors = rows.groupby("fit", sort=False)["cv_rmse"].median()
        return errors.sort_values(kind="stable").index[0] if len(errors) else None

    @cached_property
    def foremost(self) -> pd.DataFrame:
        """The row of `fits` that speaks for each group: its selected fit, or the leading one."""
        table = self.table("fits")
        chosen = table["selected"].to_numpy(), table["fit"].to_numpy() == self.leading
        places = np.concatenate([np.flatnonzero(one) for one in chosen])
        return table.take(places[~pd.Index(table["group"].to_numpy()[places]).duplicated()])

    @cached_property
    def weighted(self) -> bool:
        """Whether any fit weighs the points unevenly, which R² and the plain errors do not."""
        return not self.table("fits")["noise"].isin(["", "even"]).all()

    @cached_property
    def solver_comparisons(self) -> list[list[str]]:
        """Fits that give one problem to different solvers."""
        by_problem: dict[tuple[str, str], list[str]] = {}
        for name, row in self.fits.items():
            by_problem.setdefault((row.model, method_title(row.method)), []).append(name)
        return [names for names in by_problem.values() if self._differ_in_solver(names)]

    def _differ_in_solver(self, names: list[str]) -> bool:
        solvers = {self.fits[name].solver for name in names} - {""}
        return len(names) > 1 and (len(solvers) > 1 or not solvers.isdisjoint(DESCENTS))


def _is_common(rows: pd.DataFrame) -> pd.Series:
    """Of one fit's `coefficients`. What is derived from common parameters alone is common too."""
    common = rows["kind"].isin(_COMMON)
    if not common.any():
        return common
    derived = rows[rows["kind"] == "derived"].groupby("parameter")[["estimate", "std_error"]]
    least = derived.min()
    same = np.isclose(least, derived.max(), rtol=1e-9, atol=0, equal_nan=True).all(axis=1)
    return common | rows["parameter"].isin(least.index[same & (derived.count()["estimate"] > 1)])


def of_counts(fit: Any) -> bool:
    """Whether a row of `fits` is by a Poisson or binomial likelihood, not just weighted as one."""
    return fit.noise in ("poisson", "binomial") and METHODS[fit.method].automatic


def method_title(method: str) -> str:
    """What is said of a method, and what tells two apart: its name may be one of several."""
    return METHODS[method].title


def named_group(label: str) -> str:
    """A bare number would read as a value."""
    return "group " * label.isdecimal() + label
