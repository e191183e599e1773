"""What the templates ask of one response, and of each of its fits."""

import math
from functools import cached_property
from typing import Any

import pandas as pd

from regpipe.config.fits import fits_of
from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec
from regpipe.errors import listing
from regpipe.figures.view import Figure, named_group
from regpipe.report import (
    across,
    answers,
    attention,
    noise,
    numbers,
    prose,
    solvers,
    states,
    tables,
    units,
)
from regpipe.report.browser import Browser
from regpipe.report.equation import equation, left_side, meaning, symbol, symbols_of
from regpipe.report.inputs import ResponseSection

_FEWEST_AVERAGED = 3  # groups, for their mean to be on the first screen
_MOST_WITH_LIMITS = 3  # groups, on the first screen

_MAIN_FIGURES = ("overlay", "groups", "worst", "fit")  # a fit opens with the first that it has
_OF_RIVALS = ("errors", "curves", "quantiles", "refits")
_PLACED = ("thumbnail", "solvers")  # figures of a fit that stand outside its card
# How a folded figure is announced.
_FIGURE_TITLES = {
    "groups": "the parameters by group",
    "worst": "the groups that fit worst",
    "fit": "one group in full",
    "alternatives": "rival formulas",
    "steps": "the solver’s steps",
    "kernel": "the errors’ correlation",
    "posterior": "prior and posterior",
    "directions": "which predictors matter",
    "contour": "the joint region",
    "r2": "what R² means",
    "errors": "error against complexity",
    "curves": "the curves together",
    "quantiles": "the quantiles",
    "refits": "refitted curves",
}

Value = tuple[str, str, str, str]  # on the first screen: a symbol, its value, unit and an aside


class Chapter:
    """One response of one dataset."""

    def __init__(self, section: ResponseSection, spec: DatasetSpec, anchor: str) -> None:
        self.section, self.spec, self.anchor = section, spec, anchor
        self.conclusion, self.summary = section.conclusion, section.summary
        self.view, self.grouped = section.view, self.summary.grouped
        several = f" ({self.conclusion.response})" if len(spec.responses) > 1 else ""
        self.title = self.conclusion.dataset + several
        self.unit = units.of_column(self.summary, self.summary.response)
        self.specs = fits_of(spec)
        self.links = {name: f"{anchor}-fit{at}" for at, name in enumerate(self.view.fits, 1)}
        leading_first = sorted(self.view.fits, key=lambda name: name != self.view.leading)
        self.cards = {name: Card(self, name) for name in leading_first}
        self.overview = states.overview(self.view) if self.grouped else None
        self.notices = attention.attention(self.view, self.overview)
        self.needs_attention = attention.needs_attention(self.view, self.overview, self.notices)

    def browser(self, confidence: float) -> Browser:
        assert self.overview is not None
        known = {name: card.units for name, card in self.cards.items()}
        return Browser(self.section, self.view, self.overview, known, confidence)

    @cached_property
    def noise(self) -> str:
        return noise.in_brief(self.view.foremost, self.view, self.summary)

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

    @property
    def rival_figures(self) -> list[Figure]:
        return self.figures("", *_OF_RIVALS)

    @property
    def data_figures(self) -> list[Figure]:
        return [one for one in self.section.figures if not one.fit and one.kind not in _OF_RIVALS]

    @staticmethod
    def announced(figures: list[Figure], *more: str) -> str:
        """What a folded part holds."""
        titles = [_FIGURE_TITLES.get(figure.kind, "") for figure in figures]
        return ", ".join(dict.fromkeys(filter(None, [*titles, *more])))

    @cached_property
    def correlation(self) -> str:
        """In a line: with the predictor that correlates most, and of groups the median."""
        rows = self.view.table("correlations").dropna(subset="pearson")
        sound = rows[rows["group"].isin(self.view.sound(self.view.foremost)["group"])]
        rows = sound if len(sound) else rows
        if rows.empty:
            return ""
        medians = rows.groupby("predictor")[["pearson", "spearman"]].median()
        name = str(medians["pearson"].abs().idxmax())
        r, rho = map(numbers.near_one, medians.loc[name])
        pair = f"{prose.spoken(self.conclusion.response)} with {prose.spoken(name)}"
        which, median = "strongest " * (len(medians) > 1), "median " * self.grouped
        return f"{which}correlation of {pair}: {median}r = {r}" + f", ρ = {rho}" * bool(rho)

    def answers(self, confidence: float) -> list[answers.Answers]:
        return list(answers.in_brief(self.view, self.summary, confidence))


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
        self.spec = chapter.specs.get(name)

    @cached_property
    def units(self) -> dict[str, str]:
        data = self.chapter.summary
        known = noise.units_of(self.row.noise, data)
        own = units.of_parameters(data, self.row.model, self.spec)
        return known | dict.fromkeys(self.view.parameters(self.name), "") | own

    @property
    def figures(self) -> list[Figure]:
        """The main one first."""
        own = [f for f in self.chapter.section.figures if f.fit == self.name]
        others = [f for f in own if f.kind not in (*_MAIN_FIGURES, *_PLACED)]
        return self.chapter.figures(self.name, *_MAIN_FIGURES) + others

    @property
    def badges(self) -> list[str]:
        if self.chapter.grouped:
            words = ["selected" * (self.name in self.view.selections)]
        else:
            words = [tables.verdict(self.row), "doubtful" * (self.row.status == "doubtful")]
        nearest = self.name == self.view.leading and not self.view.accepted
        return list(filter(None, ["not adequate" * nearest, *words]))

    @cached_property
    def goodness(self) -> str:
        rows = self.view.summarised
        return tables.goodness(rows[rows["fit"] == self.name])

    @property
    def equivalents(self) -> list[attention.Notice]:
        """That other values give the same curve belongs beside the values."""
        found = self.view.table("findings", self.name)
        return attention.findings(found[found["check"] == "equivalent"], self.chapter.grouped)

    def quotable(self, table: str) -> pd.DataFrame:
        return answers.quotable(self.view, table, self.name)

    @cached_property
    def withheld(self) -> str:
        return answers.withheld(self.view, self.name)

    @cached_property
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
        if self.chapter.grouped and not self.has_many_groups:
            rows = self.view.own(self.name).dropna(subset="estimate")
            frames += [
                (self._named(label), own) for label, own in rows.groupby("group", sort=False)
            ]
        lines = [
            (label, [self._value(r, confidence) for r in rows.itertuples() if self._is_headline(r)])
            for label, rows in frames
        ]
        if self.is_summarised:
            means = self.view.table("population", self.name).dropna(subset="lower")
            lines.append(("Mean", [self._mean(row, confidence) for row in means.itertuples()]))
        return lines

    def _named(self, group: Any) -> str:
        """A group's values do not stand without its trouble."""
        assert self.chapter.overview is not None
        state = self.chapter.overview.at[group, "state"]
        troubled = state != states.FINE and bool(self.view.accepted)
        return named_group(group) + f" ({state})" * troubled

    @property
    def has_many_groups(self) -> bool:
        return len(self.chapter.summary.groups) > across.MOST_NAMED

    @property
    def is_summarised(self) -> bool:
        """On the first screen. A few groups with a reference are treatments, not a sample."""
        data = self.chapter.summary
        return len(data.groups) >= (across.MOST_NAMED + 1 if data.reference else _FEWEST_AVERAGED)

    def _is_headline(self, row: Any) -> bool:
        """The line on the noise gives the values that it can."""
        return row.kind != "tuning" and not (row.kind == "noise" and row.parameter in noise.WORDED)

    def _symbol(self, parameter: str) -> str:
        return symbol(self.symbols.get(parameter, parameter))

    def _mean(self, row: Any, confidence: float) -> Value:
        show = numbers.rounding(row.mean, row.std_error)
        limits = tables.interval(row.lower, row.upper, show, confidence)
        unit, aside = self._unit(row.parameter), f"{limits}; spread {show(row.spread)}"
        return self._symbol(row.parameter), show(row.mean), unit, aside

    def _unit(self, parameter: str) -> str:
        return units.after("", self.units.get(parameter, ""))

    def _value(self, row: Any, confidence: float) -> Value:
        rounded = tables.rounding_of(row)
        asides = [tables.role(row) if row.kind != "derived" else ""]
        # Scatter fitted to few points leaves an interval much wider than the error suggests.
        plain = row.interval == "wald" and (self.chapter.grouped or self.row.noise != "growing")
        # Several groups have their limits in the table of groups, unless those are endless.
        crowded = row.group and len(self.chapter.summary.groups) > _MOST_WITH_LIMITS
        if row.interval and not plain and not (crowded and math.isfinite(row.upper - row.lower)):
            asides.append(tables.interval(row.lower, row.upper, rounded, confidence))
        if self.spec and row.parameter in self.spec.prior:
            asides.append("with a prior")
        name = row.parameter if row.kind == "noise" else self._symbol(row.parameter)
        text = numbers.with_error(row.estimate, row.std_error, rounded)
        return name, text, self._unit(row.parameter), "; ".join(filter(None, asides))
