"""The QR factors, against LAPACK's reflections of the whole matrix."""

import numpy as np
import pytest

from regpipe.batches import BLOCK, blocks
from regpipe.qr import blocked_r, invert, r_factor

N = 5 * BLOCK + 17


def tall(kind: str) -> np.ndarray:
    """The columns of [X, y], as rows."""
    random = np.random.default_rng(1)
    x, noise = np.linspace(0, 1, N), random.normal(size=N)
    plain = random.normal(size=(4, N))
    designs = {
        "plain": plain,
        "sorted": np.vander(x, 6).T,
        "ill_conditioned": np.vander(random.permutation(x) + 3, 7).T,
        "sorted_and_ill_conditioned": np.vander(x + 3, 7).T,
        "growing": plain * np.exp(40 * x),
        "shrinking": plain * np.exp(-40 * x),
        "far_apart_units": plain * np.array([[1e-100], [1], [1e100], [1e-9]]),
        "late_level": np.vstack([plain, x > 0.9]),
        "one_far_row": np.where(np.arange(N) == N - 20, 1e9, plain),
        "repeated_column": np.vstack([plain, plain[0] - 2 * plain[1]]),
        "zero_column": np.vstack([np.zeros(N), plain]),
        "levels_and_intercept": np.vstack([np.ones(N), x < 0.5, x >= 0.5, x]),
    }
    design = designs[kind]
    signal = (design / np.abs(design).max(axis=1, keepdims=True).clip(1e-300)).sum(axis=0)
    return np.vstack([design, signal + 1e-3 * noise])


def in_blocks(columns: np.ndarray) -> np.ndarray:
    return blocked_r((columns[:, rows] for rows in blocks(columns.shape[1])), len(columns))


def assert_same_r(factor: np.ndarray, columns: np.ndarray) -> None:
    """Every singular value of the scaled columns is as good as rounding them allows."""
    lengths = np.linalg.norm(columns, axis=1).clip(1e-300)
    scaled, expected = factor / lengths, np.linalg.qr(columns.T, mode="r") / lengths
    assert not np.tril(factor, -1).any()
    np.testing.assert_allclose(scaled.T @ scaled, expected.T @ expected, rtol=0, atol=1e-13)
    np.testing.assert_allclose(
        np.linalg.svdvals(scaled), np.linalg.svdvals(expected), rtol=1e-12, atol=1e-13
    )


FULL_RANK = [
    *("plain", "sorted", "ill_conditioned", "sorted_and_ill_conditioned", "growing", "shrinking"),
    *("far_apart_units", "late_level", "one_far_row"),
]
ONE_SHORT = ["repeated_column", "zero_column", "levels_and_intercept"]


@pytest.mark.parametrize("kind", FULL_RANK + ONE_SHORT)
def test_blocks_give_the_triangle_and_the_rank_of_the_whole(kind):
    columns = tall(kind)
    factor = in_blocks(columns)
    assert_same_r(factor, columns)
    assert invert(factor[None, :-1, :-1]).rank[0] == len(columns) - 1 - (kind in ONE_SHORT)


@pytest.mark.parametrize("kind", FULL_RANK + ONE_SHORT)
@pytest.mark.parametrize("size", [0.0, 1.0])
def test_an_exact_fit_leaves_only_rounding(kind, size):
    columns = tall(kind)
    columns[-1] = size * (columns[0] - 3 * columns[2])
    factor = in_blocks(columns)
    assert_same_r(factor, columns)
    assert abs(factor[-1, -1]) <= 1e-13 * np.linalg.norm(columns[-1])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [0, 2 * BLOCK + 1, N - 1])
@pytest.mark.parametrize("column", [0, -1])
def test_a_value_that_is_not_finite_spoils_its_own_member_only(value, row, column):
    batch = np.stack([tall("plain")] * 2)
    batch[0, column, row] = value
    spoilt, sound = r_factor(batch)
    assert not np.isfinite(spoilt).all()
    assert_same_r(sound, batch[1])


@pytest.mark.parametrize("shape", [(1, 4, 30), (50, 4, 30), (1, 5, 3), (50, 5, 3), (2, 1, N)])
def test_every_route_gives_the_products_of_the_columns(shape):
    columns = np.random.default_rng(2).normal(size=shape)
    factor = r_factor(columns)
    np.testing.assert_allclose(factor.mT @ factor, columns @ columns.mT, atol=1e-13 * shape[2])
