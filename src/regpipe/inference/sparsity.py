"""The covariance of a quantile fit, which depends on how densely points lie about the curve.

It is a sandwich that lets the density differ from point to point, so uneven scatter is allowed for.
"""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from regpipe.solvers.basis import Basis
from regpipe.solvers.factor import Inverse, invert, triangle
from regpipe.solvers.quantile_linear import is_long, linear_quantile
from regpipe.types import Array

_NORMAL = NormalDist()
_LEAST_NEAR = 20  # rows about the curve, in every direction, for their count to give the density
_WIDEST = 0.65  # of the tail beyond the curve; further out the density falls away
_DENSEST = 5.0  # times the typical density; neighbouring quantiles may cross, as no true ones do


def quantile_covariance(
    basis: Basis, residuals: Array, quantile: float, scale: Array
) -> tuple[Inverse, float]:
    """The covariance, and the degrees of freedom of that estimate."""
    p, n = basis.columns.shape[1:]
    half = _half_width(quantile, n)
    factor = _by_counting(basis, residuals, half) if is_long(basis.columns) else None
    if factor is None:
        density = _by_neighbouring_quantiles(basis, residuals, quantile, half, scale)
        factor = triangle(basis.columns * np.sqrt(density)[:, None, :])
    bread = invert(factor).root
    root = basis.inverse.root @ bread @ bread.mT * np.sqrt(quantile * (1 - quantile))
    root[scale == 0] = 0
    return replace(basis.inverse, root=root), _dof(quantile, half, n, p)


def _half_width(quantile: float, n: int) -> float:
    """Hall and Sheather's: the density is that between the quantiles this far to either side."""
    z = _NORMAL.inv_cdf(quantile)
    half = (1.5 * (_NORMAL.inv_cdf(0.975) * _NORMAL.pdf(z)) ** 2 / (2 * z * z + 1) / n) ** (1 / 3)
    return min(half, _WIDEST * min(quantile, 1 - quantile))


def _dof(quantile: float, half: float, n: int, p: int) -> float:
    """The density is a rough estimate where few points per parameter lie beyond the curve.

    This rule for how rough was fitted to the coverage of simulated intervals.
    """
    beyond = n * min(quantile, 1 - quantile) / p
    return max(0.5 * half * n * beyond**2, 1.6)


def _by_neighbouring_quantiles(
    basis: Basis, residuals: Array, quantile: float, half: float, scale: Array
) -> Array:
    """Hendricks and Koenker's density at each point, from the gap between two more fits."""
    low, high = (linear_quantile(basis, residuals, quantile + way)[0] for way in (-half, half))
    gaps = np.vecmat(high - low, basis.columns)
    typical = np.median(gaps, axis=1, keepdims=True)
    # Among tied values the two fits may coincide. A Gaussian's gap then stands in.
    gaussian = 2 * half * scale[:, None] / _NORMAL.pdf(_NORMAL.inv_cdf(quantile))
    gaps = np.where(typical > 1e-6 * gaussian, np.maximum(gaps, typical / _DENSEST), gaussian)
    return 2 * half / gaps


def _by_counting(basis: Basis, residuals: Array, half: float) -> Array | None:
    """Powell's curvature from the rows nearest the curve, as R; None if too few are near."""
    factors = []
    for columns, distance in zip(basis.columns, np.abs(residuals), strict=True):
        count = int(2 * half * len(distance))
        inner = np.partition(distance, count)[: count + 1]
        width = inner[-1]
        tied = np.median(inner) < 0.25 * width or (distance == width).sum() > count / 10
        if tied or np.einsum("pn,pn->n", columns, columns).max() > 2 * half / _LEAST_NEAR:
            return None
        near = columns[None, :, np.flatnonzero(distance < width)]
        factors.append(triangle(near)[0] / np.sqrt(2 * width))
    return np.stack(factors)
