import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import regpipe

X = np.linspace(0, 10, 20)
NOISE = np.random.default_rng(4).normal(size=20)
LIMITS = ["lower", "upper"]


def fit(y, **keys):
    return regpipe.fit({"x": X, "y": y}, x="x", y="y", **keys)


def test_a_derived_value_has_the_profile_of_the_model_written_in_it():
    y = 10 * np.exp(-X / 3) + NOISE
    result = fit(y, model="A*exp(-x/tau)", derived={"area": "A*tau"}, intervals="profile")
    derived = result.coefficients.iloc[2]

    def least_squares(area):
        def squares(tau):
            return np.sum((y - area / tau * np.exp(-X / tau)) ** 2)

        return optimize.minimize_scalar(squares, bounds=(0.5, 20), options={"xatol": 1e-9}).fun

    allowed = least_squares(derived["estimate"]) * (1 + stats.t.ppf(0.975, 18) ** 2 / 18)
    assert_allclose([least_squares(derived[limit]) for limit in LIMITS], allowed, rtol=1e-5)
    assert derived["interval"] == "profile"


def test_a_time_constant_that_the_data_do_not_bound_is_doubtful():
    result = fit(10 * np.exp(-X / 12) + 0.4 * NOISE, model="A*exp(-x/tau) + c")
    assert np.isinf(result.coefficients["upper"][1])
    assert result.statistics["status"].item() == "doubtful"
    assert "undetermined" in result.statistics["message"].item()


@pytest.mark.parametrize("keys", [{}, {"y_error": 1}, {"model": "a*exp(b*x)"}])
def test_the_bootstrap_is_near_wald_on_gaussian_data_and_repeats(keys):
    y = 20 * np.exp(X / 50) + NOISE
    wald = fit(y, intervals="wald", **keys).coefficients
    first, second = (fit(y, intervals="bootstrap", **keys).coefficients for _ in range(2))
    assert first.equals(second)
    gaps = (first[LIMITS] - wald[LIMITS]).div(wald["std_error"], axis=0).abs()
    assert 0 < gaps.max(axis=None) < 0.25


def test_inverting_a_line_gives_fiellers_interval():
    y = 1 + 2 * X + NOISE
    line = stats.linregress(X, y)
    spread, gap = np.sum((X - 5) ** 2), 9 - y.mean()
    reach = (stats.t.ppf(0.975, 18) * line.stderr) ** 2
    roots = np.roots([line.slope**2 - reach, -2 * gap * line.slope, gap**2 - reach * spread * 1.05])
    row = fit(y).invert(9).iloc[0]
    expected = [5 + gap / line.slope, *sorted(5 + roots)]
    assert_allclose(row[["estimate", *LIMITS]].astype(float), expected, rtol=1e-10)


def test_inversion_says_when_there_are_several_solutions_none_or_only_far_ones():
    table = fit((X - 5) ** 2 + 1e-6 * NOISE, model="poly(2)").invert([4, -3, 49])
    assert_allclose(table["estimate"], [3, 7, np.nan, -2, 12], atol=1e-4)
    assert table["extrapolated"].tolist() == [False, False, False, True, True]
    assert "several" in table["message"][0]
    assert "no solution" in table["message"][2]


def test_a_flat_calibration_has_an_endless_interval():
    assert np.isinf(fit(NOISE - np.polyfit(X, NOISE, 1)[0] * 0.9 * X).invert(0)[LIMITS]).all(
        axis=None
    )


def test_an_unmeasured_combination_is_extrapolation():
    data = {"a": X, "b": X + 0.3 * NOISE, "y": np.cos(X)}
    predicted = regpipe.fit(data, x=["a", "b"], y="y").predict({"a": [5, 2], "b": [5, 8]})
    assert predicted["extrapolated"].tolist() == [False, True]


def test_a_new_point_has_the_error_bar_of_its_neighbours():
    row = fit(X + NOISE, y_error="1 + x").predict({"x": [4.0]}).iloc[0]
    curve, new = row["upper"] - row["estimate"], row["prediction_upper"] - row["estimate"]
    assert np.sqrt(new**2 - curve**2) == pytest.approx(5 * stats.norm.ppf(0.975))
