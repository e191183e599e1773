"""Running one fit on many groups, so that a group that fails stops no other."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec, Settings
from regpipe.errors import InputError, TooFewPointsError
from regpipe.fitting.fit import Fit
from regpipe.fitting.presets import (
    at_readings,
    pilots,
    refuse_limits,
    resolved,
    stands_for,
    takes_growth,
    under_growth,
    weighted_by,
    with_bars,
)
from regpipe.fitting.proposed import Proposal
from regpipe.fitting.run import run
from regpipe.fitting.scatter.finder import ScatterFinder
from regpipe.fitting.task import Task, refuse_extreme_sizes
from regpipe.models.build import Definition, build_model
from regpipe.models.expansion import expanded
from regpipe.models.joint import JointModel
from regpipe.seeds import stream
from regpipe.solvers.solution import Solution
from regpipe.types import Array, Dataset, Indices, Measurements

if TYPE_CHECKING:
    from regpipe.fitting.joint.groups import JointFit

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
    finder: ScatterFinder | None = None  # the same for all the fits, if any of them needs one
    proposal: Proposal | None = None  # if the formula was searched for
    joint: "JointFit | None" = None  # if this is one response's part of a joint fit

    @classmethod
    def of(
        cls, name: str, measurements: Measurements, spec: FitSpec, settings: Settings
    ) -> "Request":
        rows = measurements.rows
        request = cls(name, measurements, resolved(spec, rows), settings)
        try:
            refuse_limits(request.spec, rows)
            if METHODS[spec.method].smoother:
                return request
            if spec.joint:
                return request._as_part(JointModel(spec, tuple(rows.x), measurements.columns))
            definition = build_model(spec, tuple(rows.x), rows.levels, measurements.columns)
        except InputError as error:
            return replace(request, refusal=str(error))
        return replace(request, spec=expanded(request.spec, rows.x), definition=definition)

    def _as_part(self, model: JointModel) -> "Request":
        response, rows = self.measurements.response, self.measurements.rows
        spec = resolved(model.spec_of(response), rows)
        return replace(self, spec=spec, definition=model.definition(response))

    @property
    def sizes(self) -> Indices:
        """The points that are fitted in each group."""
        return self.joint.sizes if self.joint else np.asarray(self.measurements.sizes)

    @property
    def takes_growth(self) -> bool:
        return not self.refusal and takes_growth(self.task, self.measurements.rows)

    @cached_property
    def task(self) -> Task:
        seed = stream(self.settings.seed, self.measurements.dataset, "fit").integers(2**62)
        model = self.definition.model if self.definition else None
        return Task(self.spec, model, int(seed), self.settings.confidence)


def requests_of(
    measurements: Measurements, fits: Mapping[str, FitSpec], settings: Settings
) -> dict[str, Request]:
    """All the fits of a response, which share what is found of its scatter."""
    every = {name: Request.of(name, measurements, fit, settings) for name, fit in fits.items()}
    if not any(request.takes_growth for request in every.values()):
        return every
    tasks = [request.task for request in every.values() if not request.refusal]
    # Growth that is found by chance in any one response would mislead a joint fit in all.
    chances = max(len(fit.model) if isinstance(fit.model, dict) else 1 for fit in fits.values())
    rows = measurements.rows
    finder = ScatterFinder(pilots(tasks, rows), rows.stated.noise == "growing", np.log(chances))
    return {name: replace(request, finder=finder) for name, request in every.items()}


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
    measurements = request.measurements
    if request.refusal:
        yield Refused(groups, request.refusal)
        return
    if request.joint:
        yield from request.joint.fit_groups(measurements.response, groups)
        return
    empty = np.asarray(measurements.sizes)[groups] == 0
    for group in groups[empty]:
        reason = "No usable row is left. Check `where` and the missing values."
        yield Refused(group[None], measurements.refusals.get(measurements.groups[group], reason))
    batches = measurements.batches(groups[~empty]) if not empty.all() else iter(())
    if request.spec.shared:
        yield from _fit_together(request, batches)
        return
    for members, data in batches:
        for some, part, task, known in by_scatter(request, members, data):
            factor = None if task.growth else known_r
            yield from _fit_apart(some, part, task, factor, known)


def by_scatter(
    request: Request, groups: Indices, data: Dataset
) -> Iterator[tuple[Indices, Dataset, Task, Solution | None]]:
    """The groups whose scatter is even, with their minimum if a pilot found it; then the others."""
    task = request.task
    if request.finder is None:
        yield groups, data, task, None
        return
    found = request.finder.of(groups, data)
    data = data if found.sd is None else replace(data, loss_unit=found.sd)
    known = next((one for pilot, one in found.solutions if stands_for(pilot, task)), None)
    if found.growth is None or found.sd is None or not request.takes_growth:
        yield groups, data, task, known
        return
    if (even := np.flatnonzero(~found.grows)).size:
        yield groups[even], data.take(even), task, known and known.take(even)
    growing = np.flatnonzero(found.grows)
    data = weighted_by(found.sd, data, task)
    yield groups[growing], data.take(growing), under_growth(task, found.growth), None


def _fit_apart(
    groups: Indices, data: Dataset, task: Task, known_r: Array | None, known: Solution | None
) -> Iterator[Together | Refused]:
    def fit(members: Indices) -> Fit:
        part, own = data, task
        if len(members) < data.batch:
            part, own = (
                data.take(members),
                replace(task, growth=task.growth and task.growth.take(members)),
            )
        (weighted,) = with_bars([part], own, lambda sets, rough: [run(sets[0], rough)])
        return run(weighted, own, known_r=known_r, known=known if part is data else None)

    for found in isolating(fit, groups, np.arange(data.batch)):
        yield found if isinstance(found, Refused) else [found]


def isolating(
    action: Callable[[Indices], Made], groups: Indices, members: Indices
) -> Iterator[tuple[Indices, Made] | Refused]:
    """The action on all these members or, by bisection, on all but those that it refuses."""
    try:
        yield groups[members], action(members)
    except InputError as error:
        if len(members) == 1 or isinstance(error, TooFewPointsError):
            yield Refused(groups[members], str(error))
            return
        for half in np.array_split(members, 2):
            yield from isolating(action, groups, half)


def _fit_together(
    request: Request, batches: Iterator[tuple[Indices, Dataset]]
) -> Iterator[Together | Refused]:
    from regpipe.fitting.shared import GroupsFailedError

    def checked(data: Dataset, members: Indices) -> Dataset:
        part = data.take(members)
        refuse_extreme_sizes(part)
        request.task.pose(at_readings(part, request.task))
        return part

    found = [
        part
        for groups, data in batches
        for part in isolating(partial(checked, data), groups, np.arange(data.batch))
    ]
    yield from (part for part in found if isinstance(part, Refused))
    usable = [part for part in found if not isinstance(part, Refused)]
    while usable:
        numbers, sets = zip(*usable, strict=True)
        try:
            yield list(zip(numbers, _shared_fits(request, numbers, sets), strict=True))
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


def _shared_fits(
    request: Request, numbers: Sequence[Indices], sets: Sequence[Dataset]
) -> list[Fit]:
    """The groups have one scatter. If it grows, the batch with the most points shows how."""
    from regpipe.fitting.shared import fit_shared

    task, finder = request.task, request.finder
    if finder is not None:
        pairs = zip(numbers, sets, strict=True)
        sets = [replace(data, loss_unit=finder.of(groups, data).sd) for groups, data in pairs]
    fits = fit_shared(with_bars(sets, task, fit_shared), task)
    if finder is None or not request.takes_growth:
        return fits
    found = finder.find(max(sets, key=lambda data: data.y.size), together=True)
    if found.growth is None:
        return fits
    growth = found.growth.take(np.zeros(1, int))
    for _ in range(2):
        sets = [weighted_by(growth.sd(fit.fitted), fit.data, task) for fit in fits]
        fits = fit_shared(sets, under_growth(task, growth))
    return fits
