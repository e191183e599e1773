"""Names beside points, where they cover no point, curve or other name."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from regpipe.figures.panel import Panel
from regpipe.figures.style import LINE, text_width, wrapped
from regpipe.types import Array

_SIZE = 10  # points; `text_width` is of slightly larger type, which leaves a margin
_CLEARANCE = 0.045  # inches, from the middle of a marker or a line
_OVERHANG = (0.0, 0.1)  # to the right and above, so that a point on the top edge can be named
_DISTANCES = (0.11, 0.25, 0.42, 0.62, 0.85)  # beyond the first, a line leads to the point
_DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))


def name_points(panel: Panel, x: Array, y: Array, names: Iterable[str], colour: str) -> None:
    """Comes after all else in the panel. A name for which there is no room is left out."""
    if not len(x):
        return
    marks, corner = _marks(panel), np.array([panel.width, panel.height])
    for point, name in zip(_inches(panel, x, y), names, strict=True):
        text = wrapped(name, 2.0)
        half = np.array([text_width(text), LINE * (text.count("\n") + 1)]) / 2
        for middle, tip in _places(point, half):
            inside = (middle >= half).all() and (middle + half <= corner + _OVERHANG).all()
            if not inside or (np.abs(marks - middle) < half + _CLEARANCE).all(axis=1).any():
                continue
            leader = np.linspace(point, tip, 12)
            if any((np.abs(leader - at) < size).all(axis=1).any() for at, size in panel.labels):
                continue
            if any((np.abs(middle - at) < half + size).all() for at, size in panel.labels):
                continue
            _write(panel, text, middle / corner, leader / corner, colour)
            panel.labels.append((middle, half))
            marks = np.vstack([marks, leader])
            break


def _places(point: Array, half: Array) -> Iterator[tuple[Array, Array]]:
    """The middle of a label, and where it is nearest to the point. The closest come first."""
    for distance, direction in product(_DISTANCES, np.array(_DIRECTIONS)):
        tip = point + distance * direction / np.hypot(*direction)
        yield tip + half * direction, point if distance == _DISTANCES[0] else tip


def _write(panel: Panel, text: str, middle: Array, leader: Array, colour: str) -> None:
    axes = panel.axes
    across, up = middle
    axes.text(
        across,
        up,
        text,
        transform=axes.transAxes,
        ha="center",
        va="center",
        fontsize=_SIZE,
        color=colour,
        zorder=6,
    )
    if np.ptp(leader, axis=0).any():
        axes.plot(*leader[[0, -1]].T, transform=axes.transAxes, color=colour, linewidth=0.6)


def _marks(panel: Panel) -> Array:
    """Every point, and places close together along every line, (k, 2)."""
    found = [_inches(panel, *cloud) for cloud in panel.densities]
    for line in panel.axes.lines:
        fractions = line.get_transform() is panel.axes.transAxes
        x, y = np.asarray(line.get_xydata()).T
        corners = np.c_[x * panel.width, y * panel.height] if fractions else _inches(panel, x, y)
        found.append(corners)
        if line.get_linestyle() != "None" and len(corners) > 1:
            longest = np.nan_to_num(np.abs(np.diff(corners, axis=0))).max()
            steps = int(np.clip(longest / _CLEARANCE, 2, 200))
            found.append(np.linspace(corners[:-1], corners[1:], steps).reshape(-1, 2))
    return np.vstack(found)


def _inches(panel: Panel, x: Array, y: Array) -> Array:
    return np.c_[panel.width * panel.x.fraction(x), panel.height * panel.y.fraction(y)]
