"""The rows that compare and pool the groups of one fit, from those of `FitRows.estimates`."""

from collections.abc import Mapping
from dataclasses import fields, replace

import numpy as np

from regpipe.inference.contrasts import Contrast
from regpipe.inference.estimates import Estimates
from regpipe.inference.population import population
from regpipe.rows import NO_GROUP, NUMBER, join, spread
from regpipe.types import Indices, Measurements, Rows


def contrast_rows(rows: Rows, measurements: Measurements, confidence: float) -> Rows:
    if not (measurements.reference and len(rows[NUMBER])):
        return join([])
    found, others = (
        _estimates(rows),
        rows[NUMBER] != measurements.groups.index(measurements.reference),
    )
    reference = found.take(np.array([others.argmin()]))
    if others.all():  # its fit failed
        unknown = np.full_like(reference.value, np.nan)
        reference = replace(reference, value=unknown, error=unknown)
    contrast = Contrast(found.take(others), reference, bool(rows["pooled"][0]), confidence)
    columns = contrast.columns() | {"reference": measurements.reference}
    return _named(rows, rows[NUMBER][others], columns)


def population_rows(rows: Rows, confidence: float, left_out: Indices | None = None) -> Rows:
    if not len(rows[NUMBER]):
        return join([])
    found = _estimates(rows)
    if left_out is not None:
        odd = np.isin(rows[NUMBER], left_out)[:, None]
        found = replace(found, error=np.where(odd, np.nan, found.error))
    columns = population(found, bool(rows["pooled"][0]), confidence)
    return _named(rows, np.array([NO_GROUP]), columns)


def _estimates(rows: Rows) -> Estimates:
    return Estimates(**{field.name: rows[field.name] for field in fields(Estimates)})


def _named(rows: Rows, groups: Indices, columns: Mapping[str, object]) -> Rows:
    names = rows["parameter"][:1]
    return spread(groups, {"fit": rows["fit"][0], "parameter": names, **columns}, names.size)
