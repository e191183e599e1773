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

from regpipe.figures.style import settings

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
    with matplotlib.rc_context(), warnings.catch_warnings(), np.errstate(all="ignore"):
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(settings())
        # An SVG keeps text as text, and its reader finds glyphs that matplotlib's fonts lack.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not")
        yield


def export(figure: Figure, extension: str) -> bytes:
    file = io.BytesIO()
    dpi, metadata = _DOTS_PER_INCH[extension], _UNDATED[extension]
    figure.savefig(file, format=extension, dpi=dpi, metadata=metadata)
    return _shrink(file.getvalue().decode()).encode() if extension == "svg" else file.getvalue()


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
