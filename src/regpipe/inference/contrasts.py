"""Each group's values against the reference group's.

One test gives the p-value and both intervals, so that they agree: that of value - ratio * reference
against zero. Each estimate brings the error of that side of its own interval which the test looks
to (MOVER, of Zou and Donner). For symmetric intervals this is Welch's test, and Fieller's limits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.distributions import critical, two_sided
from regpipe.inference.estimates import Estimates
from regpipe.types import Array, Flags

_HALVINGS = 44
_NODES = 4097  # of the table of critical values, which are then right to seven digits
_ENDLESS = 1e50  # times Wald's distance: an infinite limit, which can yet be multiplied by zero


@dataclass(frozen=True)
class Contrast:
    """Arrays are (groups, m)."""

    group: Estimates
    reference: Estimates  # of one group
    pooled: bool  # both have their errors from one scale
    confidence: float

    def columns(self) -> dict[str, Array]:
        difference = self.group.value - self.reference.value
        (below, dof_below), (above, dof_above) = (self._error(1.0, side) for side in (-1, 1))
        error, dof = np.where(difference > 0, [below, dof_below], [above, dof_above])
        p_value = two_sided(np.where((difference == 0) & (error == 0), 0, difference / error), dof)
        ratio = self.group.value / self.reference.value
        ratio_lower, ratio_upper = self._ratio_limits(ratio, p_value)
        return {
            "difference": difference,
            "lower": difference - self._margin(below, dof_below),
            "upper": difference + self._margin(above, dof_above),
            "ratio": ratio,
            "ratio_lower": ratio_lower,
            "ratio_upper": ratio_upper,
            "p_value": p_value,
            "p_adjusted": holm(p_value),
        }

    def _margin(self, error: Array, dof: Array) -> Array:
        distance = error * critical(dof.ravel(), self.confidence).reshape(dof.shape)
        return np.where(error > _ENDLESS**0.5 * self._unit, np.inf, distance)

    @cached_property
    def _unit(self) -> Array:
        """In which errors can be squared, whatever their size."""
        larger = np.maximum(self.group.error, self.reference.error)
        return np.where(larger == 0, 1.0, larger)

    @cached_property
    def _correlations(self) -> tuple[Array, Array, Array]:
        one, other = self.group, self.reference
        return one.correlation(one), one.correlation(other), other.correlation(other)

    def _error(self, ratio: Array | float, side: Array | int) -> tuple[Array, Array]:
        """Of value - ratio * reference, towards one side; and its degrees of freedom."""
        one, other, (first, both, second) = self.group, self.reference, self._correlations
        a, b = one.error / self._unit, -ratio * other.error / self._unit
        own_a = np.maximum(1 - first, 0) * (a * _stretch(one, side)) ** 2
        own_b = np.maximum(1 - second, 0) * (b * _stretch(other, side * b)) ** 2
        common: Array | float = 0.0
        if one.loadings.shape[2]:
            # What is common may move both estimates the same way, whichever side is looked to.
            a, b = (
                a * _stretch(one, side * (a * first + b * both)),
                b * _stretch(other, side * (a * both + b * second)),
            )
            common = a**2 * first + 2 * a * b * both + b**2 * second
        variance = np.maximum(own_a + own_b + common, 0)
        dof = np.minimum(one.dof, other.dof)
        if not self.pooled:
            doubt = (own_a / variance) ** 2 / one.dof + (own_b / variance) ** 2 / other.dof
            dof = np.fmax(1 / doubt, dof)
        error = np.sqrt(variance) * self._unit
        return np.where(np.isinf(self._unit), np.inf, error), dof

    def _ratio_limits(self, ratio: Array, p_value: Array) -> Array:
        """There are none if the reference's own interval reaches zero."""
        other = self.reference
        distance = self._critical(other.dof) * other.error * _stretch(other, -other.value)
        bounded = (np.abs(other.value) * (1 - 1e-6) > distance) & np.isfinite(self.group.error)
        width = np.hypot(self.group.error, ratio * other.error) / np.abs(other.value)
        same = p_value >= 1 - self.confidence
        limits = np.stack([self._limit(ratio, side * width, same) for side in (-1, 1)])
        limits = np.where(bounded, limits, np.array([-np.inf, np.inf])[:, None, None])
        return np.where(np.isnan(p_value), np.nan, limits)

    def _limit(self, ratio: Array, step: Array, same: Flags) -> Array:
        """By bisection of u from 0 to 1, where the limit is ratio + step * u / (1 - u)."""
        side = np.sign(step * self.reference.value)
        # The test of a ratio of 1 is that of the difference, and so its outcome is known.
        steps = (1 - ratio) / step
        at_one = np.where(steps > 0, 1 / (1 + 1 / steps), np.nan)
        low = np.where(same, np.fmax(at_one, 0), 0.0)
        high = np.where(same, 1.0, np.fmin(at_one, 1))
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            shift = step * middle / (1 - middle)
            error, dof = self._error(ratio + shift, side)
            inside = np.abs(shift * self.reference.value) <= self._critical(dof) * error
            low, high = np.where(inside, middle, low), np.where(inside, high, middle)
        return np.where(step == 0, ratio, ratio + step * high / (1 - high))

    @cached_property
    def _critical(self) -> Callable[[Array], Array]:
        """Interpolated, since Student's quantile is too slow for the inside of a bisection."""
        fewest = np.fmin.reduce(np.fmin(self.group.dof, self.reference.dof), None, initial=30)
        nodes = np.linspace(0, 1 / max(fewest, 0.5), _NODES)
        logs = np.log(critical(1 / nodes, self.confidence))
        return lambda dof: np.exp(np.interp(1 / dof, nodes, logs))


def _stretch(estimates: Estimates, side: Array | int) -> Array:
    return np.minimum(np.where(side > 0, estimates.above, estimates.below), _ENDLESS)


def holm(p_values: Array) -> Array:
    """Adjusted down each column, for as many tests as it has numbers."""
    order = np.argsort(p_values, axis=0)
    left = np.isfinite(p_values).sum(axis=0) - np.arange(len(p_values))[:, None]
    stepped = np.maximum.accumulate(left * np.take_along_axis(p_values, order, axis=0), axis=0)
    adjusted = np.empty_like(p_values)
    np.put_along_axis(adjusted, order, np.minimum(stepped, 1), axis=0)
    return adjusted
