"""What a solver may ask of a model."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from regpipe.types import Array, Columns, Indices


class Model(ABC):
    """`beta` is (batch, p). Each column of `x` is (batch, n), or (1, n) if all members share it."""

    parameters: tuple[str, ...]
    linear: ClassVar[bool] = False  # in its parameters

    @abstractmethod
    def values(self, x: Columns, beta: Array) -> Array:
        """(batch, n)."""

    @abstractmethod
    def linearise(self, x: Columns, beta: Array) -> tuple[Array, Array]:
        """The values, and their Jacobian as a new array of shape (batch, p, n)."""

    @abstractmethod
    def slope(self, x: Columns, beta: Array, predictor: str) -> Array:
        """The derivative of the values along one predictor, (batch, n)."""

    @abstractmethod
    def curvature(self, x: Columns, beta: Array, weights: Array) -> Array:
        """The sum over the points of weight times second derivatives, (batch, p, p)."""

    def augmented(self, x: Columns, y: Array) -> Array:
        """Of a linear model: its terms, and then y less its offset, (batch, p + 1, n)."""
        raise NotImplementedError

    def take(self, members: Indices) -> Self:
        """The model of some members of the batch."""
        return self

    def conditioned(self, x: Columns) -> Self:
        """The same curves, in parameters that these points tell apart better."""
        return self

    @property
    def transform(self) -> Array:
        """T, (batch or 1, p, p): the user's parameters are T times this model's."""
        return np.eye(len(self.parameters))[None]

    @cached_property
    def bounds(self) -> dict[str, tuple[float | None, float | None]]:
        """Those that the model itself implies."""
        return {}

    @property
    def intercept(self) -> int | None:
        """The place of the parameter that multiplies a constant term, if the model lists one."""
        return None

    @property
    def dispensable(self) -> list[int]:
        """The places of the parameters that a simpler model of this kind would drop."""
        return [j for j in range(len(self.parameters)) if j != self.intercept]
