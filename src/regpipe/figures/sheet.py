"""Lays out panels and a legend, in inches.

matplotlib's layout engines draw a figure twice, and its ticks cost more than all that they frame.
Here the margins follow from the labels before anything is drawn, and all ticks are one path.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from regpipe.figures.scales import Scale, Ticks
from regpipe.figures.style import GREY, LINE, SLATE, fitted_text, text_width

WIDTH = 5.8  # narrow enough for its type to be read on a phone
_EDGE = 0.06
_GAP = 0.16  # right of a panel
_TICK = 0.04
_NAME_WIDTH = 2.1  # of a level, group or parameter at a tick
_KEY_WIDTH = 0.34  # of a legend's sample of a line or marker
_UPWARD: dict[str, Any] = {"rotation": 90, "multialignment": "center"}


@dataclass(frozen=True)
class Panel:
    x: Scale
    y: Scale
    title: str = ""
    share: float = 1.0  # of its row's width
    y_ticks: bool = True  # false where the panel to its left shows the same
    framed: bool = True


@dataclass(frozen=True)
class Plot:
    """A panel that is ready to be drawn in. `top` is measured down from the legend."""

    axes: Axes
    x: Scale
    y: Scale
    left: float
    top: float
    width: float
    height: float


class Sheet:
    """One figure: rows of panels, each row with its height, under a legend."""

    def __init__(self, *rows: tuple[float, Sequence[Panel | None]]) -> None:
        self.figure = Figure()
        self.plots: list[Plot] = []
        self._texts: list[tuple[float, float, str, dict[str, Any]]] = []
        self._rules: list[tuple[float, float]] = []
        self._keys: dict[str, dict[str, Any]] = {}
        self._height = _EDGE
        sides = [[_side(panel, height) for panel in panels] for height, panels in rows]
        for (height, panels), row_sides in zip(rows, sides, strict=True):
            margins = [
                max(other[column][1] for other in sides if column < len(other))
                for column in range(len(panels))
            ]
            self._add_row(height, panels, [ticks for ticks, _ in row_sides], margins)

    @classmethod
    def grid(cls, panels: Sequence[Panel], columns: int, height: float) -> "Sheet":
        columns = min(columns, len(panels))
        cells = [*panels, *[None] * (-len(panels) % columns)]
        return cls(*((height, cells[at : at + columns]) for at in range(0, len(cells), columns)))

    def key(self, label: str, **look: Any) -> None:
        """Adds an entry to the legend; `look` is that of a Line2D."""
        self._keys.setdefault(label, look)

    def finish(self) -> Figure:
        legend = self._legend_places()
        top = legend[-1][1] + LINE if legend else 0.0
        height = top + self._height
        self.figure.set_size_inches(WIDTH, height)
        for plot in self.plots:
            box = plot.left, height - top - plot.top - plot.height, plot.width, plot.height
            plot.axes.set_position(tuple(np.divide(box, (WIDTH, height, WIDTH, height))))
        for left, down, text, look in self._texts:
            self.figure.text(left / WIDTH, 1 - (top + down) / height, text, **look)
        lefts, downs = np.reshape(self._rules, (-1, 2)).T
        rules = Line2D(lefts / WIDTH, 1 - (top + downs) / height, color=GREY, linewidth=0.7)
        self.figure.add_artist(rules).set_zorder(-1)
        for (left, down, text), look in zip(legend, self._keys.values(), strict=True):
            across = [(left + step) / WIDTH for step in (0.02, 0.15, 0.28)]
            level = 1 - down / height
            self.figure.add_artist(Line2D(across, [level] * 3, markevery=[1], **look))
            self.figure.text((left + _KEY_WIDTH) / WIDTH, level, text, va="center_baseline")
        return self.figure

    def _legend_places(self) -> list[tuple[float, float, str]]:
        start = min(self.plots[0].left, 0.6)
        left, down, places = start, _EDGE + LINE / 2, []
        for label in self._keys:
            text = fitted_text(label, WIDTH - start - _KEY_WIDTH - _GAP)
            width = _KEY_WIDTH + text_width(text)
            if left + width > WIDTH - _EDGE:
                left, down = start, down + 1.1 * LINE
            places.append((left, down, text))
            left += width + 0.14
        return places

    def _add_row(
        self,
        height: float,
        panels: Sequence[Panel | None],
        sides: list[Ticks],
        margins: list[float],
    ) -> None:
        shares = [panel.share if panel else 1.0 for panel in panels]
        unit = (WIDTH - sum(margins) - _GAP * len(panels)) / sum(shares)
        titles = [
            fitted_text(panel.title, unit * panel.share + _GAP - _EDGE, 2) if panel else ""
            for panel in panels
        ]
        top = self._height + max(map(_text_height, titles)) + 0.07
        left, foot = 0.0, 0.0
        for panel, share, side, margin, title in zip(
            panels, shares, sides, margins, titles, strict=True
        ):
            if panel:
                axes = self._add_axes(panel)
                plot = Plot(axes, panel.x, panel.y, left + margin, top, unit * share, height)
                self.plots.append(plot)
                self._write(plot.left, top - 0.06, title, va="bottom")
                self._write(left + _EDGE, top + height / 2, side.label, va="center", **_UPWARD)
                self._add_side(plot, side, panel.framed)
                foot = max(foot, self._add_foot(plot, panel.framed))
            left += margin + unit * share + _GAP
        self._height = top + height + foot + 0.08

    def _add_axes(self, panel: Panel) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        if panel.x.log:
            axes.set_xscale("log")
        if panel.y.log:
            axes.set_yscale("log")
        axes.set_xlim(panel.x.low, panel.x.high)
        axes.set_ylim(panel.y.low, panel.y.high)
        return axes

    def _add_side(self, plot: Plot, ticks: Ticks, framed: bool) -> None:
        bottom = plot.top + plot.height
        if framed:
            self._rule((plot.left, plot.top), (plot.left, bottom), (plot.left + plot.width, bottom))
        for place, text in zip(ticks.places, ticks.texts, strict=True):
            down = bottom - plot.height * plot.y.fraction(place)
            if framed:
                self._rule((plot.left - _TICK, down), (plot.left, down))
            look = {"ha": "right", "va": "center_baseline", "color": SLATE}
            self._write(plot.left - 2 * _TICK, down, text, **look)

    def _add_foot(self, plot: Plot, framed: bool) -> float:
        """Adds the ticks and label under a panel, and returns the height that they take."""
        ticks, bottom = plot.x.ticks(plot.width, upright=False), plot.top + plot.height
        texts = [fitted_text(text, _NAME_WIDTH) for text in ticks.texts]
        widest = max(map(text_width, texts), default=0.0)
        turned = bool(plot.x.names) and widest + 0.04 > plot.width / len(texts)
        look = {"ha": "center", "va": "top", "color": SLATE, **(_UPWARD if turned else {})}
        for place, text in zip(ticks.places, texts, strict=True):
            left = plot.left + plot.width * plot.x.fraction(place)
            if framed:
                self._rule((left, bottom), (left, bottom + _TICK))
            if turned or left + text_width(text) / 2 < plot.left + plot.width + _GAP:
                self._write(left, bottom + 2 * _TICK, text, **look)
        depth = 0.1 + (widest + 0.04 if turned else LINE)
        label = fitted_text(ticks.label, plot.width + 2 * (_GAP - _EDGE), 3)
        self._write(plot.left + plot.width / 2, bottom + depth, label, ha="center", va="top")
        return depth + _text_height(label)

    def _rule(self, *corners: tuple[float, float]) -> None:
        self._rules += [*corners, (np.nan, np.nan)]

    def _write(self, left: float, down: float, text: str, **look: Any) -> None:
        if text:
            self._texts.append((left, down, text, look))


def _side(panel: Panel | None, height: float) -> tuple[Ticks, float]:
    """The ticks and label left of a panel, and the margin that they need."""
    if panel is None:
        return Ticks([], [], ""), 0.0
    ticks = panel.y.ticks(height, upright=True)
    if not panel.y_ticks:
        return Ticks(ticks.places, [""] * len(ticks.places), ""), 0.08
    texts = [fitted_text(text, _NAME_WIDTH) for text in ticks.texts]
    label = fitted_text(ticks.label, height + 0.1, 3)
    margin = _EDGE + _text_height(label) + max(map(text_width, texts), default=0.0) + 0.13
    return Ticks(ticks.places, texts, label), margin


def _text_height(text: str) -> float:
    return LINE * (text.count("\n") + 1) if text else 0.0
