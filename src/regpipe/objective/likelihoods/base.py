"""What the rest of regpipe may ask of a likelihood, answered for any distribution of one point.

A new distribution gives `variance`, `deviance`, `log_density` and `draw`. The rest follows from
those, and a subclass overrides it only where it knows better.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from regpipe.batches import take_rows
from regpipe.config.schema import FitSpec
from regpipe.objective.noise import Independent, Noise
from regpipe.qr import ROUNDING, Covariance
from regpipe.types import Array, Dataset, Flags, Indices

if TYPE_CHECKING:
    from regpipe.objective.curve import Curve, ParametricCurve
    from regpipe.objective.observed import Observed
    from regpipe.objective.stack import Linearised, Stack

_NEAR = 1e-4  # standard deviations; nearer the curve, a deviance has lost its digits


@dataclass(frozen=True)
class Scatter:
    """How large the errors are. Arrays hold a value for each fit."""

    scale: Array  # the standard deviation of the whitened errors: 1 if that is known
    dof: Array  # for Student's t; infinite if the scale is known
    error_scale: Array  # what multiplies the standard errors that a scale of 1 would give
    dispersion: Array  # a rise in the deviance, over this, is chi-squared

    @classmethod
    def of(cls, scale: Array, dof: Array) -> "Scatter":
        return cls(scale, dof, scale, scale**2)

    def spread(self, stack: "Stack") -> list["Scatter"]:
        """For each batch, with a value for each member."""
        return [Scatter(*own) for own in zip(*map(stack.spread, vars(self).values()), strict=True)]


@dataclass(frozen=True)
class Extra:
    """A fitted quantity that is not a parameter of the model. Arrays are (batch,)."""

    kind: str  # "noise" or "tuning"
    estimate: Array
    std_error: Array | None = None
    lower: Array | None = None
    upper: Array | None = None


@dataclass(frozen=True)
class OwnResults:
    """What a likelihood has to report of a batch, beside the model's parameters."""

    extras: Mapping[str, Extra] = field(default_factory=dict)
    doubts: Sequence[tuple[Flags, str]] = ()  # which members, and the cause with a remedy
    dof: Array | None = None  # (batch, p), if the model's parameters do not all have the fit's


@dataclass(frozen=True)
class Likelihood:
    """`y` and `mean`, the curve, are (batch, n)."""

    noise: Noise = field(default_factory=Independent)  # the weights that the data bring
    known_scale: bool = True  # otherwise the scatter sets it

    label: ClassVar[str] = ""  # for the `noise` column, if the dataset does not say it
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # of y and of the curve
    # Its weights depend on the fit, so rivals compare by their likelihoods and not their squares.
    by_likelihood: ClassVar[bool] = False
    follows_curve: ClassVar[bool] = True  # the variance depends on the mean
    quadratic: ClassVar[bool] = False  # the deviance is the sum of squares of the whitened errors
    robust: ClassVar[bool] = False  # outliers are expected, and do not count against the fit
    centred: ClassVar[bool] = True  # the whitened errors have a mean of zero
    profiled: ClassVar[bool] = True  # by default, Wald limits are checked against the deviance
    # With its own parameters, a fit is settled once the curve moves by less, in chi-squared.
    tolerance: ClassVar[float] = 1e-16

    @classmethod
    def of(cls, data: Dataset, spec: FitSpec) -> Self:
        """For these data, or an `InputError` that says why they cannot have this likelihood."""
        return cls()

    def variance(self, mean: Array) -> Array:
        raise NotImplementedError

    def deviance(self, y: Array, mean: Array) -> Array:
        """Each point's: twice the log-likelihood by which the curve falls short of y itself."""
        raise NotImplementedError

    def log_density(self, y: Array, mean: Array, scale: Array) -> Array:
        raise NotImplementedError

    def draw(self, mean: Array, scale: Array, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    # For the solvers

    def noise_at(self, mean: Array) -> Noise:
        return Independent(self.noise.whiten(self.variance(mean) ** -0.5))

    def residuals(self, y: Array, mean: Array) -> Array:
        """Deviance residuals, which make any likelihood a sum of squares."""
        return self._roots(y, mean)[0]

    def linearise(self, y: Array, mean: Array, jacobian: Array) -> tuple[Array, Array]:
        residuals, pearson, weights = self._roots(y, mean)
        slopes = np.where(residuals == 0, 1, pearson / residuals) * weights
        return residuals, jacobian * slopes[:, None, :]

    def _roots(self, y: Array, mean: Array) -> tuple[Array, Array, Array]:
        """The deviance residuals, Pearson's, and one over the standard deviations."""
        weights = self.noise.whiten(self.variance(mean) ** -0.5)
        pearson = (y - mean) * weights
        roots = self.noise.whiten(np.sqrt(np.maximum(self.deviance(y, mean), 0)))
        return np.where(roots < _NEAR, pearson, np.copysign(roots, pearson)), pearson, weights

    def whitened(self, y: Array, mean: Array, jacobian: Array) -> tuple[Array, Array]:
        """Pearson's residuals, and the Jacobian whose J'J is the Fisher information."""
        noise = self.noise_at(mean)
        return noise.whiten(y - mean), noise.whiten(jacobian)

    @property
    def scorable(self) -> bool:
        """Whether a least-squares step on `whitened` leads to the minimum of the deviance."""
        return not self.robust

    def approximation(self, y: Array) -> "Likelihood":
        """A Gaussian with fixed weights, under which the search looks for starts."""
        from regpipe.objective.likelihoods.gaussian import Gaussian

        # Drawn towards their mean, readings of zero do not get all the weight.
        return Gaussian(self.noise_at(0.9 * y + 0.1 * y.mean(axis=1, keepdims=True)))

    def rounding(self, y: Array) -> Array:
        """The sum of squares that rounding alone can leave."""
        white = self.approximation(y).noise.whiten(y)
        return ROUNDING**2 * np.vecdot(white, white)

    def take(self, members: Indices) -> Self:
        return replace(self, noise=self.noise.take(members))

    def rows(self, rows: Indices | slice) -> Self:
        weights = self.noise.weights
        chosen = None if weights is None else take_rows(weights, rows)
        return replace(self, noise=Independent(chosen))

    # Its own parameters

    @property
    def count(self) -> int:
        """How many it fits, the scale included. AIC and BIC count them."""
        return int(not self.known_scale)

    @property
    def spare_points(self) -> int:
        """How many it needs beyond the model's parameters."""
        return 0

    @property
    def failures(self) -> Mapping[int, str]:
        """The members for which they could not be fitted, and why."""
        return {}

    @property
    def provisional(self) -> bool:
        """Whether they are so far a mere guess, under which no exact minimum is worth finding."""
        return False

    def updated(self, at: "Linearised", moving: Flags) -> "Sequence[Likelihood] | None":
        """The likelihood of each batch, refitted to these curves; None if nothing is to fit.

        Only the fits that are `moving` need it.
        """
        return None

    def settles_at_once(self, at: "Linearised") -> bool:
        """Whether `updated` would give the same at any other curve."""
        return False

    def scatter(self, at: "Linearised") -> Scatter:
        if self.known_scale:
            return Scatter.of(np.ones(at.stack.fits), np.full(at.stack.fits, np.inf))
        return Scatter.of(np.sqrt(at.total_squares / at.dof), at.dof)

    def dispersion(self, at: "Linearised") -> Array:
        """As in `scatter`, or near it where that is quicker."""
        return self.scatter(at).dispersion

    def allowing_for_own(self, term: "Observed", beta: Array, covariance: Covariance) -> Covariance:
        """The covariance of the model's parameters, where the errors of its own add to it."""
        return covariance

    def own_results(self, curve: "ParametricCurve", scale: Array, level: float) -> OwnResults:
        return OwnResults()

    # For inference and the checks

    @property
    def criterion(self) -> str:
        """Fits with the same criterion minimise the same deviance, and compare by it."""
        return type(self).__name__

    @property
    def precedence(self) -> int:
        """Among equally simple fits the highest is chosen: 2 if it uses what the user said of the
        errors, 1 for plain least squares, and otherwise 0."""
        return 2

    @property
    def quantile(self) -> float | None:
        """Of y, if the curve follows one in place of the mean."""
        return None

    @property
    def central(self) -> bool:
        """Whether the curve runs through the middle of the points."""
        return self.quantile in (None, 0.5)

    def log_likelihood(self, at: "Linearised") -> Sequence[Array] | None:
        """Of each member of each batch; None if the loss is no likelihood."""
        scales = at.stack.spread(self.scatter(at).scale)
        return [
            term.likelihood.log_density(term.y, term.values(beta), scale[:, None]).sum(axis=1)
            for term, beta, scale in zip(at.stack.observed, at.betas, scales, strict=True)
        ]

    def comparable(self, at: "Linearised") -> Sequence[Array] | None:
        """The log-likelihood by which rival models compare."""
        return self.log_likelihood(at)

    def units(self, data: Dataset) -> Array:
        """How many independent points each member's curve is known by."""
        return np.full(data.batch, float(data.n))

    def between(self, data: Dataset, scores: Array) -> Array:
        """The part of the scores that differs between those."""
        return scores

    def quantile_residuals(self, y: Array, mean: Array, uniform: Array) -> Array:
        """Dunn and Smyth's, which are Gaussian if the model is right; by default Pearson's."""
        return self.noise_at(mean).whiten(y - mean)

    def deviance_is_chi2(self, mean: Array) -> Flags:
        return self.quadratic

    def bands(self, mean: Array, curve: Array, new: Array, sd: Array, z: float) -> Array:
        """The lower and upper limits of the curve, and then of a new point, from half-widths.

        `sd` is that point's own, and `z` the normal critical value.
        """
        return np.array([mean - curve, mean + curve, mean - new, mean + new])

    def curve(self, parametric: "ParametricCurve") -> "Curve":
        """What predicts."""
        return parametric

    def independent(self, noise: Noise) -> Noise:
        """The part of the fit's noise that each point has to itself."""
        return noise

    def new_point(self, mean: Array, nearby: Array) -> Array:
        """The standard deviation of a new measurement at a scale of 1, given its neighbours'."""
        return np.sqrt(self.variance(mean))

    @property
    def sample_share(self) -> Array | float:
        """Of a new measurement's variance, the share that reading it again does not average out."""
        return 0.0

    def simulate(
        self, mean: Array, scale: Array, resampled: Array | None, rng: np.random.Generator
    ) -> Array:
        """Other y that might have been measured. `resampled` whitened errors may be on offer."""
        return self.draw(mean, scale, rng)

    def influence(self, residuals: Array, scatter: Scatter) -> Array:
        """How hard each point pulls on the fit, in the units of its residual."""
        return residuals

    def scores(self, residuals: Array, scale: Array) -> Array:
        """The residuals as the checks for a pattern should see them."""
        return residuals

    def point_weights(self, curve: "ParametricCurve", scale: Array) -> Array | None:
        """From 0 to 1, and under 1 where the fit discounts a point; None if it never does."""
        return None
