"""Places the points and curves of every group on its own axes."""

from typing import NamedTuple

import numpy as np

from regpipe.sketches import CONTROL, CURVES, MISSING, POINTS, STEPS, Sketches, Steps
from regpipe.tables.grids import series
from regpipe.tables.marks import Marks
from regpipe.types import Array

_MOST_POINTS, _FEWEST_POINTS = 1_000, 50  # of a group
_ALL_POINTS = 2_000_000
_RESIDUAL_STEP = 8  # their panel is low, and coarse steps take fewer bytes


class Axis(NamedTuple):
    low: Array  # (groups, 1); of a logarithmic axis, the logarithm
    high: Array
    log: bool = False

    @classmethod
    def of(cls, values: Array, log: bool, margin: float) -> "Axis":
        values = np.log10(np.where(values > 0, values, np.nan)) if log else values
        low, high = (f.reduce(values, axis=1, keepdims=True) for f in (np.fmin, np.fmax))
        low, high = np.nan_to_num(low), np.nan_to_num(high)
        size = np.where(high == 0, 1, np.abs(high))  # for values that are all the same
        room = margin * np.where(high - low > 1e-14 * np.abs(high), high - low, size)
        return cls(low - room, high + room, log)

    def __call__(self, values: Array) -> Array:
        """In steps. Far off the axis, a curve only has to leave the picture."""
        values = np.log10(np.maximum(values, 0)) if self.log else values
        return np.clip((values - self.low) * (STEPS / (self.high - self.low)), -STEPS, 2 * STEPS)


def sketches(marks: Marks) -> Sketches:
    fit, measurements = marks.batch.fit, marks.batch.request.measurements
    y, bars = fit.data.y, 0.0 if marks.bars is None else marks.bars
    log = measurements.response in measurements.log_axes and bool((y > 0).all())
    up = Axis.of(np.hstack([y, y - bars, y + bars]) if np.ndim(bars) else y, log, 0.1)
    x = fit.data.x[marks.axis] if marks.axis else fit.fitted
    across = Axis.of(x, marks.axis in measurements.log_axes, 0.04) if marks.axis else up
    residuals = marks.residuals()
    largest = np.fmax.reduce(np.abs(residuals), axis=1, keepdims=True, initial=2.5)
    spread = Axis(-1.1 * largest, 1.1 * largest)

    def along(values: Array) -> Array:
        return np.where(across.log & (values == 0), CONTROL, across(values))

    columns = {
        "x": along(x),
        "y": (heights := up(y)),
        "below": heights - up(y - bars),
        "above": up(y + bars) - heights,
        "residual": np.round(spread(residuals) / _RESIDUAL_STEP) * _RESIDUAL_STEP,
        "series": series(fit.data, measurements) if marks.axis else 0,
        "limit": 0 if fit.data.limits is None else fit.data.limits,
        "flagged": marks.flagged,
    }
    points = np.stack([_steps(np.broadcast_to(columns[name], y.shape)) for name in POINTS])
    points = np.take_along_axis(points, np.argsort(points[:1], axis=2, kind="stable"), axis=2)
    levels = [_steps(np.stack([along(b[0]), *up(np.stack(b[1:]))])) for b in marks.bands.values()]
    whole = Sketches(
        groups=marks.batch.groups,
        ends=np.stack([np.hstack([one.low, one.high]) for one in (across, up, spread)], axis=1),
        log=(across.log, up.log),
        along=marks.axis,
        credible=fit.task.method.bayesian,
        levels=tuple(marks.bands),
        points=points,
        curves=np.stack(levels, 2) if levels else np.zeros((len(CURVES), len(y), 0, 1), np.int16),
    )
    most = np.clip(_ALL_POINTS // len(measurements.groups), _FEWEST_POINTS, _MOST_POINTS)
    return whole.take(fit.usable).thinned(int(most))


def _steps(values: Array) -> Steps:
    return np.where(np.isnan(values), MISSING, np.round(values * 1.0)).astype(np.int16)
