"""Profile limits against algebra, where the valley is narrow or the region has no end."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import regpipe
from regpipe.inference import profile_search
from tests.inference.trials import X, grouped

NOISE = np.random.default_rng(4).normal(size=(40, 30))
LIMITS = ["lower", "upper"]
ENDLESS = [-np.inf, np.inf]


def limits(fit, name):
    table = fit.coefficients
    return table.loc[table["parameter"] == name, LIMITS].to_numpy()


def fieller(x, y):
    """The limits of the x at which a line crosses zero."""
    line, t = stats.linregress(x - x.mean(), y), stats.t.ppf(0.975, len(x) - 2)
    leading = line.slope**2 - (t * line.stderr) ** 2
    last = line.intercept**2 - (t * line.intercept_stderr) ** 2
    roots = np.roots([leading, 2 * line.slope * line.intercept, last])
    return np.sort(roots) + x.mean() if leading > 0 else ENDLESS


@pytest.mark.parametrize(("across", "up"), [(0, 1e4), (0, 1e7), (0, 1e9), (1e9, 0), (1e9, 1e9)])
def test_limits_far_from_zero_are_those_of_the_line(across, up):
    y = up + 0.1 * X + 0.2 * NOISE[:4]
    fit = grouped(y, {"model": "a*(x - b)", "intervals": "profile"}, x=X + across)
    assert_allclose(limits(fit, "a"), limits(grouped(y - up, {"method": "ols"}), "b1"), rtol=2e-3)
    assert_allclose(limits(fit, "b") - across, [fieller(X, row) for row in y], 2e-3, 2e-3)


def test_an_amplitude_far_from_the_data_has_the_limits_of_its_logarithm():
    y = 10 * np.exp(-X / 3) + 0.4 * NOISE[:4]
    keys = {"intervals": "profile", "noise": "even"}
    fit = grouped(y, keys | {"model": "A*exp(-k*x)"}, x=X + 300)
    near = grouped(y, keys | {"model": "exp(a - k*x)", "derived": {"far": "a + 300*k"}})
    assert_allclose(limits(fit, "k"), limits(near, "k"), rtol=1e-3)
    assert_allclose(np.log(limits(fit, "A")), limits(near, "far"), rtol=1e-3)


@pytest.mark.parametrize("level", [0, 1])
def test_a_ratio_has_fiellers_limits_or_none(level):
    """With a level of 0 the cost along Wald's own step shows nothing amiss."""
    x = X - 5
    y = level + 0.13 * x + NOISE - NOISE.mean(axis=1, keepdims=True)
    found = limits(grouped(y, {"derived": {"root": "-b0/b1"}, "method": "ols"}, x=x), "root")
    expected = np.array([fieller(x, row) for row in y])
    assert 5 < np.isinf(expected[:, 0]).sum() < 35
    assert_allclose(found, expected, rtol=0.03)


def inhibition(model, **keys):
    x, inhibitor = np.tile([0.5, 1, 2, 4, 8, 16], 3), np.repeat([0, 1, 2], 6)
    y = 10 * x / (2 * (1 + inhibitor / 15) + x) + 0.3 * NOISE[:, :18]
    data = {"x": np.tile(x, 40), "I": np.tile(inhibitor, 40), "y": y.ravel()}
    data["trial"] = np.repeat(np.arange(40), 18)
    return regpipe.fit(data, x=["x", "I"], y="y", group_by="trial", model=model, **keys)


def test_an_inhibition_constant_passes_through_infinity_where_its_reciprocal_passes_zero():
    plain = inhibition("V*x/(K*(1 + I*k) + x)", intervals="profile", derived={"Ki": "1/k"})
    k = limits(plain, "k")
    through = k.prod(axis=1) < 0
    expected = np.where(through[:, None], ENDLESS, 1 / k[:, ::-1])
    fit = inhibition("V*x/(K*(1 + I/Ki) + x)")
    assert 5 < through.sum() < 35
    assert_allclose(limits(plain, "Ki"), expected, rtol=5e-3)
    assert_allclose(limits(fit, "Ki"), expected, rtol=5e-3)
    assert (fit.statistics["status"][through] == "doubtful").all()
    bounded = inhibition("V*x/(K*(1 + I/Ki) + x)", bounds={"Ki": [0, None]})
    some = through & (k.sum(axis=1) > 0.02)
    assert_allclose(limits(bounded, "Ki")[some], [[1 / high, np.inf] for high in k[some, 1]], 5e-3)


def test_the_edge_of_the_models_domain_is_a_limit():
    y = 0.06 * X + NOISE[0] - np.polyval(np.polyfit(X, NOISE[0], 1), X)
    fit = grouped(y[None], {"model": "c + sqrt(v)*x", "intervals": "profile"})
    line = stats.linregress(X, y)
    upper = optimize.brentq(lambda b: stats.t.cdf((b - 0.06) / line.stderr, 28) - 0.975, 0, 9)
    assert_allclose(limits(fit, "v"), [[0, upper**2]], rtol=1e-3, atol=1e-5)
    assert fit.statistics["status"].item() == "ok"


def test_a_search_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr(profile_search, "_gauss_newton", lambda objective, beta: beta)
    monkeypatch.setattr(profile_search, "ROUNDS", 6)
    fit = grouped(1e9 + 0.1 * X + 0.2 * NOISE[:1], {"model": "a*(x - b)"})
    assert limits(fit, "a").tolist() == [ENDLESS]
    assert "did not converge" in fit.statistics["message"].item()


@pytest.mark.parametrize("method", ["ml", "ols", "huber", "lad"])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize(
    ("y", "model", "zero"),
    [
        (5.1 + 0 * X, "line", ["b1"]),
        (0.3 * X, "poly(3)", ["b0", "b2", "b3"]),
        (7 * np.exp(-X / 3), "A*exp(-x/tau) + c", ["c"]),
    ],
)
def test_what_is_only_rounding_in_an_exact_fit_is_zero(y, model, zero, scale, method):
    table = grouped(scale * y[None], {"model": model, "method": method}).coefficients
    rounding = table["parameter"].isin(zero)
    assert (table["estimate"][rounding] == 0).all()
    assert (table["p_value"][rounding] == 1).all()
    assert (table["p_value"][~rounding] < 1e-9).all()


def test_a_drift_in_the_last_digits_of_an_optical_frequency_is_not_rounding():
    drift = X + np.random.default_rng(0).normal(0, 0.3, len(X))
    table = grouped(4.29e14 + drift[None], {"model": "line", "method": "ols"}).coefficients
    slope = table.set_index("parameter").loc["b1"]
    assert slope["estimate"] == pytest.approx(np.polyfit(X, drift, 1)[0], abs=0.05)
    assert slope["p_value"] < 1e-6
