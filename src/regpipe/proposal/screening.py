"""Which shapes would help a formula most, judged on a grid of their parameters with no fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from regpipe.proposal.candidate import Factor, Term
from regpipe.proposal.shapes import SHAPES
from regpipe.proposal.sums import Points, evaluated
from regpipe.qr import orthonormal
from regpipe.types import Array, Indices

_HANDICAP = 0.5  # in the logarithm of the squares
_ENVELOPES = 7  # atoms of each simple shape
_WAVES = ("sine", "cosine")  # too many to be envelopes
_UNDER_ENVELOPES = ("wave", "hill", "hill_down", "logistic_down", "critical", "shifted_power")
_NEW = 1e-9  # of an atom's squares must lie outside what a formula holds already

# What would be left of the sum of squares, and the factors that achieve that.
Offer = tuple[float, Term]


@dataclass(frozen=True)
class Atoms:
    """Shapes at trial parameters. Those of one kind lie together."""

    kinds: Sequence[tuple[str, int]]
    grids: Sequence[Array]
    values: Array  # (atoms, n), each at most 1 in size

    @classmethod
    def of(cls, points: Points, rare: bool) -> "Atoms":
        kinds, grids, parts = [], [], []
        for number, axis in enumerate(points.axes):
            for name, shape in SHAPES.items():
                if not axis.allows(shape) or not (shape.simple or len(points.axes) == 1):
                    continue
                if shape.rare and not rare:
                    continue
                grid = axis.grid(shape)
                values = evaluated(shape, axis, grid, slopes=False)[0]
                sizes = np.abs(values).max(axis=1)
                if (usable := (sizes > 1e-150) & (sizes < 1e150)).any():
                    kinds.append((name, number))
                    grids.append(grid[usable])
                    parts.append(_unit(values[usable]))
        return cls(kinds, grids, np.concatenate(parts))

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum([0, *map(len, self.grids)])

    @cached_property
    def sizes(self) -> Indices:
        """The parameters of each kind."""
        return np.array([grid.shape[1] for grid in self.grids])

    @cached_property
    def squared(self) -> Array:
        return self.values**2

    def factor(self, kind: int, place: int) -> Factor:
        return Factor(*self.kinds[kind], tuple(self.grids[kind][place].tolist()))

    def thinned(self, rows: dict[int, slice]) -> "Atoms":
        parts = [self.values[self.starts[k] : self.starts[k + 1]][own] for k, own in rows.items()]
        grids = [self.grids[k][own] for k, own in rows.items()]
        return Atoms([self.kinds[k] for k in rows], grids, np.concatenate(parts))


@dataclass(frozen=True)
class Screen:
    """It takes the errors to be independent, which is enough to find starts."""

    points: Points
    rare: bool = False  # with the rare shapes too

    @cached_property
    def atoms(self) -> Atoms:
        return Atoms.of(self.points, self.rare)

    @cached_property
    def weights(self) -> Array:
        weights = self.points.noise.weights
        return np.ones(len(self.points.y)) if weights is None else weights[0] / weights.max()

    @cached_property
    def _pairs(self) -> tuple[Atoms, Atoms]:
        """Envelopes, and the shapes with few parameters that they may multiply."""
        atoms, envelopes, others = self.atoms, {}, {}
        for k, ((name, _), grid) in enumerate(zip(atoms.kinds, atoms.grids, strict=True)):
            if SHAPES[name].simple and name not in _WAVES:
                envelopes[k] = slice(len(grid) // 12, None, -(-len(grid) // _ENVELOPES))
            if grid.shape[1] < 2 or name in _UNDER_ENVELOPES:
                others[k] = slice(None)
        return atoms.thinned(envelopes), atoms.thinned(others)

    def single(self, held: Array, times: Array | float = 1.0) -> Iterator[Offer]:
        """For each kind of shape, times this column, beside the columns that are `held`."""
        atoms = self.atoms
        left = self._left(atoms, held, np.atleast_2d(times * self.weights))[:, 0]
        for kind, (start, end) in enumerate(pairwise(atoms.starts.tolist())):
            place = int(left[start:end].argmin())
            yield float(left[start + place]), (atoms.factor(kind, place),)

    def products(self, held: Array, count: int) -> Iterator[Offer]:
        """The best of the pairs of kinds."""
        envelopes, atoms = self._pairs
        left = self._left(atoms, held, envelopes.values * self.weights)
        best = np.minimum.reduceat(left, atoms.starts[:-1], axis=0)
        best = np.minimum.reduceat(best, envelopes.starts[:-1], axis=1)
        # With a parameter more, an envelope lies closer on the grid, though not after a fit.
        scores = np.log(best + 1e-300) + _HANDICAP * (atoms.sizes[:, None] + envelopes.sizes)
        for flat in np.argsort(scores, axis=None)[:count].tolist():
            i, j = divmod(flat, best.shape[1])
            rows = slice(atoms.starts[i], atoms.starts[i + 1])
            block = left[rows, envelopes.starts[j] : envelopes.starts[j + 1]]
            row, column = divmod(int(block.argmin()), block.shape[1])
            yield best[i, j], (atoms.factor(i, row), envelopes.factor(j, column))

    def _left(self, atoms: Atoms, held: Array, multipliers: Array) -> Array:
        """The sum of squares with each atom times each multiplier added, (atoms, multipliers)."""
        basis = orthonormal(_unit(held * self.weights)[None])[0] if len(held) else held
        y, multipliers = self.points.y * self.weights, _unit(multipliers)
        residuals = y - (basis @ y) @ basis
        sizes = atoms.squared @ (multipliers**2).T
        directions = multipliers * np.vstack([residuals, basis])[:, None]
        overlaps = atoms.values @ directions.reshape(-1, len(y)).T
        overlaps = np.square(overlaps, out=overlaps).reshape(len(sizes), -1, len(multipliers))
        outside = sizes - np.einsum("akm->am", overlaps[:, 1:])
        gains = overlaps[:, 0] / outside
        total = residuals @ residuals
        return np.where(outside > _NEW * sizes, np.maximum(total - gains, 1e-12 * total), total)


def _unit(columns: Array) -> Array:
    """With far tails cut to zero, as arithmetic that underflows is many times slower."""
    scaled = columns / np.abs(columns).max(axis=1, keepdims=True)
    return np.where(np.abs(scaled) > 1e-30, scaled, 0)
