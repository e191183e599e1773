"""Running one fit on many groups, so that a group that fails stops no other."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec, Settings
from regpipe.errors import InputError, TooFewPointsError
from regpipe.inference.fit import Fit
from regpipe.methods.task import Task, run
from regpipe.models.base import Model
from regpipe.models.build import Definition, build_model
from regpipe.seeds import stream
from regpipe.types import Array, Dataset, Indices, Measurements


@dataclass(frozen=True)
class Job:
    """One named fit of one response."""

    name: str
    measurements: Measurements
    spec: FitSpec
    settings: Settings
    definition: Definition | None = None  # a smoother has none, nor has a model that was refused
    refusal: str = ""

    @classmethod
    def of(cls, name: str, measurements: Measurements, spec: FitSpec, settings: Settings) -> "Job":
        job, rows = cls(name, measurements, spec, settings), measurements.rows
        if METHODS[spec.method].smoother:
            return job
        try:
            definition = build_model(spec, tuple(rows.x), rows.levels, measurements.columns)
        except InputError as error:
            return replace(job, refusal=str(error))
        return replace(job, definition=definition)

    @property
    def model(self) -> Model | None:
        return self.definition.model if self.definition else None

    @property
    def task(self) -> Task:
        seed = stream(self.settings.seed, self.measurements.dataset, "fit").integers(2**62)
        return Task(self.spec, self.model, int(seed), self.settings.confidence)


@dataclass(frozen=True)
class Fitted:
    groups: Indices
    fit: Fit
    task: Task  # for refits


@dataclass(frozen=True)
class Refused:
    groups: Indices
    message: str


def fit_groups(
    job: Job, groups: Indices, r_factor: Array | None = None
) -> Iterator[Fitted | Refused]:
    """`r_factor` is as in `Task`, for data with no groups."""
    measurements = job.measurements
    if job.refusal:
        yield Refused(groups, job.refusal)
        return
    empty = np.asarray(measurements.sizes)[groups] == 0
    for group in groups[empty]:
        reason = "No usable row is left. Check `where` and the missing values."
        yield Refused(group[None], measurements.refusals.get(measurements.groups[group], reason))
    batches = measurements.batches(groups[~empty]) if not empty.all() else iter(())
    if job.spec.shared:
        yield from _fit_together(job, list(batches))
    else:
        task = replace(job.task, r_factor=r_factor)
        for members, data in batches:
            yield from _fit_apart(task, members, data)


def _fit_apart(task: Task, groups: Indices, data: Dataset) -> Iterator[Fitted | Refused]:
    try:
        yield Fitted(groups, run(data, task), task)
    except InputError as error:
        if data.batch == 1 or (isinstance(error, TooFewPointsError) and task.model is not None):
            yield Refused(groups, str(error))
            return
        for half in (slice(data.batch // 2), slice(data.batch // 2, None)):
            yield from _fit_apart(task, groups[half], data.take(half))


def _fit_together(job: Job, batches: list[tuple[Indices, Dataset]]) -> Iterator[Fitted | Refused]:
    from regpipe.methods.shared import fit_shared

    task, usable = job.task, []
    assert task.model is not None
    own = len(task.model.parameters) - len(job.spec.shared)
    for groups, data in batches:
        if data.n < own:
            yield Refused(groups, f"The group has {data.n} points for its own {own} parameters.")
        else:
            usable.append((groups, data))
    if not usable:
        return
    try:
        fits = fit_shared([data for _, data in usable], task)
    except InputError as error:
        yield Refused(np.concatenate([groups for groups, _ in usable]), str(error))
        return
    held = _holding_shared(job, fits)
    yield from (Fitted(groups, fit, held) for (groups, _), fit in zip(usable, fits, strict=True))


def _holding_shared(job: Job, fits: list[Fit]) -> Task:
    """Refits of one group keep the shared parameters, which all the others still settle."""
    reported = np.concatenate([fit.estimate.reported for fit in fits if fit.estimate])
    assert job.definition is not None
    values = dict(zip(job.definition.model.parameters, np.fmax.reduce(reported), strict=True))
    fixed = job.spec.fixed | {name: float(values[name]) for name in job.spec.shared}
    spec = job.spec.model_copy(update={"fixed": fixed, "shared": ()})
    return Job.of(job.name, job.measurements, spec, job.settings).task
