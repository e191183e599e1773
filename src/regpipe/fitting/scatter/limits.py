"""Residuals among which some are limits.

Near a limit only the errors on one side were read, so the readings alone would always seem to
scatter less there. The censored likelihood allows for that.
"""

from dataclasses import dataclass

import numpy as np

from regpipe.objective.likelihoods.censored import likeliest_scale, log_beyond
from regpipe.types import Array, Indices


@dataclass(frozen=True)
class CutResiduals:
    misses: Array  # (batch, n): the reading or the limit, less the curve
    sides: Array  # as `Dataset.limits`
    parameters: Array

    @property
    def members(self) -> Indices:
        return np.arange(len(self.misses))

    def terms(self, sds: Array) -> Array:
        """As `Contrasts.terms`, and so that they add up to the censored deviance."""
        shape, n = sds.shape[:2], sds.shape[2]
        errors, sides = (self.misses / sds).reshape(-1, n), np.tile(self.sides, (len(sds), 1))
        measured = sides == 0
        scale = likeliest_scale(errors, sides, 1e-12 * np.abs(errors).max(axis=1))[0]
        errors /= scale[:, None]
        squares, count = errors**2 * measured, measured.sum(axis=1)
        deviance = np.sum(squares + 2 * np.log(sds).reshape(-1, n) * measured, axis=1)
        deviance -= 2 * log_beyond(-sides * errors, sides).sum(axis=1)
        dof = count - np.tile(self.parameters, len(sds))
        volume = deviance + (count - dof) * np.log(scale**2)
        kurtosis = count * np.vecdot(squares, squares) / squares.sum(axis=1) ** 2
        return np.stack([volume, dof * scale**2, dof, kurtosis]).reshape(4, *shape)
