"""The term for the data: measured y about a model, under a likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from regpipe.batches import BLOCK, blocks, scattered, take, take_rows
from regpipe.models.base import Model
from regpipe.objective.basis import Basis
from regpipe.objective.likelihoods.base import Likelihood
from regpipe.objective.noise import Independent, Noise
from regpipe.objective.terms import Objective
from regpipe.qr import blocked_r, r_factor, stacked
from regpipe.types import Array, Columns, Indices

_LONG = 8 * BLOCK  # rows


@dataclass(frozen=True)
class Observed(Objective):
    model: Model
    x: Columns  # each (batch, n), or (1, n) if all members share it
    y: Array  # likewise
    likelihood: Likelihood
    # R of a linear problem's whitened [X, y], once it is known. No changed copy inherits it.
    known_r: list[Array] = field(default_factory=list, init=False)
    # Of a long problem, the last values and the last R, each after its parameters.
    _last: dict[str, tuple[Array, Array]] = field(default_factory=dict, init=False)

    @property
    def n(self) -> int:
        return self.y.shape[1]

    @property
    def linear(self) -> bool:
        return self.model.linear and self.likelihood.quadratic

    @property
    def separable(self) -> bool:
        """Whether each residual depends on its own row alone."""
        return isinstance(self.likelihood.noise, Independent)

    @property
    def long(self) -> bool:
        """Whether it pays to work on a sample, or on a block of rows at a time."""
        return self.n > _LONG and self.separable and type(self) is Observed

    def values(self, beta: Array) -> Array:
        if not self.long:
            return self.model.values(self.x, beta)
        if not self._knows("values", beta):
            self._last.pop("values", None)
            values = np.empty((max(len(beta), *map(len, self.x.values())), self.n))
            for rows in blocks(self.n, 4 * BLOCK):
                values[:, rows] = self.model.values(
                    {k: x[:, rows] for k, x in self.x.items()}, beta
                )
            values.flags.writeable = False
            self._last["values"] = beta.copy(), values
        return self._last["values"][1]

    def _knows(self, what: str, beta: Array) -> bool:
        return what in self._last and np.array_equal(self._last[what][0], beta)

    def remember_r(self, beta: Array, factor: Array) -> None:
        self._last["r"] = beta.copy(), factor

    def residuals(self, beta: Array) -> Array:
        return self.likelihood.residuals(self.y, self.values(beta))

    def squares(self, beta: Array) -> Array:
        if not self.long:
            return super().squares(beta)
        if self.likelihood.quadratic and self._knows("r", beta):
            return np.sum(self.r_factor(beta)[:, :, -1] ** 2, axis=1)
        values, total = self.values(beta), np.zeros(len(beta))
        for rows in blocks(self.n, 4 * BLOCK):
            residuals = self.likelihood.rows(rows).residuals(self.y[:, rows], values[:, rows])
            total += np.vecdot(residuals, residuals)
        return np.nan_to_num(total, nan=np.inf, posinf=np.inf)

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        return self.likelihood.linearise(self.y, *self.model.linearise(self.x, beta))

    def noise_at(self, beta: Array) -> Noise:
        """The noise about this curve."""
        if self.likelihood.follows_curve:
            return self.likelihood.noise_at(self.values(beta))
        return self.likelihood.noise

    def pearson(self, beta: Array, values: Array | None = None) -> Array:
        """The residuals, whitened by the noise. `values` are the curve's, if they are at hand."""
        values = self.values(beta) if values is None else values
        return self.likelihood.noise_at(values).whiten(self.y - values)

    def whitened(self, beta: Array) -> tuple[Array, Array]:
        """Those residuals, and the Jacobian whose J'J is the Fisher information."""
        return self.likelihood.whitened(self.y, *self.model.linearise(self.x, beta))

    def r_factor(self, beta: Array) -> Array:
        """Of `whitened`, so that a step on it is one of Fisher scoring."""
        if self._knows("r", beta):
            return self._last["r"][1].copy()
        if not self.linear:
            return self._r_factor(lambda term, beta: stacked(*term.whitened(beta)), beta)
        if not self.known_r:
            self.known_r.append(self._r_factor(_design, beta))
        factor = self.known_r[0].copy()
        factor[:, :-1, -1] -= np.matvec(factor[:, :-1, :-1], beta)
        return factor

    def linearise_rows(self, beta: Array, rows: Indices) -> tuple[Array, Array]:
        if self.separable:
            return self.rows(rows).linearise(beta)
        return super().linearise_rows(beta, rows)

    def curvature(self, beta: Array, residuals: Array, jacobian: Array) -> Array:
        if not (self.likelihood.quadratic and self.separable):
            return super().curvature(beta, residuals, jacobian)
        return self.model.curvature(self.x, beta, self.likelihood.noise.whiten(residuals))

    def take(self, members: Indices) -> Self:
        return replace(
            self,
            model=self.model.take(members),
            x={name: take(column, members) for name, column in self.x.items()},
            y=take(self.y, members),
            likelihood=self.likelihood.take(members),
        )

    def rows(self, rows: Indices | slice) -> Self:
        """The term on some rows, (m,) or (batch, m), as if their errors were independent."""
        x = {name: take_rows(column, rows) for name, column in self.x.items()}
        return replace(self, x=x, y=take_rows(self.y, rows), likelihood=self.likelihood.rows(rows))

    def sample(self, size: int) -> Self:
        """On rows spread through a long problem."""
        return self.rows(scattered(self.n, size))

    def approximation(self) -> "Observed":
        """A least-squares problem whose minimum is a good start for this one's."""
        likelihood = self.likelihood.approximation(self.y)
        if likelihood is self.likelihood and type(self) is Observed:
            return self
        return Observed(self.parameters, self.model, self.x, self.y, likelihood)

    @cached_property
    def rounding(self) -> Array:
        """The sum of squares that rounding alone can leave."""
        return self.likelihood.rounding(self.y)

    @cached_property
    def basis(self) -> tuple[Array, Basis]:
        """Of a linear model: the whitened y less its offset, and a basis of the whitened terms."""
        target, design = self.whitened(np.zeros((len(self.y), len(self.parameters))))
        return target, Basis.of(design, first=self.model.intercept)

    def _r_factor(self, columns: Callable[["Observed", Array], Array], beta: Array) -> Array:
        """A long Jacobian is never held whole."""
        if self.n <= 2 * BLOCK or not self.separable:
            return r_factor(columns(self, beta))
        factors = []
        for member in np.arange(len(beta))[:, None]:
            one = self.take(member)
            size = BLOCK * int(np.clip(32 // (beta.shape[1] + 1), 1, 3))  # what the cache holds
            parts = (columns(one.rows(rows), beta[member])[0] for rows in blocks(self.n, size))
            factors.append(blocked_r(parts, beta.shape[1] + 1))
        return np.stack(factors)


def _design(term: Observed, beta: Array) -> Array:
    return term.likelihood.noise.whiten(term.model.augmented(term.x, term.y))
