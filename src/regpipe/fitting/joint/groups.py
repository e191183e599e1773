"""A joint fit to many groups. It is made once, and each response then takes its part."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.fitting.fit import Fit
from regpipe.fitting.joint.parts import fit_jointly
from regpipe.fitting.joint.task import JointTask
from regpipe.fitting.presets import at_readings
from regpipe.fitting.request import Refused, Request, Together, by_scatter, isolating
from regpipe.fitting.task import Task
from regpipe.models.joint import JointModel
from regpipe.solvers.solution import Solution
from regpipe.types import Dataset, Indices, Measurements

_Batch = tuple[Indices, Dataset, Task, Solution | None]
_Found = tuple[Indices, list[Fit]] | Refused


def linked(requests: Sequence[Request], spec: FitSpec) -> list[Request]:
    """The requests of one fit for each response, made parts of one."""
    refusal = next(filter(None, (_refusal(one, requests[0].measurements) for one in requests)), "")
    joint = None if refusal else JointFit(requests, spec)
    return [replace(request, refusal=refusal, joint=joint) for request in requests]


def _refusal(request: Request, first: Measurements) -> str:
    own = request.measurements
    if own.rows.limits is not None:
        return (
            f"'{own.response}' is only a limit on "
            f"{own.rows.naming(own.rows.lines[own.rows.limits != 0])}, which a joint fit cannot "
            "take. Fit the responses separately."
        )
    if (own.groups, own.origins) != (first.groups, first.origins):
        return (
            f"'{own.response}' and '{first.response}' differ in their groups or their first date, "
            "which a joint fit needs alike. Leave the odd rows out with `where`."
        )
    return request.refusal


class JointFit:
    def __init__(self, requests: Sequence[Request], spec: FitSpec) -> None:
        first = requests[0].measurements
        self.requests, self.model = requests, JointModel(spec, tuple(first.rows.x), first.columns)
        self.responses = [request.measurements.response for request in requests]
        self._waiting: dict[tuple[str, bytes], list[_Found]] = {}

    @cached_property
    def sizes(self) -> Indices:
        return np.sum([request.measurements.sizes for request in self.requests], axis=0)

    @cached_property
    def _units(self) -> dict[str, float]:
        return {one.measurements.response: _unit(one.measurements.rows) for one in self.requests}

    def fit_groups(self, response: str, groups: Indices) -> Iterator[Together | Refused]:
        if (key := (response, groups.tobytes())) not in self._waiting:
            found = list(self._fit(groups))
            self._waiting |= {(other, key[1]): found for other in self.responses}
        k = self.responses.index(response)
        for one in self._waiting.pop(key):
            yield one if isinstance(one, Refused) else [(one[0], one[1][k])]

    def _fit(self, groups: Indices) -> Iterator[_Found]:
        for request in self.requests:
            measured = request.measurements
            empty = np.asarray(measured.sizes)[groups] == 0
            for group in groups[empty]:
                reason = f"'{measured.response}' has no usable row, and a joint fit needs them all."
                yield Refused(group[None], measured.refusals.get(measured.groups[group], reason))
            groups = groups[~empty]
        if not groups.size:
            return
        # Groups go together if, in each response, they have one size and one kind of scatter.
        batches = [list(_batches(request, groups)) for request in self.requests]
        labels = np.zeros((len(self.sizes), len(batches)), np.intp)
        for k, own in enumerate(batches):
            for label, (members, *_) in enumerate(own):
                labels[members, k] = label
        kinds, which = np.unique(labels[groups], axis=0, return_inverse=True)
        for number, kind in enumerate(kinds):
            chosen = [own[label] for own, label in zip(batches, kind, strict=True)]
            yield from self._fit_alike(chosen, groups[which == number])

    def _fit_alike(self, batches: Sequence[_Batch], groups: Indices) -> Iterator[_Found]:
        def fit(members: Indices) -> list[Fit]:
            parts, tasks, known = zip(*(_taken(b, groups[members]) for b in batches), strict=True)
            model, spec = self.model.stacked(self._units), self.model.spec
            task = JointTask(spec, model, tasks[0].seed, tasks[0].confidence, parts=tasks)
            return fit_jointly(parts, self._units, task, known)

        return isolating(fit, groups, np.arange(len(groups)))


def _batches(request: Request, groups: Indices) -> Iterator[_Batch]:
    for members, data in request.measurements.batches(groups):
        yield from by_scatter(request, members, data)


def _taken(batch: _Batch, groups: Indices) -> tuple[Dataset, Task, Solution | None]:
    every, data, task, known = batch
    members = np.searchsorted(every, groups)
    task = replace(task, growth=task.growth and task.growth.take(members))
    return at_readings(data.take(members), task), task, known and known.take(members)


def _unit(rows: Dataset) -> float:
    """A power of two near the range of y, so that dividing rounds nothing. Counts have no other."""
    if rows.stated.noise in ("poisson", "binomial"):
        return 1.0
    return float(np.ldexp(1.0, np.frexp(np.ptp(rows.y) or np.abs(rows.y).max())[1]))
