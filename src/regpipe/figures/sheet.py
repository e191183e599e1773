"""Lays out panels and a legend, in inches.

matplotlib's own layout engines draw a figure twice. Here the margins follow from the ticks and
labels, which are known before anything is drawn.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedFormatter, FixedLocator, NullLocator

from regpipe.figures.scales import Scale, Ticks
from regpipe.figures.style import FONT_SIZE, LINE, fitted_text, text_width

WIDTH = 5.8  # narrow enough for 10-point type to be read on a phone
_EDGE = 0.06
_GAP = 0.16  # right of a panel, and between rows
_NAME_WIDTH = 1.25  # of a level, group or parameter at a tick
_KEY_WIDTH = 0.34  # of a legend's sample of a line or marker


@dataclass
class Panel:
    x: Scale
    y: Scale
    title: str = ""
    share: float = 1.0  # of its row's width
    y_ticks: bool = True  # false where the panel to its left shows the same


@dataclass(frozen=True)
class Plot:
    """A panel that is ready to be drawn in."""

    axes: Axes
    x: Scale
    y: Scale
    width: float
    height: float


class Sheet:
    """One figure: rows of panels, each row with its height, under a legend."""

    def __init__(self, *rows: tuple[float, Sequence[Panel | None]]) -> None:
        self.figure = Figure()
        self.plots: list[Plot] = []
        self._corners: list[tuple[float, float]] = []  # from the left and from the top
        self._texts: list[tuple[float, float, str, dict[str, Any]]] = []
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
        for plot, (left, down) in zip(self.plots, self._corners, strict=True):
            bottom = 1 - (top + down + plot.height) / height
            plot.axes.set_position((left / WIDTH, bottom, plot.width / WIDTH, plot.height / height))
        for left, down, text, look in self._texts:
            self.figure.text(left / WIDTH, 1 - (top + down) / height, text, **look)
        for (left, down, text), look in zip(legend, self._keys.values(), strict=True):
            across = [(left + step) / WIDTH for step in (0.02, 0.15, 0.28)]
            level = 1 - down / height
            self.figure.add_artist(Line2D(across, [level] * 3, markevery=[1], **look))
            self.figure.text((left + _KEY_WIDTH) / WIDTH, level, text, va="center_baseline")
        return self.figure

    def _legend_places(self) -> list[tuple[float, float, str]]:
        start = min(self._corners[0][0], 0.7)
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
                plot = Plot(
                    self.figure.add_axes((0, 0, 1, 1)), panel.x, panel.y, unit * share, height
                )
                self.plots.append(plot)
                self._corners.append((left + margin, top))
                self._write(left + margin, top - 0.06, title, va="bottom")
                self._write(
                    left + _EDGE, top + height / 2, side.label, rotation=90, ha="left", va="center"
                )
                _set_axes(plot, side)
                foot = max(foot, self._add_foot(plot, left + margin, top + height))
            left += margin + unit * share + _GAP
        self._height = top + height + foot + 0.08

    def _add_foot(self, plot: Plot, left: float, down: float) -> float:
        """Sets the ticks and label under a panel, and returns the height that they take."""
        ticks = plot.x.ticks(plot.width, upright=False)
        texts, depth = ticks.texts, LINE
        if plot.x.names:
            texts = [fitted_text(text, _NAME_WIDTH) for text in texts]
            widest = max(map(text_width, texts))
            if widest + 0.04 > plot.width / len(texts):
                plot.axes.tick_params(axis="x", labelrotation=90)
                depth = widest + 0.04
        else:
            texts = [
                text if left + _along(plot, place) + text_width(text) / 2 < WIDTH else ""
                for place, text in zip(ticks.places, texts, strict=True)
            ]
        _set_ticks(plot.axes.xaxis, ticks.places, texts)
        label = fitted_text(ticks.label, plot.width + 2 * (_GAP - _EDGE), 3)
        self._write(left + plot.width / 2, down + depth + 0.1, label, ha="center", va="top")
        return depth + 0.1 + _text_height(label)

    def _write(self, left: float, down: float, text: str, **look: Any) -> None:
        if text:
            centred = {"multialignment": "center"} if "rotation" in look else {}
            self._texts.append((left, down, text, {"fontsize": FONT_SIZE, **look, **centred}))


def _side(panel: Panel | None, height: float) -> tuple[Ticks, float]:
    """The ticks and label left of a panel, and the margin that they need."""
    if panel is None:
        return Ticks([], [], ""), 0.0
    ticks = panel.y.ticks(height, upright=True)
    if not panel.y_ticks:
        return Ticks(ticks.places, [""] * len(ticks.places), ""), 0.05
    texts = [fitted_text(text, _NAME_WIDTH) for text in ticks.texts]
    label = fitted_text(ticks.label, height + 0.1, 3)
    margin = _EDGE + _text_height(label) + max(map(text_width, texts), default=0.0) + 0.13
    return Ticks(ticks.places, texts, label), margin


def _set_axes(plot: Plot, side: Ticks) -> None:
    axes = plot.axes
    if plot.x.log:
        axes.set_xscale("log")
    if plot.y.log:
        axes.set_yscale("log")
    axes.set_xlim(plot.x.low, plot.x.high)
    axes.set_ylim(plot.y.low, plot.y.high)
    axes.patch.set_visible(False)
    _set_ticks(axes.yaxis, side.places, side.texts)


def _set_ticks(axis: Any, places: list[float], texts: list[str]) -> None:
    axis.set_major_locator(FixedLocator(places))
    axis.set_major_formatter(FixedFormatter(texts))
    axis.set_minor_locator(NullLocator())
    axis.set_label_coords(0, 0)  # or matplotlib measures every tick to place its own, empty label


def _along(plot: Plot, place: float) -> float:
    low, here, high = plot.axes.xaxis.get_transform().transform([plot.x.low, place, plot.x.high])
    return float(plot.width * (here - low) / (high - low))


def _text_height(text: str) -> float:
    return LINE * (text.count("\n") + 1) if text else 0.0
