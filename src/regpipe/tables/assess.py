"""Fitting and validating: all that can be said of a fit before it meets its rivals."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regpipe.batches import blocks
from regpipe.config.fits import AUTO, fits_of, uses_default_fits
from regpipe.config.schema import DatasetSpec, Settings
from regpipe.fitting.ladder import Ladder, ladders
from regpipe.fitting.request import Refused, Request
from regpipe.models.equation import equation
from regpipe.models.terms import degree_of
from regpipe.proposal.requests import proposed_requests
from regpipe.results import Assessment, Evidence, Picture
from regpipe.rows import join
from regpipe.selection import fresh
from regpipe.selection.evidence import evidence
from regpipe.selection.validation import Scheme, scheme_of
from regpipe.tables.fit_rows import FitRows, fitted, refused_statistics
from regpipe.tables.marks import Marks
from regpipe.tables.pictures import in_full, pictures
from regpipe.tables.sketches import sketches
from regpipe.types import Indices, Measurements, Rows

PICTURED = 12  # groups
MOST_COVARIANCES = 250_000  # rows of each fit: they grow as the square of the parameters

Linked = Mapping[str, Mapping[str, Request]]  # as `joint_requests` gives them


@dataclass(frozen=True)
class Assessor:
    """Of one of a response's fits."""

    request: Request
    spec: DatasetSpec
    scheme: Scheme
    ladder: Ladder | None

    @property
    def nothing(self) -> Assessment:
        request = self.request
        formula = equation(request.definition) if request.definition else ""
        response, scheme = request.measurements.response, self.scheme.name
        return Assessment(response, request.name, {}, (), formula, (), scheme)

    def parts(self) -> Iterator[Indices]:
        """The groups in the blocks that are fitted together. They depend on the data alone."""
        spec, sizes = self.request.spec, self.request.sizes
        by_size = np.argsort(sizes, kind="stable")
        most = 25 if self.request.task.method.slow or spec.intervals == "bootstrap" else 1000
        size = len(sizes) if spec.shared else int(np.clip(200_000 // max(sizes.mean(), 1), 1, most))
        return (np.sort(by_size[block]) for block in blocks(len(sizes), size))

    def assess(self, groups: Indices, with_details: bool, to_beat: float = -1) -> list[Assessment]:
        """Only groups whose badness is at least `to_beat` are drawn."""
        request, known_r, leverage = self.request, None, None
        if uses_default_fits(self.spec):
            groups = _worth_trying(request, groups)
        if self.ladder and request.definition:
            size = len(request.definition.parameters)
            known_r, leverage = self.ladder.r_factor(size), self.ladder.leverage(size)
        found: list[Assessment] = []
        for batch in fitted(request, groups, known_r, leverage):
            if isinstance(batch, Refused):
                found.append(self.refused(batch))
                continue
            validated = self._validated(batch)
            bar = max(to_beat, _badness_to_beat(found))
            found.append(self._detailed(batch, validated, bar) if with_details else validated)
        return found

    def refused(self, refused: Refused) -> Assessment:
        return self._of({"fits": refused_statistics(self.request, refused)})

    def _of(self, tables: dict[str, Rows], *found: Evidence) -> Assessment:
        return Assessment(
            self.request.measurements.response, self.request.name, tables, found, "", ()
        )

    def _validated(self, batch: FitRows) -> Assessment:
        # Warnings only choose between equally simple fits, which a bare ladder never has.
        found, columns = evidence(
            batch.checks, batch.groups, self.scheme, bool(self.spec.fits), self.request.proposal
        )
        tables, measurements = {}, self.request.measurements
        if self.spec.generate is not None:
            columns |= fresh.against_draws(batch.fit, self.request, self.spec)
        elif measurements.fresh is not None:
            errors, finding = fresh.against_file(batch.predictor, measurements.fresh, batch.groups)
            columns, tables["findings"] = columns | errors, batch.named(finding.rows(batch.groups))
        columns = {name: np.where(batch.fit.usable, v, np.nan) for name, v in columns.items()}
        return self._of(tables | {"fits": batch.statistics() | columns}, found)

    def _detailed(self, batch: FitRows, validated: Assessment, to_beat: float) -> Assessment:
        measurements, tables = self.request.measurements, dict(validated.tables)
        tables["coefficients"] = batch.coefficients()
        tables["estimates"] = batch.estimates()
        tables["covariances"] = batch.covariances(MOST_COVARIANCES)
        tables["findings"] = join([*filter(None, [tables.get("findings")]), batch.findings()])
        if measurements.predict_at:
            tables["predictions"] = batch.predictions(measurements.predict_at)
        if measurements.unknowns:
            tables["inverse"] = batch.inverse(measurements.unknowns)
        marks = Marks(batch)
        drawn = _draw(marks, tables["fits"], validated.evidence[0], to_beat)
        if drawn and not measurements.grouped:
            drawn[0], shift = in_full(drawn[0], marks, self.spec)
            tables["fits"] = tables["fits"] | {"curve_shift": np.array([shift])}
        small = (sketches(marks),) if measurements.grouped and batch.fit.usable.any() else ()
        return replace(validated, tables=tables, pictures=tuple(drawn), sketches=small)


def _draw(marks: Marks, rows: Rows, found: Evidence, to_beat: float) -> list[Picture]:
    batch = marks.batch
    unexplained = np.clip(np.nan_to_num(1 - rows["r2"]), 0, 1)
    badness = 100 * (rows["status"] != "ok") + 10 * (found.rejection != "")
    badness = badness + batch.checks.warnings + unexplained
    members = np.flatnonzero(batch.fit.usable & (badness >= to_beat)).tolist()
    labels = batch.request.measurements.groups
    members = sorted(members, key=lambda i: (-badness[i], labels[batch.groups[i]]))
    return pictures(marks, np.array(members[:PICTURED]), badness) if members else []


def _worst(parts: Sequence[Assessment]) -> tuple[Picture, ...]:
    drawn = (picture for part in parts for picture in part.pictures)
    return tuple(sorted(drawn, key=lambda picture: (-picture.badness, picture.group))[:PICTURED])


def _badness_to_beat(parts: Sequence[Assessment]) -> float:
    worst = _worst(parts)
    return worst[-1].badness if len(worst) == PICTURED else -1


def merged(parts: Sequence[Assessment]) -> Assessment:
    """One fit's assessments of different groups, as one. It has the first one's equation."""
    names = dict.fromkeys(["fits", *(name for part in parts for name in part.tables)])
    tables = {name: join(p.tables[name] for p in parts if name in p.tables) for name in names}
    found = tuple(one for part in parts for one in part.evidence)
    small = tuple(one for part in parts for one in part.sketches)
    return replace(parts[0], tables=tables, evidence=found, pictures=_worst(parts), sketches=small)


def assessors(
    measurements: Measurements,
    spec: DatasetSpec,
    settings: Settings,
    fits: Sequence[str],
    linked: Linked | None = None,
) -> list[Assessor]:
    every = (
        linked[measurements.response]
        if linked
        else proposed_requests(measurements, fits_of(spec), settings)
    )
    scheme, ladder_of = scheme_of(every.values()), ladders([every[name] for name in fits])
    return [Assessor(every[name], spec, scheme, ladder_of.get(name)) for name in fits]


@np.errstate(all="ignore")
def assess(
    measurements: Measurements,
    spec: DatasetSpec,
    settings: Settings,
    fits: Sequence[str],
    shard: int = 0,
    shards: int = 1,
    progress: Callable[[int, int], None] | None = None,
    linked: Linked | None = None,
) -> list[Assessment]:
    """The named fits, on this shard's share of the groups. A fault becomes a failed row."""
    every = assessors(measurements, spec, settings, fits, linked)
    work = [list(assessor.parts())[shard::shards] for assessor in every]
    done, total, results = 0, sum(len(groups) for parts in work for groups in parts), []
    for assessor, parts in zip(every, work, strict=True):
        found = [assessor.nothing]
        for groups in parts:
            found += _contained(assessor, groups, _badness_to_beat(found))
            done += len(groups)
            if progress:
                progress(done, total)
        results.append(merged(found))
    return results


def _contained(assessor: Assessor, groups: Indices, to_beat: float) -> list[Assessment]:
    try:
        return assessor.assess(groups, True, to_beat)
    except (MemoryError, OSError):
        raise  # these may pass, so the job must fail and be tried again
    except Exception as error:
        logging.getLogger(__name__).exception("The fit '%s' broke down", assessor.request.name)
        message = f"The fit broke down ({error!r}). Try a simpler `model` or another `method`."
        return [assessor.refused(Refused(groups, message))]


def _worth_trying(request: Request, groups: Indices) -> Indices:
    """Nobody asked for a default fit, so it is left out where the points are too few for it."""
    degree, measurements = degree_of(request.spec.model), request.measurements
    if request.refusal:  # a smoother cannot take limits, nor the search very few points
        return groups[:0] if request.spec.model in (None, AUTO) else groups
    if (degree is None and request.spec.model) or (degree is not None and degree < 2):
        return groups
    points, places = (10, 10) if degree is None else (degree + 3, degree + 1)
    kept = [np.zeros(0, int)]
    enough = groups[np.asarray(measurements.sizes)[groups] >= points]
    for members, data in measurements.batches(enough) if len(enough) else ():
        x = np.take_along_axis(data.x[data.numeric[0]], data.order, axis=1)
        kept.append(members[np.count_nonzero(np.diff(x), axis=1) + 1 >= places])
    return np.sort(np.concatenate(kept))
