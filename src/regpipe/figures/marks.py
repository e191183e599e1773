"""What goes inside a panel: points, bars, curves and bands."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike

from regpipe.figures.sheet import Plot
from regpipe.figures.style import GREY, INK, SLATE
from regpipe.types import Array, Indices

VECTOR_POINTS = 300  # more are drawn as a bitmap, which keeps the report small
DENSITY_POINTS = 4_000

TRUTH: dict[str, Any] = {"color": INK, "linestyle": (0, (4, 2)), "linewidth": 1.1}
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1}

_SHADES = LinearSegmentedColormap.from_list("density", ["#dde2e7", SLATE])


def dot(colour: str = SLATE, marker: str = "o", size: float = 4.0) -> dict[str, Any]:
    return {
        "linestyle": "none",
        "marker": marker,
        "markersize": size,
        "color": colour,
        "markeredgewidth": 0,
    }


def ring(colour: str, marker: str = "o", size: float = 8.0) -> dict[str, Any]:
    return dot(colour, marker, size) | {"markerfacecolor": "none", "markeredgewidth": 1.1}


def swatch(colour: str, alpha: float) -> dict[str, Any]:
    return {"color": colour, "alpha": alpha, "linewidth": 8, "solid_capstyle": "butt"}


def points(plot: Plot, x: Array, y: Array, look: dict[str, Any]) -> None:
    plot.axes.plot(x, y, rasterized=len(x) > VECTOR_POINTS, **{"zorder": 3, **look})


def cloud(plot: Plot, x: Array, y: Array, colour: str = SLATE, marker: str = "o") -> None:
    """Points that shrink as they grow many, and in the end turn into a density."""
    if len(x) > DENSITY_POINTS and colour in (SLATE, GREY):
        _density(plot, x, y)
        return
    size = float(np.clip(5.5 * (len(x) / plot.width + 1) ** -0.13, 1.8, 4.4))
    alpha = 0.85 if len(x) <= VECTOR_POINTS else 0.55
    points(plot, x, y, dot(colour, marker, size) | {"alpha": alpha})


def _density(plot: Plot, x: Array, y: Array) -> None:
    across, up = int(24 * plot.width), int(24 * plot.height)
    column, row = np.floor(plot.x.fraction(x) * across), np.floor(plot.y.fraction(y) * up)
    inside = (column >= 0) & (column < across) & (row >= 0) & (row < up)
    cells = (row * across + column)[inside].astype(np.intp)
    counts = np.bincount(cells, minlength=across * up).reshape(up, across)
    plot.axes.imshow(
        np.ma.masked_equal(np.sqrt(counts), 0),
        cmap=_SHADES,
        vmin=0,
        origin="lower",
        extent=(0, 1, 0, 1),
        transform=plot.axes.transAxes,
        aspect="auto",
        interpolation="none",
    )


def segments(plot: Plot, x: tuple[Any, Any], y: tuple[Any, Any], **look: Any) -> None:
    """Straight lines from (x[0], y[0]) to (x[1], y[1]), as one path."""
    x0, x1, y0, y1 = np.broadcast_arrays(*x, *y)
    gaps = np.full(x0.shape, np.nan)
    curve(
        plot,
        np.column_stack([x0, x1, gaps]).ravel(),
        np.column_stack([y0, y1, gaps]).ravel(),
        **{"linewidth": 0.8, "solid_capstyle": "butt", "zorder": 2, **look},
    )


def curve(plot: Plot, x: ArrayLike, y: ArrayLike, **look: Any) -> None:
    across = np.asarray(x) if plot.x.names else plot.x.confine(x)
    up = np.asarray(y) if plot.y.names else plot.y.confine(y)
    plot.axes.plot(across, up, **{"zorder": 4, **look})


def shade(plot: Plot, x: Array, lower: Array, upper: Array, colour: str, alpha: float) -> bool:
    """Fills between two curves. Returns whether there was anything to fill."""
    if not (np.isfinite(lower) & np.isfinite(upper)).any():
        return False
    kept = even_sample(len(x), 120)
    lower, upper = plot.y.confine(lower[kept]), plot.y.confine(upper[kept])
    plot.axes.fill_between(x[kept], lower, upper, color=colour, alpha=alpha, linewidth=0)
    return True


def level_line(plot: Plot, y: float, **look: Any) -> None:
    curve(plot, [plot.x.low, plot.x.high], [y, y], **(GUIDE | look))


def even_sample(count: int, most: int) -> Indices:
    """At most `most` of range(count), evenly spaced, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
