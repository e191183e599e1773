"""The covariance of a quantile fit, which depends on how densely points lie about the curve.

It is a sandwich that lets the density differ from point to point, so uneven scatter is allowed for.
"""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from regpipe.fitting.covariance import LEAST_DOF, Uncertainty, points_behind
from regpipe.objective.basis import Basis
from regpipe.objective.likelihoods.base import Scatter
from regpipe.objective.likelihoods.robust import Quantile, hall_sheather, robust_dof
from regpipe.objective.stack import Linearised
from regpipe.qr import Covariance, invert, r_factor
from regpipe.solvers.quantile.linear import is_long, linear_quantile
from regpipe.types import Array

_NORMAL = NormalDist()
_LEAST_NEAR = 20  # rows about the curve, in every direction, for their count to give the density
_AMPLE = 100  # points beyond the curve on which every parameter rests; more make no difference
_HIGH_LEVERAGE = 0.6
_DENSEST = 5.0  # times the typical density; neighbouring quantiles may cross, as no true ones do


def quantile_uncertainty(at: Linearised, likelihood: Quantile) -> Uncertainty:
    """Of a batch in which each member is a fit of its own, with no prior."""
    (term,), (beta,), quantile = at.stack.observed, at.betas, likelihood.level
    residuals = np.nan_to_num(at.residuals, posinf=0, neginf=0)
    if term.model.linear:
        basis = term.basis[1]
    else:
        basis = Basis.of(np.nan_to_num(term.whitened(beta)[1], posinf=0, neginf=0))
    scale, rank = likelihood.scale_of(residuals, beta.shape[1]), basis.inverse.rank
    # An exact fit leaves no scatter from which errors could be told.
    spare = np.where(term.n > rank, 1.0, np.nan)
    covariance, left = _covariance(basis, residuals, quantile, scale), (term.n - rank) * spare
    overall, by_parameter = _dof(basis, quantile, term.model.transform)
    scatter = Scatter.of(scale * spare, np.minimum(left, overall))
    dof = np.minimum(by_parameter, left[:, None])
    return Uncertainty(covariance.scaled(spare), scatter, rank.astype(float), dof, True)


def _covariance(basis: Basis, residuals: Array, quantile: float, scale: Array) -> Covariance:
    n = basis.columns.shape[2]
    half = hall_sheather(quantile, n)
    factor = _by_counting(basis, residuals, half) if is_long(basis.columns) else None
    if factor is None:
        density = _by_neighbouring_quantiles(basis, residuals, quantile, half, scale)
        factor = r_factor(basis.columns * np.sqrt(density)[:, None, :])
    bread = invert(factor).root
    root = basis.inverse.root @ bread @ bread.mT * np.sqrt(quantile * (1 - quantile))
    root[scale == 0] = 0
    return replace(basis.inverse, root=root)


def _dof(basis: Basis, quantile: float, transform: Array) -> tuple[float, Array]:
    """The degrees of freedom of that covariance: overall, and for each parameter of the user's.

    The density is a rough estimate where few points per parameter lie beyond the curve, and for a
    parameter that rests on few points. These rules for how rough are calibrated on the coverage
    that `python -m benchmarks.audit` gives for `lad` and `quantile`.
    """
    batch, p, n = basis.columns.shape
    tail = min(quantile, 1 - quantile)
    overall = 0.5 * hall_sheather(quantile, n) * n * (n * tail / max(p, 1)) ** 2
    overall = max(min(overall, float(robust_dof(np.array(n - p)))), LEAST_DOF)
    if is_long(basis.columns) and basis.leverage.max() < tail / _AMPLE:
        return overall, np.full((batch, p), overall)
    points = points_behind(transform @ basis.inverse.root, basis.columns)
    return overall, np.fmin(dof_of_points(points, quantile), overall)


def dof_of_points(points: Array, quantile: float | None) -> Array:
    """Of a robust estimate that rests on this many points."""
    each = 1 if quantile is None else 4 * min(quantile, 1 - quantile)
    return np.maximum(each * points, LEAST_DOF)


def _by_neighbouring_quantiles(
    basis: Basis, residuals: Array, quantile: float, half: float, scale: Array
) -> Array:
    """Hendricks and Koenker's density at each point, from the gap between two more fits."""
    low, high = (linear_quantile(basis, residuals, quantile + way)[0] for way in (-half, half))
    gaps = np.vecmat(high - low, basis.columns)
    typical = np.median(gaps, axis=1, keepdims=True)
    # Among tied values the two fits may coincide. A Gaussian's gap then stands in.
    gaussian = 2 * half * scale[:, None] / _NORMAL.pdf(_NORMAL.inv_cdf(quantile))
    # Both fits pass through a point of high leverage, whatever its scatter.
    least = typical * np.clip((basis.leverage / _HIGH_LEVERAGE) ** 2, 1 / _DENSEST, 1)
    gaps = np.where(typical > 1e-6 * gaussian, np.maximum(gaps, least), gaussian)
    return 2 * half / gaps


def _by_counting(basis: Basis, residuals: Array, half: float) -> Array | None:
    """Powell's curvature from the rows nearest the curve, as R; None if too few are near."""
    factors = []
    if basis.leverage.max() > 2 * half / _LEAST_NEAR:
        return None
    for columns, distance in zip(basis.columns, np.abs(residuals), strict=True):
        count = int(2 * half * len(distance))
        inner = np.partition(distance, count)[: count + 1]
        width = inner[-1]
        if np.median(inner) < 0.25 * width or (distance == width).sum() > count / 10:  # ties
            return None
        near = columns[None, :, np.flatnonzero(distance < width)]
        factors.append(r_factor(near)[0] / np.sqrt(2 * width))
    return np.stack(factors)
