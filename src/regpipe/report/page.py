"""Gathers what the templates show of one response."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
from markupsafe import Markup

from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec
from regpipe.figures.figure import Figure
from regpipe.figures.view import View
from regpipe.report import attention, groups, numbers, prose, solvers, tables
from regpipe.report.equation import equation, symbol, symbols_of
from regpipe.report.inputs import ResponseSection
from regpipe.results import Picture

_MOST_HEADLINE_GROUPS = 6


@dataclass(frozen=True)
class Value:
    """A parameter on the first screen."""

    symbol: str
    text: str
    aside: str = ""


@dataclass(frozen=True)
class Chapter:
    """One response of one dataset."""

    section: ResponseSection
    spec: DatasetSpec
    anchor: str
    confidence: float
    budget: int  # bytes for the table of groups

    @cached_property
    def view(self) -> View:
        return View(self.section.conclusion.tables)

    @property
    def grouped(self) -> bool:
        return bool(self.section.summary.groups)

    @property
    def title(self) -> str:
        conclusion = self.section.conclusion
        several = len(self.spec.responses) > 1
        return f"{conclusion.dataset} ({conclusion.response})" if several else conclusion.dataset

    @cached_property
    def links(self) -> dict[str, str]:
        return {name: f"{self.anchor}-fit{at}" for at, name in enumerate(self.view.fits, 1)}

    @cached_property
    def pictures(self) -> dict[str, Picture]:
        return {name: some[0] for name, some in self.section.conclusion.pictures.items() if some}

    @cached_property
    def cards(self) -> list["Card"]:
        """The fits, the leading one first."""
        names = sorted(self.view.fits, key=lambda name: name != self.view.leading)
        return [Card(self, name) for name in names]

    @property
    def selected(self) -> "Card | None":
        return self.cards[0] if self.view.selections else None

    @cached_property
    def notices(self) -> list[attention.Notice]:
        """In brief: the rest of what is doubtful about a fit that was not chosen is on its card."""
        return [
            replace(notice, message=re.split(r"(?<=[a-z]\.) (?=[A-Z])", notice.message)[0])
            if notice.level == "doubtful"
            and not self.grouped
            and self.view.leading not in notice.fits
            else notice
            for notice in attention.attention(self.view, self.grouped)
        ]

    @property
    def needs_attention(self) -> bool:
        if self.grouped and self.tally.unselected > attention.CHANCE_SHARE * self.tally.total:
            return True
        return not self.selected or any(one.level not in ("note", "pass") for one in self.notices)

    @cached_property
    def overview(self) -> pd.DataFrame:
        return groups.overview(self.view)

    @cached_property
    def tally(self) -> groups.Tally:
        return groups.tally(self.overview)

    @property
    def selections(self) -> str:
        return prose.selection_counts(self.view)

    @property
    def browser(self) -> groups.Browser:
        return groups.browser(self.view, self.overview, self.budget)

    @property
    def correlations(self) -> tables.Table | None:
        return (groups if self.grouped else tables).correlations(self.view)

    @property
    def comparison(self) -> tables.Table | None:
        return (groups if self.grouped else tables).comparison(self.view, self.links)

    @property
    def solver_families(self) -> list[dict[str, Any]]:
        return [
            {
                "table": solvers.side_by_side(self.view, names, self.pictures, self.links),
                "figures": self.figures(names[0], "solvers"),
                "words": self._worst_descent(names),
            }
            for names in ([] if self.grouped else self.view.solver_comparisons)
        ]

    @property
    def limits(self) -> str:
        return prose.limits(self.section, self.view)

    @property
    def methods(self) -> str:
        return prose.dataset_methods(self.spec, self.section, self.view)

    def _worst_descent(self, names: list[str]) -> str:
        explained = [name for name in names if Card(self, name).descent]
        worst = max(explained, key=lambda name: self.view.fits[name].rss, default=None)
        return Card(self, worst).descent if worst else ""

    def in_family(self, fit: str) -> bool:
        return any(fit in names for names in self.view.solver_comparisons)

    def figures(self, fit: str, *kinds: str) -> list[Figure]:
        own = [figure for figure in self.section.figures if figure.fit == fit]
        return [figure for kind in kinds for figure in own if figure.kind == kind]


@dataclass(frozen=True)
class Card:
    """One fit."""

    chapter: Chapter
    name: str

    @property
    def row(self) -> Any:
        return self.chapter.view.fits[self.name]

    @property
    def anchor(self) -> str:
        return self.chapter.links[self.name]

    @property
    def unfolded(self) -> bool:
        """The user's own fits are open to view; of a ladder, only the leading rung."""
        return self.name == self.chapter.view.leading or self.name in self.chapter.spec.fits

    @property
    def badges(self) -> list[str]:
        if self.chapter.grouped:
            return []
        doubt = "doubtful" if self.row.status == "doubtful" else ""
        return list(filter(None, [tables.standing(self.row), doubt]))

    @property
    def fitted_by(self) -> str:
        fit = self.chapter.spec.fits.get(self.name)
        if fit and "quantile" in METHODS[self.row.method].keys:
            return f"{prose.fitted_by(self.row)} at {numbers.percent(fit.quantile)}"
        return prose.fitted_by(self.row)

    @property
    def equation(self) -> Markup:
        conclusion = self.chapter.section.conclusion
        return equation(conclusion.response, conclusion.equations.get(self.name, ""))

    @property
    def typical_miss(self) -> str:
        return numbers.number(self._table("fits")["cv_rmse"].median(), 2)

    @cached_property
    def symbols(self) -> dict[str, str]:
        return symbols_of(self.row.model, self.chapter.view.parameters(self.name))

    @cached_property
    def values(self) -> list[tuple[str, list[Value]]]:
        """For the first screen: the values that hold throughout, then those of the groups."""
        lines = [("", self._values(self._own_coefficients))]
        if self.chapter.section.summary.groups > _MOST_HEADLINE_GROUPS:
            medians = [
                Value(self._symbol(row.Index), numbers.rounding(row.median, row.error)(row.median))
                for row in groups.spread(self.chapter.view, self.name).itertuples()
            ]
            lines.append(("Median", medians))
        elif self.chapter.grouped:
            rows = self._table("coefficients").dropna(subset="estimate")
            rows = rows[~rows["kind"].isin(["shared", "fixed"])]
            lines += [(str(g), self._values(own)) for g, own in rows.groupby("group", sort=False)]
        return [(label, values) for label, values in lines if values]

    @property
    def estimates(self) -> Mapping[str, tables.Table | None]:
        """By title."""
        chapter, view = self.chapter, self.chapter.view
        own = tables.coefficients(self._own_coefficients, self.symbols)
        if chapter.grouped:
            return {"Common to all groups": own, "By group": groups.spread_table(view, self.name)}
        picture = chapter.pictures.get(self.name)
        change = solvers.against_independence(view, self.name, picture) if picture else None
        return {"": own, "How correlation changes the errors": change}

    @property
    def answers(self) -> Mapping[str, tables.Table | None]:
        """Predictions and inversions, by title."""
        section, view = self.chapter.section, self.chapter.view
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
        return [] if self.chapter.grouped else tables.statistics(self.row)

    @property
    def notices(self) -> list[attention.Notice]:
        grouped = self.chapter.grouped
        troubles = attention.troubles(self._table("fits"), grouped)
        if not grouped and self.row.status == "ok" and self.row.message:
            troubles.append(attention.Notice("note", (self.name,), self.row.message))
        return troubles + attention.findings(self._table("findings"), grouped)

    @property
    def descent(self) -> str:
        picture = None if self.chapter.grouped else self.chapter.pictures.get(self.name)
        return solvers.descent_in_words(self.chapter.view, self.name, picture) if picture else ""

    @property
    def _own_coefficients(self) -> pd.DataFrame:
        if self.chapter.grouped:
            return groups.common(self.chapter.view, self.name)
        return self._table("coefficients").dropna(subset="estimate")

    def _table(self, name: str) -> pd.DataFrame:
        return self.chapter.view.table(name, self.name)

    def _symbol(self, parameter: str) -> Markup:
        return symbol(self.symbols.get(parameter, parameter))

    def _values(self, rows: pd.DataFrame) -> list[Value]:
        return [self._value(row) for row in rows[rows["kind"] != "tuning"].itertuples()]

    def _value(self, row: Any) -> Value:
        asides = [tables.role(row) if row.kind != "derived" else ""]
        if row.interval not in ("", "wald") and pd.notna(row.lower) and pd.notna(row.upper):
            rounded, level = tables.rounding_of(row), numbers.percent(self.chapter.confidence)
            asides.append(f"{level}: {rounded(row.lower)} to {rounded(row.upper)}")
        name = row.parameter if row.kind == "noise" else self._symbol(row.parameter)
        text = numbers.with_error(row.estimate, row.std_error, tables.rounding_of(row))
        return Value(name, text, "; ".join(filter(None, asides)))
