"""The check of what a curve does between the points."""

import numpy as np

from regpipe.batches import take_rows
from regpipe.diagnostics.finding import Finding
from regpipe.diagnostics.residuals import Residuals
from regpipe.models.linear import Polynomial
from regpipe.types import Array, Flags, Indices

_STEPS = np.linspace(0, 1, 9)
_LOOSE = 3.0  # the curve's error in a gap, in standard deviations of a point beside it
_VISIBLE = 0.003  # of the curve's range


def swing(residuals: Residuals) -> Finding | None:
    """A gap in which the curve is less certain than a point, and takes a course of its own."""
    fit, data = residuals.fit, residuals.sampled
    if fit.parametric is None or len(data.x) > 1 or not data.numeric or data.n < 3:
        return None  # a smoother flags its gaps
    [(name, x)] = data.x.items()
    gaps = data.widest_gaps
    low, high = (take_rows(x, take_rows(data.order, gaps + side)) for side in (0, 1))
    grid = low[:, :, None] + (high - low)[:, :, None] * _STEPS
    at = {name: grid.reshape(data.batch, -1)}
    values, std = fit.trend.values(at).reshape(grid.shape), fit.trend.std(at).reshape(grid.shape)
    error = np.median(std[:, :, 1:-1], axis=2)  # which passes over a pole of the formula's own
    scatter = np.fmax(std[:, :, [0, -1]].max(axis=2), _beside(residuals, gaps))
    swings = _swings(values, error / scatter, scatter, isinstance(fit.task.model, Polynomial))
    visible = error > _VISIBLE * np.ptp(fit.fitted, axis=1, keepdims=True)
    looseness = np.where(swings & visible, error / scatter, 0)
    worst = np.arange(data.batch), looseness.argmax(axis=1)
    return Finding.remark(
        "swing",
        where=residuals.informative & (looseness[worst] > 0),
        statistic=looseness[worst],
        message=lambda i: (
            f"Between {name} = {low[worst][i]:.4g} and {high[worst][i]:.4g} the curve swings: its "
            f"error there is {looseness[worst][i]:.2g} times the scatter of a point."
        ),
        remedy="Measure in between, or use a `model` that suits the shape, or `method: spline`.",
    )


def _beside(residuals: Residuals, gaps: Indices) -> Array:
    """The standard deviation of the noisier of the points at the ends of each gap."""
    fit, order = residuals.fit, residuals.sampled.order
    if fit.noise.weights is None:
        return fit.scale[:, None]
    sd = take_rows(fit.scale[:, None] / fit.noise.weights[:, residuals.sample], order)
    return np.maximum(take_rows(sd, gaps), take_rows(sd, gaps + 1))


def _swings(values: Array, looseness: Array, scatter: Array, polynomial: bool) -> Flags:
    """A law must turn back. A polynomial is no law, so even an inflection is its own doing."""
    if polynomial:
        bends = np.diff(values, n=2)
        inflects = np.minimum(bends.max(axis=2), -bends.min(axis=2)) > 0.01 * scatter
        return looseness > np.where(inflects, 1, _LOOSE)
    back = np.abs(np.diff(values)).sum(axis=2) - np.abs(values[:, :, -1] - values[:, :, 0])
    return (looseness > _LOOSE) & (back > 2 * _LOOSE * scatter)
