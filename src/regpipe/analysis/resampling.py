"""Refits to data that might have been measured instead."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regpipe.batches import blocks
from regpipe.config.methods import METHODS
from regpipe.inference.fit import Fit
from regpipe.methods.task import Task, run
from regpipe.seeds import stream
from regpipe.types import Array, Dataset, Indices

REPLICATES = 1999
CELLS = 1_000_000  # the most points that are refitted in one batch


def refit(fit: Fit, task: Task, data: Dataset, members: Indices) -> Fit:
    """The same fit to other data, each member of which stands in for one of `members`."""
    if fit.estimate is None:
        return run(data, task.again(None))
    assert task.model is not None
    fitted = fit.estimate.problem.model.parameters
    start = fit.estimate.reported[:, [fitted.index(name) for name in task.model.parameters]]
    return run(data, task.again(start[members]))


def bootstrap(fit: Fit, task: Task, member: int) -> Array:
    """The parameters of one member's replicates, (replicates, p); NaN where a refit failed."""
    parts = []
    for again in refits(fit, task, member, REPLICATES):
        assert again.estimate is not None
        parts.append(again.estimate.reported.copy())
        parts[-1][list(again.failures)] = np.nan
    return np.concatenate(parts)


def refits(fit: Fit, task: Task, member: int, count: int) -> Iterator[Fit]:
    # Every group gets the same random numbers, so that it comes out as it would alone.
    rng = stream(task.seed, "bootstrap")
    for part in blocks(count, max(1, CELLS // fit.data.n)):
        members = np.full(part.stop - part.start, member)
        yield refit(fit, task, _resampled(fit, task, members, rng), members)


def _resampled(fit: Fit, task: Task, members: Indices, rng: np.random.Generator) -> Dataset:
    data, member = fit.data.take(members), members[0]
    residuals = fit.residuals[member]
    inflation = np.sqrt(data.n / max(data.n - fit.complexity[member], 1))
    if task.spec.method == "percentage":  # its residuals are shares of y itself
        shares = rng.choice(residuals * np.sign(data.y[0]) * inflation, data.y.shape)
        return replace(data, y=fit.fitted[member] / (1 - shares))
    if task.spec.standard_errors == "hc3":  # each point keeps its own scatter
        errors = residuals * inflation * rng.choice([-1.0, 1.0], data.y.shape)
    elif np.isinf(fit.dof[member]) or task.spec.method == "odr":
        errors = fit.scale[member] * rng.standard_normal(data.y.shape)
    else:
        centre = 0 if METHODS[task.spec.method].robust else residuals.mean()
        errors = rng.choice((residuals - centre) * inflation, data.y.shape)
    x = dict(data.x)
    if task.spec.method == "odr":
        for name, error in data.x_error.items():
            x[name] = x[name] + fit.scale[member] * error * rng.standard_normal(error.shape)
    coloured = fit.noise.take(members[:1]).colour(errors[None])[0]
    return replace(data, x=x, y=fit.fitted[member] + coloured)
