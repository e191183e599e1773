"""Least squares with errors in x too, as a problem in the model's parameters alone.

For given parameters each point's true x is the one nearest to it, in units of its error bars. Its
residual is that distance, and the derivative of the distance needs no derivative of the true x.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regpipe.batches import BLOCK, blocks, take, take_rows
from regpipe.models.base import Model
from regpipe.objective.noise import Common, Dense, Independent, Noise
from regpipe.objective.observed import Observed
from regpipe.objective.terms import Objective
from regpipe.types import Array, Columns, Indices

_SETTLED = 1e-10  # of an error bar
_SURE = 1e-5  # a step this short is taken without asking the distance, which it hardly changes
_PLAIN_STEPS = 4
_ITERATIONS = 60


@dataclass(frozen=True)
class ErrorsInX(Observed):
    """The likelihood is that of y alone."""

    x_error: Columns

    @property
    def linear(self) -> bool:
        return False

    def residuals(self, beta: Array) -> Array:
        return self._nearest(beta)[0]

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        residuals, noise, true_x = self._nearest(beta)
        return residuals, noise.whiten(self.model.linearise(true_x, beta)[1])

    def noise_at(self, beta: Array) -> Noise:
        return self._nearest(beta)[1]

    def true_x(self, beta: Array) -> Columns:
        return self._nearest(beta)[2]

    def pearson(self, beta: Array, values: Array | None = None) -> Array:
        return self.residuals(beta)

    def whitened(self, beta: Array) -> tuple[Array, Array]:
        return self.linearise(beta)

    def curvature(self, beta: Array, residuals: Array, jacobian: Array) -> Array:
        return Objective.curvature(self, beta, residuals, jacobian)

    def take(self, members: Indices) -> Self:
        x_error = {name: take(errors, members) for name, errors in self.x_error.items()}
        return replace(super().take(members), x_error=x_error)

    def rows(self, rows: Indices | slice) -> Self:
        x_error = {name: take_rows(errors, rows) for name, errors in self.x_error.items()}
        return replace(super().rows(rows), x_error=x_error)

    def _nearest(self, beta: Array) -> tuple[Array, Noise, Columns]:
        """The residuals, the noise of y and x together, and the true x."""
        noise = self.likelihood.noise
        if not isinstance(noise, Dense | Common):
            residuals, weights, true_x = self.project(beta)
            return residuals, Independent(weights), true_x
        # Where errors are shared the points move together, each time to the curve's tangents.
        points = _Points(self.model, beta, self.x, self.x_error, self.y, np.ones((1, 1)))
        shifts = np.zeros((len(self.x_error), max(len(beta), len(self.y)), self.n))
        for _ in range(_ITERATIONS):
            true_x = points.at(shifts)
            slopes = points.slopes(true_x)
            both = noise.plus((slopes**2).sum(axis=0))
            misses = self.y - self.model.values(true_x, beta) + (slopes * shifts).sum(axis=0)
            residuals = both.whiten(misses)
            before, shifts = shifts, slopes * both.transposed(residuals)
            if not (np.abs(shifts - before) > 100 * _SETTLED).any():
                break
        return residuals, both, true_x

    def project(self, beta: Array) -> tuple[Array, Array, Columns]:
        """As if the points were independent: the residuals, one over their effective error bars,
        and the true x.
        """
        y_weights = self.likelihood.noise.weights
        assert y_weights is not None
        shape = (len(self.x_error), max(len(beta), len(self.y)), self.y.shape[1])
        if shape[2] > 4 * BLOCK:  # in pieces that stay in the cache
            pieces = [self.rows(rows).project(beta) for rows in blocks(shape[2], 4 * BLOCK)]
            residuals, weights, true_x = zip(*pieces, strict=True)
            joined = {name: np.hstack([x[name] for x in true_x]) for name in self.x}
            return np.hstack(residuals), np.hstack(weights), joined
        points = _Points(self.model, beta, self.x, self.x_error, self.y, y_weights)
        tangent = points.tangent(np.zeros(shape))
        # One step is exact where the model is straight in x, and a few where it is nearly so.
        for _ in range(_PLAIN_STEPS):
            shifts, tangent = tangent.target, points.tangent(tangent.target)
            moving = ~(np.abs(tangent.target - shifts).max(axis=0) <= _SETTLED)
            if moving.mean() < 0.1:
                break
        if moving.any():
            members, rows = np.nonzero(moving)
            shifts[:, members, rows] = _singly(points.singly(members, rows))
            tangent = points.tangent(shifts)
        settled = np.abs(tangent.target - shifts).max(axis=0) <= _SURE
        distance = np.copysign(np.sqrt(tangent.squares), tangent.residuals)
        return np.where(settled, tangent.residuals, distance), tangent.weights, points.at(shifts)


@dataclass(frozen=True)
class _Tangent:
    """A point's distance from the curve's tangent at some shift of x."""

    squares: Array  # the squared distance from the point of contact itself
    residuals: Array
    weights: Array
    target: Array  # the shifts to the nearest point of the tangent


@dataclass(frozen=True)
class _Points:
    """Shifts of x are in error bars, and have a first axis for the predictors that have any."""

    model: Model
    beta: Array
    x: Columns
    x_error: Columns
    y: Array
    weights: Array

    def at(self, shifts: Array) -> Columns:
        moved = zip(self.x_error.items(), shifts, strict=True)
        x = {name: np.broadcast_to(column, shifts.shape[1:]) for name, column in self.x.items()}
        return x | {name: x[name] + errors * shift for (name, errors), shift in moved}

    def slopes(self, x: Columns) -> Array:
        """How many error bars of y the curve moves, for one of each x."""
        each = self.x_error.items()
        slopes = np.stack([self.model.slope(x, self.beta, k) * (e * self.weights) for k, e in each])
        slopes[~np.isfinite(slopes)] = 0  # as for a root at zero: the point stays where it is
        return slopes

    def tangent(self, shifts: Array) -> _Tangent:
        x = self.at(shifts)
        miss = (self.y - self.model.values(x, self.beta)) * self.weights
        slopes = self.slopes(x)
        narrowing = 1 / np.sqrt(1 + (slopes * slopes).sum(axis=0))
        residuals = (miss + (slopes * shifts).sum(axis=0)) * narrowing
        squares = miss * miss + (shifts * shifts).sum(axis=0)
        target = slopes * (residuals * narrowing)
        return _Tangent(squares, residuals, self.weights * narrowing, target)

    def singly(self, members: Indices, rows: Indices) -> "_Points":
        """Some of the points, each as a member of its own, so that it can stop when it is done."""

        def pick(array: Array) -> Array:
            return array[members % len(array), rows][:, None]

        return _Points(
            self.model.take(members),
            self.beta[members % len(self.beta)],
            {name: pick(column) for name, column in self.x.items()},
            {name: pick(errors) for name, errors in self.x_error.items()},
            pick(self.y),
            pick(self.weights),
        )


def _singly(points: _Points) -> Array:
    """Gauss-Newton steps for each point, lengthened or shortened by the secant rule."""
    left = np.arange(len(points.y))
    found = np.zeros((len(points.x_error), len(left)))
    shifts, length = found[:, :, None].copy(), np.ones((len(left), 1))
    first = points.tangent(shifts)
    squares, step = first.squares, first.target
    for _ in range(_ITERATIONS):
        move = length * step
        trial = points.tangent(shifts + move)
        onward = trial.target - shifts - move
        sure = (np.abs(move).max(axis=0) < _SURE) & np.isfinite(trial.squares)
        kept = (trial.squares <= squares) | sure
        secant = (move * move).sum(axis=0) / (move * (step - onward)).sum(axis=0)
        secant = np.where(secant > 0, np.minimum(secant, 10 * length), 2 * length)
        length = np.where(kept, secant, length / 3)
        shifts, step = np.where(kept, shifts + move, shifts), np.where(kept, onward, step)
        squares = np.where(kept, trial.squares, squares)
        found[:, left] = shifts[:, :, 0]
        going = np.flatnonzero(np.abs(length * step).max(axis=0) > _SETTLED)
        if not going.size:
            break
        if going.size < len(left):
            points, left = points.singly(going, np.zeros_like(going)), left[going]
            shifts, step = shifts[:, going], step[:, going]
            squares, length = squares[going], length[going]
    return found
