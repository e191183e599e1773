"""A fit's residuals in the forms that the checks need, each worked out once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.batches import BLOCK, blocks, take_rows
from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec
from regpipe.inference.covariance import leverage
from regpipe.inference.fit import Fit
from regpipe.objective.noise import Independent
from regpipe.qr import Covariance, invert, r_factor
from regpipe.solvers.problem import Problem
from regpipe.types import Array, Dataset, Flags

SAMPLE = 100_000  # points; of more, checks of the whole pattern look at an even sample
ROUNDING = 1e-14  # residuals under this share of y say nothing about the model


@dataclass(frozen=True)
class Residuals:
    """Arrays are (batch, n)."""

    fit: Fit
    spec: FitSpec
    known_leverage: Array | None = None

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
    def scale(self) -> Array:
        """Their own scatter, whatever the error bars claim, (batch, 1)."""
        return (self.fit.scale if self.robust else np.sqrt(self.squares / self.dof))[:, None]

    @cached_property
    def scores(self) -> Array:
        """What the loss makes of the residuals: a robust fit must not be judged by its outliers."""
        if not self.robust:
            return self.fit.residuals
        standard = self.fit.residuals / self.scale
        if self.spec.quantile != 0.5:
            return self.spec.quantile - (1 - np.sign(standard.round(9))) / 2
        return np.clip(standard, -1.5, 1.5)

    @cached_property
    def studentised(self) -> Array:
        """Of variance 1 about their middle. Zero for a point that the curve must pass through."""
        residuals = self.fit.residuals
        if self.spec.quantile != 0.5:
            residuals = residuals - np.median(residuals, axis=1, keepdims=True)
        if self.robust:
            return residuals / self.scale
        spread = 1 - self.leverage
        spread[spread < 1e-9] = np.inf
        np.sqrt(spread, out=spread)
        spread *= self.scale
        return np.divide(residuals, spread, out=spread)

    @property
    def sample(self) -> slice:
        return slice(None, None, -(-self.fit.data.n // SAMPLE))

    @cached_property
    def sampled(self) -> Dataset:
        data = self.fit.data
        return data if data.n <= SAMPLE else data.map(lambda array: array[:, self.sample])

    @cached_property
    def _whole_jacobian(self) -> Array:
        estimate = self.fit.estimate
        if estimate is None:
            return np.zeros((self.fit.data.batch, 0, self.fit.data.n))
        return estimate.problem.linearise(estimate.solution.beta)[1]

    def jacobian(self, rows: slice = slice(None)) -> Array:
        """Whitened, (batch, p, rows). Of many independent points it is never held whole."""
        estimate, data, noise = self.fit.estimate, self.fit.data, self.fit.noise
        separable = estimate and type(estimate.problem) is Problem and type(noise) is Independent
        if estimate is None or not separable or data.n <= 2 * BLOCK:
            return self._whole_jacobian[:, :, rows]
        x = {name: column[:, rows] for name, column in data.x.items()}
        jacobian = estimate.problem.model.linearise(x, estimate.solution.beta)[1]
        return jacobian if noise.weights is None else jacobian * noise.weights[:, None, rows]

    def _jacobian_blocks(self) -> Iterator[Array]:
        return (self.jacobian(rows) for rows in blocks(self.fit.data.n, 2 * BLOCK))

    @cached_property
    def factor(self) -> Array:
        """R of the Jacobian."""
        estimate = self.fit.estimate
        if estimate and self.fit.family == self.spec.method and not self.spec.shared:
            assert estimate.solution.r_factor is not None
            return estimate.solution.r_factor[:, :-1, :-1]
        factors = [r_factor(part) for part in self._jacobian_blocks()]
        return factors[0] if len(factors) == 1 else r_factor(np.concatenate(factors, axis=1).mT)

    @cached_property
    def inverse(self) -> Covariance:
        return invert(self.factor)

    @cached_property
    def basis(self) -> Array:
        """Orthonormal directions that the fit took out, (batch, p, n)."""
        return self.inverse.root.mT @ self.jacobian()

    @cached_property
    def leverage(self) -> Array:
        """For a smoother, its average."""
        fit = self.fit
        if self.known_leverage is not None:
            return self.known_leverage
        if fit.estimate is None:
            return np.broadcast_to(fit.complexity[:, None] / fit.data.n, fit.data.y.shape)
        return np.hstack([leverage(self.inverse, part) for part in self._jacobian_blocks()])

    @cached_property
    def along(self) -> Array:
        """The scores in the order of `Dataset.order`."""
        return take_rows(self.scores, self.fit.data.order)
