import itertools

import numpy as np
import pytest
from scipy import stats

from regpipe.config.check import dataset_from_keys
from regpipe.data.load import from_frame
from regpipe.diagnostics.correlation import Caveats, correlations


def correlate(x, y):
    [measurements] = from_frame({"x": x, "y": y}, dataset_from_keys({"x": "x", "y": "y"}))
    rows = correlations(measurements, Caveats(np.zeros(1, bool), np.zeros(1, bool)))
    return {name: column[0] for name, column in rows.items()}


@pytest.mark.parametrize("seed", range(5))
def test_tied_data_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 12, 60)
    y = np.round(0.1 * x + rng.normal(size=60), 1)
    row = correlate(x + 1e9, y * 1e-9)
    assert (row["pearson"], row["pearson_p"]) == pytest.approx(tuple(stats.pearsonr(x, y)))
    assert (row["spearman"], row["spearman_p"]) == pytest.approx(tuple(stats.spearmanr(x, y)))


def test_five_points_are_not_significant():
    row = correlate([1, 2, 3, 4, 5], [1, 2, 4, 3, 5])
    assert (row["spearman"], row["spearman_p"]) == pytest.approx((0.9, 10 / 120))


def test_few_tied_points_get_the_exact_p_value():
    x, y = stats.rankdata([1, 1, 2, 3, 3, 4, 5]) - 4, stats.rankdata([2, 1, 2, 5, 3, 7, 5]) - 4
    sums = np.abs(np.array(list(itertools.permutations(y))) @ x)
    assert correlate(x, y)["spearman_p"] == pytest.approx(np.mean(sums >= abs(x @ y)))


def test_the_summary_says_what_the_two_mean():
    x = np.linspace(-1, 1, 41)
    assert "constant" in correlate(x, np.full(41, 0.1))["summary"]
    assert np.isnan(correlate(x, np.full(41, 0.1))["pearson"])
    assert "does not rule out" in correlate(x, x**2)["summary"]
    assert "falls" in correlate(x, np.exp(-6 * x))["summary"]
    assert "a curve" in correlate(x, np.exp(-6 * x))["summary"]
