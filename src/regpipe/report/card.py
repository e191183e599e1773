"""Gathers what the templates show of one fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from markupsafe import Markup

from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec
from regpipe.figures.view import View
from regpipe.report import attention, groups, numbers, prose, solvers, tables
from regpipe.report.equation import equation, symbol, symbols_of
from regpipe.report.inputs import ResponseSection
from regpipe.results import Picture

_MOST_HEADLINE_GROUPS = 6


@dataclass(frozen=True)
class HeadlineValue:
    """A parameter on the first screen."""

    symbol: str
    text: str
    aside: str = ""


@dataclass(frozen=True)
class Card:
    """One fit."""

    name: str
    anchor: str
    section: ResponseSection
    view: View
    spec: DatasetSpec
    confidence: float

    @property
    def row(self) -> Any:
        return self.view.fits[self.name]

    @property
    def grouped(self) -> bool:
        return self.section.summary.grouped

    @property
    def picture(self) -> Picture | None:
        """Of groups, no one picture stands for the fit."""
        pictures = self.section.conclusion.pictures.get(self.name)
        return pictures[0] if pictures and not self.grouped else None

    @property
    def unfolded(self) -> bool:
        """The user's own fits are open to view; of a ladder, only the leading rung."""
        return self.name == self.view.leading or self.name in self.spec.fits

    @property
    def badges(self) -> list[str]:
        if self.grouped:
            return []
        doubt = "doubtful" if self.row.status == "doubtful" else ""
        return list(filter(None, [tables.verdict(self.row), doubt]))

    @property
    def fitted_by(self) -> str:
        fit = self.spec.fits.get(self.name)
        if fit and "quantile" in METHODS[self.row.method].keys:
            return f"{prose.fitted_by(self.row)} at {numbers.percent(fit.quantile)}"
        return prose.fitted_by(self.row)

    @property
    def equation(self) -> Markup:
        conclusion = self.section.conclusion
        return equation(conclusion.response, conclusion.equations.get(self.name, ""))

    @property
    def typical_miss(self) -> str:
        return numbers.number(self._table("fits")["cv_rmse"].median(), 2)

    @cached_property
    def symbols(self) -> dict[str, str]:
        return symbols_of(self.row.model, self.view.parameters(self.name))

    @cached_property
    def values(self) -> list[tuple[str, list[HeadlineValue]]]:
        """For the first screen: the values that hold throughout, then those of the groups."""
        lines = [("", self._values(self._own_coefficients))]
        if self.section.summary.groups > _MOST_HEADLINE_GROUPS:
            medians = [
                HeadlineValue(
                    self._symbol(row.Index), numbers.rounding(row.median, row.error)(row.median)
                )
                for row in groups.spread(self.view, self.name).itertuples()
            ]
            lines.append(("Median", medians))
        elif self.grouped:
            rows = self.view.per_group(self.name).dropna(subset="estimate")
            lines += [(str(g), self._values(own)) for g, own in rows.groupby("group", sort=False)]
        return [(label, values) for label, values in lines if values]

    @property
    def estimates(self) -> Mapping[str, tables.HtmlTable | None]:
        """By title."""
        view, picture = self.view, self.picture
        own = tables.coefficients(self._own_coefficients, self.symbols)
        if self.grouped:
            return {"Common to all groups": own, "By group": groups.spread_table(view, self.name)}
        change = solvers.against_independence(view, self.name, picture) if picture else None
        return {"": own, "How correlation changes the errors": change}

    @property
    def answers(self) -> Mapping[str, tables.HtmlTable | None]:
        """Predictions and inversions, by title."""
        section, view = self.section, self.view
        if view.table("predictions").empty and view.table("inverse").empty:
            return {}
        labels, along = section.summary.labels, next(iter(section.summary.ranges), "x")
        along = labels.get(along, along)
        response = labels.get(section.conclusion.response, section.conclusion.response)
        inverse = tables.inversions(self._table("inverse"), response, along)
        return {
            "Predictions": tables.predictions(self._table("predictions"), labels),
            "Calibration": inverse,
        }

    @property
    def statistics(self) -> list[tuple[str, str]]:
        return [] if self.grouped else tables.statistics(self.row)

    @property
    def notices(self) -> list[attention.Notice]:
        troubles = attention.troubles(self._table("fits"), self.grouped)
        if not self.grouped and self.row.status == "ok" and self.row.message:
            troubles.append(attention.Notice("note", (self.name,), self.row.message))
        return troubles + attention.findings(self._table("findings"), self.grouped)

    @property
    def descent(self) -> str:
        picture = self.picture
        return solvers.descent_in_words(self.view, self.name, picture) if picture else ""

    @property
    def _own_coefficients(self) -> pd.DataFrame:
        if self.grouped:
            return self.view.common(self.name)
        return self._table("coefficients").dropna(subset="estimate")

    def _table(self, name: str) -> pd.DataFrame:
        return self.view.table(name, self.name)

    def _symbol(self, parameter: str) -> Markup:
        return symbol(self.symbols.get(parameter, parameter))

    def _values(self, rows: pd.DataFrame) -> list[HeadlineValue]:
        return [self._value(row) for row in rows[rows["kind"] != "tuning"].itertuples()]

    def _value(self, row: Any) -> HeadlineValue:
        asides = [tables.role(row) if row.kind != "derived" else ""]
        if row.interval not in ("", "wald") and pd.notna(row.lower) and pd.notna(row.upper):
            rounded, level = tables.rounding_of(row), numbers.percent(self.confidence)
            asides.append(f"{level}: {rounded(row.lower)} to {rounded(row.upper)}")
        name = row.parameter if row.kind == "noise" else self._symbol(row.parameter)
        text = numbers.with_error(row.estimate, row.std_error, tables.rounding_of(row))
        return HeadlineValue(name, text, "; ".join(filter(None, asides)))
