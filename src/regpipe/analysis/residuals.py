"""A fit's residuals in the forms that the checks need, each worked out once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regpipe.analysis.scatter import local_variance
from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec
from regpipe.inference.fit import Fit
from regpipe.noise.base import Independent, Noise
from regpipe.solvers.factor import invert, triangle
from regpipe.solvers.problem import Problem
from regpipe.types import Array, Dataset, Flags

SAMPLE = 200_000  # points; checks that need the Jacobian look at an even sample of more
ROUNDING = 1e-14  # residuals under this share of y say nothing about the model


@dataclass(frozen=True)
class Residuals:
    """Arrays are (batch, points): all of them, or those of the sample where that is said."""

    fit: Fit
    spec: FitSpec

    @property
    def robust(self) -> bool:
        return METHODS[self.spec.method].robust

    @cached_property
    def squares(self) -> Array:
        return np.vecdot(self.fit.residuals, self.fit.residuals)

    @cached_property
    def floor(self) -> Array:
        """The sum of squares that rounding alone can leave."""
        white = self.fit.noise.whiten(self.fit.data.y)
        return ROUNDING**2 * np.vecdot(white, white)

    @property
    def dof(self) -> Array:
        return self.fit.data.n - self.fit.complexity

    @property
    def informative(self) -> Flags:
        return (self.squares > self.floor) & (self.dof > 0.5)

    @cached_property
    def standard(self) -> Array:
        """In units of their own scatter, whatever the error bars claim."""
        scale = self.fit.scale if self.robust else np.sqrt(self.squares / self.dof)
        return self.fit.residuals / scale[:, None]

    @cached_property
    def scores(self) -> Array:
        """What the loss makes of the residuals: a robust fit must not be judged by its outliers."""
        if not self.robust:
            return self.fit.residuals
        if self.spec.quantile != 0.5:
            return self.spec.quantile - (1 - np.sign(self.standard.round(9))) / 2
        return np.clip(self.standard, -1.5, 1.5)

    @cached_property
    def sample(self) -> slice:
        return slice(None, None, -(-self.fit.data.n // SAMPLE))

    @cached_property
    def data(self) -> Dataset:
        """Of the sample."""
        data = self.fit.data
        return data if data.n <= SAMPLE else data.map(lambda array: array[:, self.sample])

    @cached_property
    def noise(self) -> Noise:
        """Of the sample, whose points are too far apart for a correlation to matter."""
        noise = self.fit.noise
        if self.data is self.fit.data:
            return noise
        return Independent(None if noise.weights is None else noise.weights[:, self.sample])

    @cached_property
    def basis(self) -> Array:
        """Of the sample: orthonormal directions that the fit took out, (batch, p, points)."""
        estimate = self.fit.estimate
        if estimate is None:
            return np.zeros((self.data.batch, 0, self.data.n))
        problem, factor = estimate.problem, estimate.solution.triangle
        if self.data is self.fit.data or type(problem) is not Problem:
            jacobian = problem.linearise(estimate.solution.beta)[1][:, :, self.sample]
        else:
            problem = replace(problem, x=self.data.x, y=self.data.y, noise=self.noise)
            jacobian = problem.linearise(estimate.solution.beta)[1]
        plain = self.fit.family == self.spec.method and not self.spec.shared
        if factor is None or not plain or self.data is not self.fit.data:
            return invert(triangle(jacobian)).root.mT @ jacobian
        return invert(factor[:, :-1, :-1]).root.mT @ jacobian

    @cached_property
    def leverage(self) -> Array:
        """Where there are too many points to work it out, or no parameters, its average."""
        fit = self.fit
        if fit.estimate is None or self.data is not fit.data:
            return np.broadcast_to(fit.complexity[:, None] / fit.data.n, fit.data.y.shape)
        return np.einsum("bpn,bpn->bn", self.basis, self.basis)

    @cached_property
    def variance(self) -> Array | None:
        """Of the sample: see `local_variance`."""
        if len(self.data.x) == 1:
            order = self.data.order
        else:
            order = np.argsort(self.fit.fitted[:, self.sample], axis=1)
        return local_variance(self.scores[:, self.sample], order)

    @property
    def noise_absorbed(self) -> Array:
        """How much noise the parameters take up, in mean variances: NaN if it is even."""
        if self.variance is None:
            return np.full(self.data.batch, np.nan)
        absorbed = np.einsum("bpn,bpn,bn->b", self.basis, self.basis, self.variance)
        return np.where((self.variance == 1).all(axis=1), np.nan, absorbed)

    @cached_property
    def studentised(self) -> Array:
        """Of equal variance. Zero for a point that the curve must pass through."""
        if self.robust:
            return self.standard
        slack = 1 - self.leverage
        return self.standard / np.sqrt(np.where(slack > 1e-9, slack, np.inf))
