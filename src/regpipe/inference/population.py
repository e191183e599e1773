"""The mean across groups. Each estimate is that mean, plus a real spread, plus its own error.

The spread is by restricted maximum likelihood, and the limits are Knapp and Hartung's.
"""

import numpy as np

from regpipe.distributions import critical
from regpipe.inference.estimates import Estimates
from regpipe.types import Array

_GRID, _HALVINGS = 40, 48
_LEAST_VARIANCE = 1e-30  # of an exact fit, in units of the estimates' range


def population(found: Estimates, pooled: bool, confidence: float) -> dict[str, Array]:
    """Each column is (m,). `pooled`: the groups are one fit, with one scale."""
    used = np.isfinite(found.value) & np.isfinite(found.error)
    count = used.sum(axis=0)
    centre = np.sum(found.value, axis=0, where=used) / count
    y, error = np.where(used, found.value - centre, 0), np.where(used, found.error, 0)
    unit = np.maximum(np.abs(y).max(axis=0), np.where(used, error, np.inf).min(axis=0))
    scale = np.where(unit > 0, unit, 1)
    y, error = y / scale, error / scale
    loadings = found.loadings * error[:, :, None]
    # A common error scatters the groups only so far as it moves them by different amounts.
    uneven = loadings - loadings.sum(axis=0) / count[:, None]
    own = error**2 * np.maximum(1 - found.correlation(found), 0) + np.vecdot(uneven, uneven)
    variance = np.where(used, np.maximum(own, _LEAST_VARIANCE), np.inf)
    between = _between(y, variance)
    weights, mean = _weighted(y, variance + between)
    shares = weights / weights.sum(axis=0)
    scattered = (shares * (y - mean) ** 2).sum(axis=0) / (count - 1)
    # Nor does it average away, and the scatter of the groups says nothing of its size.
    common = (np.einsum("gm,gmk->mk", shares, loadings) ** 2).sum(axis=1)
    common_dof = np.min(found.dof, axis=0, where=used & pooled, initial=np.inf)
    total = scattered + common
    dof = np.fmax(total**2 / (scattered**2 / (count - 1) + common**2 / common_dof), 1)
    mean, std_error = centre + unit * mean, np.where(count > 1, unit * np.sqrt(total), np.nan)
    margin = critical(dof, confidence) * std_error
    return {
        "groups": count,
        "mean": mean,
        "std_error": std_error,
        "lower": mean - margin,
        "upper": mean + margin,
        "spread": np.where(count > 1, unit * np.sqrt(between), np.nan),
    }


def _between(y: Array, variance: Array) -> Array:
    """The variance between groups, for y within ±1. A grid comes first: there may be two peaks."""
    least = np.fmin(variance.min(axis=0), 1) / 100
    grid = np.vstack([np.zeros_like(least), np.geomspace(least, 4, _GRID)])
    best = np.argmin([_deviance(y, variance + between) for between in grid], axis=0)
    low, high = (grid[np.clip(best + step, 0, _GRID), np.arange(len(best))] for step in (-1, 1))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        rising = _score(y, variance + middle) > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return low


def _weighted(y: Array, variance: Array) -> tuple[Array, Array]:
    weights = 1 / variance
    return weights, (weights * y).sum(axis=0) / weights.sum(axis=0)


def _deviance(y: Array, variance: Array) -> Array:
    weights, mean = _weighted(y, variance)
    logs = np.sum(np.log(variance), axis=0, where=weights > 0) + np.log(weights.sum(axis=0))
    return logs + (weights * (y - mean) ** 2).sum(axis=0)


def _score(y: Array, variance: Array) -> Array:
    """Twice the slope of the restricted log-likelihood."""
    weights, mean = _weighted(y, variance)
    total = weights.sum(axis=0)
    return (weights**2 * ((y - mean) ** 2 + 1 / total)).sum(axis=0) - total
