"""Races of the fits whose noise is not the textbook's."""

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from iminuit import Minuit
from scipy import special

import regpipe
from benchmarks.calls import DECAY, DECAY_START, decay, decay_groups, wide
from benchmarks.timing import Race, best_of, in_r

N = 100_000


def agrees(table, estimates, errors=None, within=0.01):
    """Whether the first estimates match to a share of their errors, and those errors to 1%."""
    own = table[: len(estimates)]
    near = (np.abs(own["estimate"] - np.asarray(estimates)) < within * own["std_error"]).all()
    return near and (errors is None or np.allclose(own["std_error"], errors, rtol=0.01, atol=0))


def poisson(rng):
    frame, names = wide(rng, 1_000_000, 8, 0)
    frame["y"] = rng.poisson(np.exp(1 + frame[names].to_numpy() @ rng.uniform(-0.3, 0.3, 8)))
    model = f"exp(b + {' + '.join(f'b{j}*{name}' for j, name in enumerate(names))})"
    keys = {"x": names, "y": "y", "model": model, "noise": "poisson"}
    ours, table = best_of(lambda: regpipe.fit(frame, **keys).coefficients)
    work, design, y = "Poisson regression, 1e6 x 8", frame[names].to_numpy(), frame["y"].to_numpy()

    def peer():
        found = GeneralizedLinearRegressor(family="poisson", alpha=0, gradient_tol=1e-8)
        errors = found.fit(design, y).std_errors(design, y, dispersion=1, robust=False)
        return [found.intercept_, *found.coef_], errors

    theirs, answer = best_of(peer)
    yield Race(work, "glum", ours, theirs, 2, agrees(table, *answer))
    theirs, answer = in_r(
        frame.to_numpy(),
        "X <- cbind(1, m[, 1:8]); y <- m[, 9]",
        "f <- glm.fit(X, y, family = poisson()); se <- sqrt(diag(chol2inv(f$qr$qr)))",
        "f$coefficients, se",
    )
    yield Race(work, "R's `glm.fit`", ours, theirs, 5, agrees(table, *np.split(answer, 2)))


def peak(x, height, centre, width, background):
    return height * np.exp(-((x - centre) ** 2) / (2 * width**2)) + background


def peaks(rng):
    x, start = np.arange(60.0), (40, 30, 4, 3)
    truth = np.array(start)[:, None] * rng.uniform(0.8, 1.25, (4, 2000))
    counts = rng.poisson(peak(x, *truth[:, :, None]))
    frame = pd.DataFrame({"g": np.arange(2000).repeat(60), "x": np.tile(x, 2000)})
    frame["y"] = counts.ravel()
    keys = {"x": "x", "y": "y", "group_by": "g", "noise": "poisson", "intervals": "wald"}

    def own():
        fit = regpipe.fit(frame, model="a*exp(-(x - m)^2/(2*s^2)) + b", **keys)
        return fit, fit.coefficients

    def peer(y):
        def deviance(values):
            return 2 * special.kl_div(y, np.maximum(peak(x, *values), 1e-12)).sum()

        return Minuit(deviance, start).migrad().hesse().fval

    ours, (fit, _) = best_of(own)
    theirs, least = best_of(lambda: list(map(peer, counts)))
    good = (fit.statistics["chi2"] <= np.array(least) + 1e-6).all()
    work = "2,000 Poisson peaks of 60 bins, no starts, Wald intervals"
    yield Race(work, "an iminuit loop with starts", ours, theirs, 3, good)


def growing(rng):
    x = rng.uniform(0, 10, N)
    frame = pd.DataFrame({"x": x, "y": decay(x, 12, 2.5, 0.8) * (1 + 0.05 * rng.normal(size=N))})
    ours, table = best_of(
        lambda: regpipe.fit(frame, x="x", y="y", model=DECAY, noise="growing").coefficients
    )
    theirs, answer = in_r(
        frame.to_numpy(),
        "library(nlme); d <- data.frame(x = m[, 1], y = m[, 2])",
        "f <- gnls(y ~ A*exp(-x/tau) + c, d, start = c(A = 10, tau = 2, c = 1), "
        "weights = varPower())",
        "coef(f), sqrt(diag(vcov(f)))",
    )
    # The two variance functions differ a little, and the estimates with them.
    good = agrees(table, *np.split(answer, 2), within=0.25)
    yield Race("A decay whose scatter grows, n = 1e5", "R's `gnls`", ours, theirs, 4, good)


def limits(rng):
    frame, names = wide(rng, N, 2, rng.normal(size=N))
    y, limit = frame["y"].to_numpy(), round(frame["y"].quantile(0.25), 2)
    cells = frame.assign(y=np.where(y < limit, f"<{limit}", y.astype(str)))
    ours, table = best_of(lambda: regpipe.fit(cells, x=names, y="y").coefficients)
    theirs, answer = in_r(
        frame.to_numpy(),
        f"library(survival); X <- m[, 1:2]; seen <- m[, 3] >= {limit}; y <- pmax(m[, 3], {limit})",
        'f <- survreg(Surv(y, seen, type = "left") ~ X, dist = "gaussian")',
        "coef(f), sqrt(diag(vcov(f)))[1:3]",
    )
    good = agrees(table, *np.split(answer, 2))
    yield Race("A detection limit, 1e5 x 2", "R's `survreg`", ours, theirs, 4, good)


def replicates(rng):
    sample = np.arange(N) // 4
    x = rng.uniform(0, 10, N // 4)[sample]
    y = 1 + 2 * x + rng.normal(size=N // 4)[sample] + 0.5 * rng.normal(size=N)
    frame = pd.DataFrame({"x": x, "y": y, "s": sample})
    ours, table = best_of(lambda: regpipe.fit(frame, x="x", y="y", replicate_of="s").coefficients)
    theirs, answer = in_r(
        frame.to_numpy(),
        "library(nlme); d <- data.frame(x = m[, 1], y = m[, 2], s = factor(m[, 3]))",
        'f <- lme(y ~ x, d, random = ~ 1 | s, control = lmeControl(opt = "optim"))',
        "fixef(f), sqrt(diag(vcov(f)))",
    )
    good = agrees(table, *np.split(answer, 2))
    yield Race("`replicate_of`, 25,000 samples read 4 times", "R's `lme`", ours, theirs, 4, good)


def default_noise(rng):
    """What it costs to look for growing scatter where there is none."""
    line, tall, long = (wide(rng, n, p, rng.normal(size=n)) for n, p in ((50, 1), (N, 5), (N, 1)))
    long[0]["y"] = decay(long[0]["x0"], 12, 2.5, 0.8) + 0.2 * rng.normal(size=N)
    groups = {"x": "x", "group_by": "well", "model": DECAY}
    for work, frame, keys in (
        ("a line through 50 points", line[0], {"x": "x0"}),
        ("a linear model, 1e5 x 5", tall[0], {"x": tall[1]}),
        ("a decay, n = 1e5", long[0], {"x": "x0", "model": DECAY}),
        ("2,000 decays", (decays := decay_groups(rng, 2000)[1]), groups),
        ("2,000 decays from starts", decays, groups | {"start": DECAY_START, "search": False}),
    ):
        (ours, _), (theirs, _) = (
            best_of(lambda f=frame, k=keys | method: regpipe.fit(f, y="y", **k).coefficients, 20)
            for method in ({}, {"method": "ols"})
        )
        yield Race(f"The default noise: {work}", "`method: ols`", ours, theirs, 1 / 2, True)


RACES = [poisson, peaks, growing, limits, replicates, default_noise]
