"""Colours, markers, type and the room that text takes."""

import hashlib
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from regpipe.types import Array

# Okabe and Ito's colours, which colour-blind readers tell apart. A marker or dash goes with each.
BLUE, RED, GREEN = "#0072b2", "#d55e00", "#009e73"
PURPLE, ORANGE, SKY = "#cc79a7", "#e69f00", "#56b4e9"
INK, SLATE, GREY = "#1f2933", "#4a5663", "#8793a0"
WINE = "#882255"  # from Tol's scheme, since their yellow is lost on white
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, INK, WINE)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<")
_QUARTER_TURNS = 1j ** np.arange(4)[:, None]
OUTLINES = {  # of markers of size 1, apart from the circle "o"
    marker: np.ravel(corners).astype(complex).view(float).reshape(-1, 2)
    for marker, corners in {
        "s": _QUARTER_TURNS * (0.5 + 0.5j),
        "D": _QUARTER_TURNS * 0.5**0.5,
        "P": _QUARTER_TURNS * [3 - 1j, 3 + 1j, 1 + 1j] / 6,
        "X": _QUARTER_TURNS * [1, 2 + 1j, 1 + 2j] / 4,
        "^": np.array([0.5j, -0.5 - 0.5j, 0.5 - 0.5j]),
        "v": np.array([-0.5j, 0.5 + 0.5j, -0.5 + 0.5j]),
        "<": np.array([-0.5, 0.5 - 0.5j, 0.5 + 0.5j]),
        "_": np.array([-0.5, 0.5]),
    }.items()
}
_SLIGHT = "^v<PX"  # they look smaller than a circle of the same size
DASHES = (
    *((), (5, 1.5), (1, 1.2), (5, 1.2, 1, 1.2)),
    *((2.5, 1.5), (9, 1.5), (1, 1.2, 1, 3), (5, 1.2, 1, 1.2, 1, 1.2)),
)

TRUTH: dict[str, Any] = {"color": INK, "linestyle": (4, 2), "linewidth": 1.1}
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1}

FONTS = ("DejaVu Sans", "Helvetica", "Arial")
FONT_SIZE = 11.0
LINE = 1.25 * FONT_SIZE / 72  # the height of a line of text, in inches

NAME_WIDTH = 2.1  # of a level, group or parameter at a tick
_LONGEST = 160  # characters, beyond which a name would crowd out its figure

_NOT_XML = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def dot(colour: str = SLATE, marker: str = "o", size: float = 4.0) -> dict[str, Any]:
    return {
        "linestyle": "none",
        "marker": marker,
        "markersize": size * (1.3 if marker in _SLIGHT else 1),
        "color": colour,
    }


def ring(colour: str, marker: str = "o", size: float = 8.0) -> dict[str, Any]:
    return dot(colour, marker, size) | {"markeredgewidth": 1.1}


def swatch(colour: str, alpha: float) -> dict[str, Any]:
    return {"color": colour, "alpha": alpha, "linewidth": 8, "square_ends": False}


def stroke(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def channels(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def ramp(colours: Sequence[str], shares: Array) -> Array:
    """Red, green and blue from 0 to 255, so far along evenly spaced colours; (n, 3)."""
    stops, table = np.linspace(0, 1, len(colours)), np.array([channels(one) for one in colours])
    return np.column_stack([np.interp(shares, stops, column) for column in table.T]).round()


def printable(text: str) -> str:
    return _NOT_XML.sub(" ", text)


@lru_cache(4096)
def text_width(text: str) -> float:
    """About how wide the text is, in inches. Measuring it costs more than drawing it."""
    return max(sum(map(_ems, line)) for line in text.split("\n")) * FONT_SIZE / 72


@cache
def _ems(character: str) -> float:
    if character in "mwMW%@" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in " .,:;'|!()[]/-fijlrtI":
        return 0.37
    return 0.72 if character.isupper() or character in "+−=<>×" else 0.64


def text_height(text: str) -> float:
    return LINE * (text.count("\n") + 1) if text else 0.0


@lru_cache(4096)
def wrapped(text: str, width: float) -> str:
    """The text in lines of at most `width` inches. No two texts come out the same."""
    text = printable(text)
    if len(text) > _LONGEST:
        digest = hashlib.sha256(text.encode()).hexdigest()[:6]
        text = f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 3 :]} [{digest}]"
    if text_width(text) <= width:
        return text
    for characters in range(int(len(text) * width / text_width(text)) + 4, 1, -1):
        if text_width(lines := textwrap.fill(text, characters)) <= width:
            return lines
    return "\n".join(text)
