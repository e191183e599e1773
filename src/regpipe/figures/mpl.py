"""Writes a display list as PDF or PNG with matplotlib, whose import is slow."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.text import Text as Label
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox

from regpipe.figures.shapes import VECTOR_POINTS, Area, Image, Line, Markers, Page, Shape, Text
from regpipe.figures.style import FONTS, printable

_DOTS_PER_INCH = 300
# These files hold their glyphs, so they need an installed font for each script.
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Nirmala UI")
_SETTINGS: dict[Any, Any] = {
    "font.sans-serif": list(FONTS),
    "text.parse_math": False,
    "lines.scale_dashes": False,
    "pdf.fonttype": 42,
}
_UNDATED: dict[str, dict[str, Any]] = {
    "pdf": dict.fromkeys(["CreationDate", "Creator", "Producer"]),
    "png": {"Software": None},
}


def export(page: Page, extension: str) -> bytes:
    """The bytes depend on nothing but the list."""
    file = io.BytesIO()
    with _own_settings():
        figure = _figure(page)
        figure.savefig(file, format=extension, dpi=_DOTS_PER_INCH, metadata=_UNDATED[extension])
    return file.getvalue()


@contextmanager
def _own_settings() -> Iterator[None]:
    """Whatever the user's matplotlibrc says."""
    installed = {font.name for font in fontManager.ttflist}
    families = ["sans-serif", *(name for name in _OTHER_SCRIPTS if name in installed)]
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS | {"font.family": families})
        # The SVG keeps text as text, and its reader finds glyphs that these fonts lack.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not")
        yield


def _figure(page: Page) -> Figure:
    left, bottom, width, height = page.box
    figure = Figure(figsize=(width, height))
    shares = Affine2D().translate(-left, -bottom).scale(1 / width, 1 / height)
    inches = shares + figure.transFigure
    for order, shape in enumerate(page.shapes):
        if isinstance(shape, Image):
            place = Bbox.from_bounds(*shape.box).transformed(shares).bounds
            axes = figure.add_axes(place, zorder=order)
            axes.set_axis_off()
            axes.imshow(shape.palette[shape.pixels], aspect="auto", interpolation="none")
            continue
        artist = _artist(shape)
        artist.set(transform=inches, zorder=order)
        figure.add_artist(artist)
        if shape.clip:
            artist.set_clip_box(TransformedBbox(Bbox.from_bounds(*shape.clip), inches))
    return figure


def _artist(shape: Shape) -> Artist:
    match shape:
        case Line():
            return _line(shape)
        case Markers():
            return _markers(shape)
        case Area():
            return _area(shape)
    assert isinstance(shape, Text)
    look: dict[str, Any] = {"ha": shape.align, "rotation": 90 * shape.upward, "size": shape.size}
    text = printable(shape.text)
    return Label(shape.x, shape.y, text, color=shape.colour, rotation_mode="anchor", **look)


def _line(line: Line) -> Artist:
    return Line2D(
        line.xy[:, 0],
        line.xy[:, 1],
        color=line.colour,
        alpha=line.alpha,
        linewidth=line.width,
        linestyle=(0, line.dashes) if line.dashes else "-",
        solid_capstyle="projecting" if line.square_ends else "butt",
    )


def _markers(markers: Markers) -> Artist:
    return Line2D(
        markers.xy[:, 0],
        markers.xy[:, 1],
        color=markers.colour,
        alpha=markers.alpha,
        linestyle="none",
        marker=markers.marker,
        markersize=markers.size,
        markeredgewidth=markers.edge,
        markerfacecolor="none" if markers.edge else markers.colour,
        rasterized=len(markers.xy) > VECTOR_POINTS,
    )


def _area(area: Area) -> Artist:
    parts = np.split(area.xy, np.flatnonzero(np.isnan(area.xy).any(axis=1)))
    rings = [part[~np.isnan(part).any(axis=1)] for part in parts]
    paths = [Path(ring, closed=True) for ring in rings if len(ring) > 2]
    return PathCollection(
        paths if area.stacked else [Path.make_compound_path(*paths)],
        facecolor=(area.colour, area.alpha),
        edgecolor=(area.colour, area.edge_alpha),
        linewidth=area.edge,
    )
