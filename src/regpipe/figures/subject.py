"""What is being drawn, and how its points are placed and told apart."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import getitem

import numpy as np

from regpipe.figures.panel import VECTOR_POINTS, Panel
from regpipe.figures.scales import Scale, named_scale, scale_of, spans_decades
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import COLOURS, GREY, MARKERS, SLATE, dot
from regpipe.figures.view import View
from regpipe.results import Picture
from regpipe.types import Array, Columns, Flags, Indices, Measurements

Drawing = tuple[Sheet, str] | None  # with its caption; None where there is nothing to show


@dataclass(frozen=True)
class Series:
    """The points that share their levels, or their group."""

    name: str
    rows: Flags | slice
    colour: str
    marker: str


_ALL_POINTS = Series("", slice(None), SLATE, "o")


@dataclass(frozen=True)
class Subject:
    measurements: Measurements
    view: View
    pictures: Mapping[str, tuple[Picture, ...]]

    @cached_property
    def drawn(self) -> dict[str, Picture]:
        """The first picture of each fit that has one, in the config's order."""
        return {name: self.pictures[name][0] for name in self.view.fits if self.pictures.get(name)}

    @property
    def response(self) -> str:
        return self.label(self.measurements.response)

    @property
    def along(self) -> str:
        """The predictor that curves run along."""
        return self.measurements.rows.numeric[0]

    def label(self, name: str) -> str:
        return self.measurements.labels.get(name, name)

    def x_scale(self, name: str, values: Array, error: Array | None = None) -> Scale:
        if name in self.measurements.rows.levels:
            return named_scale(self.label(name), self.measurements.rows.levels[name])
        return _data_scale(self.label(name), values, error)

    def y_scale(self, values: Array, error: Array | None = None) -> Scale:
        return _data_scale(self.response, values, error)

    def curve_scales(self, picture: Picture) -> tuple[Scale, Scale]:
        """Axes for curves through a picture's points. The data alone set them."""
        x = self.x_scale(self.along, picture.x[self.along], picture.x_error.get(self.along))
        return x, self.y_scale(picture.y, picture.y_error)

    def series(self, x: Columns) -> list[Series]:
        """The points by their levels."""
        levels = self.measurements.rows.levels
        return split([x[name].astype(np.intp) for name in levels], list(levels.values()))

    def backdrop(self, panel: Panel, picture: Picture) -> None:
        """The points in grey, behind curves that are the figure's subject."""
        panel.cloud(picture.x[self.along], picture.y, GREY)


def has_curves(picture: Picture) -> bool:
    """False with several numeric predictors, or more levels than the eye can tell apart."""
    return 0 < len(picture.bands) <= len(COLOURS)


def mean_curve(picture: Picture, band: int = 0) -> Array:
    """The fitted curve, without the part of it that correlated errors explain."""
    return picture.bands[band].estimate if picture.trend is None else picture.trend


def split(codes: list[Indices], levels: list[tuple[str, ...]]) -> list[Series]:
    """A series for each combination of levels; all as one if those outnumber the colours."""
    shape = list(map(len, levels))
    if not levels or np.prod(shape, dtype=float) > 1e6:
        return [_ALL_POINTS]
    joint = np.ravel_multi_index(codes, shape)
    if len(found := np.unique(joint)) > len(COLOURS):
        return [_ALL_POINTS]
    series = []
    for code, colour, marker in zip(found, COLOURS, MARKERS, strict=False):
        name = ", ".join(map(getitem, levels, np.unravel_index(code, shape)))
        series.append(Series(name, joint == code, colour, marker))
    return series


def scatter(panel: Panel, x: Array, y: Array, series: list[Series]) -> None:
    if panel.x.names:  # spread sideways, so that equal values do not hide each other
        x = x + 0.36 * (np.arange(len(x)) * 0.618034 % 1 - 0.5)
    for one in series:
        panel.cloud(x[one.rows], y[one.rows], one.colour, one.marker)
        panel.key(one.name, **dot(one.colour, one.marker, 5))


def error_bars(
    panel: Panel, x: Array, y: Array, x_error: Array | None, y_error: Array | None
) -> None:
    if len(y) > VECTOR_POINTS:  # they would merge into a smear
        return
    if y_error is not None:
        panel.segments((x, x), (y - y_error, y + y_error), color=GREY)
    if x_error is not None:
        panel.segments((x - x_error, x + x_error), (y, y), color=GREY)


def _data_scale(label: str, values: Array, error: Array | None) -> Scale:
    if spans_decades(values):
        return scale_of(label, values, log=True)
    if error is None or len(values) > VECTOR_POINTS:
        return scale_of(label, values)
    bar = np.minimum(error, np.ptp(values) / 2) if np.ptp(values) else error
    return scale_of(label, values - bar, values + bar)
