"""Joint fits, against scipy on the stacked problem."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import regpipe
from regpipe.errors import InputError

RC = {"re": "Rs + R/(1 + (w*R*C)^2)", "im": "-w*R^2*C/(1 + (w*R*C)^2)"}
DECAY = {"u": "a*exp(-k*t)", "v": "b*exp(-k*t)"}
KEYS = {"x": "t", "y": ["u", "v"]}


def curves(t, a, k, b):
    return a * np.exp(-k * t), b * np.exp(-k * t)


def decays(n=12, sd=(0.2, 0.3), groups=1, seed=0, rate_of_v=0.5):
    rng, t = np.random.default_rng(seed), np.tile(np.linspace(0, 5, n), groups)
    u, v = rng.normal(5 * np.exp(-0.5 * t), sd[0]), rng.normal(9 * np.exp(-rate_of_v * t), sd[1])
    return pd.DataFrame({"t": t, "u": u, "v": v, "run": np.arange(groups).repeat(n)})


def misses(frame, beta, sd):
    u, v = curves(frame.t.to_numpy(), *beta)
    both = np.concatenate([(frame.u - u) / sd[0], (frame.v - v) / sd[1]])
    return both[np.isfinite(both)]


def least_squares(residuals, start=(5, 0.5, 9)):
    found = optimize.least_squares(residuals, start, "3-point", xtol=1e-14, ftol=1e-14, gtol=1e-14)
    return found, np.sqrt(np.diag(np.linalg.inv(found.jac.T @ found.jac)))


def restricted(frame):
    """Each scale from its response's squares, over its points less their leverage."""
    sd, first = np.ones(2), frame.u.count()
    for _ in range(10):
        found, errors = least_squares(lambda beta, sd=sd: misses(frame, beta, sd))
        slack = 1 - np.sum(np.linalg.qr(found.jac)[0] ** 2, axis=1)
        sd = sd * np.sqrt(np.divide(*np.add.reduceat([found.fun**2, slack], [0, first], axis=1)))
    return found, errors, sd


def of(fit, response="u"):
    return fit.coefficients.query("response == @response").set_index("parameter")


def agrees(fit, found, errors):
    for response in "uv":
        rows = of(fit, response).loc[["a", "k", "b"]]
        np.testing.assert_allclose(rows.estimate, found.x, rtol=1e-6)
        np.testing.assert_allclose(rows.std_error, errors, rtol=1e-5)


def test_each_response_has_its_own_scale_and_its_own_rows():
    frame = decays()
    frame.loc[[2, 7], "u"], frame.loc[4, "v"] = np.nan, np.nan
    fit = regpipe.fit(frame, **KEYS, model=DECAY, derived={"sd": "residual_sd"})
    found, errors, sd = restricted(frame)
    agrees(fit, found, errors)
    assert [of(fit, y).estimate["sd"] for y in "uv"] == pytest.approx(sd, rel=1e-5)
    assert list(fit.statistics.n) == [10, 11]
    assert fit.statistics.dof.sum() == pytest.approx(18)
    assert list(fit.statistics.model) == list(DECAY.values())
    at_zero = fit.predict(pd.DataFrame({"t": [0.0]}))
    limits = of(fit).loc[["a", "b"], ["lower", "upper"]]
    np.testing.assert_allclose(at_zero[["lower", "upper"]], limits, rtol=1e-3)
    np.testing.assert_allclose(fit.invert(2).estimate, np.log(found.x[::2] / 2) / found.x[1], 1e-6)


def test_error_bars_by_response_and_a_prior():
    frame, prior = decays().assign(dv=0.3), {"k": {"mean": 0.45, "sd": 0.02}}
    fit = regpipe.fit(frame, **KEYS, model=DECAY, y_error={"u": 0.2, "v": "dv"}, prior=prior)
    residuals = lambda beta: [*misses(frame, beta, (0.2, 0.3)), (beta[1] - 0.45) / 0.02]  # noqa: E731
    agrees(fit, *least_squares(residuals))


def test_a_response_may_lack_error_bars_where_another_has_them():
    frame = decays().assign(du=[np.nan] + [0.2] * 11)
    for model, methods in ((DECAY, ["ml", "ml"]), ("a*exp(-k*t)", ["wls", "ols"])):
        rows = regpipe.fit(frame, **KEYS, model=model, y_error={"u": "du"}).statistics
        assert rows[["n", "noise"]].to_numpy().tolist() == [[11, "given"], [12, "even"]]
        assert list(rows.method) == methods


def test_a_named_method_is_the_textbooks_on_the_stacked_problem():
    frame = decays()
    found, errors = least_squares(lambda beta: misses(frame, beta, (1, 1)))
    fit = regpipe.fit(frame, **KEYS, model=DECAY, method="ols", intervals="wald")
    agrees(fit, found, errors * np.sqrt(2 * found.cost / 21))
    np.testing.assert_allclose(
        of(fit).upper - found.x, stats.t.ppf(0.975, 21) * of(fit).std_error, 1e-4
    )
    uneven = regpipe.fit(decays(sd=(0.01, 0.3)), **KEYS, model=DECAY, method="ols").statistics
    assert uneven.message.str.contains("'v' scatters more").all()


def test_counts_have_poissons_likelihood():
    frame, rng = decays(), np.random.default_rng(1)
    frame["u"], frame["v"] = rng.poisson(curves(frame.t, 30, 0.5, 80))

    def cost(beta):
        return -stats.poisson.logpmf([frame.u, frame.v], curves(frame.t, *beta)).sum()

    best = optimize.minimize(cost, [30, 0.5, 80], method="Nelder-Mead", tol=1e-9)
    fit = regpipe.fit(frame, **KEYS, model=DECAY, noise="poisson")
    np.testing.assert_allclose(of(fit).estimate, best.x, rtol=1e-6)
    assert fit.statistics.loglik.sum() == pytest.approx(-best.fun)


def test_the_profile_is_over_all_responses():
    frame, sd = decays(sd=(1, 2)), (1, 2)
    bars = dict(zip("uv", sd, strict=True))
    rows = of(regpipe.fit(frame, **KEYS, model=DECAY, y_error=bars, intervals="profile"))
    least = least_squares(lambda beta: misses(frame, beta, sd))[0].cost
    for k in rows.loc["k", ["lower", "upper"]]:
        held = least_squares(lambda b, k=k: misses(frame, (b[0], k, b[1]), sd), (5, 9))[0].cost
        assert 2 * (held - least) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=2e-3)


def test_the_bootstrap_draws_every_response():
    wald, drawn = (
        regpipe.fit(decays(20), **KEYS, model=DECAY, intervals=kind)
        for kind in ("wald", "bootstrap")
    )
    widths = [of(fit).upper - of(fit).lower for fit in (wald, drawn)]
    np.testing.assert_allclose(*widths, rtol=0.1)
    assert list(of(drawn).lower) == list(of(drawn, "v").lower)


def test_let_fixed_bounds_and_a_formula_with_no_predictor():
    frame = decays().assign(v=np.random.default_rng(2).normal(0.5, 0.1, 12))
    keys = {"let": {"left": "exp(-k*t)"}, "fixed": {"a": 5}, "derived": {"half": "ln(2)/k"}}
    model = {"u": "a*left", "v": "k"}
    fit = regpipe.fit(frame, **KEYS, model=model, bounds={"k": [0, 0.49]}, **keys)
    assert dict(of(fit, "v").estimate) == pytest.approx(
        {"a": 5, "k": 0.49, "half": np.log(2) / 0.49}
    )


@pytest.mark.parametrize(("ohm", "second"), [(1, 1), (1e9, 1e-6), (1e-6, 1e4)])
def test_an_impedance_needs_no_start_in_any_units(ohm, second):
    rng, w = np.random.default_rng(3), np.geomspace(10, 3e4, 15)
    z = 20 + 1000 / (1 + 2e-3j * w) + rng.normal(0, 5, 15) + 1j * rng.normal(0, 0.2, 15)
    frame = pd.DataFrame({"w": w / second, "re": z.real * ohm, "im": z.imag * ohm})
    rows = of(regpipe.fit(frame, x="w", y=["re", "im"], model=RC), "im")
    truth = np.array([20 * ohm, 1000 * ohm, 2e-6 * second / ohm])
    assert (abs(rows.estimate - truth) < 3 * rows.std_error).all()
    assert (rows.std_error < 0.1 * truth).all()


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_a_response_in_any_unit_tells_two_rates_apart(unit):
    rng, t = np.random.default_rng(4), np.linspace(0, 10, 10)
    a, b = np.exp(-0.9 * t), 1.5 * (np.exp(-0.3 * t) - np.exp(-0.9 * t))
    frame = pd.DataFrame({"t": t, "u": unit * rng.normal(a, 0.03), "v": rng.normal(b, 0.002)})
    model = {"u": "a*exp(-k1*t)", "v": "b*k1/(k2 - k1)*(exp(-k1*t) - exp(-k2*t))"}
    fit = regpipe.fit(frame, **KEYS, model=model)
    assert list(of(fit).estimate[["k1", "k2"]]) == pytest.approx([0.9, 0.3], rel=0.03)
    assert "equivalent" not in set(fit.findings.check)


def test_an_offset_in_one_response_changes_nothing():
    frame, model = decays(), DECAY | {"u": "a*exp(-k*t) + c"}
    plain, raised = (
        regpipe.fit(frame.assign(u=frame.u + c), **KEYS, model=model) for c in (0, 1e9)
    )
    np.testing.assert_allclose(of(raised).estimate.drop("c"), of(plain).estimate.drop("c"), 1e-3)
    assert "equivalent" not in set(raised.findings.check)


def test_each_group_is_its_own_joint_fit():
    frame = decays(groups=4)
    frame.loc[3, "u"], frame.loc[15, "v"], frame.loc[frame.run == 3, "v"] = np.nan, np.nan, np.nan
    fit = regpipe.fit(frame, **KEYS, model=DECAY, group_by="run", noise="even")
    for run in range(3):
        own = of(fit, "v").query(f"group == '{run}'")
        np.testing.assert_allclose(own.estimate, restricted(frame[frame.run == run])[0].x, 1e-6)
    assert list(fit.statistics.query("group == '3'").status) == ["failed", "failed"]


@pytest.mark.parametrize("sd", [(0.01, 1), (1, 1)])
def test_intervals_cover_with_few_points(sd):
    rng, t = np.random.default_rng(5), np.tile(np.arange(8.0), 2000)
    columns = {"u": rng.normal(1 + t, sd[0]), "v": rng.normal(1 + t, sd[1])}
    frame = pd.DataFrame({"t": t, "run": np.arange(2000).repeat(8), **columns})
    model = {"u": "a + k*t", "v": "b + k*t"}
    rows = of(regpipe.fit(frame, **KEYS, model=model, group_by="run", noise="even"))
    assert (
        ((rows.lower < 1) & (rows.upper > 1))
        .groupby("parameter")
        .mean()
        .between(0.935, 0.965)
        .all()
    )


def test_a_response_with_no_points_to_spare_is_doubted():
    frame = decays()
    frame.loc[1:, "v"] = np.nan
    rows = regpipe.fit(frame, **KEYS, model=DECAY).statistics
    assert rows.message.str.contains("'v' has too few points").all()


def selected(frame, **keys):
    fits = {"joint": {"model": DECAY}, "apart": {"model": "a*exp(-k*t)"}}
    fits["richer"] = {"model": DECAY | {"v": "b*exp(-k*t) + c"}}
    return regpipe.compare(frame, **KEYS, fits=fits, **keys).query("selected")


def test_a_joint_fit_is_selected_for_all_its_responses_or_for_none():
    frame = decays(30, (0.01, 0.1))
    assert list(selected(frame).fit) == ["joint", "joint"]
    assert list(selected(frame.assign(v=frame.v + 0.5)).fit) == ["richer", "richer"]
    assert list(selected(decays(30, (0.01, 0.05), rate_of_v=0.6)).fit) == ["apart", "apart"]


def test_the_check_of_agreement_has_uniform_p_values():
    fit = regpipe.fit(decays(8, groups=300), **KEYS, model=DECAY, group_by="run", noise="even")
    p_values = fit.findings.query("check == 'joint' and response == 'u'").p_value
    assert len(p_values) > 290
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize(("select", "instead"), [("together", []), ("each", ["apart", "apart"])])
def test_a_group_that_one_response_rejects_is_rejected_for_both(select, instead):
    odd = decays(30, (0.01, 0.05), rate_of_v=0.6).assign(run=9)
    rows = selected(pd.concat([decays(30, (0.01, 0.05), 5), odd]), group_by="run", select=select)
    assert list(rows.query("group == '9'").fit) == instead
    assert list(rows.query("group == '0'").fit) == ["joint", "joint"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": {"u": "a*t"}}, "no formula for 'v'"),
        ({"model": DECAY | {"w": "a*t"}}, "'w' is not a response"),
        ({"y": "u"}, "needs several under `y`"),
        ({"model": DECAY | {"v": "a*(t"}}, "model.v"),
        ({"y_error": {"w": 1}}, "y_error: 'w' is not a response"),
        ({"start": {"z": 1}}, "`start` names 'z'"),
        ({"method": "huber"}, "huber does not"),
        ({"shared": "k", "group_by": "run"}, "can share nothing"),
        ({"x_error": 0.1}, "`x_error`"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        regpipe.fit(decays(), **KEYS | {"model": DECAY} | keys)


def test_groups_compare_in_every_parameter_of_a_joint_fit():
    rng, w = np.random.default_rng(0), np.tile(np.geomspace(0.01, 100, 15), 2)
    size = np.repeat([10, 20], 15) / (1 + w**2)
    frame = {"run": np.repeat(["a", "b"], 15), "w": w}
    frame |= {"re": 5 + size + rng.normal(0, 0.1, 30), "im": -w * size + rng.normal(0, 0.02, 30)}
    model = {"re": "R0 + R/(1 + (w*t)^2)", "im": "-R*w*t/(1 + (w*t)^2)"}
    fit = regpipe.fit(frame, x="w", y=["re", "im"], group_by="run", reference="a", model=model)
    ratios = fit.contrasts.query("response == 'im'").set_index("parameter")["ratio"]
    assert ratios.to_dict() == pytest.approx({"R0": 1, "R": 2, "t": 1}, rel=0.03)
    variances = fit.covariances.query("parameter == other")["covariance"]
    assert variances.tolist() == pytest.approx((fit.coefficients["std_error"] ** 2).tolist())
