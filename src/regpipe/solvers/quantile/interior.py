"""A point near the minimum of a quantile loss, by the Frisch-Newton interior-point method.

It follows the central path of the dual problem with Mehrotra's predictor and corrector. Its number
of steps hardly grows with the number of parameters, as that of pivots does.
"""

import numpy as np

from regpipe.types import Array

_ITERATIONS = 50
_INSIDE = 0.9995  # the share of the way to the boundary that a step goes


def interior_point(columns: Array, y: Array, quantile: float, start: Array, gap: float) -> Array:
    """Stops when the loss is within `gap` typical residuals of its minimum."""
    p, n = columns.shape[1:]
    z = start.copy()
    residuals = y - np.vecmat(z, columns)
    size = np.abs(residuals).mean(axis=1, keepdims=True)
    above, below = np.maximum(residuals, 0) + size / 4, np.maximum(-residuals, 0) + size / 4
    rank, rest = np.full_like(y, 1 - quantile), np.full_like(y, quantile)  # the dual, in (0, 1)
    for _ in range(_ITERATIONS):
        slack = np.vecdot(rank, below) + np.vecdot(rest, above)
        residuals = above - below
        going = slack > gap * np.median(np.abs(residuals[:, :: 1 + n // 200]), axis=1)
        if not going.any():
            break
        over_rank, over_rest = 1 / rank, 1 / rest
        weights = 1 / (below * over_rank + above * over_rest)
        weighted = columns * weights[:, None, :]
        normal = weighted @ columns.mT
        ridge = 1e-13 * normal.trace(axis1=1, axis2=2)
        going &= np.isfinite(ridge) & (ridge > 0)
        normal = np.where(
            going[:, None, None], normal + ridge[:, None, None] * np.eye(p), np.eye(p)
        )
        inverse = np.linalg.inv(normal)
        aim_below = aim_above = np.zeros((1, 1))
        for corrector in (False, True):
            target = residuals + aim_below - aim_above
            step = np.matvec(inverse, np.matvec(weighted, target))
            d_rank = weights * (target - np.vecmat(step, columns))
            d_below = aim_below - below - below * over_rank * d_rank
            d_above = aim_above - above + above * over_rest * d_rank
            dual = _length(d_rank * over_rank, -d_rank * over_rest)
            primal = _length(d_below / below, d_above / above)
            moved = dual * d_rank
            ends = rank + moved, rest - moved, below + primal * d_below, above + primal * d_above
            if not corrector:
                left = np.vecdot(ends[0], ends[2]) + np.vecdot(ends[1], ends[3])
                centre = ((left / slack) ** 3 * slack / (2 * n))[:, None]
                aim_below = (centre - d_rank * d_below) * over_rank
                aim_above = (centre + d_rank * d_above) * over_rest
        rank, rest, below, above = ends
        going &= np.isfinite(step).all(axis=1) & np.isfinite(primal[:, 0])
        z += np.where(going[:, None], primal * step, 0)
        rank[~going] = np.nan  # a member that has stopped stays so
    return z


def _length(first: Array, second: Array) -> Array:
    """The longest step, up to one, that keeps positive what changes at these relative rates."""
    fastest = -np.minimum(first.min(axis=1), second.min(axis=1))
    return (_INSIDE / np.maximum(fastest, _INSIDE))[:, None]
