"""A fit's residuals in the forms that the checks need, each worked out once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regpipe.batches import BLOCK, blocks, take_rows
from regpipe.fitting.fit import Fit
from regpipe.objective.errors_in_x import ErrorsInX
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.noise import Independent
from regpipe.objective.observed import Observed
from regpipe.qr import Covariance, invert, r_factor
from regpipe.types import Array, Dataset, Flags

SAMPLE = 100_000  # points; of more, checks of the whole pattern look at an even sample


@dataclass(frozen=True)
class Residuals:
    """Arrays are (batch, n)."""

    fit: Fit
    known_leverage: Array | None = None

    @cached_property
    def data(self) -> Dataset:
        """At each point's likeliest x. An error in x is part of the residual, so a check against
        the recorded x would find that as a pattern.
        """
        curve, data = self.fit.parametric, self.fit.data
        if curve is None or not isinstance(curve.observed, ErrorsInX):
            return data
        # A misfit beyond the error bars is no error of x, and must not move the points.
        share = np.fmin(self.dof * self.fit.scale**2 / self.squares, 1)[:, None]
        true_x = curve.observed.true_x(curve.beta)
        return replace(data, x={k: x + share * (true_x[k] - x) for k, x in data.x.items()})

    @cached_property
    def fitted(self) -> Array:
        return self.fit.fitted if self.data is self.fit.data else self.fit.trend.values(self.data.x)

    @property
    def robust(self) -> bool:
        return self.fit.likelihood.robust

    @cached_property
    def squares(self) -> Array:
        return np.vecdot(self.fit.residuals, self.fit.residuals)

    @property
    def unweighted(self) -> bool:
        """Whether whitening leaves them as they are."""
        noise, exact = self.fit.noise, self.fit.data.limits is None
        return isinstance(noise, Independent) and noise.weights is None and exact

    @cached_property
    def rss(self) -> Array:
        """The sum of squares in y's own units."""
        if self.unweighted:
            return self.squares
        misses = self.fit.misses
        return np.vecdot(misses, misses)

    @cached_property
    def deviance(self) -> Array:
        curve, likelihood = self.fit.parametric, self.fit.likelihood
        if curve is None or likelihood.quadratic or likelihood.robust:
            return self.squares
        return curve.observed.squares(curve.beta)

    @cached_property
    def floor(self) -> Array:
        """The sum of squares that rounding alone can leave."""
        return self.fit.likelihood.rounding(self.fit.data.y)

    @property
    def exact(self) -> Flags:
        return self.squares <= self.floor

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
        scores = self.fit.likelihood.scores(self.fit.residuals, self.scale)
        if self.fit.part:  # the other responses leave a pattern along this one's own directions
            return scores - np.vecmat(np.matvec(self.basis, scores), self.basis)
        return scores

    @cached_property
    def studentised(self) -> Array:
        """Of variance 1 about their middle. Zero for a point that the curve must pass through."""
        residuals = self.sure
        if not self.fit.likelihood.central:
            residuals = residuals - np.median(residuals, axis=1, keepdims=True)
        if self.robust:
            return residuals / self.scale
        spread = 1 - self.leverage
        spread[spread < 1e-9] = np.inf
        np.sqrt(spread, out=spread)
        spread *= self.scale
        np.divide(residuals, spread, out=spread)
        if self.sure is not self.fit.residuals:  # the fit has not shrunk their random part
            spread += (self.fit.residuals - self.sure) / self.scale
        return spread

    @cached_property
    def sure(self) -> Array:
        """Of a count or a limit, the least residual that it can stand for."""
        fit, likelihood = self.fit, self.fit.likelihood
        if fit.parametric is None or likelihood.quadratic or likelihood.robust:
            return fit.residuals
        shares = (np.full(fit.data.y.shape, share) for share in (1e-12, 1 - 1e-12))
        ends = [likelihood.quantile_residuals(fit.data.y, fit.fitted, share) for share in shares]
        return np.clip(0, np.minimum(*ends), np.maximum(*ends))

    @property
    def sample(self) -> slice:
        return slice(None, None, -(-self.fit.data.n // SAMPLE))

    @cached_property
    def sampled(self) -> Dataset:
        data = self.data
        return data if data.n <= SAMPLE else data.map(lambda array: array[:, self.sample])

    @cached_property
    def _term(self) -> Observed | None:
        """At `data`, under weights that do not tell on which side of a limit a reading fell."""
        if (curve := self.fit.parametric) is None:
            return None
        term = curve.observed
        if self.data is self.fit.data and self.data.limits is None:
            return term
        return Observed(term.parameters, term.model, self.data.x, term.y, Gaussian(self.fit.noise))

    @cached_property
    def _whole_jacobian(self) -> Array:
        if self._term is None or self.fit.parametric is None:
            return np.zeros((self.fit.data.batch, 0, self.fit.data.n))
        return self._term.whitened(self.fit.parametric.beta)[1]

    def jacobian(self, rows: slice = slice(None)) -> Array:
        """Whitened, (batch, p, rows). Of many independent points it is never held whole."""
        term, curve = self._term, self.fit.parametric
        if term is None or curve is None or not term.separable or term.n <= 2 * BLOCK:
            return self._whole_jacobian[:, :, rows]
        return term.rows(rows).whitened(curve.beta)[1]

    def _jacobian_blocks(self) -> Iterator[Array]:
        return (self.jacobian(rows) for rows in blocks(self.fit.data.n, 2 * BLOCK))

    @property
    def factor(self) -> Array:
        """R of the Jacobian."""
        curve = self.fit.parametric
        return curve.r_factor if curve else np.zeros((self.fit.data.batch, 0, 0))

    @cached_property
    def inverse(self) -> Covariance:
        own = self.fit.parametric is None or self._term is self.fit.parametric.observed
        return invert(self.factor if own else r_factor(self.jacobian()))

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
        if fit.parametric is None:
            return np.broadcast_to(fit.complexity[:, None] / fit.data.n, fit.data.y.shape)
        parts = (self.inverse.root.mT @ part for part in self._jacobian_blocks())
        return np.hstack([np.einsum("bpn,bpn->bn", basis, basis) for basis in parts])

    @cached_property
    def along(self) -> Array:
        """The scores in the order of `Dataset.order`."""
        return take_rows(self.scores, self.data.order)
