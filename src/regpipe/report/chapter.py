"""What the templates ask of one response, and of each of its fits."""

from typing import Any

import pandas as pd

from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec
from regpipe.errors import listing
from regpipe.figures.view import GROWTH, Figure, View
from regpipe.report import across, attention, noise, numbers, prose, solvers, states, tables
from regpipe.report.browser import Browser
from regpipe.report.equation import equation, left_side, meaning, symbol, symbols_of
from regpipe.report.inputs import ResponseSection

_FEWEST_AVERAGED = 3  # groups, for their mean to be on the first screen

Value = tuple[str, str, str]  # a parameter on the first screen: its symbol, value and an aside


class Chapter:
    """One response of one dataset."""

    def __init__(self, section: ResponseSection, spec: DatasetSpec, anchor: str) -> None:
        self.section, self.spec, self.anchor = section, spec, anchor
        self.conclusion, self.summary = section.conclusion, section.summary
        self.view, self.grouped = View(self.conclusion.tables), self.summary.grouped
        several = f" ({self.conclusion.response})" if len(spec.responses) > 1 else ""
        self.title = self.conclusion.dataset + several
        self.links = {name: f"{anchor}-fit{at}" for at, name in enumerate(self.view.fits, 1)}
        leading_first = sorted(self.view.fits, key=lambda name: name != self.view.leading)
        self.cards = {name: Card(self, name) for name in leading_first}
        self.overview = states.overview(self.view) if self.grouped else None
        self.notices = attention.attention(self.view, self.overview)
        self.needs_attention = attention.needs_attention(self.view, self.overview, self.notices)

    def browser(self, confidence: float) -> Browser:
        assert self.overview is not None
        return Browser(self.section, self.view, self.overview, confidence)

    @property
    def noise(self) -> str:
        return noise.in_brief(self.view.foremost, self.view, self.summary.rows)

    def solver_comparison(self, names: list[str]) -> tuple[tables.Table, str]:
        """Of fits that give one problem to different solvers, with words on the worst descent."""
        cards = [self.cards[name] for name in names]
        pictures = [card.picture for card in cards if card.picture]
        explained = [card for card in cards if card.descent]
        worst = max(explained, key=lambda card: card.row.rss, default=None)
        return solvers.side_by_side(self.view, names, pictures), worst.descent if worst else ""

    def figures(self, fit: str, *kinds: str) -> list[Figure]:
        own = [figure for figure in self.section.figures if figure.fit == fit]
        return [figure for kind in kinds for figure in own if figure.kind == kind]


class Card:
    """One fit."""

    def __init__(self, chapter: Chapter, name: str) -> None:
        view, conclusion = chapter.view, chapter.conclusion
        self.chapter, self.name, self.view, self.row = chapter, name, view, view.fits[name]
        self.equation = equation(left_side(chapter.summary), conclusion.equations.get(name, ""))
        self.meaning = meaning(self.row.model, chapter.summary)
        self.symbols = symbols_of(self.row.model, view.parameters(name))
        own = view.common(name) if chapter.grouped else view.table("coefficients", name)
        self.coefficients = own.dropna(subset="estimate")
        # Of groups, no one picture stands for the fit.
        pictures = () if chapter.grouped else conclusion.pictures.get(name)
        self.picture = pictures[0] if pictures else None
        self.descent = solvers.descent_in_words(view, name, self.picture) if self.picture else ""

    @property
    def fitted_by(self) -> str:
        fit = self.chapter.spec.fits.get(self.name)
        words = prose.fitted_by(self.view, self.name, self.chapter.summary.rows)
        if fit and "quantile" in METHODS[self.row.method].keys:
            return f"{words} at {numbers.percent(fit.quantile)}"
        if fit and fit.joint:
            own, responses = self.chapter.summary.response, self.chapter.spec.responses
            return f"{words}, in a joint fit with {listing(y for y in responses if y != own)}"
        return words

    @property
    def notices(self) -> list[attention.Notice]:
        grouped = self.chapter.grouped
        troubles = attention.troubles(self.view.table("fits", self.name), grouped)
        if not grouped and self.row.status == "ok" and self.row.message:
            troubles.append(attention.Notice("note", (self.name,), self.row.message))
        found = self.view.table("findings", self.name)
        untested = attention.untested(found, self.name) if self.row.status != "failed" else []
        return troubles + attention.findings(found, grouped) + untested

    def values(self, confidence: float) -> list[tuple[str, list[Value]]]:
        """For the first screen: the values that hold throughout, then those of the groups."""
        frames = [("", self.coefficients)]
        many = len(self.chapter.summary.groups) > across.MOST_NAMED
        if self.chapter.grouped and not many:
            rows = self.view.per_group(self.name).dropna(subset="estimate")
            frames += rows.groupby("group", sort=False)
        lines = [
            (label, [self._value(r, confidence) for r in rows.itertuples() if self._is_headline(r)])
            for label, rows in frames
        ]
        if self.is_summarised:
            means = self.view.table("population", self.name).dropna(subset="lower")
            lines.append(("Mean", [self._mean(row, confidence) for row in means.itertuples()]))
        return lines

    @property
    def is_summarised(self) -> bool:
        """On the first screen. A few groups with a reference are treatments, not a sample."""
        data = self.chapter.summary
        return len(data.groups) >= (across.MOST_NAMED + 1 if data.reference else _FEWEST_AVERAGED)

    def _is_headline(self, row: Any) -> bool:
        """The line on the noise gives the values that it can."""
        worded = GROWTH if self.chapter.grouped else noise.WORDED
        return row.kind != "tuning" and not (row.kind == "noise" and row.parameter in worded)

    def _symbol(self, parameter: str) -> str:
        return symbol(self.symbols.get(parameter, parameter))

    def _mean(self, row: Any, confidence: float) -> Value:
        show = numbers.rounding(row.mean, row.std_error)
        limits = f"{numbers.percent(confidence)}: {show(row.lower)} to {show(row.upper)}"
        return self._symbol(row.parameter), show(row.mean), f"{limits}; spread {show(row.spread)}"

    def _value(self, row: Any, confidence: float) -> Value:
        rounded = tables.rounding_of(row)
        asides = [tables.role(row) if row.kind != "derived" else ""]
        # Scatter fitted to few points leaves an interval much wider than the error suggests.
        plain = row.interval == "wald" and (self.chapter.grouped or self.row.noise != "growing")
        if row.interval and not plain and pd.notna(row.lower) and pd.notna(row.upper):
            level = numbers.percent(confidence)
            asides.append(f"{level}: {rounded(row.lower)} to {rounded(row.upper)}")
        name = row.parameter if row.kind == "noise" else self._symbol(row.parameter)
        text = numbers.with_error(row.estimate, row.std_error, rounded)
        return name, text, "; ".join(filter(None, asides))
