"""What any picture of a batch of fits shows, each worked out once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.objective.likelihoods.stated import bars_at
from regpipe.tables.fit_rows import FitRows
from regpipe.tables.grids import Layout, grids, layout
from regpipe.types import Array, Columns, Flags, Indices

_PLACES = 301  # along a curve
_FEWEST_PLACES, _ALL_PLACES = 41, 1_000_000  # of one group's curve, and of all groups' together


@dataclass(frozen=True)
class Marks:
    batch: FitRows

    @cached_property
    def layout(self) -> Layout:
        return layout(self.batch.request.measurements)

    @property
    def axis(self) -> str:
        """The predictor that curves run along, if there is one."""
        return self.layout[0] or ""

    @cached_property
    def places(self) -> dict[str, Columns]:
        data, measurements, size = self.batch.fit.data, self.batch.request.measurements, _PLACES
        if measurements.grouped:
            size = min(size, max(101, 2 * data.n), _ALL_PLACES // len(measurements.groups))
        return grids(data, max(size, _FEWEST_PLACES), self.layout, measurements.log_axes)

    @cached_property
    def bands(self) -> dict[str, tuple[Array, ...]]:
        """By level: x, the curve, and its confidence and prediction limits."""
        return {level: (x[self.axis], *self.batch.predictor(x)) for level, x in self.places.items()}

    @cached_property
    def flagged(self) -> Flags:
        flagged = np.zeros(self.batch.fit.data.y.shape, bool)
        for finding in self.batch.checks.findings:
            if finding.points is not None:
                flagged |= finding.points & finding.raised[:, None]
        return flagged

    def residuals(self, rows: Indices | slice = slice(None)) -> Array:
        """In standard deviations."""
        fit = self.batch.fit
        return fit.residuals[:, rows] / np.where(fit.scale > 0, fit.scale, np.inf)[:, None]

    @cached_property
    def bars(self) -> Array | None:
        """The error bars that were given, and not those that were fitted."""
        fit = self.batch.fit
        fitted = fit.task.growth is not None or fit.data.stated.noise == "proportional"
        return None if fitted else bars_at(fit.data, fit.fitted)
