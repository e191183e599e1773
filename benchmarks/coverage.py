"""How often the default 95% intervals hold the truth, by simulation.

python -m benchmarks.coverage
"""

import numpy as np

import regpipe
from benchmarks.verdicts import stacked

X = np.linspace(0, 10, 30)
LINE, BARS = {"b0": 1, "b1": 2}, 0.5 + X / 5
DECAY = {"model": "A*exp(-x/tau) + c", "derived": {"rate": "1/tau", "area": "A*tau"}}


def grouped(y, keys, **columns):
    return regpipe.fit(stacked(y, **{"x": X} | columns), x="x", y="y", group_by="trial", **keys)


def covered(table, truth, lower="lower", upper="upper"):
    return float(np.mean((table[lower] <= truth) & (truth <= table[upper])))


def of_parameters(table, truths):
    return {name: covered(table[table["parameter"] == name], v) for name, v in truths.items()}


def line(**keys):
    def measure(rng, trials):
        scale = BARS if "y_error" in keys else 1
        y = 1 + 2 * X + scale * rng.normal(size=(trials, len(X)))
        return of_parameters(grouped(y, keys, s=BARS).coefficients, LINE)

    return measure


def robust(method, quantile=None):
    def measure(rng, trials):
        x = np.linspace(0, 10, 80)
        noise = rng.standard_t(4, (trials, len(x)))
        keys = {"method": method} | ({"quantile": quantile} if quantile else {})
        shift = 0.7406971 if quantile else 0  # the upper quartile of Student's t on 4 degrees
        table = grouped(1 + 2 * x + noise - shift, keys, x=x).coefficients
        return of_parameters(table, LINE)

    return measure


def correlated_noise(rng, trials, x, length):
    covariance = np.exp(-np.abs(x[:, None] - x) / length)
    return covariance, rng.multivariate_normal(
        np.zeros(len(x)), covariance, trials, method="cholesky"
    )


def gls(rng, trials):
    covariance, noise = correlated_noise(rng, trials, X, 2)
    hits = []
    for y in 1 + 2 * X + noise:
        table = regpipe.fit({"x": X, "y": y}, x="x", y="y", covariance=covariance).coefficients
        hits.append((table["lower"] <= [1, 2]) & (table["upper"] >= [1, 2]))
    return dict(zip(LINE, np.mean(hits, axis=0), strict=True))


def gp(rng, trials):
    x = np.linspace(0, 10, 100)
    noise = correlated_noise(rng, trials // 4, x, 0.5)[1]
    noise += 0.3 * rng.normal(size=noise.shape)
    fit = grouped(1 + 2 * x + noise, {"method": "gp", "kernel": "exponential"}, x=x)
    return of_parameters(fit.coefficients, LINE)


def odr(rng, trials):
    x, y = (
        X + 0.4 * rng.normal(size=(trials, len(X))),
        1 + 2 * X + rng.normal(size=(trials, len(X))),
    )
    return of_parameters(grouped(y, {"x_error": 0.4, "y_error": 1}, x=x).coefficients, LINE)


def decay(rng, trials):
    """Noisy enough that the cost is far from a parabola."""
    y = 10 * np.exp(-X / 3) + 1 + rng.normal(size=(trials, len(X)))
    truths = {"A": 10, "tau": 3, "c": 1, "rate": 1 / 3, "area": 30}
    return of_parameters(grouped(y, DECAY).coefficients, truths)


def predictions(rng, trials):
    truth = 10 * np.exp(-4 / 3) + 1
    fit = grouped(10 * np.exp(-X / 3) + 1 + 0.5 * rng.normal(size=(trials, len(X))), DECAY)
    table, new = fit.predict({"x": [4.0]}), truth + 0.5 * rng.normal(size=trials)
    return {
        "curve": covered(table, truth),
        "new point": covered(table, new, "prediction_lower", "prediction_upper"),
    }


def inversions(rng, trials):
    """Each trial's data are shifted so that its own noisy reading at x = 3 becomes 0."""
    rates = {}
    for name, curve, keys in (
        ("line", lambda x: 1 + 2 * x, {}),
        ("decay", lambda x: 60 * np.exp(-x / 3), {"model": DECAY["model"]}),
    ):
        reading = curve(3) + rng.normal(size=(trials, 1))
        fit = grouped(curve(X) + rng.normal(size=(trials, len(X))) - reading, keys)
        rates[name] = covered(fit.invert(0), 3)
    return rates


# Each case with the range in which its coverage must lie.
EXACT, APPROXIMATE = (0.93, 0.97), (0.90, 0.98)
CASES = {
    "ols": (line(), EXACT),
    "wls": (line(y_error="s"), EXACT),
    "gls": (gls, EXACT),
    "odr": (odr, EXACT),
    "bayes": (line(method="bayes"), EXACT),
    "nonlinear and derived": (decay, EXACT),
    "predictions": (predictions, EXACT),
    "inversions": (inversions, EXACT),
    "lad": (robust("lad"), APPROXIMATE),
    "quantile 0.75": (robust("quantile", 0.75), APPROXIMATE),
    "huber": (robust("huber"), APPROXIMATE),
    "gp": (gp, APPROXIMATE),
}


def main(trials=4000):
    for name, (measure, _) in CASES.items():
        rates = measure(np.random.default_rng(2027), trials)
        print(f"{name}:", ", ".join(f"{key} {rate:.1%}" for key, rate in rates.items()), flush=True)


if __name__ == "__main__":
    main()
