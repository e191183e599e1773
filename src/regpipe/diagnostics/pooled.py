"""The residuals at a size at which whole patterns can be sought in them.

Very many points along one predictor are pooled in runs, which loses nothing smooth. With several
predictors they are sampled.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.batches import take_rows
from regpipe.diagnostics.residuals import SAMPLE, Residuals
from regpipe.diagnostics.scatter import local_variance
from regpipe.objective.noise import Independent, Noise
from regpipe.qr import orthonormal
from regpipe.types import Array, Dataset, Indices

POOLED_FROM = 8192
POOLS = 1024


@dataclass(frozen=True)
class Pooled:
    """Arrays are (batch, m), for m points or pools."""

    data: Dataset
    fitted: Array
    noise: Noise
    scores: Array
    basis: Array  # (batch, p, m): orthonormal directions that the fit took out
    dof: Array  # (batch,)
    within: Array  # (batch,): the sum of squares inside the pools

    @cached_property
    def variance(self) -> Array | None:
        """See `local_variance`."""
        if self.data.samples is not None:
            return None
        order = self.data.order if len(self.data.x) == 1 else np.argsort(self.fitted, axis=1)
        return local_variance(self.scores, order)

    @property
    def noise_absorbed(self) -> Array:
        """How much noise the parameters take up, in mean variances; NaN if it is even."""
        if self.variance is None:
            return np.full(self.data.batch, np.nan)
        absorbed = np.einsum("bpn,bpn,bn->b", self.basis, self.basis, self.variance)
        return np.where((self.variance == 1).all(axis=1), np.nan, absorbed)


def pooled(residuals: Residuals) -> Pooled:
    fit, data = residuals.fit, residuals.sampled
    if fit.data.n > POOLED_FROM and len(data.x) == 1 and data.numeric:
        return _in_runs(residuals)
    if fit.data.n <= SAMPLE:
        noise, basis = fit.noise, residuals.basis
    else:  # the points of a sample are too far apart for a correlation to matter
        weights = fit.noise.weights
        noise = Independent(None if weights is None else weights[:, residuals.sample])
        basis = orthonormal(residuals.jacobian(residuals.sample))
    units = np.minimum(fit.likelihood.units(fit.data), data.n)
    dof, scores = units - np.maximum(fit.complexity, basis.shape[1]), _between(residuals)
    fitted, scores = residuals.fitted[:, residuals.sample], scores[:, residuals.sample]
    return Pooled(data, fitted, noise, scores, basis, dof, np.zeros(data.batch))


def _between(residuals: Residuals) -> Array:
    """A pattern must stand out from the scatter of the samples, and not of their readings."""
    return residuals.fit.likelihood.between(residuals.fit.data, residuals.scores)


def _in_runs(residuals: Residuals) -> Pooled:
    """Each pool stands at its middle point."""
    fit, order = residuals.fit, residuals.data.order
    edges = np.arange(POOLS + 1) * fit.data.n // POOLS
    middles = order[:, (edges[:-1] + edges[1:]) // 2]
    data = residuals.data.map(lambda array: take_rows(array, middles))
    weights = np.sqrt(np.diff(edges))[None]
    if fit.noise.weights is not None:
        weights = _pool(take_rows(np.broadcast_to(fit.noise.weights, order.shape), order), edges)
    jacobian = np.zeros((data.batch, 0, POOLS))
    if fit.parametric is not None:
        jacobian = fit.parametric.model.linearise(data.x, fit.parametric.beta)[1]
    noise, scores = Independent(weights), _pool(residuals.along, edges)
    within = np.vecdot(residuals.along, residuals.along) - np.vecdot(scores, scores)
    basis, fitted = orthonormal(noise.whiten(jacobian)), take_rows(residuals.fitted, middles)
    return Pooled(data, fitted, noise, scores, basis, residuals.dof, within)


def _pool(values: Array, edges: Indices) -> Array:
    return np.add.reduceat(values, edges[:-1], axis=1) / np.sqrt(np.diff(edges))
