"""The display list: all that a figure consists of, laid out and ready for any file format.

Places are in inches on the sheet, with y upward. Line widths, dashes and sizes are in points.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regpipe.figures.style import FONT_SIZE, INK
from regpipe.types import Array

VECTOR_POINTS = 300  # more markers are written as a bitmap, which keeps the files small
GAP = np.full((1, 2), np.nan)

_DASHES = {"-": (), "--": (3.7, 1.6), ":": (1, 1.65)}  # in line widths
_PITCH = 1.2  # from one baseline to the next, in ems
# How far the first baseline lies below the anchor: in ems, and in shares of the further lines.
_DROPS = {"top": (0.76, 0.0), "center": (0.35, -0.5), "bottom": (-0.24, -1.0)}


class Box(NamedTuple):
    left: float
    bottom: float
    width: float
    height: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Shape:
    layer: float = 0  # within a panel, higher layers are drawn later
    clip: Box | None = None


@dataclass(frozen=True, eq=False)
class Line(Shape):
    xy: Array  # (n, 2); NaN leaves a gap
    colour: str
    alpha: float
    width: float
    dashes: tuple[float, ...]
    square_ends: bool


@dataclass(frozen=True, eq=False)
class Area(Shape):
    xy: Array  # (n, 2): closed rings, with NaN between them. A hole runs the other way round.
    colour: str
    alpha: float = 1.0
    edge: float = 0.0  # the width of an outline in the same colour
    edge_alpha: float = 1.0
    stacked: bool = False  # each ring is painted alone, so that overlaps are darker


@dataclass(frozen=True, eq=False)
class Markers(Shape):
    xy: Array  # (n, 2)
    colour: str
    alpha: float
    marker: str  # "o", or a key of `style.OUTLINES`
    size: float
    edge: float  # the width of an open marker's line; 0 for a filled one


@dataclass(frozen=True, eq=False)
class Text(Shape):
    """One line, anchored on its baseline."""

    x: float
    y: float
    text: str
    colour: str
    size: float
    align: str  # "left", "center" or "right"
    upward: bool


@dataclass(frozen=True, eq=False)
class Image(Shape):
    box: Box
    pixels: NDArray[np.uint8]  # (rows, columns), the top row first: indices into the palette
    palette: NDArray[np.uint8]  # (colours, 4), RGBA


@dataclass(frozen=True)
class Page:
    box: Box
    shapes: list[Shape]  # in the order of painting


def plotted(
    xy: Array,
    clip: Box | None = None,
    *,
    color: str,
    alpha: float = 1.0,
    linewidth: float = 1.6,
    linestyle: str | tuple[float, ...] = "-",
    square_ends: bool = True,
    marker: str = "",
    markersize: float = 0.0,
    markeredgewidth: float = 0.0,
    zorder: float = 0,
    clip_on: bool = True,
) -> list[Shape]:
    """A line through the places, markers on them, or both. The keywords are called a look."""
    shapes: list[Shape] = []
    clip = clip if clip_on else None
    if linestyle != "none":
        pattern = _DASHES[linestyle] if isinstance(linestyle, str) else linestyle
        dashes = tuple(linewidth * length for length in pattern)
        square = square_ends and not dashes
        shapes.append(Line(xy, color, alpha, linewidth, dashes, square, layer=zorder, clip=clip))
    if marker and len(xy := xy[np.isfinite(xy).all(axis=1)]):
        size, edge = markersize, markeredgewidth
        shapes.append(Markers(xy, color, alpha, marker, size, edge, layer=zorder, clip=clip))
    return shapes


def written(
    x: float,
    y: float,
    text: str,
    align: str = "left",
    valign: str = "center",
    *,
    upward: bool = False,
    colour: str = INK,
    size: float = FONT_SIZE,
) -> list[Shape]:
    """The lines of a text. Both alignments are as its reader sees them, even if it runs upward."""
    lines, shapes = text.split("\n") if text else [], list[Shape]()
    ems, share = _DROPS[valign]
    for index, line in enumerate(lines):
        drop = (ems + _PITCH * (index + share * (len(lines) - 1))) * size / 72
        across, up = (x + drop, y) if upward else (x, y - drop)
        shapes.append(Text(across, up, line, colour, size, align, upward, layer=6))
    return shapes
