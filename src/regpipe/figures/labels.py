"""Names beside points, where they cover no point, curve or other name."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from regpipe.figures.panel import Panel
from regpipe.figures.shapes import Line, Markers
from regpipe.figures.style import LINE, text_width, wrapped
from regpipe.types import Array

_CLEARANCE = 0.045  # inches, from the middle of a marker or a line
_OVERHANG = (0.0, 0.1)  # to the right and above, so that a point on the top edge can be named
_DISTANCES = (0.11, 0.25, 0.42, 0.62, 0.85)  # beyond the first, a line leads to the point
_DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))


def name_points(panel: Panel, x: Array, y: Array, names: Iterable[str], colour: str) -> None:
    """Comes after all else in the panel. A name for which there is no room is left out."""
    if not len(x):
        return
    marks, low = _marks(panel), np.array(panel.box[:2])
    high = low + panel.box[2:] + _OVERHANG
    for point, name in zip(panel.places(x, y), names, strict=True):
        text = wrapped(name, 2.0)
        # These are the sizes of slightly larger type, which leaves a margin.
        half = np.array([text_width(text), LINE * (text.count("\n") + 1)]) / 2
        near = marks[(np.abs(marks - point) < _DISTANCES[-1] + 2 * half + _CLEARANCE).all(axis=1)]
        for middle, tip in _places(point, half):
            inside = (middle - half >= low).all() and (middle + half <= high).all()
            if not inside or (np.abs(near - middle) < half + _CLEARANCE).all(axis=1).any():
                continue
            leader = np.linspace(point, tip, 12)
            if any((np.abs(leader - at) < size).all(axis=1).any() for at, size in panel.labels):
                continue
            if any((np.abs(middle - at) < half + size).all() for at, size in panel.labels):
                continue
            panel.write(middle, text, colour)
            if (tip != point).any():
                panel.plot(leader[[0, -1]], color=colour, linewidth=0.6, zorder=2)
            panel.labels.append((middle, half))
            marks = np.vstack([marks, leader])
            break


def _places(point: Array, half: Array) -> Iterator[tuple[Array, Array]]:
    """The middle of a label, and where it is nearest to the point. The closest come first."""
    for distance, direction in product(_DISTANCES, np.array(_DIRECTIONS)):
        tip = point + distance * direction / np.hypot(*direction)
        yield tip + half * direction, point if distance == _DISTANCES[0] else tip


def _marks(panel: Panel) -> Array:
    """Every point, and places close together along every line, (k, 2)."""
    found = list(panel.densities)
    for shape in panel.shapes:
        if isinstance(shape, Line | Markers):
            found.append(shape.xy)
        if isinstance(shape, Line):
            found.append(_between(shape.xy))
    return np.vstack(found)


def _between(corners: Array) -> Array:
    steps = np.diff(corners, axis=0)
    counts = np.nan_to_num(np.abs(steps).max(axis=1) / _CLEARANCE).astype(np.intp)
    segment = np.repeat(np.arange(len(steps)), counts)
    rank = np.arange(len(segment)) - (counts.cumsum() - counts)[segment]
    return corners[segment] + steps[segment] * ((rank + 1) / (counts[segment] + 1))[:, None]
