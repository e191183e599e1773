"""Runs a method on plain arrays."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import stdtrit

from regpipe.config.schema import FitSpec
from regpipe.fitting.run import run
from regpipe.fitting.task import Task
from regpipe.inference.prediction import Predictor
from regpipe.models.build import build_model
from regpipe.types import Dataset


def dataset(x, y, y_error=None, x_error=None, **more):
    """A row of `y` for each member. A lone predictor is named x."""
    y = np.atleast_2d(np.asarray(y, dtype=float))

    def spread(values):
        return np.broadcast_to(np.asarray(values, dtype=float), y.shape).copy()

    def named(columns):
        columns = columns if isinstance(columns, dict) else {"x": columns}
        return {name: spread(column) for name, column in columns.items()}

    return Dataset(
        x=named(x),
        y=y,
        lines=np.broadcast_to(np.arange(2, y.shape[1] + 2), y.shape),
        y_error=None if y_error is None else spread(y_error),
        x_error={} if x_error is None else named(x_error),
        **more,
    )


def task_for(data, model, method="ols", **keys):
    spec = FitSpec(model=model, method=method, **keys)
    return Task(spec, build_model(spec, list(data.x), data.levels, list(data.x)).model)


def fit(data, model, method="ols", **keys):
    return run(data, task_for(data, model, method, **keys))


def refit(data, task, start):
    return run(data, replace(task, refit=True), start)


def scatter(result, x, values):
    """Of a new measurement."""
    return Predictor(result).scatter(x, values)


def point_weights(result):
    return result.likelihood.point_weights(result.parametric, result.scale)


def values(result):
    return result.parametric.reported[0]


def errors(result):
    return result.parametric.errors[0]


def is_ok(result):
    return not result.doubts and not result.failures


def coverage(result, truth):
    """How often each parameter's 95% Wald interval holds the truth."""
    dof = result.dof[:, None] if result.parametric.dof is None else result.parametric.dof
    reach = stdtrit(dof, 0.975) * result.parametric.errors
    return (np.abs(result.parametric.reported - truth) <= reach).mean(axis=0)


def columns(matrix):
    return {f"x{j}": column for j, column in enumerate(matrix.T)}


def classic(reference, name):
    """A published table, and the expected fits to it."""
    entry = json.loads((reference / "classic" / "expected.json").read_text())["datasets"][name]
    table = pd.read_csv(reference / "classic" / entry["file"])
    return table, entry["fits"]


def numbers_from_r(code):
    if shutil.which("Rscript") is None:
        pytest.skip("R is not installed")
    done = subprocess.run(["Rscript", "-"], input=code, capture_output=True, text=True, check=True)
    return np.array(done.stdout.split(), dtype=float)
