"""What a solver sees: a batch of sums of squares. Terms add, and wrap one another."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regpipe.batches import take
from regpipe.objective.parameters import Parameters
from regpipe.qr import r_factor, stacked
from regpipe.types import Array, Flags, Indices


@dataclass(frozen=True)
class Objective(ABC):
    """`beta` is (batch, p) and residuals are (batch, n). Their sum of squares is the deviance."""

    parameters: Parameters

    @property
    @abstractmethod
    def n(self) -> int: ...

    @abstractmethod
    def linearise(self, beta: Array) -> tuple[Array, Array]:
        """The residuals, and how fast they fall with each parameter, (batch, p, n)."""

    @abstractmethod
    def take(self, members: Indices) -> Self: ...

    @property
    def linear(self) -> bool:
        """Whether the residuals are linear in the parameters."""
        return False

    def residuals(self, beta: Array) -> Array:
        return self.linearise(beta)[0]

    def squares(self, beta: Array) -> Array:
        """Each member's sum of squares; infinite where the model has no value."""
        residuals = self.residuals(beta)
        return np.nan_to_num(np.vecdot(residuals, residuals), nan=np.inf, posinf=np.inf)

    def r_factor(self, beta: Array) -> Array:
        """R of the Jacobian and the residuals, (batch, p + 1, p + 1)."""
        return r_factor(stacked(*self.linearise(beta)))

    def linearise_rows(self, beta: Array, rows: Indices) -> tuple[Array, Array]:
        residuals, jacobian = self.linearise(beta)
        return residuals[:, rows], jacobian[:, :, rows]

    def curvature(self, beta: Array, residuals: Array, jacobian: Array) -> Array:
        """What the Hessian of half the deviance lacks of J'J, here by finite differences."""
        lengths = np.linalg.norm(jacobian, axis=2)
        nudges = 1e-5 * np.linalg.norm(residuals, axis=1)[:, None] / lengths + 1e-10 * np.abs(beta)
        columns = []
        for nudge, axis in zip(nudges.T[:, :, None], np.eye(beta.shape[1]), strict=True):
            change = self.linearise(beta + nudge * axis)[1] - jacobian
            columns.append(np.matvec(change, residuals) / nudge)
        curvature = np.stack(columns, axis=1)
        return (curvature + curvature.mT) / 2

    def __add__(self, other: "Objective | None") -> "Objective":
        return self if other is None else Sum(self.parameters, (self, other))


@dataclass(frozen=True)
class Sum(Objective):
    terms: tuple[Objective, ...]  # in the same parameters

    @property
    def n(self) -> int:
        return sum(term.n for term in self.terms)

    @property
    def linear(self) -> bool:
        return all(term.linear for term in self.terms)

    def residuals(self, beta: Array) -> Array:
        return np.hstack([term.residuals(beta) for term in self.terms])

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        residuals, jacobians = zip(*(term.linearise(beta) for term in self.terms), strict=True)
        return np.hstack(residuals), np.concatenate(jacobians, axis=2)

    def r_factor(self, beta: Array) -> Array:
        return r_factor(np.hstack([term.r_factor(beta) for term in self.terms]).mT)

    def take(self, members: Indices) -> Self:
        return replace(self, terms=tuple(term.take(members) for term in self.terms))


@dataclass(frozen=True)
class Penalty(Objective):
    """Residuals that are linear in the parameters, such as those of a normal prior."""

    design: Array  # (batch or 1, p, k)
    target: Array  # (batch or 1, k)

    @property
    def n(self) -> int:
        return self.target.shape[1]

    @property
    def linear(self) -> bool:
        return True

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        design = np.broadcast_to(self.design, (*beta.shape, self.n))
        return self.target - np.vecmat(beta, design), design

    def take(self, members: Indices) -> Self:
        return replace(self, design=take(self.design, members), target=take(self.target, members))


@dataclass(frozen=True)
class Held(Objective):
    """An objective in some of its parameters, with the others held at given values."""

    inner: Objective
    free: Flags
    values: Array  # (batch, p): all of the inner parameters

    @classmethod
    def of(cls, inner: Objective, free: Flags, values: Array) -> "Held":
        return cls(inner.parameters.only(free), inner, free, values)

    @property
    def n(self) -> int:
        return self.inner.n

    @property
    def linear(self) -> bool:
        return self.inner.linear

    def whole(self, beta: Array) -> Array:
        whole = self.values.copy()
        whole[:, self.free] = beta
        return whole

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        residuals, jacobian = self.inner.linearise(self.whole(beta))
        return residuals, jacobian[:, self.free]

    def take(self, members: Indices) -> Self:
        return replace(self, inner=self.inner.take(members), values=self.values[members])


@dataclass(frozen=True)
class InUnits(Objective):
    """An objective whose parameters count multiples of `unit`, (p,)."""

    inner: Objective
    unit: Array

    @classmethod
    def of(cls, inner: Objective, unit: Array) -> "InUnits":
        old = inner.parameters
        return cls(replace(old, lower=old.lower / unit, upper=old.upper / unit), inner, unit)

    @property
    def n(self) -> int:
        return self.inner.n

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        residuals, jacobian = self.inner.linearise(beta * self.unit)
        return residuals, jacobian * self.unit[:, None]

    def take(self, members: Indices) -> Self:
        return replace(self, inner=self.inner.take(members))
