"""Many different formulas as one batch, so that one run of the solver fits them all.

Amplitudes are projected out, and each kind of shape is evaluated once for all who use it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from regpipe.objective.noise import Noise
from regpipe.objective.parameters import Parameters
from regpipe.objective.terms import Objective
from regpipe.proposal.axis import Axis
from regpipe.proposal.candidate import Candidate, padded
from regpipe.proposal.shapes import SHAPES, Shape
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.types import Array, Flags, Indices

_SHAPES = list(SHAPES.values())
_NUMBERS = {name: number for number, name in enumerate(SHAPES)}
_RIDGE = 1e-13
_CANCELLING = 30.0  # times the size of y: terms so large only mimic another shape between them


@dataclass(frozen=True)
class Points:
    """What the search fits: one set, in weighted least squares."""

    axes: Sequence[Axis]
    y: Array  # (n,)
    noise: Noise  # for one member, or for each candidate of a batch

    @cached_property
    def order(self) -> Indices:
        return np.argsort(self.axes[0].x, kind="stable")


def evaluated(shape: Shape, axis: Axis, z: Array, slopes: bool = True) -> tuple[Array, Array]:
    """The values, (k, n), and their derivatives by the coordinates, (k, parameters, n)."""
    values, rates = np.empty((2, *z.shape))
    for j, span in enumerate(axis.ranges(shape)):
        values[:, j], rates[:, j] = span.at(z[:, j])
    x = {shape.variable: axis.input(shape)[None]}
    if not slopes:
        return shape.formula.values(x, values), rates
    curve, jacobian = shape.formula.linearise(x, values)
    return curve, jacobian * rates[:, :, None]


@dataclass(frozen=True)
class Sums(Objective):
    points: Points
    kinds: Indices  # (batch, terms, factors): the shape and axis of each, or -1
    starts: Indices  # likewise: the place of its first coordinate
    used: Flags  # (batch, terms)

    @classmethod
    def of(cls, points: Points, candidates: Sequence[Candidate]) -> "Sums":
        terms = max(1, *(len(one.terms) for one in candidates))
        factors = max(1, *(len(term) for one in candidates for term in (*one.terms, ())))
        kinds, starts = np.full((2, len(candidates), terms, factors), -1)
        for i, one in enumerate(candidates):
            place = 0
            for t, term in enumerate(one.terms):
                for f, (shape, axis, z) in enumerate(term):
                    kinds[i, t, f], starts[i, t, f] = _NUMBERS[shape] + len(SHAPES) * axis, place
                    place += len(z)
        used = np.arange(terms) < np.array([len(one.terms) for one in candidates])[:, None]
        q = padded(candidates).shape[1]
        bounds = Parameters(("z",) * q, np.zeros(q), np.ones(q), np.zeros(q, bool))
        return cls(bounds, points, kinds, starts, used)

    @property
    def n(self) -> int:
        return len(self.points.y)

    def take(self, members: Indices) -> Self:
        points = replace(self.points, noise=self.points.noise.take(members))
        kinds, starts, used = self.kinds[members], self.starts[members], self.used[members]
        return replace(self, points=points, kinds=kinds, starts=starts, used=used)

    @cached_property
    def _slots(self) -> list[tuple[Shape, Axis, tuple[Indices, ...], Indices]]:
        """For each kind of shape: where it stands, and the places of its coordinates."""
        found = []
        for kind in np.unique(self.kinds[self.kinds >= 0]).tolist():
            shape, where = _SHAPES[kind % len(SHAPES)], np.nonzero(self.kinds == kind)
            places = self.starts[where][:, None] + np.arange(len(shape.parameters))
            found.append((shape, self.points.axes[kind // len(SHAPES)], where, places))
        return found

    @cached_property
    def _owners(self) -> tuple[Indices, Indices]:
        """The term and the factor of each coordinate."""
        terms, factors = np.zeros((2, len(self.used), len(self.parameters)), np.intp)
        for _, _, (members, term, factor), places in self._slots:
            terms[members[:, None], places] = term[:, None]
            factors[members[:, None], places] = factor[:, None]
        return terms, factors

    def columns(self, z: Array) -> tuple[Array, Array]:
        """Each term, (batch, terms, n), and the derivative of its own term by each coordinate."""
        factors, slopes = np.ones((*self.kinds.shape, self.n)), np.zeros((*z.shape, self.n))
        for shape, axis, where, places in self._slots:
            members = where[0][:, None]
            factors[where], slopes[members, places] = evaluated(shape, axis, z[members, places])
        (term, factor), each = self._owners, np.arange(len(z))[:, None]
        for other in range(1, count := self.kinds.shape[2]):
            slopes *= factors[each, term, (factor + other) % count]
        return factors.prod(axis=2) * self.used[:, :, None], slopes

    def solved(self, z: Array) -> tuple[Array, Array, Array, Array]:
        """The terms, their amplitudes, the residuals, and Kaufman's Jacobian."""
        columns, slopes = self.columns(z)
        whiten, each = self.points.noise.whiten, np.arange(len(z))[:, None]
        lengths = np.abs(columns).max(axis=2)
        lengths[~(lengths > 0)] = 1
        design = whiten(columns / lengths[:, :, None])
        y = np.broadcast_to(self.points.y, (len(z), 1, self.n))
        targets = whiten(np.concatenate([slopes / lengths[each, self._owners[0], None], y], axis=1))
        gram = np.nan_to_num(design @ design.mT, posinf=0, neginf=0)
        diagonal = np.einsum("btt->bt", gram)
        diagonal += np.where(diagonal > 0, _RIDGE * diagonal, 1)
        shares = np.linalg.solve(gram, design @ targets.mT)
        targets -= shares.mT @ design
        jacobian = targets[:, :-1] * shares[each, self._owners[0], -1:]
        return columns, shares[:, :, -1] / lengths, targets[:, -1], jacobian

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        return self.solved(beta)[2:]

    def vague(self, z: Array, residuals: Array, jacobian: Array) -> Flags:
        """Where a coordinate rests on its bound, or has too large an error."""
        limits = np.full(z.shape, np.inf)
        for shape, axis, where, places in self._slots:
            limits[where[0][:, None], places] = [r.vague / r.span for r in axis.ranges(shape)]
        gram = np.nan_to_num(jacobian @ jacobian.mT, posinf=0, neginf=0)
        variance = np.nan_to_num(np.vecdot(residuals, residuals), posinf=0) / self.n
        diagonal = np.einsum("bqq->bq", gram)
        diagonal += _RIDGE * diagonal + 1e-3 * variance[:, None] + 1e-300
        errors = np.sqrt(np.einsum("bqq->bq", np.linalg.inv(gram)) * variance[:, None])
        return ((z <= 0) | (z >= 1) | (errors > limits)).any(axis=1)


def polished(points: Points, candidates: Sequence[Candidate], steps: int) -> list[Candidate]:
    """Each at the minimum below it, or as far as so many steps lead."""
    sums = Sums.of(points, candidates)
    z = levenberg_marquardt(sums, padded(candidates), steps, rough=True).beta
    columns, amplitudes, residuals, jacobian = sums.solved(z)
    squares = np.nan_to_num(np.vecdot(residuals, residuals), nan=np.inf, posinf=np.inf)
    sizes = np.ptp(columns * amplitudes[:, :, None], axis=2).max(axis=1)
    vague = sums.vague(z, residuals, jacobian) | (sizes > _CANCELLING * np.ptp(points.y))
    along = residuals[:, points.order]
    correlation = np.nan_to_num(np.vecdot(along[:, 1:], along[:, :-1]) / squares)
    results = zip(
        squares.tolist(), map(tuple, amplitudes.tolist()), vague, correlation, strict=True
    )
    found = []
    for one, row, fitted in zip(candidates, z.tolist(), results, strict=True):
        values = iter(row)
        terms = tuple(
            tuple(f._replace(z=tuple(next(values) for _ in f.z)) for f in term)
            for term in one.terms
        )
        found.append(Candidate(terms, *fitted))
    return found
