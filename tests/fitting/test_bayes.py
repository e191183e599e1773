import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import regpipe

X = np.linspace(3, 8, 12)
DATA = {"x": X, "y": 1 + 2 * X + np.random.default_rng(0).normal(size=12)}
PRIOR = {"b0": {"mean": 0, "sd": 2}, "b1": {"mean": 2.5, "sd": 0.2}}
MEAN, SD = np.array([0, 2.5]), np.array([2, 0.2])
DESIGN = np.column_stack([np.ones(12), X])


def bayes(data=DATA, **keys):
    return regpipe.fit(data, x="x", y="y", method="bayes", **keys)


def test_known_noise_gives_the_gaussian_posterior_and_evidence():
    fit = bayes(prior=PRIOR, y_error=0.8)
    covariance = np.linalg.inv(DESIGN.T @ DESIGN / 0.64 + np.diag(SD**-2))
    mean = covariance @ (DESIGN.T @ DATA["y"] / 0.64 + MEAN / SD**2)
    assert_allclose(fit.coefficients["estimate"], mean, rtol=1e-10)
    assert_allclose(fit.coefficients["std_error"], np.sqrt(np.diag(covariance)), rtol=1e-10)
    marginal = stats.multivariate_normal(
        DESIGN @ MEAN, DESIGN * SD**2 @ DESIGN.T + 0.64 * np.eye(12)
    )
    assert fit.statistics["log_evidence"].item() == pytest.approx(marginal.logpdf(DATA["y"]))


def test_unknown_noise_is_integrated_out():
    def marginal(level, sigma):
        shape = DESIGN * (SD / level) ** 2 @ DESIGN.T + np.eye(12)
        return stats.multivariate_normal(DESIGN @ MEAN, sigma**2 * shape).pdf(DATA["y"])

    levels = np.linspace(0.5, 1.5, 401)
    level = levels[np.argmax([marginal(s, s) for s in levels])]
    evidence = integrate.quad(lambda sigma: marginal(level, sigma) / sigma, 0.1, 10, epsabs=0)[0]
    found = bayes(prior=PRIOR).statistics["log_evidence"].item()
    assert found == pytest.approx(np.log(evidence), abs=0.01)


def test_the_default_prior_leaves_least_squares():
    columns = ["estimate", "std_error", "lower", "upper"]
    plain = regpipe.fit(DATA, x="x", y="y").coefficients[columns]
    assert_allclose(bayes().coefficients[columns], plain, rtol=1e-4)


def test_evidence_prefers_the_true_degree():
    evidence = [bayes(model=f"poly({k})").statistics["log_evidence"].item() for k in range(4)]
    assert np.argmax(evidence) == 1


def test_a_proper_prior_settles_more_parameters_than_points():
    one = {"x": X[:1], "y": DATA["y"][:1]}
    fit = bayes(one, prior=PRIOR, y_error=1)
    gain = SD**2 * DESIGN[0] / (DESIGN[0] ** 2 @ SD**2 + 1)
    assert_allclose(fit.coefficients["estimate"], MEAN + gain * (one["y"] - DESIGN[0] @ MEAN))
    with pytest.raises(regpipe.InputError, match="more parameters"):
        bayes(one, y_error=1)


def decay(**keys):
    """Too short a time for the data alone to tell the lifetime from the background."""
    t = np.linspace(0, 1, 25)
    y = 5 * np.exp(-t / 20) + 1 + 0.01 * np.random.default_rng(1).normal(size=25)
    return regpipe.fit({"t": t, "y": y}, x="t", y="y", model="A*exp(-t/T) + c", **keys)


def test_a_prior_settles_what_the_data_leave_open():
    fit = decay(prior={"T": {"mean": 20, "sd": 0.5}})
    table = fit.coefficients.set_index("parameter")
    assert decay().statistics["status"].item() == "doubtful"
    assert fit.statistics["status"].item() == "ok"
    assert_allclose(table.loc["T", ["estimate", "std_error"]].tolist(), [20, 0.5], rtol=2e-3)
    # The earlier measurement has a known error, so its share of the interval is not widened.
    assert table.loc["T", "upper"] - table.loc["T", "estimate"] == pytest.approx(0.98, rel=2e-3)
    assert table.loc["A", "lower"] < 5 < table.loc["A", "upper"]


def test_the_bootstrap_draws_the_earlier_measurement_again():
    keys = {"prior": {"T": {"mean": 20, "sd": 0.5}}, "intervals": "bootstrap"}
    row = decay(**keys).coefficients.set_index("parameter").loc["T"]
    assert row["upper"] - row["lower"] == pytest.approx(2 * 1.96 * 0.5, rel=0.1)


@pytest.mark.parametrize("method", ["ols", "bayes", "huber"])
def test_a_prior_that_the_data_contradict_is_named(method):
    def warned(mean):
        prior = {"b1": {"mean": mean, "sd": 0.05}}
        found = regpipe.fit(DATA, x="x", y="y", method=method, prior=prior).findings
        return found.loc[found["check"] == "prior", "message"].tolist()

    assert warned(2.1) == []
    assert "contradict the prior of b1" in warned(4)[0]


def test_shared_evidence_is_that_of_the_stacked_problem():
    y = np.r_[DATA["y"], DATA["y"][::-1] + 4 * X]
    frame = {"x": np.tile(X, 2), "y": y, "g": np.repeat([0, 1], 12)}
    fit = bayes(frame, prior=PRIOR, y_error=0.8, group_by="g", shared="b1")
    design = np.column_stack([np.repeat(np.eye(2), 12, axis=0), frame["x"]])
    mean, sd = MEAN[[0, 0, 1]], SD[[0, 0, 1]]
    whole = stats.multivariate_normal(design @ mean, design * sd**2 @ design.T + 0.64 * np.eye(24))
    assert fit.statistics["log_evidence"].sum() == pytest.approx(whole.logpdf(y))
