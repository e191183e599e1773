"""The values that a shape's parameters may take along one predictor, in whatever units it has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.proposal.shapes import KINDS, Shape
from regpipe.types import Array

_FAR = 3.0  # ranges from zero, beyond which `t` is counted from a round number among the points
_PER_DECADE = 3.5  # trial values
_FINE = 48
_MOST_ATOMS, _MOST_OF_THREE = 1500, 400  # of one shape, and of one with three parameters


@dataclass(frozen=True)
class Range:
    """Searched in a coordinate from 0 to 1. The value is `origin` + `sign` * a length."""

    low: float
    high: float
    log: bool
    trials: Array  # lengths
    vague: float  # a standard error, of the length or its logarithm, that leaves it undetermined
    origin: float = 0.0
    sign: float = 1.0

    @classmethod
    def of_sizes(cls, low: float, high: float, origin: float = 0, sign: float = 1) -> "Range":
        """With room beyond the trials, into which only a degenerate fit runs."""
        count = int(np.clip(_PER_DECADE * np.log10(high / low), 4, 24))
        return cls(low / 2, high * 30, True, np.geomspace(low, high, count), 0.8, origin, sign)

    @cached_property
    def span(self) -> float:
        return float(np.log(self.high / self.low)) if self.log else self.high - self.low

    @cached_property
    def grid(self) -> Array:
        return (np.log(self.trials / self.low) if self.log else self.trials - self.low) / self.span

    def at(self, z: Array) -> tuple[Array, Array | float]:
        """The value, and its derivative."""
        if not self.log:
            return self.low + self.span * z, self.span
        length = self.sign * self.low * np.exp(self.span * z)
        return self.origin + length, self.span * length


@dataclass(frozen=True)
class Axis:
    name: str
    x: Array  # (n,)
    shift: float  # t is x less this

    @classmethod
    def of(cls, name: str, x: Array) -> "Axis":
        span = np.ptp(x)
        step = 10 ** np.floor(np.log10(span) - 0.5)
        far = np.abs(x).min() > _FAR * span
        return cls(name, x, float(f"{np.floor(x.min() / step) * step:.15g}") if far else 0.0)

    def allows(self, shape: Shape) -> bool:
        enough = shape.text == "t" or self.places.size > len(shape.parameters) + 2
        return enough and (shape.variable != "x" or self.places[0] >= 0)

    @cached_property
    def places(self) -> Array:
        return np.unique(self.x)

    def input(self, shape: Shape) -> Array:
        return self.x - self.shift if self.shifts(shape) else self.x

    def shifts(self, shape: Shape) -> bool:
        """A shape with a position of its own needs no other origin."""
        placed = {"x0", "xc", "xs"} & set(shape.parameters)
        return shape.variable == "t" and not placed and self.shift != 0

    def ranges(self, shape: Shape) -> list[Range]:
        return [self._ranges[KINDS[name]] for name in shape.parameters]

    def grid(self, shape: Shape) -> Array:
        """Trial coordinates, (atoms, parameters)."""
        grids = [one.grid for one in self.ranges(shape)]
        if len(grids) == 1 and len(grids[0]) < _FINE:  # many such shapes look alike on a coarse one
            grids = [
                np.interp(np.linspace(0, 1, _FINE), np.linspace(0, 1, len(grids[0])), grids[0])
            ]
        most = _MOST_ATOMS if len(grids) < 3 or "omega" in shape.parameters else _MOST_OF_THREE
        while np.prod([len(grid) for grid in grids]) > most:
            longest = int(np.argmax([len(grid) for grid in grids]))
            grids[longest] = grids[longest][1::2]
        if not grids:
            return np.zeros((1, 0))
        return np.stack(np.meshgrid(*grids), axis=-1).reshape(-1, len(grids))

    @cached_property
    def _ranges(self) -> dict[str, Range]:
        places = self.places
        low, high, span = places[0], places[-1], np.ptp(places)
        small, usual = np.quantile(np.diff(places), [0.15, 0.5])
        small, sizes = max(small, usual / 30, span / 1e6), np.abs(places[places != 0])
        inner = np.quantile(places, np.linspace(0, 1, min(len(places), 44)))
        centres = np.r_[low - span / 8, inner, high + span / 8]
        widths = np.geomspace(max(small, span / 150), span / 2, 7)
        fastest = max(min(0.9 * np.pi / usual, 600 / span), 8 / span)
        turns = np.arange(4.5 / span, fastest, 1.3 / span)
        quickest = max(min(np.diff(places[:3]).min(), small), (sizes.max() - abs(self.shift)) / 1e5)
        return {
            "scale": Range.of_sizes(min(sizes.min(), span / 4) / 2, 10 * sizes.max()),
            "time": Range.of_sizes(0.7 * quickest, 3 * span),
            "ceiling": Range.of_sizes(sizes.max() / 300, 2 * sizes.max(), sizes.max()),
            "finesse": Range.of_sizes(1, 100),
            "above": Range.of_sizes(span / 100, 2 * span, high),
            "below": Range.of_sizes(span / 100, 2 * span, low, -1),
            "width": Range(min(0.4 * small, widths[0] / 2), 5 * span, True, widths, 0.7),
            "position": Range(low - span / 4, high + span / 4, False, centres, span / 3),
            "steepness": Range(0.15, 40, True, np.geomspace(0.4, 8, 6), 0.6),
            "exponent": Range(-15, 15, False, np.r_[-12, -6, np.arange(-3.1, 4, 0.5), 6], 2),
            "asymmetry": Range(-30, 30, False, np.array([-3, -1, 0.5, 1.5, 4]), 5),
            "frequency": Range(4 / span, 1.05 * fastest, False, turns, 1 / span),
            "phase": Range(-30, 30, False, np.pi * np.array([-0.25, 0, 0.25, 0.5]), 1.5),
        }
