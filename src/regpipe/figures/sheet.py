"""Lays out panels and a legend, in inches.

The margins follow from the labels before anything is drawn, and all ticks are one path.
Places are measured from the top left of the panels, so the legend has a positive y.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from regpipe.figures.panel import Panel
from regpipe.figures.scales import BREAK_AT, Scale, Ticks
from regpipe.figures.shapes import Box, Page, Shape, plotted, written
from regpipe.figures.style import GREY, LINE, NAME_WIDTH, SLATE, text_height, text_width, wrapped

WIDTH = 5.8  # narrow enough for its type to be read on a phone
_EDGE = 0.06
_GAP = 0.16  # right of a panel
_BARE = 0.2  # left of a panel with no labels at its side, for half of its first tick label
_TICK = 0.04
_MOST_NAMES = 30  # down an axis that grows to hold them all
_KEY_WIDTH = 0.34  # of a legend's sample of a line or marker


class Sheet:
    """One figure: rows of panels, each row with its height, under a legend.

    A panel does not repeat the y axis, or the label, of the panel to its left.
    A row of fewer panels than `columns` leaves the rest empty.
    """

    def __init__(
        self, *rows: tuple[float, Sequence[Panel]], columns: int = 1, width: float = WIDTH
    ) -> None:
        self.panels = [panel for _, panels in rows for panel in panels]
        self._legend: dict[str, dict[str, Any]] = {}
        self._rules: list[tuple[float, float]] = []
        self._texts: list[Shape] = []
        self._bottom, self._columns, self._width = -_EDGE, columns, width
        rows = tuple((max(height, *map(_least_height, panels)), panels) for height, panels in rows)
        sides = [list(_sides(panels, height)) for height, panels in rows]
        widths = zip_longest(*([margin for _, margin in row] for row in sides), fillvalue=0.0)
        self._margins = list(map(max, widths))  # left of each column
        for (height, panels), row in zip(rows, sides, strict=True):
            self._add_row(height, panels, [ticks for ticks, _ in row])

    @classmethod
    def grid(cls, panels: Sequence[Panel], height: float) -> "Sheet":
        columns = columns_for(len(panels))
        rows = ((height, panels[at : at + columns]) for at in range(0, len(panels), columns))
        return cls(*rows, columns=columns)

    def finish(self) -> Page:
        """The display list: the axes, what is in the panels, the labels and the legend."""
        shapes = plotted(np.reshape(self._rules, (-1, 2)), color=GREY, linewidth=0.7)
        for panel in self.panels:
            shapes += sorted(panel.shapes, key=lambda shape: shape.layer)
        legend, top = self._legend_shapes()
        box = Box(0, self._bottom, self._width, top - self._bottom)
        return Page(box, shapes + self._texts + legend)

    def _legend_shapes(self) -> tuple[list[Shape], float]:
        """With the height that they take."""
        shapes: list[Shape] = []
        start = min(self._margins[0], 0.6)
        room = self._width - start - _EDGE
        texts = [wrapped(label, room - _KEY_WIDTH - _GAP) for label in self._legend]
        lefts, downs, depth = _legend_places(texts, room)
        top = _EDGE + depth + 0.4 * LINE if texts else 0.0
        for left, down, text, look in zip(lefts, downs, texts, self._legend.values(), strict=True):
            level = top - _EDGE - down - text_height(text) / 2
            sample = np.array([(start + left + along, level) for along in (0.02, 0.15, 0.28)])
            line: dict[str, Any] = look | {"marker": ""}
            marker: dict[str, Any] = look | {"linestyle": "none"}
            shapes += plotted(sample[::2], **line) + plotted(sample[1:2], **marker)
            shapes += written(start + left + _KEY_WIDTH, level, text)
        return shapes, top

    def _add_row(self, height: float, panels: Sequence[Panel], sides: list[Ticks]) -> None:
        margins = self._margins[: max(len(panels), self._columns)]
        shares = sum(panel.share for panel in panels) + len(margins) - len(panels)
        unit = (self._width - sum(margins) - _GAP * len(margins)) / shares
        titles = [wrapped(one.title, unit * one.share + _GAP - _EDGE) for one in panels]
        top = self._bottom - max(map(text_height, titles)) - 0.07
        left, bottom, foot = 0.0, top - height, 0.0
        for panel, side, margin, title in zip(panels, sides, margins, titles, strict=False):
            self._write(left + margin, top + 0.06, title, "left", "bottom")
            self._write(left + _EDGE, top - height / 2, side.label, "center", "top", upward=True)
            left += margin
            panel.box, panel.legend = Box(left, bottom, unit * panel.share, height), self._legend
            self._add_axes(panel, left, bottom)
            self._add_side(panel, left, bottom, side)
            foot = max(foot, self._add_foot(panel, left, bottom, margin))
            left += panel.width + _GAP
        self._bottom = bottom - foot - 0.08

    def _add_axes(self, panel: Panel, left: float, bottom: float) -> None:
        corners = (left, bottom + panel.height), (left, bottom)
        if not panel.x.zero:
            self._rule(panel, *corners, (left + panel.width, bottom))
            return
        before, after = (left + BREAK_AT * panel.width + side for side in (-0.025, 0.025))
        self._rule(panel, *corners, (before, bottom))
        self._rule(panel, (after, bottom), (left + panel.width, bottom))
        for end in (before, after):
            self._rule(panel, (end - 0.02, bottom - 0.05), (end + 0.02, bottom + 0.05))

    def _add_side(self, panel: Panel, left: float, bottom: float, ticks: Ticks) -> None:
        levels = _along(panel.y, ticks.places, panel.height, bottom)
        for level, text in zip(levels, ticks.texts, strict=True):
            self._rule(panel, (left - _TICK, level), (left, level))
            self._write(left - 2 * _TICK, level, text, "right", colour=SLATE)
        for level in _along(panel.y, panel.y.minor_ticks(panel.height), panel.height, bottom):
            self._rule(panel, (left - _TICK / 2, level), (left, level))

    def _add_foot(self, panel: Panel, left: float, bottom: float, margin: float) -> float:
        """Adds the ticks and label under a panel, and returns the height that they take."""
        ticks = panel.x.ticks(panel.width, upright=False)
        texts, turned = ticks.texts, False
        if panel.x.names:
            room = min(panel.width / len(texts), NAME_WIDTH) - 0.04
            words = (word for text in texts for word in text.split())
            thinned = len(texts) < len(panel.x.names)
            turned = thinned or max(map(text_width, words), default=0.0) > room
            texts = [wrapped(text, NAME_WIDTH if turned else room) for text in texts]
        align = ("right", "center") if turned else ("center", "top")
        for along, text in zip(_along(panel.x, ticks.places, panel.width), texts, strict=True):
            self._rule(panel, (left + along, bottom), (left + along, bottom - _TICK))
            # A label that would overhang is left out, or moved in where there are too few to spare.
            half = 0 if turned else text_width(text) / 2
            place = min(max(along, half - margin), panel.width + _GAP - half)
            if place == along or len(texts) <= 3:
                self._write(
                    left + place, bottom - 2 * _TICK, text, *align, upward=turned, colour=SLATE
                )
        for along in _along(panel.x, panel.x.minor_ticks(panel.width), panel.width, left):
            self._rule(panel, (along, bottom), (along, bottom - _TICK / 2))
        extent = max(map(text_width if turned else text_height, texts), default=0.0)
        depth = 0.1 + extent + 0.04 * turned
        label = wrapped(ticks.label, panel.width + 2 * (_GAP - _EDGE))
        self._write(left + panel.width / 2, bottom - depth, label, "center", "top")
        return depth + text_height(label)

    def _rule(self, panel: Panel, *corners: tuple[float, float]) -> None:
        if panel.framed:
            self._rules += [*corners, (np.nan, np.nan)]

    def _write(self, x: float, y: float, text: str, *align: str, **look: Any) -> None:
        self._texts += written(x, y, text, *align, **look)


def columns_for(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


def _along(scale: Scale, values: list[float], length: float, start: float = 0.0) -> list[float]:
    return (start + length * scale.fraction(np.array(values))).tolist() if values else []


def _sides(row: Sequence[Panel], height: float) -> Iterator[tuple[Ticks, float]]:
    """The ticks and label left of each panel, and the margin that they need."""
    for before, y in pairwise([Scale("", 0, 0), *(panel.y for panel in row)]):
        ticks = y.ticks(height, upright=True)
        texts = ["" if y is before else wrapped(text, NAME_WIDTH) for text in ticks.texts]
        repeated = y is before or ticks.label == before.label
        label = "" if repeated else wrapped(ticks.label, height + 0.1)
        margin = _EDGE + text_height(label) + max(map(text_width, texts), default=0.0) + 0.13
        yield Ticks(ticks.places, texts, label), margin if label or any(texts) else _BARE


def _least_height(panel: Panel) -> float:
    """What the names at its side need, and its label in about three lines."""
    names = panel.y.names
    stacked = min(len(names), _MOST_NAMES) * panel.y.name_pitch if names else 0.0
    return max(stacked, min(text_width(panel.y.label) / 2.6, 4.0))


def _legend_places(texts: list[str], room: float) -> tuple[list[float], list[float], float]:
    """How far right and down each entry starts, in as many columns as fit; and their depth."""
    widths = [_KEY_WIDTH + text_width(text) + 0.14 for text in texts]
    count, columns = 1, [0.0]
    for count in range(len(texts), 0, -1):
        columns = [max(widths[column::count]) for column in range(count)]
        if sum(columns) - 0.14 <= room:
            break
    rows = [texts[at : at + count] for at in range(0, len(texts), count)]
    heights = [max(map(text_height, row)) + 0.1 * LINE for row in rows]
    lefts = [sum(columns[: at % count]) for at in range(len(texts))]
    return lefts, [sum(heights[: at // count]) for at in range(len(texts))], sum(heights)
