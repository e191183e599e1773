"""Kernel regression of one member's points, from the data's units and back."""

import numpy as np

from regpipe.smoothers.distance import WIDEST, learn_transform, learned_parameters
from regpipe.smoothers.kernel import KernelRegression, Sample
from regpipe.types import Array

PROBES = 31  # random vectors for Hutchinson's estimate of a trace; with y they make 32 columns


class KernelFit:
    """One member's fit: a trend, plus a regression in standard units of what that leaves."""

    def __init__(self, x: Array, y: Array, weight: Array, known_scale: bool, planes: bool) -> None:
        order = np.lexsort([weight, y, *x.T])  # so that the order of the rows cannot matter
        x, y, weight = x[order], y[order], weight[order]
        self.centre, self.spread = x.mean(axis=0), x.std(axis=0)
        self.spread[np.ptp(x, axis=0) == 0] = np.inf
        typical = np.exp(np.log(weight).mean())
        raw = Sample(self.standard(x), y - y[0], weight / typical, planes)
        self.trend = raw.projector @ raw.y  # the coefficients of the sample's design
        rest = raw.y - raw.design(raw.x) @ self.trend
        self.trend[0] += y[0]
        # What is left of an exact plane is rounding, which is not to be magnified and fitted.
        self.scale = max(np.sqrt(np.mean(raw.weight * rest**2)), 1e-6 * y.std()) or typical**-0.5
        self.sample = Sample(raw.x, rest / self.scale, raw.weight, planes)
        self.transform = learn_transform(self.sample)
        self.regression = KernelRegression(self.sample, self.transform)
        n, learned = len(y), learned_parameters(self.transform, planes)
        self.residuals, trace, biased, noise = _noise_estimates(self.regression, learned)
        self.noise = 1 / (typical * self.scale**2) if known_scale else min(noise, biased)
        self.unit_noise = self.noise * self.scale**2 * typical  # in the data's units, at weight one
        self.excess = max(biased - self.noise, 0) * (1 - trace / n)  # the mean squared bias
        self.complexity = min(trace + learned * (1 - trace / n), n - 1e-3)

    @property
    def bandwidths(self) -> Array:
        """The kernel's standard deviation along each predictor, the others held still."""
        return self.spread / np.maximum(np.linalg.norm(self.transform, axis=0), 1 / WIDEST)

    def standard(self, x: Array) -> Array:
        return (x - self.centre) / self.spread

    def models(self, x: Array) -> Array:
        """The local model at each x: the coefficients of the sample's design, in units of y."""
        return self.trend + self.scale * self.regression.models(self.standard(x))

    def values(self, x: Array) -> Array:
        return np.vecdot(self.sample.design(self.standard(x)), self.models(x))

    def variance(self, x: Array) -> Array:
        sample, result = self.sample, np.empty(len(x))
        signal = np.mean((sample.y - self.residuals) ** 2)
        for block, rows, support in self.regression.influence(self.standard(x)):
            variance = self.noise * ((rows * rows) @ (1 / sample.weight))
            # Smoothing the residuals shows the bias at a peak, and elsewhere it is taken to be
            # its average, and at least what is usual beside such a variance.
            bias = np.maximum(
                2 * (rows @ self.residuals) ** 2, np.maximum(variance / 3, self.excess)
            )
            # At the best bandwidth the truth leaves the local model by about the noise within one.
            # Far from all points it may go on doing so, but hardly by more than it ever varies.
            away = 2 * np.log1p(1 / support)  # the squared distance to them, in bandwidths
            extrapolation = (self.noise + self.excess) * (away**2 if sample.planes else away / 2)
            result[block] = variance + bias + np.minimum(extrapolation, 4 * signal)
        return self.scale**2 * result


def _noise_estimates(
    regression: KernelRegression, learned: float
) -> tuple[Array, float, float, float]:
    """The residuals, the smoother's trace, and the noise's variance after one pass and after two.

    Smoothing the residuals once more (twicing) takes out most of the bias that they hold. Vectors
    of pure noise go through both passes too, to measure the degrees of freedom that are left.
    """
    y, weight = regression.sample.y, regression.sample.weight
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(y), PROBES))
    once, trace = _residuals(regression, np.column_stack([y, signs / np.sqrt(weight)[:, None]]))
    twice = _residuals(regression, once)[0]
    share = max(1 - learned / len(y), 1 / len(y))
    squares = np.array([weight @ once**2, weight @ twice**2])
    biased, noise = squares[:, 0] / np.maximum(squares[:, 1:].mean(axis=1), 1e-30) / share
    return once[:, 0].copy(), trace, biased, noise


def _residuals(regression: KernelRegression, columns: Array) -> tuple[Array, float]:
    """What the smoothing matrix leaves of each column, and its trace."""
    residuals, trace = columns.copy(), 0.0
    for block, rows, _ in regression.influence(regression.sample.x):
        residuals[block] -= rows @ columns
        trace += np.trace(rows[:, block])
    return residuals, trace
