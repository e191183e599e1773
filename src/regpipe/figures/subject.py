"""What is being drawn, and how its points are placed and told apart."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import getitem
from typing import Any

import numpy as np

from regpipe.figures.panel import DENSITY_POINTS, Panel, even_sample
from regpipe.figures.scales import Scale, log_scale, named_scale, scale_of
from regpipe.figures.shapes import VECTOR_POINTS
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import COLOURS, GREY, MARKERS, SLATE, dot, ring
from regpipe.figures.view import View, named_group
from regpipe.results import Picture
from regpipe.sketches import Sketches
from regpipe.tables.grids import Levels, layout, level_codes
from regpipe.types import Array, Columns, Flags, Indices, Measurements

Drawing = tuple[Sheet, str] | None  # with its caption; None where there is nothing to show


@dataclass(frozen=True)
class Series:
    """The points that share their levels, or their group."""

    name: str
    rows: Flags | slice
    colour: str
    marker: str


ALL_POINTS = Series("", slice(None), SLATE, "o")
_MEAN: dict[str, Any] = {
    "linestyle": "none",
    "marker": "_",
    "markersize": 10,
    "markeredgewidth": 1.6,
}
_NO_LOGARITHM = -2
_LIMITS = {
    -1: ("below this limit", "v"),
    1: ("above this limit", "^"),
    _NO_LOGARITHM: ("zero or less, off the axis", "v"),
}


@dataclass(frozen=True)
class Subject:
    measurements: Measurements
    view: View
    pictures: Mapping[str, tuple[Picture, ...]]
    sketches: Mapping[str, tuple[Sketches, ...]] = field(default_factory=dict)

    @cached_property
    def drawn(self) -> dict[str, Picture]:
        """The first picture of each fit that has one, in the config's order."""
        return {name: self.pictures[name][0] for name in self.view.fits if self.pictures.get(name)}

    @property
    def response(self) -> str:
        return self.label(self.measurements.response)

    @cached_property
    def _layout(self) -> tuple[str | None, Levels]:
        return layout(self.measurements)

    @property
    def along(self) -> str:
        """The predictor that curves run along."""
        return self._layout[0] or ""

    def label(self, name: str) -> str:
        return self.measurements.labels.get(name, name)

    def in_units(self, quantity: str) -> str:
        """With the unit of the response, if its label ends in one."""
        unit = re.search(r"(?<=[\w.]) (\([^()]+\)|\[[^][]+\])$", self.response)
        return quantity + (unit[0] if unit else "")

    def is_sound(self, name: str) -> Flags:
        """For each group, whether a summary across groups may use this fit of it."""
        rows = self.view.summarised
        sound = set(rows["group"].to_numpy()[rows["fit"].to_numpy() == name])
        return np.array([group in sound for group in self.measurements.groups])

    def size_of(self, group: str) -> int:
        return self.measurements.sizes[self.measurements.groups.index(group)]

    def x_scale(self, name: str, values: Array, error: Array | None = None) -> Scale:
        if name in self.measurements.rows.levels:
            return named_scale(self.label(name), self.measurements.rows.levels[name])
        if name in self.measurements.log_axes:
            return log_scale(self.label(name), values, control=True)
        return _data_scale(self.label(name), values, error)

    def y_scale(self, values: Array, error: Array | None = None) -> Scale:
        if self.measurements.response in self.measurements.log_axes:
            return log_scale(self.response, values, control=False)
        return _data_scale(self.response, values, error)

    def curve_scales(self, picture: Picture) -> tuple[Scale, Scale]:
        """Axes for curves through a picture's points. The data alone set them."""
        x = self.x_scale(self.along, picture.x[self.along], picture.x_error.get(self.along))
        return x, self.y_scale(picture.y, picture.y_error)

    def series(self, x: Columns) -> list[Series]:
        """The points by their levels."""
        levels = self._layout[1]
        codes = [level_codes(x[name], own) for name, own in levels.items()]
        return split(codes, [tuple(own) for own in levels.values()])

    def backdrop(self, panel: Panel, picture: Picture) -> None:
        """The points in grey, behind curves that are the figure's subject."""
        grey = [replace(ALL_POINTS, colour=GREY)]
        scatter(panel, picture.x[self.along], picture.y, grey, picture.limits)


def has_curves(picture: Picture) -> bool:
    """False with no predictor to run along, or more levels than the eye can tell apart."""
    return 0 < len(picture.bands) <= len(COLOURS)


def group_title(picture: Picture) -> str:
    return named_group(picture.group)


def mean_curve(picture: Picture, band: int = 0) -> Array:
    """The fitted curve, without the part of it that correlated errors explain."""
    return (picture.trends or picture.bands)[band].estimate


def split(codes: list[Indices], levels: list[tuple[str, ...]]) -> list[Series]:
    """A series for each combination of levels; all as one if those outnumber the colours."""
    shape = list(map(len, levels))
    if not levels or np.prod(shape, dtype=float) > 1e6:
        return [ALL_POINTS]
    joint = np.ravel_multi_index(codes, shape)
    if len(found := np.unique(joint)) > len(COLOURS):
        return [ALL_POINTS]
    series = []
    for code, colour, marker in zip(found, COLOURS, MARKERS, strict=False):
        name = ", ".join(map(getitem, levels, np.unravel_index(code, shape)))
        series.append(Series(name, joint == code, colour, marker))
    return series


def scatter(
    panel: Panel,
    x: Array,
    y: Array,
    series: list[Series],
    limits: Array | None = None,
    samples: Array | None = None,
) -> None:
    """A limit is an open triangle that points to where the truth lies."""
    if panel.x.names:  # spread sideways, so that equal values do not hide each other
        x = x + 0.36 * ((np.arange(len(x)) if samples is None else samples) * 0.618034 % 1 - 0.5)
    if panel.y.log and (y <= 0).any():
        limits = np.where(y <= 0, _NO_LOGARITHM, 0 if limits is None else limits)
    for one in series:
        rows = one.rows if limits is None else _on_side(one, limits, 0)
        if samples is None or len(x) > DENSITY_POINTS:
            panel.cloud(x[rows], y[rows], one.colour, one.marker)
        else:
            _readings(panel, x[rows], y[rows], samples[rows], one)
        panel.key(one.name, **dot(one.colour, one.marker, 5))
        for side, (label, marker) in _LIMITS.items():
            if limits is not None and (own := _on_side(one, limits, side)).size:
                own = own[even_sample(len(own), DENSITY_POINTS)]
                panel.points(
                    x[own], y[own], clip_on=side != _NO_LOGARITHM, **ring(one.colour, marker, 4.5)
                )
                panel.key(label, **ring(SLATE, marker, 4.5))


def _on_side(series: Series, limits: Array, side: int) -> Indices:
    rows = np.arange(len(limits))[series.rows]
    return rows[limits[rows] == side]


def _readings(panel: Panel, x: Array, y: Array, samples: Array, series: Series) -> None:
    """Light points, joined within each sample, and the mean of those that share their x."""
    order = np.lexsort((y, x, samples))
    x, y, first = x[order], y[order], np.diff(samples[order], prepend=np.nan) != 0
    across, up = (np.insert(values, np.flatnonzero(first), np.nan) for values in (x, y))
    light = dot(series.colour, series.marker, 3.4)
    light |= {"linestyle": "-", "linewidth": 0.7, "alpha": 0.5}
    panel.points(across, up, **light)
    panel.key("readings of a sample", **light | {"color": SLATE, "marker": "o"})
    starts = np.flatnonzero(first | (np.diff(x, prepend=np.nan) != 0))
    counts = np.diff(starts, append=len(x))
    if (several := counts > 1).any():
        means = np.add.reduceat(y, starts) / counts
        panel.points(x[starts][several], means[several], color=series.colour, **_MEAN)
        panel.key("their mean", color=SLATE, **_MEAN)


def error_bars(
    panel: Panel,
    x: Array,
    y: Array,
    x_error: Array | None,
    y_error: Array | None,
    limits: Array | None,
) -> None:
    if len(y) > VECTOR_POINTS:  # they would merge into a smear
        return
    if y_error is not None:
        y_error = y_error if limits is None else y_error * (limits == 0)
        panel.segments((x, x), (y - y_error, y + y_error), color=GREY)
    if x_error is not None:
        x_error = x_error * (x != 0) if panel.x.zero else x_error
        panel.segments((x - x_error, x + x_error), (y, y), color=GREY)


def _data_scale(label: str, values: Array, error: Array | None) -> Scale:
    if error is None or len(values) > VECTOR_POINTS:
        return scale_of(label, values)
    bar = np.minimum(error, np.ptp(values) / 2) if np.ptp(values) else error
    return scale_of(label, values - bar, values + bar)
