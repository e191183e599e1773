"""The short cuts that many rows allow must end where the plain route does."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special

import regpipe

N = 50_000


def table(frame, **keys):
    fit = regpipe.fit(frame, x=[name for name in frame if name not in ("y", "n")], y="y", **keys)
    assert fit.statistics["status"].item() == "ok"
    return fit.coefficients.query("kind == 'fitted'").set_index("parameter")


def assert_agrees(found, estimates, errors):
    assert (np.abs(found["estimate"] - estimates) < 1e-3 * errors).all()
    assert found["std_error"].to_numpy() == pytest.approx(errors, rel=1e-4)


@pytest.mark.parametrize("n", [200, N])
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_regression_written_as_a_formula_is_the_generalised_linear_model(family, n):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"u": rng.normal(size=n), "year": rng.uniform(2000, 2020, n)})
    frame["v"] = 1e-6 * (rng.random(n) < 0.3)
    linear = "a + b*u + c*year + d*v"
    design = sm.add_constant(frame).to_numpy()
    predictor = design @ [-60, -0.4, 0.03, 5e5]
    if family == "poisson":
        frame["y"] = rng.poisson(np.exp(predictor))
        found = table(frame, model=f"exp({linear})", noise="poisson")
        peer = sm.GLM(frame["y"], design, sm.families.Poisson())
    else:
        frame = frame.assign(n=5, y=rng.binomial(5, special.expit(predictor)))
        found = table(frame, model=f"1/(1 + exp(-({linear})))", out_of="n")
        peer = sm.GLM(np.c_[frame["y"], 5 - frame["y"]], design, sm.families.Binomial())
    peer = peer.fit(tol=1e-13)
    assert_agrees(found, np.asarray(peer.params), np.asarray(peer.bse))


def test_counts_about_two_decays_are_still_searched_for_their_lowest_minimum():
    x = np.linspace(0, 30, 300)
    y = np.random.default_rng(1).poisson(900 * np.exp(-2 * x) + 100 * np.exp(-0.1 * x))
    found = table(pd.DataFrame({"x": x, "y": y}), model="A*exp(k*x) + B*exp(l*x)", noise="poisson")
    assert sorted(found.loc[["k", "l"], "estimate"]) == pytest.approx([-2, -0.1], rel=0.1)


def peak(x, height, centre, width, level):
    return height * np.exp(-(((x - centre) / width) ** 2) / 2) + level


@pytest.mark.parametrize("width", [3000, 30, 1.5])
def test_a_peak_that_a_sample_of_the_rows_may_miss(width):
    x, truth = np.arange(N, dtype=float), np.array([8, 20_003, width, 1])
    y = peak(x, *truth) + np.random.default_rng(2).normal(size=N)
    start = dict(zip("hmsc", [7, 20_003.5, 1.1 * width, 0.9], strict=True))
    keys = {"model": "h*exp(-((x - m)/s)^2/2) + c", "method": "ols", "start": start}
    found = table(pd.DataFrame({"x": x, "y": y}), search=False, **keys)
    estimates, covariance = optimize.curve_fit(peak, x, y, truth, xtol=1e-14, ftol=1e-14)
    assert (np.abs(found["estimate"] - estimates) < 1e-3 * found["std_error"]).all()
    assert found["std_error"].to_numpy() == pytest.approx(np.diag(covariance) ** 0.5, rel=5e-3)
    # A peak of three points is far from linear, however many rows lie beside it.
    assert set(found["interval"]) == {"profile" if width < 2 else "wald"}


def test_a_derived_value_of_many_rows_gets_its_profile_where_it_bends():
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 1, N)
    frame = pd.DataFrame({"x": x, "y": np.exp(0.04 * x) + rng.normal(size=N)})
    fit = regpipe.fit(frame, x="x", y="y", model="A*exp(k*x)", derived={"tau": "1/k"}, method="ols")
    k, tau = fit.coefficients.set_index("parameter").loc[["k", "tau"]].itertuples()
    assert (tau.lower, tau.upper) == pytest.approx((1 / k.upper, 1 / k.lower), rel=1e-2)


def test_hc3_of_many_rows_is_the_textbooks():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"u": rng.lognormal(size=N), "v": rng.normal(size=N)})
    frame["y"] = 1 + frame["u"] * (1 + rng.normal(size=N))
    peer = sm.OLS(frame["y"], sm.add_constant(frame[["u", "v"]])).fit(cov_type="HC3")
    found = table(frame, standard_errors="hc3")
    assert found["std_error"].to_numpy() == pytest.approx(peer.bse.to_numpy(), rel=1e-9)


@pytest.mark.parametrize(("n", "limit"), [(N, 5), (4000, 17)])  # the second leaves a dozen readings
def test_limits_among_many_rows_give_the_likeliest_line(n, limit):
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 10, n)
    y = 1 + x + 3 * rng.normal(size=n)
    found = table(pd.DataFrame({"x": x, "y": np.where(y < limit, f"<{limit}", y.astype(str))}))

    def deviance(values):
        mean, sd = values[0] + values[1] * x, values[2]
        seen = -(((y - mean) / sd) ** 2) / 2 - np.log(sd)
        return -np.where(y < limit, special.log_ndtr((limit - mean) / sd), seen).mean()

    best = optimize.minimize(deviance, [1, 1, 3], method="BFGS", jac="3-point", tol=1e-10).x
    assert (np.abs(found["estimate"] - best[:2]) < 1e-3 * found["std_error"]).all()


def test_a_term_that_one_row_among_many_limits_breaks_is_named():
    x = np.random.default_rng(6).uniform(1, 10, N)
    y = np.log(x) + np.random.default_rng(7).normal(size=N)
    x[7] = 0
    frame = pd.DataFrame({"x": x, "y": np.where(y < 1, "<1", y.astype(str))})
    with pytest.raises(regpipe.InputError, match="no finite value on row 8"):
        table(frame, model="a + b*ln(x)")


@pytest.mark.parametrize("n", [39_980, 39_981, 59_970])
def test_growth_is_found_where_even_steps_would_meet_one_standard_alone(n):
    x = np.resize(np.geomspace(1, 100, 10), n)
    y = (1 + 2 * x) * np.random.default_rng(8).normal(1, 0.1, n)
    assert regpipe.fit({"x": x, "y": y}, x="x", y="y").statistics["noise"].item() == "growing"


def test_a_rare_category_of_a_generalised_linear_model(monkeypatch):
    monkeypatch.delattr("regpipe.solvers.search.find.explore")  # it needs no search
    rng = np.random.default_rng(9)
    frame = pd.DataFrame({"x": rng.uniform(0, 10, N), "rare": 0.0})
    frame.loc[[5, 1001, 20_002, 30_003], "rare"] = 1.0
    design = sm.add_constant(frame).to_numpy()
    frame["y"] = rng.poisson(np.exp(design @ [0, 0.1, 1]))
    peer = sm.GLM(frame["y"], design, sm.families.Poisson()).fit(tol=1e-13)
    found = table(frame, model="exp(a + b*x + c*rare)", noise="poisson")
    assert_agrees(found, np.asarray(peer.params), np.asarray(peer.bse))


def test_the_phase_of_seasonal_counts_is_the_small_one():
    x = np.linspace(0, 10, 30)
    frame = pd.DataFrame({"x": x, "y": np.rint(np.exp(3 + np.cos(x - 2.5)))})
    found = table(frame, model="exp(a + b*cos(x - p))", noise="poisson")
    assert found["estimate"].to_numpy() == pytest.approx([3, 1, 2.5], abs=0.02)
