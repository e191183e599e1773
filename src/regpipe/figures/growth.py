"""Scatter that grows with the response: the misses, and the standard deviation fitted to them."""

from dataclasses import replace

import numpy as np

from regpipe.figures.panel import Panel, even_sample
from regpipe.figures.scales import scale_of
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import BLUE
from regpipe.figures.subject import Drawing, Subject, group_title
from regpipe.results import Picture
from regpipe.types import Array

_MOST_GROUPS = 6
_DECADES = 30  # the ratio of the ends from which the axes are logarithmic
_LEAST_MISS = 0.03  # standard deviations; a miss near zero would stretch a logarithmic axis


def growth(subject: Subject) -> Drawing:
    """Rivals share the noise, so one fit stands for all: the leading one, if it has any."""
    for name in sorted(subject.drawn, key=lambda name: name != subject.view.leading):
        if pictures := list(filter(_has_scatter, subject.pictures[name]))[:_MOST_GROUPS]:
            break
    else:
        return None
    panels = [_panel(subject, picture) for picture in pictures]
    sheet = Sheet.grid(panels, 1.9 if len(panels) == 1 else 1.4)
    for panel, picture in zip(panels, pictures, strict=True):
        size, miss, sd = _points(picture)
        panel.cloud(size, np.maximum(miss, _LEAST_MISS * sd) if panel.y.log else miss)
        kept = even_sample(len(size), 200)
        panel.curve(size[kept], sd[kept], "fitted standard deviation", color=BLUE)
    caption = (
        f"How the scatter grows: each point’s distance from {name}, against the fitted value. "
        "About two points in three should lie under the line, all along it."
    )
    if subject.measurements.grouped:
        caption += (
            f" It is drawn for {len(pictures)} of {len(subject.measurements.groups):,} groups."
        )
    return sheet, caption + " Limits are left out." * (pictures[0].limits is not None)


def _has_scatter(picture: Picture) -> bool:
    return picture.scatter is not None and bool((picture.scatter > 0).any())


def _points(picture: Picture) -> tuple[Array, Array, Array]:
    """The size of the curve, the miss and the standard deviation, in order of size."""
    assert picture.scatter is not None
    order = np.argsort(np.abs(picture.fitted))
    order = order if picture.limits is None else order[picture.limits[order] == 0]
    fitted = picture.fitted[order]
    return np.abs(fitted), np.abs(picture.y[order] - fitted), picture.scatter[order]


def _panel(subject: Subject, picture: Picture) -> Panel:
    size, miss, sd = _points(picture)
    log = bool(size[-1] > _DECADES * size[0] > 0 and np.median(size) < size[-1] / 4)
    label = f"fitted {subject.response}"
    across = scale_of(f"|{label}|" if (picture.fitted < 0).any() else label, size, log=log)
    up = scale_of(subject.in_units("|residual|"), np.maximum(miss, _LEAST_MISS * sd), sd, log=log)
    return Panel(across, up if log else replace(up, low=0.0), group_title(picture))
