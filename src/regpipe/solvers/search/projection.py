"""Variable projection: the linear parameters are solved for at every value of the others."""

from dataclasses import dataclass

import numpy as np

from regpipe.batches import blocks
from regpipe.expressions.nodes import ZERO
from regpipe.solvers.lm import CHUNK
from regpipe.solvers.problem import Problem
from regpipe.solvers.search.structure import Structure
from regpipe.types import Array, Indices

# A column with less than this share of its squared length outside the others adds nothing.
_INDEPENDENT = 1e-24


@dataclass(frozen=True)
class Projected(Problem):
    """The problem in its nonlinear parameters, `theta`. `lower` and `upper` are theirs."""

    structure: Structure
    linear_lower: Array
    linear_upper: Array

    @classmethod
    def of(cls, problem: Problem, structure: Structure) -> "Projected":
        linear, rest = structure.places(structure.linear), structure.places(structure.nonlinear)
        data = problem.model, problem.x, problem.y, problem.noise
        lower, upper = problem.lower, problem.upper
        return cls(*data, lower[rest], upper[rest], structure, lower[linear], upper[linear])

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
        jacobian[np.vecdot(jacobian, jacobian) < _INDEPENDENT * before] = 0.0
        return residuals, jacobian

    def complete(self, theta: Array) -> Array:
        """All the parameters."""
        return self._project(theta)[0]

    def squares(self, members: Indices, theta: Array) -> Array:
        """The sum of squares, (members, candidates), for theta of (members, candidates, q)."""
        owners, flat = np.repeat(members, theta.shape[1]), theta.reshape(-1, theta.shape[2])
        squares = np.empty(len(flat))
        for chunk in blocks(len(flat), 2 * CHUNK // self.y.shape[1]):
            residuals = self.take(owners[chunk]).residuals(flat[chunk])
            squares[chunk] = np.vecdot(residuals, residuals)
        return np.where(np.isfinite(squares), squares, np.inf).reshape(theta.shape[:2])

    def _project(self, theta: Array) -> tuple[Array, Array, list[Array]]:
        structure, formula = self.structure, self.structure.formula
        beta = np.zeros((len(theta), len(formula.parameters)))
        beta[:, structure.places(structure.nonlinear)] = theta
        offset = () if structure.offset == ZERO else (structure.offset,)
        parts = formula.parts((*structure.columns, *offset), self.x, beta)
        target = self.noise.whiten(self.y - parts[:, -1] if offset else self.y)
        columns = self.noise.whiten(parts[:, : len(structure.columns)])
        linear, residuals, basis = _least_squares(columns, target)

        # Holding each parameter at the bound that it crosses is nearly always the best within them.
        held = np.zeros(linear.shape, dtype=bool)
        while (crossed := (linear < self.linear_lower) | (linear > self.linear_upper)).any():
            held |= crossed
            fixed = np.where(held, np.clip(linear, self.linear_lower, self.linear_upper), 0.0)
            rest = target - np.einsum("bl,bln->bn", fixed, columns)
            linear, residuals, basis = _least_squares(columns * ~held[..., None], rest)
            linear = np.where(held, fixed, linear)
        beta[:, structure.places(structure.linear)] = linear
        return beta, residuals, basis


def _least_squares(columns: Array, target: Array) -> tuple[Array, Array, list[Array]]:
    """Coefficients, residuals and an orthonormal basis, by modified Gram-Schmidt."""
    batch, count, _ = columns.shape
    r_factor, inverses = np.zeros((count, count, batch)), np.empty((count, batch))
    coefficients = np.empty((count, batch))
    basis: list[Array] = []
    for k in range(count):
        column = columns[:, k]
        for j, direction in enumerate(basis):
            r_factor[j, k] = np.vecdot(column, direction)
            column = column - r_factor[j, k, :, None] * direction
        outside = np.vecdot(column, column)
        inside = np.einsum("jb,jb->b", r_factor[:, k], r_factor[:, k])
        inverses[k] = np.where(outside <= _INDEPENDENT * inside, 0.0, 1 / np.sqrt(outside))
        inverses[k, np.isinf(outside)] = np.nan
        basis.append(column * inverses[k, :, None])
        coefficients[k] = np.vecdot(target, basis[k])
        target = target - coefficients[k, :, None] * basis[k]
    for k in reversed(range(count)):
        coefficients[k] *= inverses[k]
        coefficients[:k] -= r_factor[:k, k] * coefficients[k]
    return coefficients.T, target, basis
