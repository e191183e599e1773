"""Pictures of many groups, small enough for a page to hold them all."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from regpipe.types import Array, Flags, Indices

Steps = NDArray[np.int16]

# A place is a whole number of steps along its axis. report/templates/sketch.js reads the same.
STEPS = 1000
CONTROL = -110  # a zero, set off to the left of a logarithmic axis
MISSING = -9999
# `below` and `above` are the lengths of an error bar.
POINTS = ("x", "y", "below", "above", "residual", "series", "limit", "flagged")
CURVES = ("x", "estimate", "lower", "upper", "prediction_lower", "prediction_upper")


@dataclass(frozen=True)
class Sketches:
    """One fit to a batch of groups, each with n points and k curves of m places."""

    groups: Indices
    ends: Array  # (groups, 3, 2): of the axes of x, y and the residuals, or their logarithms
    log: tuple[bool, bool]  # of x and y
    along: str  # the predictor; empty where the points stand at their fitted values
    credible: bool  # the bands are a posterior's
    levels: tuple[str, ...]  # (k,)
    points: Steps  # (POINTS, groups, n), in order of x
    curves: Steps  # (CURVES, groups, k, m)

    def take(self, members: Indices | Flags) -> "Sketches":
        return replace(
            self,
            groups=self.groups[members],
            ends=self.ends[members],
            points=self.points[:, members],
            curves=self.curves[:, members],
        )

    def thinned(self, most: int) -> "Sketches":
        """With at most so many points: the flagged ones, and an even sample of the rest."""
        if (n := self.points.shape[2]) <= most:
            return self
        # Multiples of the golden ratio spread evenly, however many of them are taken.
        rank = np.arange(n) * 0.618034 % 1 - self.points[POINTS.index("flagged")]
        kept = np.sort(np.argpartition(rank, most, axis=1)[:, :most], axis=1)
        return replace(self, points=np.take_along_axis(self.points, kept[None], axis=2))
