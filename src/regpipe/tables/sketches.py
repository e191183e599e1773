"""Places the points and curves of every group on its own axes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from regpipe.sketches import CONTROL, CURVES, MISSING, POINTS, STEPS, Sketches, Steps
from regpipe.tables.grids import Layout, layout, series
from regpipe.tables.marks import Marks
from regpipe.types import Array, Dataset, Flags, Indices, Measurements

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


class _Fitted(NamedTuple):
    """What a fit adds to the points."""

    values: Array
    residuals: Array
    bars: Array | None
    flagged: Flags
    bands: Mapping[str, tuple[Array, ...]]
    credible: bool


def sketches(marks: Marks) -> Sketches:
    batch, fit = marks.batch, marks.batch.fit
    bayesian = fit.task.method.bayesian
    fitted = _Fitted(
        fit.fitted, marks.residuals(), marks.bars, marks.flagged, marks.bands, bayesian
    )
    placed = _placed(batch.request.measurements, marks.layout, batch.groups, fit.data, fitted)
    return placed.take(fit.usable)


def points_alone(measurements: Measurements, groups: Indices) -> Iterator[Sketches]:
    """For groups whose fit failed: their points often show why."""
    groups = groups[np.asarray(measurements.sizes)[groups] > 0]
    if measurements.grouped and len(groups) and (plan := layout(measurements))[0]:
        for members, data in measurements.batches(groups):
            blank = np.full(data.y.shape, np.nan)
            nothing = _Fitted(blank, blank, None, np.zeros(blank.shape, bool), {}, False)
            yield _placed(measurements, plan, members, data, nothing)


def _placed(
    measurements: Measurements, plan: Layout, groups: Indices, data: Dataset, fit: _Fitted
) -> Sketches:
    y, bars, axis = data.y, 0.0 if fit.bars is None else fit.bars, plan[0] or ""
    log = measurements.response in measurements.log_axes and bool((y > 0).all())
    up = Axis.of(np.hstack([y, y - bars, y + bars]) if np.ndim(bars) else y, log, 0.1)
    x = data.x[axis] if axis else fit.values
    across = Axis.of(x, axis in measurements.log_axes, 0.04) if axis else up
    largest = np.fmax.reduce(np.abs(fit.residuals), axis=1, keepdims=True, initial=2.5)
    spread = Axis(-1.1 * largest, 1.1 * largest)

    def places(values: Array) -> Array:
        return np.where(across.log & (values == 0), CONTROL, across(values))

    columns = {
        "x": places(x),
        "y": (heights := up(y)),
        "below": heights - up(y - bars),
        "above": up(y + bars) - heights,
        "residual": np.round(spread(fit.residuals) / _RESIDUAL_STEP) * _RESIDUAL_STEP,
        "series": series(data, plan[1]) if axis else 0,
        "limit": 0 if data.limits is None else data.limits,
        "flagged": fit.flagged,
    }
    points = np.stack([_steps(np.broadcast_to(columns[name], y.shape)) for name in POINTS])
    points = np.take_along_axis(points, np.argsort(points[:1], axis=2, kind="stable"), axis=2)
    levels = [_steps(np.stack([places(b[0]), *up(np.stack(b[1:]))])) for b in fit.bands.values()]
    whole = Sketches(
        groups=groups,
        ends=np.stack([np.hstack([one.low, one.high]) for one in (across, up, spread)], axis=1),
        log=(across.log, up.log),
        along=axis,
        credible=fit.credible,
        levels=tuple(fit.bands),
        points=points,
        curves=np.stack(levels, 2) if levels else np.zeros((len(CURVES), len(y), 0, 1), np.int16),
    )
    most = np.clip(_ALL_POINTS // len(measurements.groups), _FEWEST_POINTS, _MOST_POINTS)
    return whole.thinned(int(most))


def _steps(values: Array) -> Steps:
    return np.where(np.isnan(values), MISSING, np.round(values * 1.0)).astype(np.int16)
