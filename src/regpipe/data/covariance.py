"""Checking a covariance matrix of y, and cutting it to the rows that are kept."""

from typing import Any

import numpy as np

from regpipe import limits
from regpipe.errors import InputError
from regpipe.types import Array, Indices

# In units of correlation. It lets through mirrored entries that were rounded to six digits.
_ASYMMETRY = 1e-5


def checked_covariance(matrix: Any, source: str | None) -> Array:
    """The matrix, exactly symmetric. Every test is made on the correlations, so has no units."""
    what = _title(source)
    try:
        matrix = np.asarray(matrix, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a square array of numbers.") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        shape = " x ".join(map(str, matrix.shape)) or "a single number"
        raise InputError(f"{what} is {shape}, but must be square, with a row for each data row.")
    check_size(len(matrix), source)
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0] + 1
        raise InputError(f"{what} has no finite number in row {row}, column {column}.")
    variances = np.diag(matrix)
    if (variances <= 0).any():
        row = int(np.argmax(variances <= 0))
        raise InputError(
            f"{what} is not positive definite: the variance in row {row + 1} is "
            f"{variances[row]:g}, and must be positive."
        )
    scale = np.sqrt(variances)
    with np.errstate(over="ignore", invalid="ignore"):
        correlation = matrix / scale / scale[:, None]
        uneven = np.abs(correlation - correlation.T) > _ASYMMETRY
    if uneven.any():
        i, j = np.argwhere(uneven)[0]
        raise InputError(
            f"{what} is not symmetric: row {i + 1}, column {j + 1} holds {matrix[i, j]:g}, but "
            f"row {j + 1}, column {i + 1} holds {matrix[j, i]:g}. Give the full matrix."
        )
    if not _positive_definite(correlation):
        raise InputError(
            f"{what} is not positive definite: some combination of the points would have a "
            "variance of zero or less. Check its entries, write them with more digits, or add "
            "each point's own variance to the diagonal."
        )
    return matrix / 2 + matrix.T / 2


def check_size(rows: int, source: str | None) -> None:
    if rows > limits.DENSE_ROWS:
        raise InputError(
            f"{_title(source)} has {rows:,} rows, and the limit is {limits.DENSE_ROWS:,}. "
            "Use `y_error`, or fit the correlation with `method: gp`."
        )


def cut_covariance(
    matrix: Array, total: int, rows: Indices | slice, sizes: tuple[int, ...], source: str | None
) -> Array:
    """The part that belongs to the kept rows. Groups each take the whole matrix."""
    size = f"{_title(source)} is {len(matrix)} x {len(matrix)}"
    if len(sizes) > 1:
        if set(sizes) - {0} != {len(matrix)}:
            raise InputError(
                f"{size}. Every group shares it, so each needs exactly {len(matrix)} usable rows."
            )
        return matrix
    if len(matrix) != total:
        raise InputError(
            f"{size}, but the data have {total} rows. It needs a row and a column for each, "
            "those that are dropped or left out included."
        )
    return matrix[rows][:, rows]


def _positive_definite(correlation: Array) -> bool:
    try:
        pivots = np.diag(np.linalg.cholesky(correlation)) ** 2
    except np.linalg.LinAlgError:
        return False
    # A singular matrix can pass Cholesky on a pivot that is only rounding error.
    return bool(pivots.min() > 10 * len(pivots) * np.finfo(float).eps)


def _title(source: str | None) -> str:
    return f"The covariance in {source}" if source else "The covariance"
