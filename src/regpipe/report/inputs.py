"""What the report is made from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regpipe.figures.view import Figure, View
from regpipe.results import Conclusion
from regpipe.types import Measurements


@dataclass(frozen=True)
class ResponseSection:
    conclusion: Conclusion
    figures: tuple[Figure, ...]
    summary: Measurements  # from `summarise`

    @cached_property
    def view(self) -> View:
        return View(self.conclusion.tables)


@dataclass(frozen=True)
class Section:
    """One dataset. `refusal` says why it, or some of its responses, could not be analysed."""

    dataset: str
    refusal: str
    responses: tuple[ResponseSection, ...]


def summarise(measurements: Measurements) -> Measurements:
    """With only the two ends of each column, so that the report never loads the rows.

    `sizes` still counts them all. Of a covariance, one cell is kept to show that there is one.
    """
    rows = measurements.rows
    ends = rows.map(lambda column: np.array([[column.min(), column.max()]])) if rows.n else rows
    corner = None if rows.covariance is None else rows.covariance[:1, :1].copy()
    return replace(
        measurements,
        rows=replace(ends, covariance=corner),
        fresh=None,
        predict_at={},
        unknowns=None,
    )
