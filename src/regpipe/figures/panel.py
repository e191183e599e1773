"""One pair of axes, and what goes inside it: points, bars, curves and bands."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regpipe.figures.scales import ZERO_AT, ZERO_HALF_WIDTH, Scale
from regpipe.figures.shapes import GAP, VECTOR_POINTS, Area, Box, Image, Shape, plotted, written
from regpipe.figures.style import GREY, GUIDE, INK, SLATE, dot, ramp
from regpipe.types import Array, Indices

DENSITY_POINTS = 4_000
LABEL_SIZE = 10  # points, of text inside a panel

_SHADES = 63
_DENSITY_PALETTE = np.vstack(
    [np.zeros(4), np.c_[ramp(["#dde2e7", SLATE], np.linspace(0, 1, _SHADES)), [255] * _SHADES]]
).astype(np.uint8)
_FARTHEST = 20  # panels from the panel, which renderers can cope with


@dataclass
class Panel:
    """It can be drawn in once it is on a sheet. A mark with a `key` enters the legend."""

    x: Scale
    y: Scale
    title: str = ""
    share: float = 1.0  # of its row's width
    framed: bool = True
    box: Box = field(init=False)
    legend: dict[str, dict[str, Any]] = field(init=False)  # the whole sheet's
    shapes: list[Shape] = field(default_factory=list)
    densities: list[Array] = field(default_factory=list)  # places of points drawn as cells
    labels: list[tuple[Array, Array]] = field(default_factory=list)  # middle and half size

    @property
    def width(self) -> float:
        return self.box.width

    @property
    def height(self) -> float:
        return self.box.height

    def places(self, x: ArrayLike, y: ArrayLike) -> Array:
        """Where values lie on the sheet, (n, 2)."""
        xy = np.column_stack([self.x.fraction(np.asarray(x)), self.y.fraction(np.asarray(y))])
        return xy.clip(-_FARTHEST, 1 + _FARTHEST) * self.box[2:] + self.box[:2]

    def key(self, label: str, **look: Any) -> None:
        """Adds an entry to the legend; `look` is as in `plotted`."""
        if label:
            self.legend.setdefault(label, look)

    def plot(self, xy: Array, **look: Any) -> None:
        """At places on the sheet, as in `fill` and `write`. Other methods take values."""
        self.shapes += plotted(xy, self.box, **look)

    def fill(self, rings: Sequence[Array], colour: str, alpha: float = 1.0, **look: Any) -> None:
        if len(rings):
            xy = np.concatenate([part for ring in rings for part in (ring, ring[:1], GAP)])
            self.shapes.append(Area(xy, colour, alpha, layer=1, clip=self.box, **look))

    def write(self, middle: Array, text: str, colour: str = INK) -> None:
        x, y = middle
        self.shapes += written(x, y, text, "center", colour=colour, size=LABEL_SIZE)

    def rectangle(self, x: Sequence[float], y: Sequence[float], *look: Any) -> None:
        """Between two values of each axis; `look` is a colour and perhaps an opacity."""
        self.fill([self.places([*x, x[1], x[0]], [y[0], y[0], y[1], y[1]])], *look)

    def points(self, x: Array, y: Array, key: str = "", **look: Any) -> None:
        xy = self.places(x, y)
        # A bitmap of the markers reaches as far as they do, so those far outside are left out.
        xy[(np.abs(xy - self.box[:2] - np.divide(self.box[2:], 2)) > self.box[2:]).any(1)] = np.nan
        self.plot(xy, **{"zorder": 3, **look})
        self.key(key, **look)

    def curve(self, x: ArrayLike, y: ArrayLike, key: str = "", **look: Any) -> None:
        self._line(*self._broken(np.asarray(x), np.asarray(y)), key=key, **look)

    def _broken(self, x: Array, *curves: Array) -> tuple[Array, ...]:
        """A first place at a zero control becomes a short level stretch, apart from the rest."""
        if not self.x.zero or x[0] != 0:
            return x, *curves
        ends = self.x.at(ZERO_AT + ZERO_HALF_WIDTH * np.array([-1, 1, 1]))
        return np.r_[ends, x[1:]], *(np.r_[y[0], y[0], np.nan, y[1:]] for y in curves)

    def _line(self, *xy: Array, key: str = "", **look: Any) -> None:
        x, y = xy
        across = np.asarray(x) if self.x.names else self.x.confine(x)
        up = np.asarray(y) if self.y.names else self.y.confine(y)
        self.plot(self.places(across, up), **{"zorder": 4, **look})
        self.key(key, **look)

    def level_line(self, y: float, key: str = "", **look: Any) -> None:
        self.curve([self.x.low, self.x.high], [y, y], key, **(GUIDE | look))

    def segments(self, x: tuple[Any, Any], y: tuple[Any, Any], **look: Any) -> None:
        """Straight lines from (x[0], y[0]) to (x[1], y[1]), as one path."""
        gaps = np.full(len(x[0]), np.nan)
        look = {"linewidth": 0.8, "square_ends": False, "zorder": 2, **look}
        self._line(np.column_stack([*x, gaps]).ravel(), np.column_stack([*y, gaps]).ravel(), **look)

    def cloud(self, x: Array, y: Array, colour: str = SLATE, marker: str = "o") -> None:
        """Points that shrink as they grow many, and in the end turn into a density."""
        if len(x) > DENSITY_POINTS and colour in (SLATE, GREY):
            self._density(x, y)
            return
        size = float(np.clip(5.5 * (len(x) / self.width + 1) ** -0.13, 1.8, 4.4))
        alpha = 0.85 if len(x) <= VECTOR_POINTS else 0.55
        self.points(x, y, alpha=alpha, **dot(colour, marker, size))

    def _density(self, x: Array, y: Array) -> None:
        self.densities.append(self.places(x, y))
        across, up = int(24 * self.width), int(24 * self.height)
        column, row = np.floor(self.x.fraction(x) * across), np.floor(self.y.fraction(y) * up)
        inside = (column >= 0) & (column < across) & (row >= 0) & (row < up)
        cells = (row * across + column)[inside].astype(np.intp)
        counts = np.bincount(cells, minlength=across * up).reshape(up, across)
        shades = np.ceil(_SHADES * np.sqrt(counts / max(counts.max(), 1))).astype(np.uint8)
        self.shapes.append(Image(self.box, shades[::-1], _DENSITY_PALETTE))

    def shade(self, x: Array, lower: Array, upper: Array, colour: str, alpha: float) -> bool:
        """Fills between two curves. Returns whether there was anything to fill."""
        if not (np.isfinite(lower) & np.isfinite(upper)).any():
            return False
        kept = np.union1d(even_sample(len(x), int(30 * self.width)), [min(1, len(x) - 1)])
        x, lower, upper = self._broken(x[kept], lower[kept], upper[kept])
        below, above = (self.places(x, self.y.confine(y)) for y in (lower, upper))
        known = np.isfinite(below + above).all(axis=1)
        runs = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2)
        self.fill([np.concatenate([below[a:b], above[a:b][::-1]]) for a, b in runs], colour, alpha)
        return True


def even_sample(count: int, most: int) -> Indices:
    """At most `most` of range(count), evenly spaced, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
