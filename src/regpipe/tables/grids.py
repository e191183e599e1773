"""The places at which curves are drawn."""

import itertools

import numpy as np

from regpipe.types import Columns, Dataset, Measurements

MOST_BANDS = 12


def grids(data: Dataset, size: int, measurements: Measurements) -> dict[str, Columns]:
    """Points along the one numeric predictor, for each combination of levels."""
    if len(data.numeric) != 1:
        return {}
    x = data.x[data.numeric[0]]
    low, high = x.min(axis=1), x.max(axis=1)
    grid = np.linspace(low, high, size, axis=1)
    wide = (low > 0) & (high > 30 * low)
    if wide.any():  # such data may be drawn on either kind of axis
        low, high = low[wide], high[wide]
        halves = [
            np.linspace(low, high, size // 2 + 2)[1:-1],
            np.geomspace(low, high, size // 2 + 1),
        ]
        grid[wide] = np.sort(np.concatenate(halves).T, axis=1)
    found: dict[str, Columns] = {}
    combinations = itertools.product(*(enumerate(levels) for levels in data.levels.values()))
    for combination in itertools.islice(combinations, MOST_BANDS):
        codes = {
            name: np.full(grid.shape, float(code))
            for name, (code, _) in zip(data.levels, combination, strict=True)
        }
        found[", ".join(level for _, level in combination)] = {data.numeric[0]: grid} | codes
    return found
