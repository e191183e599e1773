from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import regpipe
from regpipe.errors import InputError

X = np.linspace(0, 10, 61)
NOISE = np.random.default_rng(14).normal(size=(200, len(X)))


def fit(y, x=X, **keys):
    """A row of y for each group."""
    y = np.atleast_2d(y)
    run = np.repeat(np.arange(len(y)), len(x))
    frame = pd.DataFrame({"x": np.tile(x, len(y)), "y": y.ravel(), "run": run})
    return regpipe.fit(frame, x="x", y="y", group_by="run", **keys)


def table(result):
    assert set(result.statistics["status"]) == {"ok"}
    return result.coefficients.set_index("parameter")


def covered(result, name, truth):
    rows = result.coefficients.query("parameter == @name")
    return ((rows["lower"] <= truth) & (truth <= rows["upper"])).mean()


def fit_file(name, model, **keys):
    frame = pd.read_csv(Path(__file__).parent / "faults" / f"{name}.csv")
    return frame, regpipe.fit(frame, x="x", y="y", model=model, **keys)


@pytest.mark.parametrize(
    ("name", "model", "expected"),
    [
        ("sinc_at_zero", "A*(sin(k*x)/(k*x))^2 + c", [100.0221, 0.5989407, 0.885359]),
        ("threshold_power", "A*((1 - x/Tc + abs(1 - x/Tc))/2)^b", [5.000158, 301.3876, 0.350968]),
        (
            "threshold_power",
            "if(x < Tc, 1, 0)*A*max(0, 1 - x/Tc)^b",
            [301.3876, 5.000158, 0.350968],
        ),
        ("voigt_line", "A*voigt(x, c, s, g)", [9.943234, 0.3036649, 0.8102392, 0.4838765]),
        ("step_position", "c + A*step(x - x0)", [0.98775, 2.036333, 6.35]),
    ],
)
def test_reference_cases(name, model, expected):
    assert_allclose(table(fit_file(name, model)[1])["estimate"], expected, rtol=2e-6)


@pytest.mark.parametrize(("unit", "size"), [(1e-7, 1e5), (1e6, 1e-8)])
@pytest.mark.parametrize(
    ("model", "curve"),
    [
        ("b + A*gauss(x, c, s)", 1 + 3 * stats.norm.pdf(X, 6, 0.4)),
        ("b + A*lorentz(x, c, w)", 1 + 3 * stats.cauchy.pdf(X, 3, 0.3)),
        ("b + A*besselj(0, k*x)", 1 + 3 * special.j0(3.1 * X)),
        ("A*sinc(k*(x - c))^2", 3 * np.sinc(0.8 * (X - 4)) ** 2),
        ("A*atan2(g*x, w^2 - x^2)", np.arctan2(X, 25 - X**2)),
        ("min(a + b*x, c)", np.minimum(1 + X, 5.03)),
        ("if(abs(x - c) < w, a, b)", 1.0 + (np.abs(X - 3.1) < 0.7)),
    ],
)
def test_no_function_needs_a_start_in_any_units(model, curve, unit, size):
    result = fit((curve + 0.05 * NOISE[0]) * size, X * unit, model=model, noise="even")
    assert np.isfinite(table(result)["std_error"]).all()
    assert result.statistics["rss"].item() < np.sum((0.05 * size * NOISE[0]) ** 2)


def test_a_voigt_line_may_be_all_gaussian_or_all_lorentzian():
    for name, pure in (("g", stats.norm), ("s", stats.cauchy)):
        y = pure.pdf(X, 5, 0.6) + 0.01 * np.vstack([NOISE[:2], -NOISE[:2]])
        rows = table(fit(y, model="A*voigt(x, c, s, g)", noise="even")).loc[name]
        assert (rows["estimate"] == 0).any()
        assert (rows["upper"] < 0.3).all()


@pytest.mark.parametrize("keys", [{}, {"method": "lad"}, {"intervals": "bootstrap"}])
def test_a_clear_step_lies_in_its_gap(keys):
    row = table(fit_file("step_position", "c + A*step(x - x0)", **keys)[1]).loc["x0"]
    assert (row["lower"], row["upper"]) == (6.3, 6.4)


def test_the_levels_beside_a_clear_step_have_the_errors_of_two_means():
    frame, result = fit_file("step_position", "if(x < x0, a, b)")
    sides = [frame["y"][frame["x"] < 6.35], frame["y"][frame["x"] > 6.35]]
    sd = np.sqrt(sum(side.var(ddof=0) * len(side) for side in sides) / (len(frame) - 3))
    assert_allclose(table(result)["std_error"][1:], [sd / np.sqrt(len(side)) for side in sides])
    band = result.predict(pd.DataFrame({"x": [6.3, 6.32, 6.38, 6.4]}))
    assert (band["upper"] - band["lower"] > 2).tolist() == [False, True, True, False]


def test_a_weak_step_is_in_the_best_gap_and_its_interval_covers():
    y = 1.5 * (X > 4.03) + NOISE
    result = fit(y, model="a + b*step(x - c)", noise="even")
    splits = [y[:, :k].var(axis=1) * k + y[:, k:].var(axis=1) * (61 - k) for k in range(1, 61)]
    assert_allclose(np.sort(result.statistics["rss"]), np.sort(np.min(splits, axis=0)))
    assert min(covered(result, *pair) for pair in (("a", 0), ("b", 1.5), ("c", 4.03))) >= 0.9


def test_a_kink_on_a_point_converges_and_covers():
    y = 0.7 * np.maximum(0, X - 6) + 0.2 * NOISE[:100]
    result = fit(y, model="a + b*max(0, x - c)", noise="even")
    assert np.isin(table(result).loc["c", "estimate"], X).any()
    assert covered(result, "c", 6) >= 0.9


def test_a_step_that_is_not_there_has_no_position():
    result = fit(NOISE[1], model="a + b*step(x - c)")
    assert "c undetermined" in result.statistics["message"].item()


@pytest.mark.parametrize("rate", [0.22, -0.22])
def test_an_extreme_amplitude_has_finite_errors(rate):
    y = 50 * np.exp(rate * X) + NOISE[0]
    (size, k), covariance = optimize.curve_fit(lambda x, a, k: a * np.exp(k * x), X, y, [50, rate])
    rows = table(fit(y, X + 2000, model="A*exp(k*x)", method="ols"))
    gradient = np.array([1 / size, -2000])
    assert_allclose(np.log(rows["estimate"]["A"]), np.log(size) - 2000 * k, rtol=1e-6)
    errors = rows["std_error"] / [rows["estimate"]["A"], 1]
    assert_allclose(
        errors, np.sqrt([gradient @ covariance @ gradient, covariance[1, 1]]), rtol=1e-4
    )


def test_a_formula_with_no_value_names_the_rows_and_the_part():
    message = fit(X, model="a*exp(k*x)*ln(x - 0.2)").statistics["message"].item()
    assert "rows 1 and 2: at x = 0, its part 'ln(x - 0.2)'" in message


def test_named_parts_stand_for_their_expressions():
    y = 2 * np.exp(-X / 4) * np.cos(np.sqrt(9.8 / 2) * X) + 0.01 * NOISE[0]
    let = {"w": "sqrt(g/l)", "l": 2, "envelope": "e^(-x/tau)", "unused": "q + 1"}
    derived = {"w": "w", "period": "2*pi/w", "Q": "pi*tau/period"}
    result = fit(y, model="A*envelope*cos(w*x)", let=let, derived=derived)
    written_out = {"w": "sqrt(g/2)", "period": "2*pi/sqrt(g/2)", "Q": "tau*sqrt(g/2)/2"}
    expected = table(fit(y, model="A*exp(-x/tau)*cos(sqrt(g/2)*x)", derived=written_out))
    pd.testing.assert_frame_equal(table(result), expected)
    html = regpipe.fit(
        pd.DataFrame({"x": X, "y": y}), x="x", y="y", model="A*envelope*cos(w*x)", let=let
    )._repr_html_()
    assert "<mi>w</mi><mo>=</mo><msqrt>" in html
    assert "<mi>unused</mi>" not in html


def test_a_parameter_e_keeps_its_square():
    y = 2 * (1 - 0.3**2) / (1 + 0.3 * np.cos(X))
    rows = table(fit(y, model="a*(1 - e^2)/(1 + e*cos(x))", derived={"b": "a*sqrt(1 - e^2)"}))
    assert_allclose(rows["estimate"], [2, 0.3, 2 * np.sqrt(0.91)])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"let": {"a": "b + 1", "b": "2*a"}}, "a uses b uses a"),
        ({"let": {"x": 1}}, "predictor 'x'"),
        ({"let": {"a": 1}, "fixed": {"a": 2}}, "no parameter for `fixed`"),
        ({"let": {"a": 1}, "derived": {"a": "2*k"}}, "both `let` and `derived`"),
        ({"let": {"a": "2 k"}}, "operator is missing"),
        ({"let": {"u": "k*x"}, "derived": {"d": "u"}}, "depends on the predictor"),
        ({"derived": {"d": "d + a"}}, "d uses d"),
        ({"derived": {"d": "residual_sdd"}}, "residual_sd'"),
    ],
)
def test_clashes_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        fit(X, model="a*exp(k*x)", **keys)


def test_residual_sd_has_its_chi_squared_interval_and_a_detection_limit_covers():
    x, y = X[::8], 2 * X[::8] + NOISE[:, :8]
    result = fit(y, x, model="line", method="ols", derived={"s": "residual_sd", "lod": "3.3*s/b1"})
    rss = np.polyfit(x, y[0], 1, full=True)[1]
    expected = np.sqrt(rss / [6, *stats.chi2.ppf([0.975, 0.025], 6)])
    first = table(result).loc["s"].iloc[0]
    assert_allclose(first[["estimate", "lower", "upper"]].astype(float), expected)
    assert 0.92 <= covered(result, "lod", 1.65) <= 0.98


def test_residual_sd_is_that_of_the_low_end_under_uneven_noise():
    counts = np.random.default_rng(1).poisson(400 - 30 * X)
    derived = {"s": "residual_sd", "root": "sqrt(b0 + 10*b1)"}
    rows = table(fit(counts, model="line", noise="poisson", derived=derived))
    assert rows["estimate"]["s"] == pytest.approx(rows["estimate"]["root"])
