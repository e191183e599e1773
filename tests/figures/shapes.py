"""Reads the shapes in a panel back into the values of its axes."""

import numpy as np

from regpipe.figures.shapes import Area, Line, Markers


def values(panel, xy):
    columns = []
    for scale, share in zip(
        (panel.x, panel.y), ((xy - panel.box[:2]) / panel.box[2:]).T, strict=True
    ):
        low, high = scale.low, scale.high
        columns.append(low * (high / low) ** share if scale.log else low + share * (high - low))
    return np.column_stack(columns)


def of_kind(panel, kind):
    return [shape for shape in panel.shapes if isinstance(shape, kind)]


def marked(panel, marker):
    """The points drawn with this marker, as rows of x and y."""
    own = [one.xy for one in of_kind(panel, Markers) if one.marker == marker]
    return values(panel, np.vstack(own))


def curves(panel):
    """The x and y of each line."""
    return [values(panel, line.xy).T for line in of_kind(panel, Line)]


def rings(area):
    ends = np.flatnonzero(np.isnan(area.xy[:, 0]))
    return [area.xy[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False)]


def bands(panel):
    """The y around the first stretch of each band."""
    return [values(panel, rings(area)[0])[:, 1] for area in of_kind(panel, Area)]
