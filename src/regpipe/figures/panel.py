"""One pair of axes, and what goes inside it: points, bars, curves and bands."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike

from regpipe.figures.scales import ZERO_AT, ZERO_HALF_WIDTH, Scale
from regpipe.figures.style import GREY, GUIDE, SLATE, dot
from regpipe.types import Array, Indices

VECTOR_POINTS = 300  # more are drawn as a bitmap, which keeps the report small
DENSITY_POINTS = 4_000

_SHADES = LinearSegmentedColormap.from_list("density", ["#dde2e7", SLATE])


@dataclass
class Panel:
    """It can be drawn in once it is on a sheet. A mark with a `key` enters the legend."""

    x: Scale
    y: Scale
    title: str = ""
    share: float = 1.0  # of its row's width
    framed: bool = True
    axes: Axes = field(init=False)
    width: float = field(init=False)  # in inches
    height: float = field(init=False)
    legend: dict[str, dict[str, Any]] = field(init=False)  # the whole sheet's
    densities: list[tuple[Array, Array]] = field(default_factory=list)  # points drawn as cells
    labels: list[tuple[Array, Array]] = field(default_factory=list)  # middle and half size, inches

    def key(self, label: str, **look: Any) -> None:
        """Adds an entry to the legend; `look` is that of a Line2D."""
        if label:
            self.legend.setdefault(label, look)

    def points(self, x: Array, y: Array, key: str = "", **look: Any) -> None:
        x, y = self.x.place(x), self.y.place(y)
        self.axes.plot(x, y, rasterized=len(x) > VECTOR_POINTS, **{"zorder": 3, **look})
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
        self.axes.plot(across, up, **{"zorder": 4, **look})
        self.key(key, **look)

    def level_line(self, y: float, key: str = "", **look: Any) -> None:
        self.curve([self.x.low, self.x.high], [y, y], key, **(GUIDE | look))

    def segments(self, x: tuple[Any, Any], y: tuple[Any, Any], **look: Any) -> None:
        """Straight lines from (x[0], y[0]) to (x[1], y[1]), as one path."""
        gaps = np.full(len(x[0]), np.nan)
        look = {"linewidth": 0.8, "solid_capstyle": "butt", "zorder": 2, **look}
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
        self.densities.append((x, y))
        across, up = int(24 * self.width), int(24 * self.height)
        column, row = np.floor(self.x.fraction(x) * across), np.floor(self.y.fraction(y) * up)
        inside = (column >= 0) & (column < across) & (row >= 0) & (row < up)
        cells = (row * across + column)[inside].astype(np.intp)
        counts = np.bincount(cells, minlength=across * up).reshape(up, across)
        self.axes.imshow(
            np.ma.masked_equal(np.sqrt(counts), 0),
            cmap=_SHADES,
            vmin=0,
            origin="lower",
            extent=(0, 1, 0, 1),
            transform=self.axes.transAxes,
            aspect="auto",
            interpolation="none",
        )

    def shade(self, x: Array, lower: Array, upper: Array, colour: str, alpha: float) -> bool:
        """Fills between two curves. Returns whether there was anything to fill."""
        if not (np.isfinite(lower) & np.isfinite(upper)).any():
            return False
        kept = np.union1d(even_sample(len(x), int(30 * self.width)), [min(1, len(x) - 1)])
        x, lower, upper = self._broken(x[kept], lower[kept], upper[kept])
        lower, upper = self.y.confine(lower), self.y.confine(upper)
        self.axes.fill_between(x, lower, upper, color=colour, alpha=alpha, linewidth=0)
        return True


def even_sample(count: int, most: int) -> Indices:
    """At most `most` of range(count), evenly spaced, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
