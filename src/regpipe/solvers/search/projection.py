"""Variable projection: the linear parameters are solved for at every value of the others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.batches import blocks
from regpipe.expressions.nodes import ZERO
from regpipe.objective.noise import Noise
from regpipe.objective.observed import Observed
from regpipe.objective.parameters import Parameters
from regpipe.qr import SINGULAR, gram_schmidt
from regpipe.solvers.local.lm import CHUNK
from regpipe.solvers.search.structure import Structure
from regpipe.types import Array, Indices


@dataclass(frozen=True)
class Projected(Observed):
    """A least-squares problem in its nonlinear parameters, `theta`."""

    structure: Structure
    linear_parameters: Parameters  # in the formula's order

    @classmethod
    def of(cls, term: Observed, structure: Structure) -> "Projected":
        linear = np.isin(term.parameters.names, structure.linear)
        data = term.model, term.x, term.y, term.likelihood
        return cls(term.parameters.only(~linear), *data, structure, term.parameters.only(linear))

    @property
    def noise(self) -> Noise:
        return self.likelihood.noise

    def residuals(self, beta: Array) -> Array:
        return self._project(beta)[1]

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        """With Kaufman's Jacobian, which gives the exact gradient."""
        whole, residuals, basis = self._project(beta)
        gradient = self.structure.formula.parts(self.structure.gradient, self.x, whole)
        jacobian = self.noise.whiten(gradient)
        before = np.vecdot(jacobian, jacobian)
        for direction in basis:
            jacobian -= np.vecdot(jacobian, direction[:, None])[..., None] * direction[:, None]
        # What rounding leaves of a redundant parameter's column would send that parameter anywhere.
        jacobian[np.vecdot(jacobian, jacobian) < SINGULAR**2 * before] = 0.0
        return residuals, jacobian

    def complete(self, theta: Array) -> Array:
        """All the parameters."""
        return self._project(theta)[0]

    def screen(self, members: Indices, theta: Array) -> Array:
        """The sum of squares, (members, candidates), for theta of (members, candidates, q)."""
        owners, flat = np.repeat(members, theta.shape[1]), theta.reshape(-1, theta.shape[2])
        squares = np.empty(len(flat))
        for chunk in blocks(len(flat), 2 * CHUNK // self.n):
            residuals = self.take(owners[chunk]).residuals(flat[chunk])
            squares[chunk] = np.vecdot(residuals, residuals)
        return np.where(np.isfinite(squares), squares, np.inf).reshape(theta.shape[:2])

    def _project(self, theta: Array) -> tuple[Array, Array, Array]:
        """All the parameters, the residuals, and a basis of the linear parameters' columns."""
        structure, places = self.structure, self.structure.places(self.structure.linear)
        beta = np.zeros((len(theta), len(structure.formula.parameters)))
        beta[:, structure.places(structure.nonlinear)] = theta
        columns = self._columns(beta)
        linear = _least_squares(columns)
        if self.linear_parameters.bounded:
            linear, columns = self._within_bounds(beta, linear, columns)
        beta[:, places] = linear
        return beta, columns[-1], columns[:-1]

    def _columns(self, beta: Array) -> Array:
        """Those of the linear parameters and then what they should add up to, whitened."""
        structure = self.structure
        parts = structure.formula.parts((*structure.columns, structure.offset), self.x, beta)
        if structure.linear and structure.offset != ZERO:
            parts[np.abs(parts[:, -1]).max(axis=1) > self._largest_offset, -1] = np.nan
        np.subtract(self.y, parts[:, -1], out=parts[:, -1])
        if self.noise.weights is not None:
            parts *= self.noise.weights[:, None]
        return parts.swapaxes(0, 1)

    @cached_property
    def _largest_offset(self) -> Array:
        """Beyond it y is lost in the subtraction, and a constant would seem to fit exactly."""
        return np.asarray(1e10 * np.ptp(self.y, axis=1) + 1e3 * np.abs(self.y[:, 0]))

    def _within_bounds(self, beta: Array, linear: Array, columns: Array) -> tuple[Array, Array]:
        """Holding each parameter at the bound that it crosses is nearly always the best."""
        bounds, held = self.linear_parameters, np.zeros(linear.shape, dtype=bool)
        order = [bounds.names.index(name) for name in self.structure.linear]
        lower, upper = bounds.lower[order], bounds.upper[order]
        while (crossed := (linear < lower) | (linear > upper)).any():
            held |= crossed
            fixed, columns = np.where(held, np.clip(linear, lower, upper), 0.0), self._columns(beta)
            columns[-1] -= np.einsum("bl,lbn->bn", fixed, columns[:-1])
            columns[:-1] *= ~held.T[..., None]
            linear = np.where(held, fixed, _least_squares(columns))
        return linear, columns


def _least_squares(columns: Array) -> Array:
    """The coefficients of the last column on the others. See `gram_schmidt` for what is left."""
    factor = gram_schmidt(columns).transpose(1, 2, 0)
    coefficients = factor[:-1, -1]
    for k in reversed(range(len(coefficients))):
        coefficients[k] /= np.where(factor[k, k] == 0, np.inf, factor[k, k])
        coefficients[:k] -= factor[:k, k] * coefficients[k]
    columns[-1, np.isinf(factor.diagonal()).any(axis=1)] = np.nan  # a column that overflowed
    return coefficients.T
