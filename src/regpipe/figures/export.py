"""Turns a drawing into files whose bytes depend on nothing but the drawing."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.transforms import Bbox

from regpipe.figures.style import FONT_SIZE, INK

# PDF and PNG files hold their glyphs, so they need an installed font for each script.
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Nirmala UI")
_SETTINGS: dict[Any, Any] = {
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.color": INK,
    "axes.titley": 1.0,  # or matplotlib measures the axes to place an empty title
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",
    "svg.hashsalt": "regpipe",
    "pdf.fonttype": 42,
}
_UNDATED: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": dict.fromkeys(["CreationDate", "Creator", "Producer"]),
    "png": {"Software": None},
}
_DOTS_PER_INCH = {"svg": 150, "pdf": 300, "png": 300}

# Text has its angle brackets escaped, so this finds markup only.
_TAG = re.compile(r"<[^>]+>")
_PLACES = re.compile(r' (?:d|x|y)="[^"]*"')
_FINE_DIGITS = re.compile(r"(\.\d\d)\d+")
_MARKERS = re.compile(r'<use [^>]*?( style="[^"]*")/>(?:<use [^>]*?\1/>)+')


@contextmanager
def house_style() -> Iterator[None]:
    """regpipe's look, whatever the user's matplotlibrc says."""
    installed = {font.name for font in fontManager.ttflist}
    families = ["sans-serif", *(name for name in _OTHER_SCRIPTS if name in installed)]
    with matplotlib.rc_context(), warnings.catch_warnings(), np.errstate(all="ignore"):
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS | {"font.family": families})
        # An SVG keeps text as text, and its reader finds glyphs that matplotlib's fonts lack.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not")
        yield


def export(figure: Figure, box: Bbox, extension: str) -> bytes:
    file = io.BytesIO()
    dpi, metadata = _DOTS_PER_INCH[extension], _UNDATED[extension]
    figure.savefig(file, format=extension, dpi=dpi, metadata=metadata, bbox_inches=box)
    return _shrink(file.getvalue().decode()).encode() if extension == "svg" else file.getvalue()


def zoomed(svg: bytes, factor: float) -> bytes:
    """The same picture, to be shown at another size."""
    return re.sub(
        rb"[\d.]+(?=pt\")", lambda size: b"%.1f" % (factor * float(size[0])), svg, count=2
    )


def _shrink(svg: str) -> str:
    """The same picture in a third of the bytes, and with no style sheet to leak into a page."""
    svg = svg[svg.index("<svg") :]
    svg = re.sub(r"<style.*?</style>|<metadata>.*?</metadata>|<!--.*?-->", "", svg, flags=re.S)
    svg = _TAG.sub(_shrink_tag, re.sub(r">\s*\n\s*<", "><", svg))
    svg = _MARKERS.sub(lambda run: f"<g{run[1]}>{run[0].replace(run[1], '')}</g>", svg)
    return svg.replace("<svg ", '<svg stroke-linejoin="round" ', 1)


def _shrink_tag(match: re.Match[str]) -> str:
    tag = " ".join(match[0].split())
    if tag.startswith("<g id="):
        return re.sub(r' id="[^"]*"', "", tag)
    return _PLACES.sub(lambda place: _FINE_DIGITS.sub(r"\1", place[0]), tag)
