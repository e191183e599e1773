"""Times every method, solver, interval and reader, and a whole run, at three sizes.

    python -m benchmarks.wide [NAME ...]

x is unsorted and tied. A method's cell gives the seconds to its coefficients in Python, and then
for all that the workflow's jobs do with it: validation, checks, refits, verdict and figures.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import regpipe
from benchmarks.runs import study
from benchmarks.timing import best_of, command
from regpipe.config.schema import DatasetSpec, FitSpec, Settings
from regpipe.data.load import from_frame, load
from regpipe.figures.draw import draw
from regpipe.tables.assess import assess
from regpipe.tables.conclude import conclude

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
    "gp gaussian": ({"method": "gp", "kernel": "gaussian"}, 100_000),
    "gp several": (SEVERAL | {"method": "gp"}, 1000),
    "spline": ({"method": "spline"}, None),
    "local": ({"method": "local"}, None),
    "local several": (SEVERAL | {"method": "local"}, None),
    "metric": (SEVERAL | {"method": "metric"}, 2000),
    "ragged groups": (DECAY | {"group_by": "well"}, None),
    "shared": (DECAY | {"group_by": "well", "shared": "tau"}, None),
}
READERS = {
    "read CSV": (("d.csv", partial(pd.DataFrame.to_csv, index=False)), None),
    "read decimal commas": (("d.csv", partial(pd.DataFrame.to_csv, sep=";", decimal=",")), None),
    "read UTF-16": (("d.txt", partial(pd.DataFrame.to_csv, sep="\t", encoding="utf-16")), None),
    "read xlsx": (("d.xlsx", pd.DataFrame.to_excel), 100_000),
    "read ods": (("d.ods", pd.DataFrame.to_excel), 10_000),
    "read Parquet": (("d.parquet", pd.DataFrame.to_parquet), None),
}
MIXED = ("ols", "percentage", "bayes", "formula", "newton", "lad formula", "spline", "local")
RUNS = {"`regpipe run`, eight mixed fits": ({name: CASES[name][0] for name in MIXED}, None)}


def sample(n):
    rng = np.random.default_rng(n)
    x = rng.integers(0, n, n) * (10 / n)
    columns = {"x": x, "u": rng.normal(size=n), "v": rng.normal(size=n), "s": 0.1 + x / 100}
    columns["y"] = 10 * np.exp(-x / 3) + 2 + columns["s"] * rng.normal(size=n)
    return pd.DataFrame(
        columns | {"level": rng.integers(0, 5, n), "well": rng.integers(0, n // 25, n)}
    )


def split(keys):
    own = {key: value for key, value in keys.items() if key in FitSpec.model_fields}
    return {"x": "x", "y": "y"} | {k: v for k, v in keys.items() if k not in own}, own


def method_cell(n, keys):
    frame, (dataset, own) = sample(n), split(keys)
    spec = DatasetSpec(**dataset, fits={"fit": own})

    def all_that_the_jobs_do():
        [measured] = from_frame(frame, spec)
        conclusion = conclude(measured, spec, assess(measured, spec, Settings(), ["fit"]))
        assert not conclusion.tables["fits"]["message"].str.contains("broke down").any()
        assert all(figure.files for figure in draw(measured, conclusion))

    fitted, _ = best_of(lambda: regpipe.fit(frame, **dataset, **own).coefficients, 3, 0.3)
    return f"{fitted:.2g}; {best_of(all_that_the_jobs_do, 2, 0.3)[0]:.2g}"


def reader_cell(n, form):
    name, write = form
    with tempfile.TemporaryDirectory() as folder:
        write(sample(n)[["x", "y"]], Path(folder) / name)
        spec = DatasetSpec(file=name, x="x", y="y")
        return f"{best_of(lambda: load('d', spec, Path(folder), 1), 3, 1)[0]:.2g}"


def run_cell(n, fits):
    with study({"d": sample(n)}, fits=fits) as folder:
        return f"{command(['regpipe', 'run'], folder)[0]:.3g}"


def main(names):
    print("| Case | " + " | ".join(f"{n:,} rows" for n in SIZES) + " |")
    print("| --- " * (len(SIZES) + 1) + "|")
    for cell, cases in ((method_cell, CASES), (reader_cell, READERS), (run_cell, RUNS)):
        for name, (case, most) in cases.items():
            if not names or name in names:
                sizes = sorted({min(n, most or n) for n in SIZES})
                cells = [cell(n, case) + ("" if n in SIZES else f" at {n:,}") for n in sizes]
                print(f"| {name} | " + " | ".join([*cells, ""][: len(SIZES)]) + " |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
