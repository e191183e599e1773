"""Checks for structure that is left in the residuals."""

import numpy as np
from scipy.special import ndtr

from regpipe.diagnostics.finding import ALPHA, REJECTION, Finding, chance
from regpipe.diagnostics.pooled import Pooled
from regpipe.diagnostics.residuals import Residuals
from regpipe.diagnostics.shapes import gains, smooth_shapes
from regpipe.distributions import f_tail
from regpipe.objective.noise import Independent
from regpipe.qr import orthonormal
from regpipe.types import Array, Flags, Indices

SURE = 0.001  # the p-value from which correlated neighbours reject a model
_SLIGHT = 0.01  # a correlation of neighbours that adds a hundredth to the errors


def lack_of_fit(residuals: Residuals, pooled: Pooled) -> Finding:
    """Would a few smooth terms more explain the residuals?"""
    shapes, sizes = smooth_shapes(pooled.data, pooled.fitted, pooled.basis.shape[1])
    shapes = pooled.noise.whiten(shapes)
    p_value, share = _added_terms(pooled, *gains(pooled.basis, shapes, pooled.scores), sizes)
    if (p_value < REJECTION).any() and pooled.variance is not None:
        # Where the scatter is uneven, the pattern must also show with the points weighted by it.
        even = Independent(pooled.variance**-0.5).whiten
        found = gains(orthonormal(even(pooled.basis)), even(shapes), even(pooled.scores))
        weighted, _ = _added_terms(pooled, *found, sizes)
        p_value = np.where(p_value < REJECTION, np.fmax(p_value, weighted), p_value)
    remedy = "Try a richer `model`, a higher `max_degree`, or a smoother such as `method: local`."
    if residuals.fit.parametric is None:
        remedy = "Try another `method`, or a formula under `model`."
    if (p_value < REJECTION).any() and pooled.data.samples is None:
        shared = " If replicates are readings of one sample, say so with `replicate_of`."
        remedy += shared * (pooled.data.places is not None)
    return Finding(
        "lack_of_fit",
        applies=residuals.informative & np.isfinite(p_value),
        found=p_value < REJECTION,
        statistic=share,
        p_value=p_value,
        message=lambda i: (
            f"The residuals follow a pattern that the model misses; it makes up "
            f"{100 * share[i]:.3g}% of their variance ({chance(p_value[i])})."
        ),
        remedy=remedy,
        passed="The residuals show no pattern that the model misses.",
        rejects=True,
        of_shape=True,
    )


def _added_terms(
    pooled: Pooled, taken: Array, total: Array, sizes: tuple[int, ...]
) -> tuple[Array, Array]:
    """The p-value of the most telling of the F tests, and the share that its shapes explain."""
    dof, total = pooled.dof, total + pooled.within
    # Each test adds the first so many shapes that the model does not hold already.
    most = np.minimum(np.array(sizes)[:, None], np.maximum(dof // 2, 1))
    used = (taken >= 0) & (np.cumsum(taken >= 0, axis=1) <= most[:, :, None])
    gain, added = np.minimum(np.sum(taken * used, axis=2), total), used.sum(axis=2)
    p_values = f_tail(gain, added, total - gain, dof - added)
    best = np.argmin(np.nan_to_num(p_values, nan=1), axis=0), np.arange(len(dof))
    return np.minimum(p_values[best] * len(sizes), 1), gain[best] / total


def autocorrelation(residuals: Residuals) -> Finding:
    """Durbin and Watson's test, along the first predictor and down the file."""
    data = residuals.data
    along, along_p = _neighbours(residuals, residuals.along, data.order)
    down, down_p = _neighbours(residuals, residuals.scores, None)
    # In a file sorted by x the two are one test, and in one sorted by y neighbours must agree.
    first = next(iter(data.numeric or data.x))
    separate = ~(_sorted(data.x[first]) | _sorted(data.y))
    by_file = separate & (down_p < along_p)
    p_value = np.minimum(np.where(by_file, down_p, along_p) * (1 + separate), 1)
    correlation = np.where(by_file, down, along)

    def message(i: int) -> str:
        neighbours = "in the order of the rows" if by_file[i] else f"along {first}"
        return (
            f"Residuals that are neighbours {neighbours} are correlated (r = "
            f"{correlation[i]:.2f}, {chance(p_value[i])}), so the errors of the fit are too "
            "small, or the model misses a feature."
        )

    return Finding(
        "autocorrelation",
        applies=residuals.informative & (residuals.dof >= 8),
        found=(p_value < ALPHA) & (correlation > _SLIGHT),
        statistic=correlation,
        p_value=p_value,
        message=message,
        remedy="Try another `kernel`, or a richer `model`."
        if "kernel" in residuals.fit.task.method.keys
        else "Use `method: gp`, give a `covariance`, or try a richer `model`.",
        passed="Neighbouring residuals are no more alike than chance allows.",
        rejects=along_p < SURE,
    )


def _sorted(values: Array) -> Flags:
    return (values[:, 1:] >= values[:, :-1]).all(1) | (values[:, 1:] <= values[:, :-1]).all(1)


def _neighbours(residuals: Residuals, scores: Array, order: Indices | None) -> tuple[Array, Array]:
    """The correlation of neighbours, and its p-value given what the fit took out."""
    n = residuals.fit.data.n
    correlation = np.vecdot(scores[:, 1:], scores[:, :-1]) / np.vecdot(scores, scores)
    inflation = np.ones(len(scores))
    if residuals.fit.allows_uneven_scatter:  # the noisiest few points then make up the statistic
        squares = scores**2 / np.vecdot(scores, scores)[:, None]
        inflation = np.maximum(n * np.vecdot(squares[:, 1:], squares[:, :-1]), 1)
    if n > 200 * residuals.factor.shape[1]:  # the fit then hardly shifts it
        return correlation, ndtr(-correlation * np.sqrt(n / inflation))
    basis = residuals.basis
    if order is not None:
        basis = np.take_along_axis(basis, order[:, None, :], axis=2)
    # The statistic is r'Ar / r'r, where A averages a point's two neighbours.
    shifted = np.zeros_like(basis)
    shifted[:, :, 1:] += basis[:, :, :-1] / 2
    shifted[:, :, :-1] += basis[:, :, 1:] / 2
    inner, dof = shifted @ basis.mT, n - basis.shape[1]
    mean = -np.einsum("bpp->b", inner) / dof
    square = (n - 1) / 2 - 2 * np.sum(shifted**2, axis=(1, 2)) + np.sum(inner**2, axis=(1, 2))
    variance = 2 * (square - dof * mean**2) / (dof * (dof + 2))
    return correlation, ndtr((mean - correlation) / np.sqrt(variance * inflation))
