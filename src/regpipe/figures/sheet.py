"""Lays out panels and a legend, in inches.

matplotlib's layout engines draw a figure twice, and its ticks cost more than all that they frame.
Here the margins follow from the labels before anything is drawn, and all ticks are one path.
Places are measured from the top left of the panels, and the figure is cropped to them when saved.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from regpipe.figures.panel import Panel
from regpipe.figures.scales import Scale, Ticks
from regpipe.figures.style import GREY, LINE, SLATE, fitted_text, text_width

WIDTH = 5.8  # narrow enough for its type to be read on a phone
_EDGE = 0.06
_GAP = 0.16  # right of a panel
_TICK = 0.04
_NAME_WIDTH = 2.1  # of a level, group or parameter at a tick
_KEY_WIDTH = 0.34  # of a legend's sample of a line or marker
_UPWARD: dict[str, Any] = {"rotation": 90, "multialignment": "center"}


class Sheet:
    """One figure: rows of panels, each row with its height, under a legend.

    A panel does not repeat the y axis, or the label, of the panel to its left.
    A row of fewer panels than `columns` leaves the rest empty.
    """

    def __init__(self, *rows: tuple[float, Sequence[Panel]], columns: int = 1) -> None:
        self.figure = Figure(figsize=(1, 1))  # so that its coordinates are inches
        self.panels = [panel for _, panels in rows for panel in panels]
        self._legend: dict[str, dict[str, Any]] = {}
        self._rules: list[tuple[float, float]] = []
        self._bottom, self._columns = -_EDGE, columns
        sides = [list(_sides(panels, height)) for height, panels in rows]
        widths = zip_longest(*([margin for _, margin in row] for row in sides), fillvalue=0.0)
        self._margins = list(map(max, widths))  # left of each column
        for (height, panels), row in zip(rows, sides, strict=True):
            self._add_row(height, panels, [ticks for ticks, _ in row])
        across, up = np.reshape(self._rules, (-1, 2)).T
        self.figure.add_artist(Line2D(across, up, color=GREY, linewidth=0.7, zorder=-1))

    @classmethod
    def grid(cls, panels: Sequence[Panel], height: float) -> "Sheet":
        columns = columns_for(len(panels))
        rows = ((height, panels[at : at + columns]) for at in range(0, len(panels), columns))
        return cls(*rows, columns=columns)

    def finish(self) -> Bbox:
        """Adds the legend, and returns the part of the figure to save."""
        start = min(self._margins[0], 0.6)
        left, down, places = start, 0.0, []
        for label, look in self._legend.items():
            text = fitted_text(label, WIDTH - start - _KEY_WIDTH - _GAP)
            width = _KEY_WIDTH + text_width(text)
            if left + width > WIDTH - _EDGE:
                left, down = start, down + 1.1 * LINE
            places.append((left, down, text, look))
            left += width + 0.14
        top = _EDGE + down + 1.5 * LINE if places else 0.0
        for left, down, text, look in places:
            across, level = left + np.array([0.02, 0.15, 0.28]), top - _EDGE - LINE / 2 - down
            self.figure.add_artist(Line2D(across, [level] * 3, markevery=[1], **look))
            self._write(left + _KEY_WIDTH, level, text, va="center_baseline")
        return Bbox.from_extents(0, self._bottom, WIDTH, top)

    def _add_row(self, height: float, panels: Sequence[Panel], sides: list[Ticks]) -> None:
        margins = self._margins[: max(len(panels), self._columns)]
        shares = sum(panel.share for panel in panels) + len(margins) - len(panels)
        unit = (WIDTH - sum(margins) - _GAP * len(margins)) / shares
        titles = [fitted_text(one.title, unit * one.share + _GAP - _EDGE, 2) for one in panels]
        top = self._bottom - max(map(_text_height, titles)) - 0.07
        left, bottom, foot = 0.0, top - height, 0.0
        for panel, side, margin, title in zip(panels, sides, margins, titles, strict=False):
            panel.width, panel.height, panel.legend = unit * panel.share, height, self._legend
            self._write(left + margin, top + 0.06, title, va="bottom")
            self._write(left + _EDGE, top - height / 2, side.label, va="center", **_UPWARD)
            left += margin
            self._add_axes(panel, left, bottom)
            self._add_side(panel, left, bottom, side)
            foot = max(foot, self._add_foot(panel, left, bottom))
            left += panel.width + _GAP
        self._bottom = bottom - foot - 0.08

    def _add_axes(self, panel: Panel, left: float, bottom: float) -> None:
        axes = panel.axes = self.figure.add_axes((left, bottom, panel.width, panel.height))
        axes.set_axis_off()
        if panel.x.log:
            axes.set_xscale("log")
        if panel.y.log:
            axes.set_yscale("log")
        axes.set_xlim(panel.x.low, panel.x.high)
        axes.set_ylim(panel.y.low, panel.y.high)
        self._rule(
            panel, (left, bottom + panel.height), (left, bottom), (left + panel.width, bottom)
        )

    def _add_side(self, panel: Panel, left: float, bottom: float, ticks: Ticks) -> None:
        for place, text in zip(ticks.places, ticks.texts, strict=True):
            level = bottom + panel.height * panel.y.fraction(place)
            self._rule(panel, (left - _TICK, level), (left, level))
            self._write(
                left - 2 * _TICK, level, text, ha="right", va="center_baseline", color=SLATE
            )

    def _add_foot(self, panel: Panel, left: float, bottom: float) -> float:
        """Adds the ticks and label under a panel, and returns the height that they take."""
        ticks = panel.x.ticks(panel.width, upright=False)
        texts = [fitted_text(text, _NAME_WIDTH) for text in ticks.texts]
        widest = max(map(text_width, texts), default=0.0)
        turned = bool(panel.x.names) and widest + 0.04 > panel.width / len(texts)
        look = {"ha": "center", "va": "top", "color": SLATE, **(_UPWARD if turned else {})}
        for place, text in zip(ticks.places, texts, strict=True):
            along = panel.width * panel.x.fraction(place)
            self._rule(panel, (left + along, bottom), (left + along, bottom - _TICK))
            if turned or along + text_width(text) / 2 < panel.width + _GAP:
                self._write(left + along, bottom - 2 * _TICK, text, **look)
        depth = 0.1 + (widest + 0.04 if turned else LINE)
        label = fitted_text(ticks.label, panel.width + 2 * (_GAP - _EDGE), 3)
        self._write(left + panel.width / 2, bottom - depth, label, ha="center", va="top")
        return depth + _text_height(label)

    def _rule(self, panel: Panel, *corners: tuple[float, float]) -> None:
        if panel.framed:
            self._rules += [*corners, (np.nan, np.nan)]

    def _write(self, x: float, y: float, text: str, **look: Any) -> None:
        if text:
            self.figure.text(x, y, text, **look)


def columns_for(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


def _sides(row: Sequence[Panel], height: float) -> Iterator[tuple[Ticks, float]]:
    """The ticks and label left of each panel, and the margin that they need."""
    for before, y in pairwise([Scale("", 0, 0), *(panel.y for panel in row)]):
        ticks = y.ticks(height, upright=True)
        texts = ["" if y is before else fitted_text(text, _NAME_WIDTH) for text in ticks.texts]
        repeated = y is before or ticks.label == before.label
        label = "" if repeated else fitted_text(ticks.label, height + 0.1, 3)
        margin = _EDGE + _text_height(label) + max(map(text_width, texts), default=0.0) + 0.13
        yield Ticks(ticks.places, texts, label), margin if label or any(texts) else 0.08


def _text_height(text: str) -> float:
    return LINE * (text.count("\n") + 1) if text else 0.0
