"""Fitting and validating: all that can be said of a fit before it meets its rivals."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from regpipe.analysis import fresh
from regpipe.analysis.fitting import Job, Refused, fit_groups
from regpipe.analysis.ladder import Ladder, ladders
from regpipe.analysis.outcome import Outcome, refused_statistics
from regpipe.analysis.pictures import in_full, pictures
from regpipe.analysis.rows import column_of, join
from regpipe.analysis.standing import scheme_of, standing
from regpipe.analysis.validation import Scheme
from regpipe.analysis.verdicts import Candidate
from regpipe.batches import blocks
from regpipe.config.fits import fits_of, uses_default_fits
from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec, Settings
from regpipe.models.equation import equation
from regpipe.models.terms import degree_of
from regpipe.results import Assessment, Picture
from regpipe.types import Array, Indices, Measurements, Rows

PICTURED = 12  # groups


@dataclass
class Tally:
    """The results of one fit, as they come in batch by batch."""

    job: Job
    spec: DatasetSpec
    scheme: Scheme
    ladder: Ladder | None = None
    tables: dict[str, list[Rows]] = field(default_factory=dict)
    losses: list[Array] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)

    def fit(self, groups: Indices, with_details: bool) -> None:
        if uses_default_fits(self.spec):
            groups = _worth_trying(self.job, groups)
        r_factor = leverage = None
        if self.ladder and self.job.definition:
            size = len(self.job.definition.parameters)
            r_factor, leverage = self.ladder.r_factor(size), self.ladder.leverage(size)
        for batch in fit_groups(self.job, groups, r_factor):
            if isinstance(batch, Refused):
                self.refuse(batch)
                continue
            outcome = Outcome(self.job, batch, leverage)
            rows, losses = self._validate(outcome)
            if with_details:
                rows |= self._detail(outcome, rows)
            self._add("fits", rows)
            self.losses.append(losses)

    def refuse(self, refused: Refused) -> None:
        self._add("fits", refused_statistics(self.job, refused))
        self.losses.append(np.zeros((len(refused.groups), 2, 0)))

    def _add(self, table: str, rows: Rows) -> None:
        self.tables.setdefault(table, []).append(rows)

    def _validate(self, outcome: Outcome) -> tuple[Rows, Array]:
        own = standing(outcome, self.scheme)
        rows = outcome.statistic_rows() | own.rows
        # Warnings only choose between equally simple fits, which a bare ladder never has.
        if self.spec.fits:
            rows["warnings"] = outcome.warnings
        if self.spec.generate is not None:
            rows |= fresh.against_draws(outcome, self.spec)
        elif self.job.measurements.fresh is not None:
            columns, finding = fresh.against_file(outcome, self.job.measurements.fresh)
            rows |= columns
            self._add("findings", outcome.named(finding.rows(outcome.groups)))
        for name in ("fresh_rmse", "gap_error"):
            rows[name] = np.where(outcome.usable, column_of(rows, name), np.nan)
        return rows, own.losses

    def _detail(self, outcome: Outcome, rows: Rows) -> Rows:
        measurements = self.job.measurements
        self._add("coefficients", outcome.coefficient_rows())
        self._add("findings", outcome.finding_rows())
        if measurements.predict_at:
            self._add("predictions", outcome.prediction_rows(measurements.predict_at))
        if self.spec.invert:
            self._add("inverse", outcome.inverse_rows(self.spec.invert))
        drawn = self._draw(outcome, rows)
        if measurements.grouped or not drawn:
            self.pictures = worst_first([*self.pictures, *drawn])
            return {}
        picture, shift = in_full(drawn[0], outcome, self.spec)
        self.pictures = [picture]
        return {"curve_shift": np.array([shift])}

    def _draw(self, outcome: Outcome, rows: Rows) -> list[Picture]:
        unexplained = np.clip(np.nan_to_num(1 - rows["r2"]), 0, 1)
        badness = 100 * (rows["status"] != "ok") + 10 * (rows["rejection"] != "")
        badness = badness + outcome.warnings + unexplained
        to_beat = self.pictures[-1].badness if len(self.pictures) == PICTURED else -1
        members = np.flatnonzero(outcome.usable & (badness >= to_beat)).tolist()
        labels = self.job.measurements.groups
        members = sorted(members, key=lambda i: (-badness[i], labels[outcome.groups[i]]))
        return pictures(outcome, np.array(members[:PICTURED]), badness) if members else []

    def candidate(self) -> Candidate:
        return Candidate.of(self.job.spec, self.tables.get("fits", []), self.losses)

    def assessment(self) -> Assessment:
        job, candidate = self.job, self.candidate()
        tables = {name: join(parts) for name, parts in self.tables.items() if name != "fits"}
        return Assessment(
            response=job.measurements.response,
            fit=job.name,
            tables=tables | {"fits": candidate.rows},
            held_out=candidate.losses,
            equation=equation(job.definition) if job.definition else "",
            pictures=tuple(self.pictures),
        )


def worst_first(drawn: Sequence[Picture]) -> list[Picture]:
    return sorted(drawn, key=lambda picture: (-picture.badness, picture.group))[:PICTURED]


def tallies(
    measurements: Measurements, spec: DatasetSpec, settings: Settings, fits: Sequence[str]
) -> list[Tally]:
    specs, scheme = fits_of(spec), scheme_of(measurements, spec)
    jobs = [Job.of(name, measurements, specs[name], settings) for name in fits]
    ladder_of = ladders(jobs)
    return [Tally(job, spec, scheme, ladder_of.get(job.name)) for job in jobs]


@np.errstate(all="ignore")
def assess(
    measurements: Measurements,
    spec: DatasetSpec,
    settings: Settings,
    fits: Sequence[str],
    shard: int = 0,
    shards: int = 1,
    progress: Callable[[int, int], None] | None = None,
) -> list[Assessment]:
    """The named fits, on this shard's share of the groups. A fault becomes a failed row."""
    results = tallies(measurements, spec, settings, fits)
    work = [(tally, part) for tally in results for part in list(parts(tally.job))[shard::shards]]
    done, total = 0, sum(len(groups) for _, groups in work)
    for tally, groups in work:
        before = {name: list(parts) for name, parts in tally.tables.items()}, list(tally.losses)
        try:
            tally.fit(groups, with_details=True)
        except (MemoryError, OSError):
            raise  # these may pass, so the job must fail and be tried again
        except Exception as error:
            logging.getLogger(__name__).exception("The fit '%s' broke down", tally.job.name)
            tally.tables, tally.losses = before
            message = f"The fit broke down ({error!r}). Try a simpler `model` or another `method`."
            tally.refuse(Refused(groups, message))
        done += len(groups)
        if progress:
            progress(done, total)
    return [tally.assessment() for tally in results]


def parts(job: Job) -> Iterator[Indices]:
    """The groups in the blocks that are fitted together. They depend on the data alone."""
    sizes = np.asarray(job.measurements.sizes)
    by_size = np.argsort(sizes, kind="stable")
    most = 25 if METHODS[job.spec.method].slow or job.spec.intervals == "bootstrap" else 1000
    size = len(sizes) if job.spec.shared else int(np.clip(200_000 // max(sizes.mean(), 1), 1, most))
    return (np.sort(by_size[block]) for block in blocks(len(sizes), size))


def _worth_trying(job: Job, groups: Indices) -> Indices:
    """Nobody asked for a default fit, so it is left out where the points are too few for it."""
    degree = degree_of(job.spec.model)
    if (degree is None and job.spec.model) or (degree is not None and degree < 2):
        return groups
    points, places = (10, 6) if degree is None else (degree + 3, degree + 1)
    kept = [np.zeros(0, int)]
    enough = groups[np.asarray(job.measurements.sizes)[groups] >= points]
    for members, data in job.measurements.batches(enough) if len(enough) else ():
        x = np.take_along_axis(data.x[data.numeric[0]], data.order, axis=1)
        kept.append(members[np.count_nonzero(np.diff(x), axis=1) + 1 >= places])
    return np.sort(np.concatenate(kept))
