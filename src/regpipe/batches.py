"""Choosing members, rows and blocks of arrays whose first axis is a batch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 4096  # rows that are worked on together, so that they stay in the processor's cache

Positions = NDArray[np.intp]


def blocks(n: int, size: int = BLOCK) -> Iterator[slice]:
    """Consecutive stretches of n items, each of at least one."""
    size = max(size, 1)
    return (slice(first, min(first + size, n)) for first in range(0, n, size))


def portions(members: Positions, size: int) -> list[Positions]:
    return [members[part] for part in blocks(len(members), size)]


def scattered(n: int, size: int) -> Positions:
    """One row from each of so many stretches. Even steps could fall in step with a design."""
    places = np.arange(size)
    return ((places + places**2 * 0.618034 % 1) * (n / size)).astype(np.intp)


def take(array: NDArray[Any], members: Positions) -> NDArray[Any]:
    """Some members of a batch, leaving alone an array that all of them share."""
    return array if len(array) == 1 else array[members]


def take_rows(array: NDArray[Any], rows: Positions | slice) -> NDArray[Any]:
    """Some points of each member: the same for all, (m,), or each member's own, (batch, m)."""
    if isinstance(rows, slice) or rows.ndim == 1:
        return array[:, rows]
    if len(array) == 1:  # several times as fast
        return array[0].take(rows)
    return np.take_along_axis(array, rows, axis=1)
