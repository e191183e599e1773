"""Races of the Python calls: from a DataFrame to estimates with errors, or to predictions."""

import warnings
from functools import partial

import celerite2
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from metric_learn import MLKR
from scipy import optimize
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import regpipe
from benchmarks.timing import Race, best_of, in_r

DECAY = "A*exp(-x/tau) + c"


def wide(rng, n, p, noise):
    names = [f"x{j}" for j in range(p)]
    frame = pd.DataFrame(rng.normal(size=(n, p)), columns=names)
    frame["y"] = 1 + frame.to_numpy() @ rng.normal(size=p) + noise
    return frame, names


def ols(rng):
    frame, names = wide(rng, 2_000_000, 20, rng.normal(size=2_000_000))
    ours, table = best_of(lambda: regpipe.fit(frame, x=names, y="y").coefficients)
    work, found = "`ols`, 2e6 x 20", table[["estimate", "std_error"]].to_numpy().T.ravel()
    theirs, answer = in_r(
        frame.to_numpy(),
        "X <- cbind(1, m[, 1:20]); y <- m[, 21]",
        "f <- lm.fit(X, y); se <- sqrt(diag(chol2inv(f$qr$qr)) * sum(f$resid^2) / f$df)",
        "f$coefficients, se",
    )
    yield Race(work, "R's `lm.fit`", ours, theirs, 4, np.allclose(found, answer, rtol=1e-9, atol=0))

    def peer():
        result = sm.OLS(frame["y"], sm.add_constant(frame[names])).fit()
        return np.concatenate([result.params, result.bse])

    theirs, answer = best_of(peer)
    yield Race(work, "statsmodels", ours, theirs, 8, np.allclose(found, answer, rtol=1e-9, atol=0))


def small(rng):
    frame, _ = wide(rng, 50, 1, rng.normal(size=50))
    ours, table = best_of(lambda: regpipe.fit(frame, x="x0", y="y", method="ols").coefficients, 200)
    theirs, result = best_of(lambda: smf.ols("y ~ x0", frame).fit(), 200)
    same = np.allclose(table["std_error"], result.bse)
    yield Race("A line through 50 points", "statsmodels, from a formula", ours, theirs, 1, same)


def compare(rng):
    x = rng.uniform(-1, 1, 100_000)
    frame = pd.DataFrame({"x": x, "y": 1 + x - 2 * x**3 + 0.3 * rng.normal(size=len(x))})
    ours, table = best_of(lambda: regpipe.compare(frame, x="x", y="y", noise="even", max_degree=12))

    def peer():
        ladder = [make_pipeline(PolynomialFeatures(k), LinearRegression()) for k in range(13)]
        scoring = "neg_mean_squared_error"
        return [
            -cross_val_score(model, frame[["x"]], frame["y"], cv=5, scoring=scoring).mean()
            for model in ladder
        ]

    theirs, errors = best_of(peer)
    good = table["selected"][3] and np.allclose(table["cv_rmse"] ** 2, errors, rtol=1e-3)
    yield Race(
        "`compare`, degrees 0 to 12, n = 1e5", "scikit-learn, 5 folds", ours, theirs, 10, good
    )


def lad(rng):
    frame, names = wide(rng, 200_000, 10, rng.standard_t(3, 200_000))
    ours, table = best_of(lambda: regpipe.fit(frame, x=names, y="y", method="lad").coefficients)
    theirs, answer = in_r(
        frame.to_numpy(),
        "library(quantreg); X <- m[, 1:10]; y <- m[, 11]",
        'f <- suppressWarnings(summary(rq(y ~ X, method = "pfn"), se = "nid"))',
        "f$coefficients[, 1]",
    )
    design = sm.add_constant(frame[names]).to_numpy()
    own, other = (np.abs(frame["y"] - design @ beta).sum() for beta in (table["estimate"], answer))
    peer = "R's `rq`, `pfn`, with errors"
    yield Race("`lad`, 2e5 x 10", peer, ours, theirs, 4, own <= other * (1 + 1e-12))


def gp(frame, kernel, **keys):
    fit = regpipe.fit(frame, x="x", y="y", method="gp", kernel=kernel, likelihood="ml", **keys)
    return fit, fit.coefficients


def gp_exponential(rng):
    x = np.cumsum(rng.uniform(0.5, 1.5, 100_000))
    y = 3 + lfilter([0.3], [1, -0.95], rng.normal(size=len(x))) + 0.5 * rng.normal(size=len(x))
    frame = pd.DataFrame({"x": x, "y": y})
    ours, (fit, _) = best_of(lambda: gp(frame, "exponential", model="constant"))

    def cost(theta):
        term = celerite2.terms.RealTerm(a=np.exp(theta[1]), c=np.exp(theta[2]))
        process = celerite2.GaussianProcess(term, mean=theta[0])
        process.compute(x, diag=np.exp(theta[3]), quiet=True)
        return -process.log_likelihood(y)

    start = [y.mean(), np.log(y.var() / 2), np.log(0.1), np.log(y.var() / 2)]
    theirs, result = best_of(lambda: optimize.minimize(cost, start, method="L-BFGS-B"))
    good = fit.statistics["loglik"].item() >= -result.fun - 1e-3
    yield Race("`gp`, exponential, n = 1e5", "celerite2 under L-BFGS", ours, theirs, 2, good)


def gp_gaussian(rng):
    """The shorter the kernel's length, the more work it is."""
    x = rng.uniform(0, 50, 2000)
    curves = {"two waves": np.sin(x) + np.cos(0.37 * x)}
    for share in (0.01, 0.03, 0.1, 0.3):
        waves = np.cos(rng.normal(size=(200, 1)) * x / (50 * share) + rng.uniform(0, 7, (200, 1)))
        curves[f"a length of {share:.0%} of the range"] = waves.sum(axis=0) / 10
    kernel = kernels.ConstantKernel() * kernels.RBF() + kernels.WhiteKernel()
    for name, curve in curves.items():
        frame = pd.DataFrame({"x": x, "y": (y := curve + 0.3 * rng.normal(size=len(x)))})
        ours, (fit, _) = best_of(partial(gp, frame, "gaussian", model="0"))
        theirs, result = best_of(partial(GaussianProcessRegressor(kernel).fit, x[:, None], y), 1)
        good = fit.statistics["loglik"].item() >= result.log_marginal_likelihood_value_ - 1e-3
        yield Race(f"`gp`, Gaussian, n = 2,000, {name}", "scikit-learn", ours, theirs, 100, good)


def local(rng):
    x = rng.uniform(0, 10, 1_000_000)
    frame = pd.DataFrame({"x": x, "y": np.sin(2 * x) + 0.5 * rng.normal(size=len(x))})
    grid = pd.DataFrame({"x": np.linspace(x.min(), x.max(), 401)})
    ours, table = best_of(lambda: regpipe.fit(frame, x="x", y="y", method="local").predict(grid))
    theirs, answer = in_r(
        frame.to_numpy(),
        "library(KernSmooth); x <- m[, 1]; y <- m[, 2]",
        "f <- locpoly(x, y, bandwidth = dpill(x, y))",
        "f$y",
    )
    own, other = (rms(curve - np.sin(2 * grid["x"])) for curve in (table["estimate"], answer))
    work, errors = "`local`, n = 1e6", f"error {own:.2g} against {other:.2g}"
    yield Race(work, "R's `dpill` and `locpoly`", ours, theirs, 10, own <= 1.05 * other, errors)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def metric(rng):
    frame, names = wide(rng, 3000, 10, 0)
    frame["y"] = np.sin(2 * frame["x0"]) + frame["x1"] ** 2 / 2 + 0.2 * rng.normal(size=3000)
    train, test = frame[:2000], frame[2000:]
    ours, table = best_of(lambda: regpipe.fit(train, x=names, y="y", method="metric").predict(test))

    def peer():
        with warnings.catch_warnings(action="ignore"):
            learned = MLKR(random_state=0).fit(train[names].to_numpy(), train["y"])
            mapped = [learned.transform(part[names].to_numpy()) for part in (test, train)]
        return softmax(-cdist(*mapped, "sqeuclidean"), axis=1) @ train["y"].to_numpy()

    theirs, answer = best_of(peer)
    own, other = (found - test["y"].to_numpy() for found in (table["estimate"], answer))
    # Two estimates of one curve differ by chance, so "worse" means by two standard errors.
    excess = own**2 - other**2
    good = excess.mean() <= 2 * excess.std() / np.sqrt(len(excess))
    errors = f"fresh error {rms(own):.4f} against {rms(other):.4f}"
    yield Race("`metric`, 2,000 x 10", "metric-learn's MLKR", ours, theirs, 5, good, errors)


def decay(x, A, tau, c):
    return A * np.exp(-x / tau) + c


def decay_jacobian(x, A, tau, c):
    fall = np.exp(-x / tau)
    return np.column_stack([fall, A * x * fall / tau**2, np.ones_like(x)])


DECAY_X, DECAY_START = np.linspace(0, 10, 50), {"A": 10, "tau": 2, "c": 1}


def decay_groups(rng, count):
    truth = np.array([[10], [2], [1]]) * rng.uniform(0.7, 1.4, (3, count))
    y = decay(DECAY_X, *truth[:, :, None]) + 0.2 * rng.normal(size=(count, 50))
    groups = np.repeat(np.arange(count), 50)
    return y, pd.DataFrame({"well": groups, "x": np.tile(DECAY_X, count), "y": y.ravel()})


def decays(rng):
    y, frame = decay_groups(rng, 2000)
    start = list(DECAY_START.values())
    theirs, results = best_of(
        lambda: [optimize.curve_fit(decay, DECAY_X, row, start, jac=decay_jacobian) for row in y]
    )
    least = np.sum((y - decay(DECAY_X, *np.array([r[0] for r in results]).T[:, :, None])) ** 2, 1)
    started = {"start": DECAY_START, "search": False}
    for work, keys, goal in (
        ("2,000 decays from starts, Wald intervals", started | {"intervals": "wald"}, 8),
        ("2,000 decays from starts, default intervals", started, 8),
        ("2,000 decays with no starts, default intervals", {}, 1),
    ):

        def own(keys=keys):
            fit = regpipe.fit(
                frame, x="x", y="y", group_by="well", model=DECAY, method="ols", **keys
            )
            return fit, fit.coefficients

        ours, (fit, _) = best_of(own, 10)
        good = (fit.statistics["rss"] <= least * (1 + 1e-12)).all()
        yield Race(work, "a `curve_fit` loop with starts and a Jacobian", ours, theirs, goal, good)


RACES = [ols, small, compare, lad, gp_exponential, gp_gaussian, local, metric, decays]
