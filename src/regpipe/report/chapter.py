"""Gathers what the templates show of one response."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from regpipe.config.schema import DatasetSpec
from regpipe.figures.view import Figure, View
from regpipe.report import attention, groups, prose, solvers, tables
from regpipe.report.card import Card
from regpipe.report.group_table import GroupTable, group_table
from regpipe.report.inputs import ResponseSection


@dataclass(frozen=True)
class SolverComparison:
    """Fits that give one problem to different solvers."""

    table: tables.HtmlTable | None
    figures: list[Figure]
    words: str  # on the descent that did worst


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
        return self.section.summary.grouped

    @property
    def title(self) -> str:
        conclusion = self.section.conclusion
        several = len(self.spec.responses) > 1
        return f"{conclusion.dataset} ({conclusion.response})" if several else conclusion.dataset

    @cached_property
    def links(self) -> dict[str, str]:
        return {name: f"{self.anchor}-fit{at}" for at, name in enumerate(self.view.fits, 1)}

    @cached_property
    def cards(self) -> list[Card]:
        """The fits, the leading one first."""
        names = sorted(self.view.fits, key=lambda name: name != self.view.leading)
        return [self._card(name) for name in names]

    @property
    def selected(self) -> Card | None:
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
        if self.grouped and self.counts.unselected > attention.CHANCE_SHARE * self.counts.total:
            return True
        return not self.selected or any(one.level not in ("note", "pass") for one in self.notices)

    @cached_property
    def overview(self) -> pd.DataFrame:
        return groups.overview(self.view)

    @cached_property
    def counts(self) -> groups.GroupCounts:
        return groups.by_status(self.overview)

    @property
    def selections(self) -> str:
        return prose.selection_counts(self.view)

    @property
    def group_table(self) -> GroupTable:
        return group_table(self.view, self.overview, self.budget)

    @property
    def correlations(self) -> tables.HtmlTable | None:
        return (groups if self.grouped else tables).correlations(self.view)

    @property
    def comparison(self) -> tables.HtmlTable | None:
        return (groups if self.grouped else tables).comparison(self.view, self.links)

    @property
    def solver_comparisons(self) -> list[SolverComparison]:
        if self.grouped:
            return []
        return [self._solver_comparison(names) for names in self.view.solver_comparisons]

    @property
    def limits(self) -> str:
        return prose.limits(self.section, self.view)

    @property
    def methods(self) -> str:
        return prose.dataset_methods(self.spec, self.section, self.view)

    def _solver_comparison(self, names: list[str]) -> SolverComparison:
        cards = [self._card(name) for name in names]
        pictures = [card.picture for card in cards if card.picture]
        explained = [card for card in cards if card.descent]
        worst = max(explained, key=lambda card: card.row.rss, default=None)
        table = solvers.side_by_side(self.view, names, pictures, self.links)
        figures = self.figures(names[0], "solvers")
        return SolverComparison(table, figures, worst.descent if worst else "")

    def _card(self, name: str) -> Card:
        return Card(name, self.links[name], self.section, self.view, self.spec, self.confidence)

    def compares_solver_of(self, fit: str) -> bool:
        return any(fit in names for names in self.view.solver_comparisons)

    def figures(self, fit: str, *kinds: str) -> list[Figure]:
        own = [figure for figure in self.section.figures if figure.fit == fit]
        return [figure for kind in kinds for figure in own if figure.kind == kind]
