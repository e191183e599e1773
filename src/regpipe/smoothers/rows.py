"""Operations on each row of a batch, for rows of unequal length that are padded to one."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from regpipe.types import Array, Indices

Batched = TypeVar("Batched", bound=Any)  # a dataclass of arrays with the batch axis first
CACHED = 1 << 15  # this many numbers to an array keep a few arrays in the processor's cache


def flat(index: Indices, width: int) -> Indices:
    """Indices into each row, as indices into the flattened rows."""
    return index + width * np.arange(len(index))[:, None]


def pick(table: Array, index: Indices) -> Array:
    return table.take(flat(index, table.shape[1]))


def totals(where: Indices, values: Array, width: int) -> Array:
    """The sums of the values that share a flat index, (batch, width)."""
    sums = np.bincount(where.ravel(), values.ravel(), len(where) * width)
    return np.asarray(sums, dtype=float).reshape(-1, width)


def locate(edges: Array, x: Array, intervals: Indices) -> Indices:
    """The interval between sorted edges that holds each x, or else the nearest one."""
    if len(edges) == 1:
        after = edges[0].searchsorted(x, "right")
    else:
        # Complex numbers sort by their real part first, so one search serves every row.
        row = np.arange(len(edges))[:, None]
        after = (row + 1j * edges).ravel().searchsorted(row + 1j * x, "right")
        after -= row * edges.shape[1]
    return np.minimum(np.maximum(after - 1, 0), intervals[:, None] - 1)


def take(batched: Batched, members: Indices | slice) -> Batched:
    chosen = {field.name: getattr(batched, field.name)[members] for field in fields(batched)}
    return replace(batched, **chosen)


def assemble(parts: Sequence[tuple[Indices | slice, Batched]], batch: int) -> Batched:
    """One batch from parts that each hold some members; a later part replaces an earlier one.

    A short row is padded with its last entry.
    """
    if len(parts) == 1:
        return parts[0][1]
    whole = {}
    for field in fields(parts[0][1]):
        arrays = [getattr(part, field.name) for _, part in parts]
        shape = max(array.shape[1:] for array in arrays)
        whole[field.name] = np.empty((batch, *shape), arrays[0].dtype)
        for (members, _), array in zip(parts, arrays, strict=True):
            short = array.shape[1:] != shape
            padded = array.take(np.arange(shape[0]), axis=1, mode="clip") if short else array
            whole[field.name][members] = padded
    return replace(parts[0][1], **whole)
