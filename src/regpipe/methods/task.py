"""What a method is asked to do, and the one call that runs any of them."""

import importlib
from dataclasses import dataclass, replace

import numpy as np

from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec
from regpipe.errors import InputError
from regpipe.inference.fit import Fit
from regpipe.models.base import Model
from regpipe.types import Array, Dataset

_LARGEST = 1e140  # of a response; a float holds the squares of numbers from 1e-154 to 1e154


@dataclass(frozen=True)
class Task:
    spec: FitSpec
    model: Model | None  # a smoother has none
    seed: int = 1
    confidence: float = 0.95
    # A refit (of a fold, a fresh draw, a replicate) is asked only for `curve.values` and the
    # parameters. It tunes itself anew, but its model starts from `start`, with no search.
    refit: bool = False
    start: Array | None = None  # (batch, p), in the user's terms
    r_factor: Array | None = None  # R of a linear model's whitened [X, y], if it is known already

    def again(self, start: Array | None) -> "Task":
        return replace(self, refit=True, start=start, r_factor=None)


def refuse_extreme_sizes(data: Dataset) -> None:
    sizes = np.maximum(data.y.max(axis=1), -data.y.min(axis=1))
    extreme = (sizes > _LARGEST) | ((sizes > 0) & (sizes < 1 / _LARGEST))
    if extreme.any():
        raise InputError(
            f"The response is of the order of {sizes[extreme][0]:.0e}, where its squares cannot be "
            "computed. Give it in other units, with an expression under `y`."
        )


@np.errstate(all="ignore")  # what is not finite is reported in the fit's status
def run(data: Dataset, task: Task) -> Fit:
    if not task.refit:
        refuse_extreme_sizes(data)
    module, function = METHODS[task.spec.method].function.split(".")
    return getattr(importlib.import_module(f"regpipe.methods.{module}"), function)(data, task)
