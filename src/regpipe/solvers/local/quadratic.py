"""The sum of squares near a point, as the Jacobian predicts it, and damped steps on that.

The batch is the last axis here, where numpy is quickest on many small matrices. Either form packs
the Jacobian J and the residuals r of a member into one square matrix, with r last.
"""

from typing import Protocol

import numpy as np

from regpipe.types import Array

_RANK_TOLERANCE = 1e-13
_SMALLEST_PIVOT = 1e-10


class Form(Protocol):
    def pack(self, residuals: Array, jacobian: Array) -> Array:
        """(p + 1, p + 1, batch)."""

    def products(self, packed: Array) -> Array:
        """[J r]' [J r]."""

    def gain(self, packed: Array, step: Array) -> Array:
        """|r|² - |r - J s|²."""

    def step(self, packed: Array, units: Array, damping: Array | float) -> Array:
        """Minimise |r - J s|² + damping |s / units|². NaN where the form has too few digits."""


class NormalEquations:
    """Quick, and as exact as any on iteration while J's condition is under about 1e5."""

    def pack(self, residuals: Array, jacobian: Array) -> Array:
        p = jacobian.shape[1]
        packed = np.empty((p + 1, p + 1, len(residuals)))
        columns = jacobian.transpose(1, 0, 2)
        for i in range(p):
            packed[i, i:p] = packed[i:p, i] = np.vecdot(columns[i:], columns[i])
        packed[p, :p] = packed[:p, p] = np.vecdot(columns, residuals)
        packed[p, p] = np.vecdot(residuals, residuals)
        return packed

    def products(self, packed: Array) -> Array:
        return packed

    def gain(self, packed: Array, step: Array) -> Array:
        pull = 2 * packed[:-1, -1] - np.einsum("ijb,jb->ib", packed[:-1, :-1], step)
        return np.einsum("ib,ib->b", step, pull)

    def step(self, packed: Array, units: Array, damping: Array | float) -> Array:
        p = len(units)
        system = packed[:p] * units[:, None]
        system[:, :p] *= units
        diagonal = np.einsum("iib->ib", system[:, :p])
        least = _SMALLEST_PIVOT * diagonal
        diagonal += damping + (diagonal == 0)
        pivots = np.empty_like(least)
        for k in range(p):
            pivots[k] = system[k, k]
            row = system[k, k + 1 :] / pivots[k]
            system[:, k + 1 :] -= system[:, k, None] * row
            system[k, k + 1 :] = row
        return np.where((pivots > least).all(axis=0), system[:, p] * units, np.nan)


class Orthogonal:
    """By QR and singular values. Takes no step in a direction that the data do not see."""

    def pack(self, residuals: Array, jacobian: Array) -> Array:
        batch, (p, n) = len(residuals), jacobian.shape[1:]
        stacked = np.zeros((batch, p + 1, max(n, p + 1)))
        stacked[:, :p, :n], stacked[:, p, :n] = jacobian, residuals
        return np.transpose(np.linalg.qr(stacked.mT, mode="r"), (1, 2, 0))

    def products(self, packed: Array) -> Array:
        factor = packed.transpose(2, 0, 1)
        return (factor.mT @ factor).transpose(1, 2, 0)

    def gain(self, packed: Array, step: Array) -> Array:
        change = np.einsum("ijb,jb->ib", packed[:-1, :-1], step)
        return np.einsum("ib,ib->b", change, 2 * packed[:-1, -1] - change)

    def step(self, packed: Array, units: Array, damping: Array | float) -> Array:
        p = len(units)
        left, singular, right = np.linalg.svd((packed[:p, :p] * units).transpose(2, 0, 1))
        singular = singular.T
        seen = singular > _RANK_TOLERANCE * singular[0]
        gains = np.where(seen, singular / (singular**2 + damping), 0.0)
        along = gains * np.einsum("bik,ib->kb", left, packed[:p, p])
        return np.einsum("bki,kb->ib", right, along) * units
