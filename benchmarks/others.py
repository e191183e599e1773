"""Races of the methods for which the goal is simply twice the peer's speed."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize
from sklearn.linear_model import BayesianRidge

import regpipe
from benchmarks.calls import DECAY, DECAY_START, decay, decay_jacobian, rms, wide
from benchmarks.timing import Race, best_of, in_r

N = 200_000


def others(rng):
    frame, names = wide(rng, N, 5, rng.standard_t(4, N))
    y, design = frame["y"], sm.add_constant(frame[names])

    def linear(work, peer, theirs, answer, **keys):
        ours, table = best_of(lambda: regpipe.fit(frame, x=names, y="y", **keys).coefficients)
        same = (np.abs(table["estimate"] - np.asarray(answer)) < 0.01 * table["std_error"]).all()
        return Race(f"{work}, 2e5 x 5", peer, ours, theirs, 2, same)

    theirs, result = best_of(lambda: sm.OLS(y, design).fit(cov_type="HC3"))
    yield linear("`hc3`", "statsmodels", theirs, result.params, standard_errors="hc3")
    theirs, result = best_of(lambda: BayesianRidge().fit(frame[names], y))
    answer = [result.intercept_, *result.coef_]
    yield linear("`bayes`", "scikit-learn", theirs, answer, method="bayes")
    work = "f <- summary(rlm(m[, 6] ~ m[, 1:5], acc = 1e-8, maxit = 99))"
    theirs, answer = in_r(frame.to_numpy(), "library(MASS)", work, "f$coefficients[, 1]")
    yield linear("`huber`", "R's `rlm`", theirs, answer, method="huber")
    yield from curves(rng)


def curves(rng):
    x, grid = rng.uniform(0, 10, N), np.linspace(0.01, 9.99, 401)
    frame = pd.DataFrame({"x": x, "y": decay(x, 12, 2.5, 0.8) + 0.2 * rng.normal(size=N)})

    def fit(**keys):
        return regpipe.fit(frame, x="x", y="y", **keys)

    ours, table = best_of(lambda: fit(method="spline").predict({"x": grid}))
    work = "f <- predict(smooth.spline(m[, 1], m[, 2]), seq(0.01, 9.99, length.out = 401))"
    theirs, answer = in_r(frame.to_numpy(), "library(stats)", work, "f$y")
    own, other = (rms(curve - decay(grid, 12, 2.5, 0.8)) for curve in (table["estimate"], answer))
    errors = f"error {own:.2g} against {other:.2g}"
    yield Race("`spline`, n = 2e5", "R's `smooth.spline`", ours, theirs, 2, own <= other, errors)

    start = list(DECAY_START.values())
    theirs, (answer, _) = best_of(
        lambda: optimize.curve_fit(decay, x, frame["y"], start, jac=decay_jacobian)
    )
    ours, table = best_of(
        lambda: fit(model=DECAY, method="ols", start=DECAY_START, search=False).coefficients
    )
    same = np.allclose(table["estimate"], answer)
    yield Race(
        "One decay from a start, n = 2e5", "`curve_fit`, with a Jacobian", ours, theirs, 2, same
    )


RACES = [others]
