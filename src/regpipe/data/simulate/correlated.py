"""Gaussian noise of unit variance that is correlated between nearby points."""

import numpy as np

from regpipe import limits
from regpipe.config.schema import CorrelationSpec
from regpipe.errors import InputError
from regpipe.kernels import correlation
from regpipe.types import Array

_DENSE_POINTS = 500  # up to which a dense factor is the cheapest way
_CUTOFF = 20  # lengths, beyond which the smooth kernels are under 1e-13
_STEPS = 256  # to a length; on so fine a grid, interpolation loses under 1e-5 of the variance
_JITTER = 1e-9  # the Gaussian kernel's matrix is singular to rounding without it


def correlated_noise(
    spec: CorrelationSpec, points: Array, step: float | None, rng: np.random.Generator, count: int
) -> Array:
    """(count, n) draws at (n, predictors) points, which may lie on a grid of a given step."""
    scaled = (points - points.min(axis=0)) / spec.length
    n, predictors = scaled.shape
    if predictors == 1 and spec.kernel == "exponential":
        return _markov(scaled[:, 0], rng, count)
    if step is not None and n > _DENSE_POINTS:
        return _on_grid(spec.kernel, scaled[:, 0], step / spec.length, rng, count)
    if n > limits.DENSE_ROWS:
        raise InputError(
            f"generate: Correlated noise at {n:,} points needs one predictor, with even spacing or "
            f"the exponential kernel. Otherwise the limit is {limits.DENSE_ROWS:,} points."
        )
    squares = sum(np.subtract.outer(column, column) ** 2 for column in scaled.T)
    matrix = correlation(spec.kernel, np.sqrt(squares))
    matrix[np.diag_indices(n)] += _JITTER
    return rng.standard_normal((count, n)) @ np.linalg.cholesky(matrix).T


def _markov(position: Array, rng: np.random.Generator, count: int) -> Array:
    """Each point depends only on its neighbour, so the draws solve one bidiagonal system."""
    from scipy.linalg.lapack import dtbtrs

    order = np.argsort(position, kind="stable")
    gaps = np.diff(position[order])
    innovations = rng.standard_normal((count, len(position)))
    innovations[:, 1:] *= np.sqrt(-np.expm1(-2 * gaps))
    band = np.ones((2, len(position)), order="F")
    band[1, :-1] = -correlation("exponential", gaps)
    draws = np.empty_like(innovations)
    draws[:, order] = dtbtrs(band, innovations.T, uplo="L", overwrite_b=True)[0].T
    return draws


def _on_grid(
    kernel: str, position: Array, step: float, rng: np.random.Generator, count: int
) -> Array:
    """Circulant embedding, with a period so long that the two ends are uncorrelated."""
    from scipy import fft

    dense = step < 1 / _STEPS
    step = max(step, 1 / _STEPS)
    index = position / step if dense else np.round(position / step)
    size = fft.next_fast_len(int(index.max() + 2 * _CUTOFF / step) + 3, real=True)
    lags = np.arange(size)
    spectrum = fft.rfft(correlation(kernel, np.minimum(lags, size - lags) * step)).real
    white = fft.rfft(rng.standard_normal((count, size)))
    periodic = fft.irfft(white * np.sqrt(np.maximum(spectrum, 0)), size)
    left = index.astype(np.intp)
    return periodic[:, left] + (index - left) * (periodic[:, left + 1] - periodic[:, left])
