"""Models that are linear in their parameters.

Powers of a timestamp, or any column far from zero, are nearly parallel. `conditioned` gives the
same model in centred coordinates, and `transform` leads back to the user's parameters.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import comb
from typing import ClassVar, Self

import numpy as np

from regpipe.expressions.differentiate import differentiate
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import ONE, ZERO, Node
from regpipe.models.base import Model
from regpipe.types import Array, Columns, Indices


@dataclass(frozen=True)
class Linear(Model):
    """offset + the sum of each parameter times its term."""

    parameters: tuple[str, ...]
    terms: tuple[Node, ...]
    offset: Node = ZERO
    centre: Array | None = None  # (batch, p), taken off the terms

    linear: ClassVar[bool] = True

    @property
    def intercept(self) -> int | None:
        return self.terms.index(ONE) if ONE in self.terms else None

    @cached_property
    def transform(self) -> Array:
        return super().transform if self.centre is None else self.transform_from(self.centre)

    def augmented(self, x: Columns, y: Array) -> Array:
        columns = np.empty((len(y), len(self.terms) + 1, y.shape[1]))
        self.design(x, columns[:, :-1])
        np.subtract(y, evaluate(self.offset, x), out=columns[:, -1])
        return columns

    def design(self, x: Columns, out: Array) -> Array:
        """Writes the terms into `out`, (batch, p, n)."""
        for j, term in enumerate(self.terms):
            centre = 0.0 if self.centre is None else self.centre[:, j, None]
            np.subtract(evaluate(term, x), centre, out=out[:, j])
        return out

    def values(self, x: Columns, beta: Array) -> Array:
        total = self._sum_of(self.offset, x, beta)
        for j, term in enumerate(self.terms):
            centre = 0.0 if self.centre is None else self.centre[:, j, None]
            total += beta[:, j, None] * (evaluate(term, x) - centre)
        return total

    def linearise(self, x: Columns, beta: Array) -> tuple[Array, Array]:
        total = self._sum_of(self.offset, x, beta)
        design = self.design(x, np.empty((len(total), len(self.terms), total.shape[1])))
        total += (beta[:, None, :] @ design)[:, 0]
        return total, design

    def slope(self, x: Columns, beta: Array, predictor: str) -> Array:
        total = self._sum_of(differentiate(self.offset, predictor), x, beta)
        for j, term in enumerate(self.terms):
            total += beta[:, j, None] * evaluate(differentiate(term, predictor), x)
        return total

    def curvature(self, x: Columns, beta: Array, weights: Array) -> Array:
        return np.zeros((*beta.shape, beta.shape[1]))

    def take(self, members: Indices) -> Self:
        if self.centre is None or len(self.centre) == 1:
            return self
        return replace(self, centre=self.centre[members])

    def conditioned(self, x: Columns) -> Self:
        if ONE not in self.terms:
            return self
        # Any centre among the data will do, so a few points are enough to find one.
        sample = {name: column[:, :: 1 + column.shape[1] // 64] for name, column in x.items()}
        _, design = self.linearise(sample, np.zeros((1, len(self.terms))))
        middle = design.shape[2] // 2
        centre = np.partition(design, middle, axis=2)[:, :, middle]
        centre[:, [term == ONE for term in self.terms]] = 0
        return replace(self, centre=np.where(np.isfinite(centre), centre, 0))

    def transform_from(self, centre: Array) -> Array:
        """`transform`, from this model's own centre as floats or as exact fractions."""
        matrix = np.tile(np.eye(len(self.terms), dtype=centre.dtype), (len(centre), 1, 1))
        matrix[:, self.terms.index(ONE)] -= centre
        return matrix

    @staticmethod
    def _sum_of(first: Node, x: Columns, beta: Array) -> Array:
        """A new (batch, n) array that holds `first`, for the terms to be added to."""
        rows, n = next(iter(x.values())).shape
        return np.full((max(rows, len(beta)), n), evaluate(first, x), dtype=float)


@dataclass(frozen=True, kw_only=True)
class Polynomial(Linear):
    """Every power of one predictor up to a degree. `centre` is (batch, 2): middle and unit."""

    predictor: str
    powers: tuple[int, ...]  # of each term

    @property
    def dispensable(self) -> list[int]:
        return [int(np.argmax(self.powers))]

    def design(self, x: Columns, out: Array) -> Array:
        t = self._variable(x)
        order = np.argsort(self.powers)
        out[:, order[0]] = 1
        for below, j in pairwise(order):
            np.multiply(out[:, below], t, out=out[:, j])
        return out

    def values(self, x: Columns, beta: Array) -> Array:
        total = _horner(beta[:, np.argsort(self.powers)], self._variable(x))
        return total if self.offset == ZERO else total + evaluate(self.offset, x)

    def slope(self, x: Columns, beta: Array, predictor: str) -> Array:
        total = self._sum_of(differentiate(self.offset, predictor), x, beta)
        if predictor != self.predictor:
            return total
        lowered = (beta * self.powers)[:, np.argsort(self.powers)[1:]]
        unit = 1.0 if self.centre is None else self.centre[:, 1:]
        return total + _horner(lowered, self._variable(x)) / unit

    def conditioned(self, x: Columns) -> Self:
        column = x[self.predictor]
        low, high = column.min(axis=1), column.max(axis=1)
        # A power of two as the unit, so that dividing by it rounds nothing.
        unit = np.ldexp(1.0, np.frexp((high - low) / 2)[1])
        return replace(self, centre=np.stack([low + (high - low) / 2, unit], axis=1))

    def transform_from(self, centre: Array) -> Array:
        middle, unit = centre[:, :1, None], centre[:, 1:, None]
        powers = np.array(self.powers)
        binomial = np.array([[comb(k, j) for k in self.powers] for j in self.powers])
        excess = np.maximum(powers - powers[:, None], 0)
        return binomial.astype(centre.dtype) * (-middle / unit) ** excess / unit ** powers[:, None]

    def _variable(self, x: Columns) -> Array:
        if self.centre is None:
            return x[self.predictor]
        t = x[self.predictor] - self.centre[:, :1]
        t /= self.centre[:, 1:]
        return t


def _horner(coefficients: Array, t: Array) -> Array:
    total = np.empty((max(len(t), len(coefficients)), t.shape[1]))
    total[:] = coefficients[:, -1:]
    for k in range(coefficients.shape[1] - 2, -1, -1):
        total *= t
        total += coefficients[:, k, None]
    return total
