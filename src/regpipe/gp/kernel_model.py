"""The covariances that a kernel offers for one member's points, by their parameters.

`theta` holds the log of each length, as a share of its predictor's range, and then:

- if the scatter sets the scale, the log of the ratio of correlated to white variance, provided
  that there is white noise (a nugget, or relative error bars);
- if the error bars are absolute, the logs of the correlated variance and of any nugget's.

An infinite entry switches a part off.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regpipe.gp.correlated import KernelCovariance, factorise, is_markov, jitter
from regpipe.gp.process import Process, White
from regpipe.types import Array, Indices

LONGEST = 100.0  # in ranges; by then only the kernel's shape at zero is seen
MOST_LENGTHS = 4  # more predictors than this share one length


@dataclass(frozen=True)
class KernelModel:
    kernel: str
    points: Array  # (d, n), sorted, each predictor from 0 to 1
    noise_shape: Array  # variances (n,) or a covariance (n, n), with a mean variance of 1
    known_scale: bool  # `noise_shape` is the white noise as it stands
    nugget: bool  # a white variance is fitted

    @property
    def n(self) -> int:
        return self.points.shape[1]

    @property
    def lengths(self) -> int:
        """How many entries of `theta` are lengths."""
        return len(self.points) if len(self.points) <= MOST_LENGTHS else 1

    @property
    def markov(self) -> bool:
        return is_markov(self.kernel, self.points, self.noise_shape)

    @cached_property
    def spacing(self) -> float:
        """The first decile of the gaps between distinct neighbours. In several predictors, a
        quarter of the spacing of a grid stands in for it.
        """
        if len(self.points) > 1:
            return 0.25 * self.n ** (-1 / len(self.points))
        gaps = np.diff(self.points[0])
        gaps = gaps[gaps > 1e-12]  # ties, up to rounding
        gaps = gaps[:: 1 + len(gaps) // 2048]  # a sample is enough for a decile
        return float(np.partition(gaps, len(gaps) // 10)[len(gaps) // 10])

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """Bounds on `theta`, so wide that at each the part is as good as switched off."""
        low, high = [self.spacing * 1e-3] * self.lengths, [LONGEST] * self.lengths
        # The white share stays ten times above the jitter, and above the rounding of 1.
        ratio = min(1e-1 / jitter(self.kernel, self.points, self.noise_shape), 1e16)
        variances = self.known_scale + self.nugget
        low += [1e-9] * variances
        high += [1e30 if self.known_scale else ratio] * variances
        return np.log(low), np.log(high)

    def variances(self, theta: Array) -> tuple[float, float]:
        """The correlated variance and the fitted white one, up to any scale that is estimated."""
        rest = np.exp(theta[self.lengths :])
        if self.known_scale:
            return rest[0], rest[1] if self.nugget else 0.0
        if self.nugget and np.isfinite(rest[0]):
            return rest[0] / (1 + rest[0]), 1 / (1 + rest[0])
        return 1.0, 0.0

    def scaled(self, points: Array, theta: Array) -> Array:
        return points * np.exp(-theta[: self.lengths, None])

    def process(self, theta: Array) -> tuple[Process, float]:
        """The factored covariance, and the variance that multiplies it."""
        signal, white = self.variances(theta)
        if signal == 0:
            return White(self._white(white, 1.0)), 1.0
        points = self.scaled(self.points, theta)
        return factorise(self.kernel, points, self._white(white, signal)), signal

    def covariance(self, theta: Array, unit: float, order: Indices) -> KernelCovariance:
        process, variance = self.process(theta)
        signal, white = self.variances(theta)
        matrix = self._white(white, variance)
        diagonal = (matrix if matrix.ndim == 1 else matrix.diagonal()) + (signal > 0)
        return KernelCovariance(process, unit * np.sqrt(variance), order, diagonal)

    def thinned(self, most: int) -> tuple["KernelModel", Indices]:
        """At most this many points, in clusters within clusters, so that every lag is kept:
        the rows whose numbers have zeros at a few evenly spread binary digits.
        """
        digits = (self.n - 1).bit_length()
        rows = np.arange(self.n)
        for count in range(max((self.n // most).bit_length() - 1, 0), digits):
            if len(rows) <= most:
                break
            places = np.floor(1 + (np.arange(count) + 0.5) * (digits - 3) / max(count, 1))
            rows = np.flatnonzero(np.arange(self.n) & sum({1 << int(k) for k in places}) == 0)
        shape = self.noise_shape
        shape = shape[rows] if shape.ndim == 1 else shape[np.ix_(rows, rows)]
        return replace(self, points=self.points[:, rows], noise_shape=shape), rows

    def _white(self, fitted: float, per: float) -> Array:
        if not self.known_scale:
            return self.noise_shape * (fitted / per)
        added = fitted if self.noise_shape.ndim == 1 else fitted * np.eye(self.n)
        return (self.noise_shape + added) / per
