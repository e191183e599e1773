"""The places at which curves are drawn: along one predictor, at each level of the others."""

import itertools
import math

import numpy as np

from regpipe.types import Array, Columns, Dataset, Indices, Measurements

MOST_BANDS = 12
MOST_CURVES = 8  # that the eye tells apart in one panel
_FEWEST_PLACES = 4  # along a curve, where another numeric predictor could take its place
_HEAD = 1_000  # rows, which spare most columns a sort

Levels = dict[str, dict[str, float]]  # by predictor: the value in its column of each level's label
Layout = tuple[str | None, Levels]


def layout(measurements: Measurements) -> Layout:
    """The predictor that curves run along, if the others have few enough levels; and those."""
    rows = measurements.rows
    levels = {
        name: {label: float(code) for code, label in enumerate(labels)}
        for name, labels in rows.levels.items()
    }
    if len(rows.numeric) < 2:
        return next(iter(rows.numeric), None), levels
    values = {name: _distinct(rows.x[name][0]) for name in rows.numeric}
    # Of two with as many values, the one with a zero is the treatment, and zero is its control.
    axis = max(values, key=lambda name: (len(values[name]), values[name][0] != 0))
    places = len(values.pop(axis))
    count = math.prod(map(len, values.values())) * math.prod(map(len, levels.values()))
    if count > MOST_CURVES or places < _FEWEST_PLACES or rows.n < 3 * count:
        return None, levels
    named = {name: _named(measurements.labels.get(name, name), v) for name, v in values.items()}
    return axis, levels | named


def grids(data: Dataset, size: int, plan: Layout, log_axes: tuple[str, ...]) -> dict[str, Columns]:
    """Sorted places, (batch, size), by the label of each combination of levels."""
    axis, levels = plan
    if axis is None:
        return {}
    x = data.x[axis]
    if axis in log_axes:
        grid = _geometric(x, size)
    else:
        grid = np.linspace(x.min(axis=1), x.max(axis=1), size, axis=1)
    found: dict[str, Columns] = {}
    for labels in itertools.islice(itertools.product(*levels.values()), MOST_BANDS):
        pairs = zip(levels, labels, strict=True)
        held = {name: np.full(grid.shape, levels[name][label]) for name, label in pairs}
        found[", ".join(labels)] = {name: held.get(name, grid) for name in data.x}
    return found


def series(data: Dataset, levels: Levels) -> Indices:
    """Each point's place among the levels of `grids`, (batch, n). It is past them if left out."""
    index = np.zeros(data.y.shape, np.intp)
    for name, own in levels.items():
        index = np.minimum(index * len(own) + level_codes(data.x[name], own), MOST_BANDS)
    return index


def level_codes(column: Array, levels: dict[str, float]) -> Indices:
    return np.searchsorted(list(levels.values()), column)


def _geometric(x: Array, size: int) -> Array:
    """Over the positive values, after a first place at zero where there is a zero control."""
    high = x.max(axis=1, keepdims=True)
    low = np.where(x > 0, x, high).min(axis=1, keepdims=True)
    control = x.min(axis=1, keepdims=True) == 0
    share = (np.arange(size) - control) / (size - 1 - control)
    grid = np.clip(low ** (1 - np.abs(share)) * high ** np.abs(share), low, high)
    return np.where(share < 0, 0.0, grid)


def _distinct(column: Array) -> Array:
    """All the values if they are few, and otherwise enough of them to show that they are not."""
    head = np.unique(column[:_HEAD])
    return head if len(head) > MOST_CURVES else np.unique(column)


def _named(label: str, values: Array) -> dict[str, float]:
    for digits in (6, 12, 17):
        named = {f"{label} = {value:.{digits}g}": value for value in values.tolist()}
        if len(named) == len(values):
            break
    return named
