"""Methods x models x groups x intervals: each agrees with scipy, or is refused for a reason."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regpipe
from regpipe.config.methods import METHODS
from regpipe.inference import shared_profile
from tests.fitting.stacked import MODELS, QUANTILE, X_ERROR, Stacked, covariance_of, sample

WITH_MODEL = [name for name, method in METHODS.items() if not method.smoother]
INTERVALS = {
    "wald": {"intervals": "wald"},
    "profile": {"intervals": "profile"},
    "bootstrap": {"intervals": "bootstrap"},
    "hc3": {"standard_errors": "hc3"},
}
# What has no mathematical meaning, and the reason that the refusal gives.
REFUSED = {
    **{(name, "profile"): "no likelihood to profile" for name in ("lad", "quantile", "huber")},
    **{(name, "hc3"): "only their side counts" for name in ("lad", "quantile")},
    **{(name, "hc3"): "assumes independent points" for name in ("gls", "gp")},
    **{("bayes", kind): "its posterior's" for kind in ("hc3", "bootstrap")},
}
every_model = pytest.mark.parametrize("model", MODELS)
every_layout = pytest.mark.parametrize("layout", ["alone", "grouped", "shared"])


def frame_for(method, model, layout):
    # One covariance serves every group. Among an odd number of points, a median is unique.
    sizes = [31] if layout == "alone" else [31, 31, 31 if method == "gls" else 25]
    return sample(model, sizes, drift=0.6 if method == "gp" else 0.15)


def keys_for(method, model, layout):
    needs = {
        "y_error": {"y_error": "sy"},
        "x_error": {"y_error": "sy", "x_error": X_ERROR},
        "covariance": {"covariance": covariance_of(31)},
    }
    keys = needs.get(METHODS[method].needs, {}) | {"method": method}
    keys |= {} if METHODS[method].smoother else {"model": MODELS[model][0]}
    keys |= {"quantile": QUANTILE} if "quantile" in METHODS[method].keys else {}
    keys |= {} if layout == "alone" else {"group_by": "g"}
    keys |= {"shared": "b"} if layout == "shared" else {}
    keys |= {} if METHODS[method].needs else {"noise": "even"}  # as scipy's problems have it
    return keys | {"x": "x", "y": "y"}


def fitted(frame, method, model, layout, **more):
    return regpipe.fit(frame, **keys_for(method, model, layout) | more)


def problems(frame, fit, method, model, layout, prior=None):
    """Each of scipy's problems, with regpipe's rows in the order of its unknowns."""
    table = fit.coefficients.assign(group=fit.coefficients["group"].replace("", "g0"))
    noise = table[table["kind"] == "noise"].groupby("group")["estimate"]
    kernels = {group: values.tolist() for group, values in noise}
    for part in [frame] if layout == "shared" else [rows for _, rows in frame.groupby("g")]:
        own = table[table["group"].isin(part["g"])]
        common = own[own["parameter"] == "b"].drop(columns="group")
        assert np.ptp(common["estimate"]) == 0
        assert_allclose(common["std_error"], common["std_error"].iloc[0], rtol=1e-9)
        rows = pd.concat([own[own["parameter"] == "a"], common[:1]])
        yield Stacked(method, model, part, kernels, prior).solve(), rows


@every_layout
@every_model
@pytest.mark.parametrize("kind", INTERVALS)
@pytest.mark.parametrize("method", WITH_MODEL)
def test_each_cell_agrees_with_scipy_or_is_refused(method, kind, model, layout, monkeypatch):
    frame = frame_for(method, model, layout)
    if reason := REFUSED.get((method, kind)):
        with pytest.raises(regpipe.InputError, match=reason):
            fitted(frame, method, model, layout, **INTERVALS[kind])
        return
    monkeypatch.setattr("regpipe.inference.resampling.REPLICATES", 60 if method == "gp" else 300)
    fit = fitted(frame, method, model, layout, **INTERVALS[kind])
    assert set(fit.statistics["status"]) == {"ok"}
    for problem, rows in problems(frame, fit, method, model, layout):
        check_estimates(problem, rows)
        if not METHODS[method].kinked:  # the coverage of a quantile's errors is simulated instead
            expected = problem.hc3_errors() if kind == "hc3" else problem.errors()
            assert_allclose(rows["std_error"], expected, rtol=1e-3 if method == "bayes" else 1e-5)
        check_limits(problem, rows, kind, layout)


def check_estimates(problem, rows):
    # The default prior of bayes is not quite flat, and gp settles to a ten-thousandth of an error.
    allowed = 1e-3 if problem.method in ("bayes", "gp") else 1e-5
    gaps = (rows["estimate"] - problem.best[: problem.p]) / rows["std_error"]
    assert np.abs(gaps).max() < allowed


def check_limits(problem, rows, kind, layout=None):
    distances = np.array([rows["estimate"] - rows["lower"], rows["upper"] - rows["estimate"]])
    if kind == "profile":
        distances = [
            [problem.rise(*pair) for pair in enumerate(rows[side])] for side in ("lower", "upper")
        ]
    else:
        distances = distances / rows["std_error"].to_numpy()
    method = METHODS[problem.method]
    if kind == "bootstrap":  # a few hundred replicates, and the rougher errors of a quantile or gp
        leeway = 2.2 if method.kinked or method.slow else 1.35
        ratios = np.mean(distances, axis=0) / problem.critical()
        # The replicates of gp also vary in their kernel, which its errors leave out.
        assert ratios.min() > 1 / leeway and (ratios.max() < leeway or method.slow)
    elif method.kinked or method.slow:  # they have fewer degrees of freedom, of their own
        assert_allclose(distances[0], distances[1], rtol=2e-3)
        assert np.min(distances) > 0.999 * problem.critical()
    elif method.robust and kind == "hc3" and layout != "shared":
        assert_allclose(distances, [problem.huber_hc3_critical()] * 2, rtol=1e-3)
    else:
        assert_allclose(distances, problem.critical(), rtol=1e-3)
    assert set(rows["interval"]) <= {"wald" if kind == "hc3" else kind, "credible"}


@every_layout
@every_model
@pytest.mark.parametrize("method", [name for name in WITH_MODEL if not METHODS[name].robust])
def test_a_prior_is_one_more_measurement(method, model, layout):
    frame, prior = frame_for(method, model, layout), (MODELS[model][2][1] + 0.05, 0.04)
    fit = fitted(frame, method, model, layout, prior={"b": {"mean": prior[0], "sd": prior[1]}})
    for problem, rows in problems(frame, fit, method, model, layout, prior):
        check_estimates(problem, rows)
        # The scale of the conjugate posterior counts the prior's misfit too.
        assert_allclose(
            rows["std_error"], problem.errors(), rtol=0.1 if method == "bayes" else 1e-5
        )


@every_layout
@every_model
@pytest.mark.parametrize("method", [name for name in WITH_MODEL if METHODS[name].robust])
def test_a_prior_on_a_robust_fit_lies_between_none_and_fixed(method, model, layout):
    frame, b = frame_for(method, model, layout), MODELS[model][2][1] + 0.05

    def table(**keys):
        return fitted(frame, method, model, layout, **keys).coefficients.set_index("parameter")

    vague, tight = (table(prior={"b": {"mean": b, "sd": sd}}) for sd in (1e4, 1e-7))
    assert_allclose(vague["estimate"], table()["estimate"], rtol=1e-6)
    assert_allclose(tight.loc[["b"], ["estimate", "std_error"]].max(), [b, 1e-7], rtol=1e-5)
    if layout != "shared":
        assert_allclose(tight["estimate"], table(fixed={"b": b})["estimate"], rtol=1e-5)


@every_layout
@every_model
@pytest.mark.parametrize("solver", ["lm", "newton", "gd", "sgd"])
@pytest.mark.parametrize("method", WITH_MODEL)
def test_every_solver_reaches_the_minimum_or_is_refused(method, solver, model, layout):
    frame = frame_for(method, model, layout)
    if METHODS[method].kinked:
        with pytest.raises(regpipe.InputError, match="no gradient at its minimum"):
            fitted(frame, method, model, layout, solver=solver)
        return
    fit, exact = (fitted(frame, method, model, layout, solver=one) for one in (solver, "auto"))
    assert fit.statistics[["solver", "status"]].drop_duplicates().to_numpy().tolist() == [
        [solver, "ok"]
    ]
    gaps = (fit.coefficients["estimate"] - exact.coefficients["estimate"]) / exact.coefficients[
        "std_error"
    ]
    assert np.abs(gaps).max() < (0.1 if solver == "sgd" else 1e-4)


@pytest.mark.parametrize("key", ["shared", "prior", "intervals"])
@pytest.mark.parametrize("method", [name for name in METHODS if name not in WITH_MODEL])
def test_a_smoother_has_no_parameters(method, key):
    value = {"shared": "b", "prior": {"b": {"sd": 1}}, "intervals": "wald"}[key]
    with pytest.raises(regpipe.InputError, match="has no parameters"):
        regpipe.fit(
            sample("linear", [30]), x="x", y="y", group_by="g", method=method, **{key: value}
        )


@pytest.mark.parametrize("method", METHODS)
def test_a_preset_under_a_second_name_gives_the_same_tables(method, monkeypatch):
    monkeypatch.setitem(METHODS, "second", replace(METHODS[method]))
    frame = sample("nonlinear", [31])

    def tables(name):
        keys = keys_for(name, "nonlinear", "alone")
        fit = regpipe.fit(frame, **keys)
        own = {key: keys.pop(key) for key in ("method", "model", "quantile") if key in keys}
        fits = {"own": own, "rival": {"model": "poly(2)", "method": "ols"}}
        judged = regpipe.compare(frame, fits=fits, **keys).drop(columns="method")
        return judged, fit.coefficients, fit.findings, fit.predict({"x": [1.0, 7.0]}), fit.invert(6)

    for first, second in zip(tables(method), tables("second"), strict=True):
        pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_among_many_groups_the_others_are_a_parabola(monkeypatch):
    frame = sample("nonlinear", [6] * 15 + [9] * 15)
    limits = ["lower", "upper"]
    quick = fitted(frame, "ols", "nonlinear", "shared", intervals="profile").coefficients
    monkeypatch.setattr(shared_profile, "MOST_REFITTED", 30)
    exact = fitted(frame, "ols", "nonlinear", "shared", intervals="profile").coefficients
    gaps = (quick[limits] - exact[limits]).div(exact["std_error"], axis=0)
    assert 0 < np.abs(gaps).max(axis=None) < 2e-3
