"""Smooth functions of the predictors, and how much of a target they explain."""

import itertools

import numpy as np

from regpipe.diagnostics.correlation import ranks
from regpipe.types import Array, Dataset


def smooth_shapes(data: Dataset, fitted: Array, p: int) -> tuple[Array, tuple[int, ...]]:
    """Shapes, (batch, k, n), the plainest first, and how many new ones to try together."""
    if len(data.x) == 1 and data.numeric:
        return _chebyshev(_spread_out(data.x[data.numeric[0]]), min(p + 8, 40)), (1, 3, 8)
    plain = [unit_range(data.x[name]) for name in data.numeric[:20]] + indicators(data)[:20]
    products = itertools.combinations_with_replacement(plain[:6], 2)
    shapes = [*_chebyshev(unit_range(fitted), 3).swapaxes(0, 1), *plain]
    shapes += [a * b for a, b in products]
    shapes += [column**2 for column in plain[6:]] + [column**3 for column in plain[:3]]
    return np.stack(shapes, axis=1), (2, len(shapes))


def indicators(data: Dataset) -> list[Array]:
    return [
        (data.x[name] == code).astype(float)
        for name, levels in data.levels.items()
        for code in range(1, min(len(levels), 21))
    ]


def unit_range(values: Array) -> Array:
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    # Values that differ only by rounding are constant.
    varies = high - low > 1e-14 * np.abs(high)
    return (values - (low + high) / 2) * np.where(varies, 2 / (high - low), 0)


def _spread_out(x: Array) -> Array:
    """x on [-1, 1]. Where it crowds, as over decades, it is blended with its rank."""
    t, rank = unit_range(x), unit_range(ranks(x))
    crowded = np.abs(t - rank).max(axis=1, keepdims=True) > 0.7
    return np.where(crowded, (t + 2 * rank) / 3, t)


def _chebyshev(t: Array, degree: int) -> Array:
    shapes = np.empty((len(t), degree + 1, t.shape[1]))
    shapes[:, 0], shapes[:, 1], twice = 1, t, 2 * t
    for k in range(2, degree + 1):
        np.multiply(twice, shapes[:, k - 1], out=shapes[:, k])
        shapes[:, k] -= shapes[:, k - 2]
    return shapes


def gains(basis: Array, shapes: Array, target: Array) -> tuple[Array, Array]:
    """What each shape in turn takes off the target's sum of squares, after the basis has.

    Also gives that sum. A shape that adds next to nothing new gets a gain of -1.
    """
    gram, cross = shapes @ shapes.mT, np.matvec(shapes, target)
    size = np.einsum("bkk->bk", gram).copy()
    overlap, inside = shapes @ basis.mT, np.matvec(basis, target)
    gram -= overlap @ overlap.mT
    cross -= np.matvec(overlap, inside)
    taken = np.empty_like(cross)
    for k in range(cross.shape[1]):
        # Rounding grows with each weak pivot, so those are passed over well before it matters.
        new = gram[:, k, k] > 1e-4 * size[:, k]
        pivot = np.where(new, gram[:, k, k], np.inf)
        taken[:, k] = np.where(new, cross[:, k] ** 2 / pivot, -1)
        ratio = gram[:, k + 1 :, k] / pivot[:, None]
        cross[:, k + 1 :] -= ratio * cross[:, k, None]
        gram[:, k + 1 :, k + 1 :] -= ratio[:, :, None] * gram[:, None, k, k + 1 :]
    return taken, np.vecdot(target, target) - np.vecdot(inside, inside)
