"""Counts, proportions, limits and replicates against R's glm, survreg and lme."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regpipe
from tests.fitting.arrays import numbers_from_r

X = np.linspace(0, 4, 40)
TIGHT = "control = glm.control(epsilon = 1e-15, maxit = 200)"


def in_r(frame, code):
    columns = ", ".join(
        f"{name} = c({', '.join(map(repr, frame[name].tolist()))})" for name in frame
    )
    return numbers_from_r(f"d <- data.frame({columns})\ncat(sprintf('%.17g', {{ {code} }}))")


def glm(frame, formula, family):
    """The estimates, their errors, the deviance, the dispersion and the log-likelihood."""
    call = f"m <- glm({formula}, {family}, d, start = c(1, 0.1), {TIGHT}); s <- summary(m)"
    last = "if (is.na(m$aic)) NaN else logLik(m)"
    return in_r(frame, f"{call}; c(s$coefficients[, 1:2], m$deviance, s$dispersion, {last})")


def estimates_and_errors(fit):
    table = fit.coefficients.query("kind == 'fitted'")
    return [*table["estimate"], *table["std_error"]]


def of_noise(fit, name):
    return fit.coefficients.set_index("parameter")["estimate"].get(name, 1.0)


@pytest.mark.parametrize("errors", ["absolute", "relative"])
@pytest.mark.parametrize(("model", "link"), [("exp(a + b*x)", "log"), ("line", "identity")])
@pytest.mark.parametrize("keys", [{"noise": "poisson"}, {"y_error": "sqrt(y)"}])
def test_counts(keys, model, link, errors):
    frame = pd.DataFrame({"x": X, "y": np.random.default_rng(1).poisson(1.5 + X**2)})
    assert (frame["y"] == 0).any()
    family = f"{'quasi' * (errors == 'relative')}poisson('{link}')"
    expected = glm(frame, "y ~ x", family)
    fit = regpipe.fit(frame, x="x", y="y", model=model, errors=errors, **keys)
    row = fit.statistics.iloc[0]
    assert row[["method", "noise", "status", "n"]].tolist() == ["ml", "poisson", "ok", 40]
    found = [*estimates_and_errors(fit), row["chi2"], of_noise(fit, "dispersion"), row["loglik"]]
    # R stops by the change in its deviance, which with the identity link leaves it six digits.
    assert_allclose(found, expected, rtol=1e-7 if link == "log" else 1e-6)
    mean = fit.predict(frame)["estimate"]
    score = (frame["y"] - mean) / (1 if link == "log" else mean) @ np.vander(X, 2)
    assert np.abs(score).max() < 1e-7


@pytest.mark.parametrize("errors", ["absolute", "relative"])
@pytest.mark.parametrize("keys", [{"y": "k", "out_of": "n"}, {"y": "k/n"}])
def test_proportions(keys, errors):
    rng = np.random.default_rng(2)
    trials = rng.integers(3, 30, 40)
    frame = pd.DataFrame(
        {"x": X, "n": trials, "k": rng.binomial(trials, 1 / (1 + np.exp(4 - 2 * X)))}
    )
    expected = glm(frame, "cbind(k, n - k) ~ x", f"{'quasi' * (errors == 'relative')}binomial()")
    fit = regpipe.fit(frame, x="x", model="1/(1 + exp(-(a + b*x)))", errors=errors, **keys)
    row = fit.statistics.iloc[0]
    assert row[["method", "noise", "status"]].tolist() == ["ml", "binomial", "ok"]
    found = [*estimates_and_errors(fit), row["chi2"], of_noise(fit, "dispersion"), row["loglik"]]
    assert_allclose(found, expected, rtol=1e-7)


def test_the_profile_of_counts():
    frame = pd.DataFrame({"x": X[::4], "y": [0, 0, 1, 0, 2, 1, 4, 3, 9, 8]})
    expected = in_r(
        frame,
        f"""m <- glm(y ~ x, poisson, d, {TIGHT})
        rise <- function(b) glm(y ~ offset(b*x), poisson, d)$deviance - m$deviance - qchisq(.95, 1)
        sapply(c(-2, 2), function(way) uniroot(rise, coef(m)[2] + c(0, way), tol = 1e-12)$root)""",
    )
    keys = {"noise": "poisson", "model": "exp(a + b*x)", "intervals": "profile"}
    found = regpipe.fit(frame, x="x", y="y", **keys).coefficients.loc[1, ["lower", "upper"]]
    assert_allclose(found.tolist(), expected, rtol=1e-5)


@pytest.mark.parametrize(("model", "link"), [("exp(a + b*x)", "log"), ("line", "identity")])
def test_proportional_scatter_is_the_gamma_family(model, link):
    frame = pd.DataFrame({"x": X, "y": np.random.default_rng(3).gamma(20, (2 + 3 * X) / 20)})
    expected = glm(frame, "y ~ x", f"Gamma('{link}')")
    fit = regpipe.fit(frame, x="x", y="y", model=model, noise="proportional")
    assert fit.statistics["noise"].item() == "proportional"
    found = [*estimates_and_errors(fit), of_noise(fit, "scatter_share") ** 2]
    assert_allclose(found, expected[[0, 1, 2, 3, 5]], rtol=1e-7)


def test_proportional_scatter_settles_about_a_poor_model():
    """One compartment misses these data so far that whole steps swing between two curves."""
    frame = pd.read_csv("data/indometh.csv")
    each = f"coef(glm(conc ~ time, Gamma('log'), one, {TIGHT}))"
    expected = in_r(frame, f"sapply(split(d, d$Subject), function(one) {each})")
    keys = {"model": "exp(a + b*time)", "noise": "proportional", "intervals": "wald"}
    fit = regpipe.fit(frame, x="time", y="conc", group_by="Subject", **keys)
    assert set(fit.statistics["status"]) == {"ok"}
    assert_allclose(fit.coefficients.query("kind == 'fitted'")["estimate"], expected, rtol=1e-6)


@pytest.mark.parametrize(("low", "high"), [(2.5, 99), (3, 7), (7, 99)])
def test_limits(low, high):
    y = 1 + 2 * X + np.random.default_rng(4).normal(size=40)
    frame = pd.DataFrame(
        {"x": X, "y": np.clip(y, low, high), "side": 1 + 1 * (y < low) - (y > high)}
    )
    model = "Surv(y, y, side, type = 'interval') ~ x"
    code = f"m <- survreg({model}, d, dist = 'gaussian', rel.tolerance = 1e-14)"
    expected = in_r(
        frame,
        f"library(survival); {code}; c(coef(m), sqrt(diag(vcov(m)))[1:2], m$scale, logLik(m))",
    )
    cells = np.select([y < low, y > high], [f"<{low}", f">{high}"], y.astype(str))
    fit = regpipe.fit({"x": X, "y": cells}, x="x", y="y", noise="even")
    assert fit.statistics[["method", "status"]].iloc[0].tolist() == ["ml", "ok"]
    found = [
        *estimates_and_errors(fit),
        of_noise(fit, "y_scatter"),
        fit.statistics["loglik"].item(),
    ]
    assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize("layout", ["balanced", "unbalanced", "x within samples"])
def test_replicates(layout):
    rng = np.random.default_rng(5)
    sample = np.repeat(np.arange(9), 3 if layout == "balanced" else rng.integers(1, 6, 9))
    x = sample + (rng.uniform(0, 3, len(sample)) if layout == "x within samples" else 0.0)
    y = 1 + 2 * x + rng.normal(size=9)[sample] + 0.5 * rng.normal(size=len(x))
    frame = pd.DataFrame({"x": x, "y": y, "s": sample})
    control = "lmeControl(msTol = 1e-14, tolerance = 1e-12, niterEM = 500)"
    expected = in_r(
        frame,
        f"""library(nlme); m <- lme(y ~ x, d, ~ 1 | s, control = {control})
        c(summary(m)$tTable[, 1:2], sqrt(getVarCov(m)[1]), m$sigma, logLik(m))""",
    )
    fit = regpipe.fit(frame, x="x", y="y", replicate_of="s", noise="even")
    scatters = [of_noise(fit, name) for name in ("sample_scatter", "reading_scatter")]
    assert_allclose(
        [*estimates_and_errors(fit), *scatters, *fit.statistics["loglik"]], expected, rtol=1e-6
    )
    if layout == "balanced":  # then it is the fit to the samples' means, with their few degrees
        means = regpipe.fit(frame.groupby("s").mean(), x="x", y="y", method="ols").coefficients
        assert_allclose(
            fit.coefficients[["lower", "upper"]][:2], means[["lower", "upper"]], rtol=1e-6
        )
