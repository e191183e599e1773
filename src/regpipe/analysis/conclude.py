"""Putting together the assessments of all fits and shards."""

from collections.abc import Sequence

import numpy as np

from regpipe.analysis.assess import worst_first
from regpipe.analysis.correlation import correlations
from regpipe.analysis.rows import join
from regpipe.analysis.standing import scheme_of
from regpipe.analysis.tables import table
from regpipe.analysis.validation import FOLDS, MANY, Scheme
from regpipe.analysis.verdicts import Candidate, Contest
from regpipe.config.fits import fits_of
from regpipe.config.schema import DatasetSpec, FitSpec
from regpipe.results import TABLES, Assessment, Conclusion
from regpipe.types import Measurements, Rows


@np.errstate(all="ignore")
def conclude(
    measurements: Measurements, spec: DatasetSpec, assessments: Sequence[Assessment]
) -> Conclusion:
    specs = fits_of(spec)
    own = [part for part in assessments if part.response == measurements.response]
    by_fit = {name: [part for part in own if part.fit == name] for name in specs}
    candidates = {name: _candidate(specs[name], parts) for name, parts in by_fit.items()}
    rows = {
        name: join(_rows(parts, name) for parts in by_fit.values())
        for name in TABLES
        if name != "fits"
    }
    rows["fits"], about_choice = Contest(candidates, len(measurements.groups)).judge()
    rows["findings"] = join([rows["findings"], about_choice])
    rows["correlations"] = correlations(measurements)
    tried = {name: parts for name, parts in by_fit.items() if len(candidates[name].losses)}
    return Conclusion(
        dataset=measurements.dataset,
        response=measurements.response,
        tables={name: table(name, rows[name], measurements) for name in TABLES},
        equations={name: parts[0].equation for name, parts in tried.items()},
        pictures={
            name: tuple(worst_first([picture for part in parts for picture in part.pictures]))
            for name, parts in tried.items()
        },
        validation=_validation(measurements, spec),
    )


def _rows(parts: Sequence[Assessment], name: str) -> Rows:
    return join(part.tables[name] for part in parts if name in part.tables)


def _candidate(spec: FitSpec, parts: Sequence[Assessment]) -> Candidate:
    rows = [part.tables["fits"] for part in parts]
    return Candidate.of(spec, rows, [part.held_out for part in parts])


def _validation(measurements: Measurements, spec: DatasetSpec) -> str:
    scheme = scheme_of(measurements, spec)
    how = scheme.value
    if scheme is not Scheme.LEAVE_ONE_OUT and max(measurements.sizes) > MANY:
        how = "holding out a tenth of the points"
    elif max(measurements.sizes) <= FOLDS:
        how = Scheme.LEAVE_ONE_OUT.value
    if spec.generate is not None:
        return f"Each fit was tested on fresh draws of the truth, and by {how}."
    if measurements.fresh is not None:
        return f"Each fit was tested on a second, fresh measurement, and by {how}."
    return f"No fresh measurement was given, so each fit was tested instead by {how}."
