"""Putting together the assessments of all fits and shards."""

from collections.abc import Sequence

import numpy as np

from regpipe.config.fits import fits_of
from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec
from regpipe.diagnostics.correlation import Caveats, correlations
from regpipe.models.terms import degree_of
from regpipe.results import TABLES, Assessment, Conclusion
from regpipe.rows import NUMBER, column_of, join, pick
from regpipe.selection.choice import judge
from regpipe.selection.validation import FOLDS, MANY, Scheme
from regpipe.tables.across import contrast_rows, population_rows
from regpipe.tables.assess import merged
from regpipe.tables.frames import table
from regpipe.tables.sketches import points_alone
from regpipe.tables.suitability import rejected
from regpipe.types import Measurements, Rows


@np.errstate(all="ignore")
def conclude(
    measurements: Measurements,
    spec: DatasetSpec,
    assessments: Sequence[Assessment],
    confidence: float = 0.95,
) -> Conclusion:
    specs = fits_of(spec)
    joint = any(fit.joint for fit in specs.values())
    every = {
        response: [
            merged([part for part in assessments if (part.response, part.fit) == (response, name)])
            for name in specs
        ]
        for response in (spec.responses if joint else [measurements.response])
    }
    whole = every[measurements.response]
    rows = {
        name: join(one.tables[name] for one in whole if name in one.tables)
        for name in TABLES
        if name != "fits"
    }
    rows["fits"], about_choice = judge(whole, spec, len(measurements.groups), every)
    rows["findings"] = join([rows["findings"], about_choice])
    rows["correlations"] = correlations(measurements, _caveats(rows["fits"], spec, measurements))
    rows |= _across_groups(whole, rows["fits"], about_choice, measurements, confidence)
    tried = [one for one in whole if len(one.tables["fits"][NUMBER])]
    failed = rows["fits"][NUMBER][rows["fits"]["status"] == "failed"]
    return Conclusion(
        dataset=measurements.dataset,
        response=measurements.response,
        tables={name: table(name, rows[name], measurements) for name in TABLES},
        equations={one.fit: one.equation for one in tried},
        pictures={one.fit: one.pictures for one in tried},
        sketches={one.fit: one.sketches for one in tried},
        unfitted=tuple(points_alone(measurements, np.unique(failed))),
        validation=_validation(measurements, spec, whole),
    )


def _across_groups(
    fits: Sequence[Assessment],
    verdicts: Rows,
    findings: Rows,
    measurements: Measurements,
    confidence: float,
) -> dict[str, Rows]:
    odd = pick(findings, column_of(findings, "check") == "odd_group")
    lost = pick(verdicts, rejected(verdicts)) if len(verdicts[NUMBER]) else verdicts
    contrasts, means = [], []
    for one in fits:
        found = one.tables.get("estimates", join([]))
        unsuited = np.concatenate([r[NUMBER][column_of(r, "fit") == one.fit] for r in (odd, lost)])
        contrasts.append(contrast_rows(found, measurements, confidence))
        means.append(population_rows(found, confidence, unsuited))
    return {"contrasts": join(contrasts), "population": join(means)}


def _caveats(fits: Rows, spec: DatasetSpec, measurements: Measurements) -> Caveats:
    """What each group's selected fit says against the tests of its correlations."""
    groups, specs = len(measurements.groups), fits_of(spec)
    dependent, unrelated = np.full(groups, spec.correlated), np.zeros(groups, bool)
    for name, fit in specs.items() if len(fits[NUMBER]) else ():
        chosen = fits[NUMBER][fits["selected"] & (fits["fit"] == name)]
        dependent[chosen] |= METHODS[fit.method].correlated
        unrelated[chosen] = degree_of(fit.model) == 0
    return Caveats(dependent, unrelated)


def _validation(measurements: Measurements, spec: DatasetSpec, fits: Sequence[Assessment]) -> str:
    scheme = next((Scheme[one.scheme] for one in fits if one.scheme), Scheme.INTERLEAVED)
    how = scheme.value
    if scheme is not Scheme.LEAVE_ONE_OUT and max(measurements.sizes) > MANY:
        how = "holding out a tenth of the points"
    elif max(measurements.sizes) <= FOLDS and scheme is not Scheme.SAMPLES:
        how = Scheme.LEAVE_ONE_OUT.value
    if scheme is not Scheme.SAMPLES and _has_replicates(measurements):
        how += ", with the replicates at one point held out together"
    if spec.generate is not None:
        return f"Each fit was tested on fresh draws of the truth, and by {how}."
    if measurements.fresh is not None:
        return f"Each fit was tested on a second, fresh measurement, and by {how}."
    return f"No fresh measurement was given, so each fit was tested instead by {how}."


def _has_replicates(measurements: Measurements) -> bool:
    batches = measurements.batches(np.flatnonzero(measurements.sizes))
    return any(data.places is not None for _, data in batches)
