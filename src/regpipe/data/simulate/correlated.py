"""Gaussian noise of unit variance that is correlated between nearby points."""

import numpy as np
from scipy import fft

from regpipe import limits
from regpipe.config.schema import CorrelationSpec
from regpipe.errors import InputError
from regpipe.gp.correlated import factorise
from regpipe.kernels import correlation
from regpipe.types import Array

_CUTOFF = 20  # lengths, beyond which the smooth kernels are under 1e-13
_STEPS = 256  # to a length; on so fine a grid, interpolation loses under 1e-5 of the variance
_FACTORISED = 500  # points on a grid, beyond which a smooth kernel's factor is the costlier way


def correlated_noise(
    spec: CorrelationSpec, points: Array, step: float | None, rng: np.random.Generator, count: int
) -> Array:
    """(count, n) draws at (predictors, n) points, which may lie on a grid of a given step."""
    scaled = (points - points.min(axis=1, keepdims=True)) / spec.length
    predictors, n = scaled.shape
    if n == 1:
        return rng.standard_normal((count, 1))
    if predictors > 1 or spec.kernel != "exponential":
        if step is not None and n > _FACTORISED:
            return _on_grid(spec.kernel, scaled[0], step / spec.length, rng, count)
        if n > limits.DENSE_ROWS:
            raise InputError(
                f"generate: Correlated noise at {n:,} points needs one predictor, with even "
                "spacing or the exponential kernel. "
                f"Otherwise the limit is {limits.DENSE_ROWS:,} points."
            )
    order = np.argsort(scaled[0], kind="stable")
    noise = rng.standard_normal((count, n))
    noise[:, order] = factorise(spec.kernel, scaled[:, order], np.zeros(n)).colour(noise)
    return noise


def _on_grid(
    kernel: str, position: Array, step: float, rng: np.random.Generator, count: int
) -> Array:
    """Circulant embedding, with a period so long that the two ends are uncorrelated."""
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
