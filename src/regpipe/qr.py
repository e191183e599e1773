"""QR factors of a batch of tall matrices, and what follows from their inverses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regpipe.batches import BLOCK, blocks
from regpipe.types import Array, Indices

_MOST_ADDED = 10  # times the weight of the rows so far that new rows may add, in normal equations
_WELL_CONDITIONED = 4
_MOST_GROWTH = 1e4  # of a column's rounding, in dividing by R and multiplying back
_TINY = 1e-140
_SMALL_PRODUCT = 1_000_000  # multiplications
ROUNDING = 1e-14  # residuals under this share of y say nothing about the model
SINGULAR = 1e-12  # a direction this much weaker than the strongest is rounding, not data


def norms(array: Array) -> Array:
    """The lengths of columns, even near 1e-200 or 1e200, where no float holds their squares."""
    with np.errstate(over="ignore"):
        lengths = np.sqrt(np.einsum("bij,bij->bj", array, array))
    if (extreme := (lengths < _TINY) | (lengths > 1 / _TINY)).any():
        lengths[extreme] = np.hypot.reduce(array.mT[extreme], axis=-1, initial=0)
    return lengths


def r_factor(columns: Array) -> Array:
    """R, (batch, q, q), of the matrices whose columns are `columns`, (batch, q, n)."""
    batch, q, n = columns.shape
    if n > 2 * BLOCK and q:
        return np.stack(
            [blocked_r((member[:, rows] for rows in blocks(n)), q) for member in columns]
        )
    if batch > 4 * q and q <= 8:
        parts = blocks(batch, 4 * BLOCK // max(n, 1))  # of members, which then stay in the cache
        return np.concatenate([gram_schmidt(columns[part].swapaxes(0, 1).copy()) for part in parts])
    factor = np.zeros((batch, q, q))
    factor[:, : min(q, n)] = np.linalg.qr(columns.mT, mode="r")
    return factor


def stacked(residuals: Array, jacobian: Array) -> Array:
    """[J, r]. The last column of its R holds Q'r, and then the length of what J cannot explain."""
    return np.concatenate([jacobian, residuals[:, None, :]], axis=1)


def r_of_the_others(batches: Sequence[Array]) -> list[Array]:
    """For each member's columns, (batch, q, n), a square root of the products of all others'."""
    own = [columns @ columns.mT for columns in batches]
    total = np.concatenate(own).sum(axis=0)
    lengths = np.sqrt(np.where(total.diagonal() > 0, total.diagonal(), 1))
    scaled = (np.nan_to_num((total - one) / np.outer(lengths, lengths)) for one in own)
    parts = map(np.linalg.eigh, scaled)
    return [np.sqrt(np.maximum(size, 0))[:, :, None] * axes.mT * lengths for size, axes in parts]


@np.errstate(all="ignore")
def blocked_r(parts: Iterable[Array], q: int) -> Array:
    """R, (q, q), of one matrix that comes as blocks of rows, each (q, rows).

    Divided by the R so far, further rows are nearly orthonormal. Their normal equations then lose
    no digits, and take half the time of reflections. A block that breaks new ground is reflected,
    and so is any while R is too nearly singular to divide by.
    """
    factor, gram, divide = np.zeros((q, q)), np.eye(q), np.full((q, q), np.nan)
    conditioned = False
    for part in parts:
        added = _divided_gram(divide, part, conditioned)
        if modest := added.trace() < _MOST_ADDED * q:
            gram += added
            if gram.trace() < _MOST_ADDED * q:
                continue
        factor, gram = np.linalg.cholesky(gram).T @ factor, np.eye(q)
        if not modest:
            factor[:] = np.linalg.qr(np.hstack([factor.T, part]).T, mode="r")
        divide, conditioned = _divider(factor)
    return np.linalg.cholesky(gram).T @ factor


def _divider(factor: Array) -> tuple[Array, bool]:
    """The inverse of R', or NaN if using it would lose digits; and whether R is benign."""
    divide, lengths = _invert_upper(factor[None])[0].T, np.linalg.norm(factor, axis=0)
    scaled = np.abs(divide * lengths)
    if not (scaled.sum(axis=1) @ np.abs(factor) < _MOST_GROWTH * lengths).all():
        divide[:] = np.nan
    return divide, bool(scaled[:-1].max(initial=0) < _WELL_CONDITIONED)


def _divided_gram(divide: Array, part: Array, conditioned: bool) -> Array:
    """Columns that are far from parallel can be divided after they are multiplied,
    which is quicker. The last, a response, is not expected to be.
    """
    if not conditioned:
        return gram_matrix(divide @ part)
    last, others = divide[-1] @ part, divide[:-1, :-1]
    gram = np.empty_like(divide)
    gram[:-1, :-1] = others @ _products(part[:-1], part)[:, :-1] @ others.T
    gram[-1, :-1] = gram[:-1, -1] = others @ (part[:-1] @ last)
    gram[-1, -1] = last @ last
    return gram


def gram_matrix(columns: Array) -> Array:
    """The products of all pairs of columns, (q, rows)."""
    gram = np.empty((len(columns), len(columns)))
    gram[:-1] = _products(columns[:-1], columns)
    gram[-1] = *gram[:-1, -1], columns[-1] @ columns[-1]
    return gram


def _products(some: Array, every: Array) -> Array:
    """BLAS is several times as fast on small, unequal factors as on a matrix times itself."""
    parts = blocks(every.shape[1], max(_SMALL_PRODUCT // len(every) ** 2, BLOCK // 4))
    return np.sum([some[:, rows] @ every[:, rows].T for rows in parts], axis=0)


def gram_schmidt(columns: Array) -> Array:
    """The modified form, whose R is as stable as Householder's; quicker on many small matrices.

    Of `columns`, (q, batch, n), all but the last become an orthonormal basis, in which one that
    adds only rounding to those before it is zero. The last becomes what they cannot explain.
    """
    q, batch, _ = columns.shape
    factor = np.zeros((q, q, batch))
    for j, column in enumerate(columns):
        rest, squares = columns[j + 1 :], np.vecdot(column, column)
        unit = None
        if len(rest) and (extreme := (squares < _TINY**2) | (squares > _TINY**-2)).any():
            unit = np.ones(batch)
            size = np.abs(column[extreme]).max(axis=1)
            unit[extreme] = np.where((size > _TINY**2) & (size < _TINY**-2), size, 1.0)
            column[extreme] /= unit[extreme, None]
            factor[:j, j] /= unit
            squares[extreme] = np.vecdot(column[extreme], column[extreme])
        factor[j, j] = np.sqrt(squares)
        if len(rest):
            dependent = squares <= SINGULAR**2 * np.einsum("ib,ib->b", factor[:j, j], factor[:j, j])
            factor[j, j, dependent] = 0
            column *= 1 / np.where(dependent, np.inf, factor[j, j])[:, None]
            factor[j, j + 1 :] = np.vecdot(rest, column)
            rest -= factor[j, j + 1 :, :, None] * column
        if unit is not None:
            factor[: j + 1, j] *= unit
    return factor.transpose(2, 0, 1)


@dataclass(frozen=True)
class Covariance:
    """A covariance, as root times its transpose, and the directions in which there is none."""

    root: Array  # (batch, p, p)
    null: Array  # (batch, p, p): undetermined directions of the scaled parameters; else zero
    lengths: Array  # (batch, p): the scales, which are the lengths of the Jacobian's columns
    rank: Indices  # (batch,)

    @classmethod
    def unknown(cls, batch: int, p: int) -> "Covariance":
        root = np.broadcast_to(np.nan, (batch, p, p))
        return cls(root, root, np.ones((batch, p)), np.full(batch, p))

    def scaled(self, scale: Array) -> "Covariance":
        return replace(self, root=self.root * scale[:, None, None])

    def std(self, gradient: Array) -> Array:
        """The standard errors of m quantities with these gradients, (batch, p, m)."""
        projected = self.root.mT @ gradient
        std = norms(projected)
        if (self.rank < self.root.shape[1]).any():
            scaled = gradient / self.lengths[:, :, None]
            leak = norms(self.null.mT @ scaled)
            std[leak > 1e-6 * norms(scaled)] = np.inf
        return std


def invert(factor: Array) -> Covariance:
    """The (pseudo-)inverse of R, (batch, p, p). Rank is decided after scaling the columns."""
    batch, p, _ = factor.shape
    lengths = norms(factor)
    lengths = np.where(lengths > 0, lengths, 1.0)
    scaled = factor / lengths[:, None, :]
    root = _invert_upper(scaled)
    null, rank = np.zeros_like(root), np.full(batch, p)
    weak = ~(np.abs(root).max(axis=(1, 2), initial=0) < 1e-2 / SINGULAR / max(p, 1))
    weak &= np.isfinite(scaled).all(axis=(1, 2))
    if weak.any():
        left, strength, right = np.linalg.svd(scaled[weak])
        kept = strength > SINGULAR * strength[:, :1]
        reciprocal = kept / np.where(kept, strength, 1)
        root[weak] = (right.mT * reciprocal[:, None, :]) @ left.mT
        null[weak] = right.mT * ~kept[:, None, :]
        rank[weak] = kept.sum(axis=1)
    return Covariance(root / lengths[:, :, None], null, lengths, rank)


def orthonormal(columns: Array) -> Array:
    """Orthonormal directions that span the same space as `columns`, (batch, q, n)."""
    return invert(r_factor(columns)).root.mT @ columns


@np.errstate(all="ignore")
def _invert_upper(factor: Array) -> Array:
    """Back-substitution. A singular member gives infinities, where LAPACK would fail them all."""
    inverse = np.zeros_like(factor)
    for i in reversed(range(factor.shape[1])):
        row = -np.einsum("bk,bkj->bj", factor[:, i, i + 1 :], inverse[:, i + 1 :])
        row[:, i] = 1
        inverse[:, i] = row / factor[:, i, i, None]
    return inverse
