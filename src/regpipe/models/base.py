"""What a solver may ask of a model."""

from typing import Protocol

from regpipe.types import Array, Columns, Indices


class Model(Protocol):
    """`beta` is (batch, p). Each column of `x` is (batch, n), or (1, n) if all members share it."""

    @property
    def parameters(self) -> tuple[str, ...]: ...

    def values(self, x: Columns, beta: Array) -> Array:
        """(batch, n)."""

    def linearise(self, x: Columns, beta: Array) -> tuple[Array, Array]:
        """The values, and their Jacobian as a new array of shape (batch, p, n)."""

    def slope(self, x: Columns, beta: Array, predictor: str) -> Array:
        """The derivative of the values along one predictor, (batch, n)."""

    def curvature(self, x: Columns, beta: Array, weights: Array) -> Array:
        """The sum over the points of weight times second derivatives, (batch, p, p)."""

    def take(self, members: Indices) -> "Model":
        """The model of some members of the batch."""
