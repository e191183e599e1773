"""The degrees of freedom of an estimate that draws on responses with separately fitted scales.

Satterthwaite's allow for the error of its variance. Weights that are estimated also add to that
variance, by Kenward and Roger's term, and the degrees of freedom are lowered to cover this too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from regpipe.objective.growth import Growth
from regpipe.objective.likelihoods.joint import NO_DOF
from regpipe.types import Array

_FEWEST = 0.1


@dataclass(frozen=True)
class JointDof:
    root: Array  # (batch, p, p), of the covariance
    bases: Sequence[Array]  # (batch, p, n): each response's part of the orthonormal Jacobian
    owners: Array  # as in `Joint`
    confidence: float
    growths: Mapping[int, tuple[Growth, Array]] = field(default_factory=dict)  # with the curve

    @cached_property
    def _information(self) -> Array:
        """What the points of each scale say of the parameters, (batch, scales, p, p)."""
        each = np.nan_to_num(np.stack([basis @ basis.mT for basis in self.bases], axis=1))
        return np.einsum("sk,bkpq->bspq", self.owners, each)

    @cached_property
    def _covariance(self) -> Array:
        """Of the logarithms of the fitted variances, (batch, scales, scales)."""
        shares, n = self._information, self.owners @ [basis.shape[2] for basis in self.bases]
        own = n - 2 * np.einsum("bspp->bs", shares) + NO_DOF**2
        fisher = np.einsum("bspq,btpq->bst", shares, shares) + own[:, None] * np.eye(len(n))
        return 2 * np.linalg.inv(fisher)

    def __call__(self, gradients: Array) -> Array:
        """Of m quantities with these gradients, (batch, p, m)."""
        directions = self.root.mT @ gradients
        largest = np.abs(directions).max(axis=1, keepdims=True, initial=0)
        directions = directions / np.where(largest > 0, largest, 1)
        directions /= np.fmax(np.linalg.norm(directions, axis=1, keepdims=True), 1)
        images, covariance = self._information @ directions[:, None], self._covariance
        shares = np.einsum("bspm,bpm->bsm", images, directions)
        reciprocal = np.einsum("bsm,bst,btm->bm", shares, covariance, shares) / 2
        added = np.einsum("bss,bsm->bm", covariance, shares)
        added -= np.einsum("bspm,bst,btpm->bm", images, covariance, images, optimize=True)
        for share, more in self._of_growths(directions):
            reciprocal, added = reciprocal + more * share**2, added + 2 * more * share * (1 - share)
        dof = 1 / _widened(np.maximum(reciprocal, 0), np.maximum(2 * added, 0), self.confidence)
        return np.where(dof > _FEWEST, dof, np.nan)

    def _of_growths(self, directions: Array) -> Iterator[tuple[Array, Array]]:
        """Of each response whose scatter grows: its share, and what that adds to its 1/dof."""
        for k, (growth, curve) in self.growths.items():
            basis = self.bases[k]
            shares, dof = (directions.mT @ basis) ** 2, basis.shape[2] - np.sum(basis**2, (1, 2))
            whole = shares.sum(axis=2)
            fewer = growth.lessened(dof[:, None], curve, shares / whole[:, :, None])
            yield whole, np.nan_to_num(1 / fewer - 1 / dof[:, None])


def _widened(reciprocal: Array, added: Array, confidence: float) -> Array:
    """One over the degrees of freedom at which Student's t covers this added share of variance.

    By the Cornish-Fisher series, t/z = 1 + a/dof + b/dof^2.
    """
    z = ndtri((1 + confidence) / 2)
    a, b = (z**2 + 1) / 4, (5 * z**4 + 16 * z**2 + 3) / 96
    excess = (a + b * reciprocal) * reciprocal * np.sqrt(1 + added) + np.sqrt(1 + added) - 1
    return 2 * excess / (a + np.sqrt(a**2 + 4 * b * excess))
