"""Times every method, solver, interval and check through Python, at three sizes.

    python -m benchmarks.wide [NAME ...]

x is unsorted and tied. Each cell gives the seconds to the coefficients, and then to a verdict.
"""

import sys

import numpy as np
import pandas as pd

import regpipe
from benchmarks.timing import best_of
from regpipe.config.schema import FitSpec

SIZES = (50, 10_000, 1_000_000)
DECAY = {"model": "A*exp(-x/tau) + c"}
SEVERAL = {"x": ["x", "u", "v"]}

# The keys of each case, and the most rows that it is timed on.
CASES = {
    "ols": ({"model": "poly(3)"}, None),
    "wls": ({"model": "poly(3)", "y_error": "s"}, None),
    "percentage": ({"model": "poly(3)", "method": "percentage"}, None),
    "hc3": ({"model": "poly(3)", "standard_errors": "hc3"}, None),
    "categorical": ({"x": ["x", "level"], "categorical": "level"}, None),
    "bayes": ({"model": "poly(3)", "method": "bayes"}, None),
    "formula": (DECAY, None),
    "profile": (DECAY | {"intervals": "profile"}, None),
    "bootstrap": (DECAY | {"intervals": "bootstrap"}, 10_000),
    "odr": (DECAY | {"x_error": 0.01, "y_error": "s"}, None),
    "newton": (DECAY | {"solver": "newton"}, None),
    "gd": (SEVERAL | {"solver": "gd"}, None),
    "sgd": (SEVERAL | {"solver": "sgd"}, None),
    "huber": (SEVERAL | {"method": "huber"}, None),
    "huber formula": (DECAY | {"method": "huber"}, None),
    "quantile": (SEVERAL | {"method": "quantile", "quantile": 0.9}, None),
    "lad formula": (DECAY | {"method": "lad"}, None),
    "gp exponential": ({"method": "gp", "kernel": "exponential"}, None),
    "gp matern32": ({"method": "gp"}, 100_000),
    "gp gaussian": ({"method": "gp", "kernel": "gaussian"}, None),
    "gp several": (SEVERAL | {"method": "gp"}, 1000),
    "spline": ({"method": "spline"}, None),
    "local": ({"method": "local"}, None),
    "local several": (SEVERAL | {"method": "local"}, None),
    "metric": (SEVERAL | {"method": "metric"}, 10_000),
    "ragged groups": (DECAY | {"group_by": "well"}, None),
    "shared": (DECAY | {"group_by": "well", "shared": "tau"}, None),
}


def sample(n):
    rng = np.random.default_rng(n)
    x = rng.integers(0, n, n) * (10 / n)
    columns = {"x": x, "u": rng.normal(size=n), "v": rng.normal(size=n), "s": 0.1 + x / 100}
    columns["y"] = 10 * np.exp(-x / 3) + 2 + columns["s"] * rng.normal(size=n)
    return pd.DataFrame(
        columns | {"level": rng.integers(0, 5, n), "well": rng.integers(0, n // 25, n)}
    )


def times(frame, keys):
    keys = {"x": "x", "y": "y"} | keys
    own = {key: value for key, value in keys.items() if key in FitSpec.model_fields}
    dataset = {key: value for key, value in keys.items() if key not in own}
    fitted, _ = best_of(lambda: regpipe.fit(frame, **keys).coefficients, 3, 1)
    judged, _ = best_of(lambda: regpipe.compare(frame, **dataset, fits={"fit": own}), 3, 1)
    return f"{fitted:.2g}; {judged:.2g}"


def main(names):
    print("| Case | " + " | ".join(f"{n:,} rows" for n in SIZES) + " |")
    print("| --- " * (len(SIZES) + 1) + "|")
    for name, (keys, most) in CASES.items():
        if not names or name in names:
            sizes = sorted({min(n, most or n) for n in SIZES})
            cells = [times(sample(n), keys) + ("" if n in SIZES else f" at {n:,}") for n in sizes]
            print(f"| {name} | " + " | ".join([*cells, ""][: len(SIZES)]) + " |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
