"""Each noise works with groups, sharing, priors, every interval, the checks and selection."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regpipe
from benchmarks import noise as draws

X = np.linspace(0, 8, 12).repeat(3)
MODEL, TRUTH = "A*exp(-x/tau) + c", {"A": 60.0, "tau": 2.0, "c": 6.0}
# How each is drawn, its keys, and the unit of y.
KINDS = {
    "poisson": (draws.counts, {"noise": "poisson"}, 1),
    "quasi": (draws.overdispersed, {"noise": "poisson", "errors": "relative"}, 10),
    "binomial": (draws.successes(80), {"out_of": "n"}, 0.01),
    "percent": (draws.share(0.08), {"y_error": "8%"}, 1),
    "proportional": (draws.share(0.08), {"noise": "proportional"}, 1),
    "growing": (draws.share(0.08), {}, 1),
    "common": (draws.common_scale, {"y_error": [0.2, {"common": "10%"}]}, 1),
    "limits": (draws.detected_above(7.5, 1.5), {"noise": "even"}, 1),
    "replicates": (draws.in_samples(3, 1, 0.7), {"replicate_of": "sample", "noise": "even"}, 1),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def curve(x, kind):
    return KINDS[kind][2] * (TRUTH["A"] * np.exp(-x / TRUTH["tau"]) + TRUTH["c"])


def sample(kind, groups, seed=0):
    drawn = KINDS[kind][0](np.tile(curve(X, kind), (groups, 1)), np.random.default_rng(seed))
    columns = {"x": X, "g": np.arange(groups)[:, None]} | (
        drawn if isinstance(drawn, dict) else {"y": drawn}
    )
    return pd.DataFrame(
        {k: np.broadcast_to(v, (groups, len(X))).ravel() for k, v in columns.items()}
    )


def fitted(kind, frame, **keys):
    return regpipe.fit(frame, x="x", y="y", model=MODEL, **KINDS[kind][1] | keys)


def of_tau(fit):
    return fit.coefficients.query("parameter == 'tau'").reset_index()


@every_kind
def test_each_group_comes_out_as_it_would_alone(kind):
    frame, columns = sample(kind, 3), ["estimate", "std_error", "lower", "upper"]
    together = fitted(kind, frame, group_by="g").coefficients
    alone = fitted(kind, frame[frame["g"] == 1].sample(frac=1, random_state=0)).coefficients
    assert_allclose(together.query("group == '1'")[columns], alone[columns], rtol=2e-5)


@every_kind
def test_sharing_pools_the_groups(kind):
    frame = sample(kind, 12)
    apart, shared = (fitted(kind, frame, group_by="g", **keys) for keys in ({}, {"shared": "tau"}))
    assert set(shared.statistics["status"]) == {"ok"}
    assert set(shared.statistics["noise"]) == {apart.statistics["noise"].mode().item()}
    row, own = of_tau(shared).iloc[0], of_tau(apart)["std_error"]
    assert row["std_error"] == pytest.approx((own**-2).sum() ** -0.5, rel=0.25)
    assert abs(row["estimate"] - TRUTH["tau"]) < 3 * row["std_error"]
    assert set(shared.findings.query("check == 'sharing'")["level"]) == {"pass"}


@every_kind
def test_a_prior_of_equal_weight_halves_the_variance(kind):
    frame = sample(kind, 1)
    value, error = of_tau(fitted(kind, frame)).loc[0, ["estimate", "std_error"]]
    both = of_tau(fitted(kind, frame, prior={"tau": {"mean": value, "sd": error}})).iloc[0]
    assert abs(both["estimate"] - value) < 0.02 * error
    assert both["std_error"] == pytest.approx(error / np.sqrt(2), rel=0.04)


@every_kind
@pytest.mark.parametrize("keys", [{}, {"group_by": "g", "shared": "tau"}])
def test_the_kinds_of_interval_agree(kind, keys, monkeypatch):
    monkeypatch.setattr("regpipe.inference.resampling.REPLICATES", 500)
    frame = sample(kind, 3 if keys else 1)
    kinds = ("wald", "profile", "bootstrap")
    rows = pd.concat(of_tau(fitted(kind, frame, intervals=one, **keys))[:1] for one in kinds)
    assert rows["interval"].tolist() == list(kinds)
    widths = (rows["upper"] - rows["lower"]).to_numpy()
    assert_allclose(widths, widths[0], rtol=0.25)


@every_kind
def test_predictions_and_inversions_cover(kind):
    trials, at = 400, X[9]
    fit = fitted(kind, sample(kind, trials), group_by="g")
    predicted, truth = fit.predict({"x": [at]}), curve(at, kind)
    assert 0.91 < ((predicted["lower"] < truth) & (truth < predicted["upper"])).mean() < 0.99
    new = sample(kind, trials, seed=1).iloc[9 :: len(X)]["y"].to_numpy().astype(float)
    new /= 80 if kind == "binomial" else 1
    held = (predicted["prediction_lower"] <= new) & (new <= predicted["prediction_upper"])
    # A new point under another common error has that of its own too.
    assert held.mean() > (0.8 if kind == "common" else 0.91)
    inverse = fit.invert(truth)
    assert ((inverse["lower"] < at) & (at < inverse["upper"])).mean() > 0.94


@every_kind
def test_the_right_model_is_clean_and_selected(kind):
    models = {"short": "A*exp(-x/tau)", "right": MODEL, "long": f"{MODEL} + s*x", "line": "line"}
    fits = {name: {"model": model} for name, model in models.items()}
    frame = sample(kind, 150)
    table = regpipe.compare(frame, x="x", y="y", group_by="g", fits=fits, **KINDS[kind][1])
    rates = (
        table.assign(under=table["verdict"] == "underfit")
        .groupby("fit")[["selected", "under"]]
        .mean()
    )
    assert rates.loc["right", "under"] < 0.08
    assert rates.loc["right", "selected"] > 0.8
    assert rates.loc["line", "under"] > 0.98
    findings = fitted(kind, frame, group_by="g").findings
    assert findings.query("level == 'warning'")["group"].nunique() < 0.12 * 150


def test_few_counts_pass_their_checks():
    fit = draws.DESIGNS["stated: a peak of few counts"].fit(300)
    assert fit.findings.query("level == 'warning'")["group"].nunique() < 0.1 * 300
    assert (fit.statistics["chi2_p"] < 0.05).mean() < 0.08


@pytest.mark.parametrize("keys", [{}, {"bounds": {"c": [0, None]}}])
def test_a_background_of_no_counts_has_an_upper_limit(keys):
    x = np.arange(60.0)
    y = np.random.default_rng(0).poisson(30 * np.exp(-((x - 30) ** 2) / 8))
    model = "c + A*exp(-(x - m)^2/(2*s^2))"
    fit = regpipe.fit({"x": x, "y": y}, x="x", y="y", noise="poisson", model=model, **keys)
    row = fit.coefficients.iloc[0]
    assert fit.statistics["status"].item() == "ok"
    assert abs(row["estimate"]) < 1e-6 and abs(row["lower"]) < 1e-4
    # No count in about 45 bins of background: the likelihood has fallen by 1.92 at 1.92/45.
    assert row["upper"] == pytest.approx(1.92 / 45, rel=0.15)
    assert 0.005 < row["std_error"] < 0.05


@pytest.mark.parametrize("method", ["ols", "huber", "lad"])
def test_a_bound_is_doubted_only_where_the_data_pull_past_it(method):
    x = np.linspace(0, 10, 60)
    frame = {"x": x, "y": 2 * x + np.random.default_rng(1).normal(size=60)}
    free = regpipe.fit(frame, x="x", y="y", method=method).coefficients.iloc[0]
    for errors, status in ((1, "ok"), (6, "doubtful")):
        bound = free["estimate"] + errors * free["std_error"]
        fit = regpipe.fit(frame, x="x", y="y", method=method, bounds={"b0": [bound, None]})
        row = fit.coefficients.iloc[0]
        assert fit.statistics["status"].item() == status
        assert row["estimate"] == row["lower"] == pytest.approx(bound)
        assert row["upper"] > bound


def test_cross_validation_holds_out_whole_samples():
    rng = np.random.default_rng(2)
    sample = np.arange(8).repeat(4)
    y = 2 * sample + rng.normal(size=8)[sample] + 0.01 * rng.normal(size=32)
    frame = pd.DataFrame({"x": sample.astype(float), "y": y, "s": sample})
    found = regpipe.compare(frame, x="x", y="y", replicate_of="s", noise="even", fits={"f": {}})
    means = regpipe.compare(frame.groupby("s").mean(), x="x", y="y", fits={"f": {"method": "ols"}})
    assert found["cv_rmse"].item() == pytest.approx(means["cv_rmse"].item(), rel=1e-3)


def test_a_named_method_refuses_limits():
    with pytest.raises(regpipe.InputError, match=r"only a limit on rows.*no `method`"):
        fitted("limits", sample("limits", 1), method="ols")
