"""Orthonormal coordinates, in which the robust solvers need not mind units or collinearity."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regpipe.batches import BLOCK, blocks
from regpipe.qr import Covariance, invert, r_factor
from regpipe.types import Array

_WELL_CONDITIONED = 1e3  # up to here the normal equations give a basis that is orthonormal enough


@dataclass(frozen=True)
class Basis:
    """An orthonormal basis of a Jacobian. The parameters are `inverse.root` times its own."""

    columns: Array  # (batch, p, n)
    inverse: Covariance

    @classmethod
    def of(cls, jacobian: Array, first: int | None = None) -> "Basis":
        """May overwrite the Jacobian. With the constant `first`, the basis is the same wherever
        the other columns are centred, and so is the choice among equal minima.
        """
        if first:
            order = np.argsort(np.arange(jacobian.shape[1]) != first, kind="stable")
            basis, back = cls.of(jacobian[:, order]), np.argsort(order)
            root, null, lengths = basis.inverse.root, basis.inverse.null, basis.inverse.lengths
            moved = Covariance(root[:, back], null[:, back], lengths[:, back], basis.inverse.rank)
            return replace(basis, inverse=moved)
        if jacobian.shape[2] <= 2 * BLOCK:
            inverse = invert(_upright(r_factor(jacobian)))
            return cls(inverse.root.mT @ jacobian, inverse)
        inverse = invert(np.stack([_long_r(member) for member in jacobian]))
        for rows in blocks(jacobian.shape[2]):
            jacobian[:, :, rows] = inverse.root.mT @ jacobian[:, :, rows]
        return cls(jacobian, inverse)

    @cached_property
    def leverage(self) -> Array:
        return np.einsum("bpn,bpn->bn", self.columns, self.columns)

    def unused(self) -> Array:
        """The projection on the coordinates that move no point, (batch, p, p)."""
        batch, p, _ = self.columns.shape
        projection = np.zeros((batch, p, p))
        weak = self.inverse.rank < p
        if weak.any():
            projection[weak] = np.eye(p) - self.columns[weak] @ self.columns[weak].mT
        return projection


def _upright(factor: Array) -> Array:
    """With a positive diagonal, R does not depend on the order of the rows."""
    return factor * np.where(factor.diagonal(axis1=1, axis2=2) < 0, -1, 1)[:, :, None]


def _long_r(columns: Array) -> Array:
    products = columns @ columns.T
    lengths = np.sqrt(products.diagonal())
    scaled = products / np.outer(lengths, lengths)
    if np.isfinite(scaled).all() and np.linalg.eigvalsh(scaled)[0] > _WELL_CONDITIONED**-2:
        return np.linalg.cholesky(scaled).T * lengths
    return _upright(r_factor(columns[None]))[0]
