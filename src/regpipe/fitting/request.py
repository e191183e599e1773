"""Running one fit on many groups, so that a group that fails stops no other."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec, Settings
from regpipe.errors import InputError, TooFewPointsError
from regpipe.fitting.fit import Fit
from regpipe.fitting.run import run
from regpipe.fitting.task import Task, refuse_extreme_sizes
from regpipe.models.build import Definition, build_model
from regpipe.seeds import stream
from regpipe.types import Array, Dataset, Indices, Measurements

Made = TypeVar("Made")


@dataclass(frozen=True)
class Request:
    """One of the fits that a dataset asks for, of one response."""

    name: str
    measurements: Measurements
    spec: FitSpec
    settings: Settings
    definition: Definition | None = None  # a smoother has none, nor has a model that was refused
    refusal: str = ""

    @classmethod
    def of(
        cls, name: str, measurements: Measurements, spec: FitSpec, settings: Settings
    ) -> "Request":
        named, rows = cls(name, measurements, spec, settings), measurements.rows
        if METHODS[spec.method].smoother:
            return named
        try:
            definition = build_model(spec, tuple(rows.x), rows.levels, measurements.columns)
        except InputError as error:
            return replace(named, refusal=str(error))
        return replace(named, definition=definition)

    @cached_property
    def task(self) -> Task:
        seed = stream(self.settings.seed, self.measurements.dataset, "fit").integers(2**62)
        model = self.definition.model if self.definition else None
        return Task(self.spec, model, int(seed), self.settings.confidence)


@dataclass(frozen=True)
class Refused:
    groups: Indices
    message: str


# The fits that came from one minimum, each with its groups. Without sharing there is one.
Together = Sequence[tuple[Indices, Fit]]


def fit_groups(
    request: Request, groups: Indices, known_r: Array | None = None
) -> Iterator[Together | Refused]:
    """`known_r` is as in `run`, for data with no groups."""
    measurements, task = request.measurements, request.task
    if request.refusal:
        yield Refused(groups, request.refusal)
        return
    empty = np.asarray(measurements.sizes)[groups] == 0
    for group in groups[empty]:
        reason = "No usable row is left. Check `where` and the missing values."
        yield Refused(group[None], measurements.refusals.get(measurements.groups[group], reason))
    batches = measurements.batches(groups[~empty]) if not empty.all() else iter(())
    if request.spec.shared:
        yield from _fit_together(task, batches)
        return
    for members, data in batches:
        for found in _isolating(lambda part: run(part, task, known_r=known_r), members, data):
            yield found if isinstance(found, Refused) else [found]


def _isolating(
    action: Callable[[Dataset], Made], groups: Indices, data: Dataset
) -> Iterator[tuple[Indices, Made] | Refused]:
    """The action on the whole batch or, by bisection, on all of it but the groups it refuses."""
    try:
        yield groups, action(data)
    except InputError as error:
        if data.batch == 1 or isinstance(error, TooFewPointsError):
            yield Refused(groups, str(error))
            return
        for half in (slice(data.batch // 2), slice(data.batch // 2, None)):
            yield from _isolating(action, groups[half], data.take(half))


def _fit_together(
    task: Task, batches: Iterator[tuple[Indices, Dataset]]
) -> Iterator[Together | Refused]:
    from regpipe.fitting.shared import GroupsFailedError, fit_shared

    def checked(data: Dataset) -> Dataset:
        refuse_extreme_sizes(data)
        task.pose(data)
        return data

    found = [part for batch in batches for part in _isolating(checked, *batch)]
    yield from (part for part in found if isinstance(part, Refused))
    usable = [part for part in found if not isinstance(part, Refused)]
    while usable:
        numbers, sets = zip(*usable, strict=True)
        try:
            yield list(zip(numbers, fit_shared(sets, task), strict=True))
            return
        except InputError as error:
            yield Refused(np.concatenate(numbers), str(error))
            return
        except GroupsFailedError as failed:
            usable = []
            for groups, data, reasons in zip(numbers, sets, failed.reasons, strict=True):
                yield from (Refused(groups[[i]], reason) for i, reason in reasons.items())
                if (kept := np.setdiff1d(np.arange(data.batch), list(reasons))).size:
                    usable.append((groups[kept], data.take(kept)))
