"""Gaussian errors whose covariance is fitted too: a kernel, tuned on the model's linearisation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.errors import InputError
from regpipe.gp.correlated import Correlated, KernelCovariance
from regpipe.gp.deviance import ProfiledDeviance
from regpipe.gp.kernel_model import MOST_LENGTHS
from regpipe.gp.kriging import Kriging, Placement, Tuned, place, white_noise
from regpipe.gp.summary import kernel_results, white_errors
from regpipe.gp.tuning import tune
from regpipe.limits import DENSE_ROWS
from regpipe.objective.curve import Curve, ParametricCurve
from regpipe.objective.likelihoods.base import Likelihood, OwnResults, Scatter
from regpipe.objective.likelihoods.gaussian import Gaussian, log_likelihoods
from regpipe.objective.noise import Independent, Noise
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Linearised
from regpipe.qr import ROUNDING
from regpipe.types import Array, Dataset, Flags


@dataclass(frozen=True, kw_only=True)
class GaussianProcess(Gaussian):
    """Once tuned, `noise` is the whole covariance, and no scale is left to estimate.

    The other fields are of the whole batch, whichever members a solver takes.
    """

    data: Dataset
    spec: FitSpec
    members: Sequence[Tuned | None]  # None until it is tuned, or if that failed
    refusals: Mapping[int, str] = field(default_factory=dict)

    profiled: ClassVar[bool] = False  # a profile would take the kernel as known
    tolerance: ClassVar[float] = 1e-9

    @classmethod
    def of(cls, data: Dataset, spec: FitSpec) -> "GaussianProcess":
        if not data.numeric:
            raise InputError(
                "`method: gp` needs a numeric predictor to measure distances along. Add one to "
                "`x`, or use another `method`."
            )
        if data.n > DENSE_ROWS and (len(data.numeric) > 1 or data.covariance is not None):
            raise InputError(
                f"`method: gp` takes at most {DENSE_ROWS:,} points with several numeric predictors "
                f"or a `covariance`, and there are {data.n:,}. Keep fewer with `where`, or use "
                "another `method`."
            )
        noise = Independent.from_errors(data.y_error)
        return cls(noise, False, data=data, spec=spec, members=[None] * data.batch)

    @property
    def count(self) -> int:
        d = len(self.data.numeric)
        return (d if d <= MOST_LENGTHS else 1) + 1 + white_noise(self.data, self.spec)[1]

    @property
    def spare_points(self) -> int:
        return self.count + 1

    @property
    def failures(self) -> Mapping[int, str]:
        return self.refusals

    @property
    def criterion(self) -> str:
        return ""

    @property
    def precedence(self) -> int:
        return 0

    def updated(self, at: Linearised, moving: Flags) -> Sequence[Likelihood]:
        stack = at.stack
        parts = zip(stack.observed, at.betas, stack.spread(moving), strict=True)
        return [_retuned(term, beta, own, stack.rough) for term, beta, own in parts]

    def settles_at_once(self, at: Linearised) -> bool:
        term = at.stack.observed[0]
        return term.model.linear and not (term.parameters.bounded or at.stack.coupled)

    def scatter(self, at: Linearised) -> Scatter:
        stack, one = at.stack, np.ones(at.stack.fits)
        # As nlme does: the plain likelihood's scale is too small.
        too_small = self.spec.likelihood == "ml" and not white_noise(self.data, self.spec)[0]
        error = np.sqrt(stack.n / at.dof) if too_small else one
        return Scatter(one, at.dof - self.count * stack.groups, error, error**2)

    def dispersion(self, at: Linearised) -> Array:
        return np.ones(at.stack.fits)

    def log_likelihood(self, at: Linearised) -> Sequence[Array]:
        plain = log_likelihoods(at, np.ones(at.stack.fits))
        return (
            plain if self.spec.likelihood == "ml" else at.restricted(plain, np.ones(at.stack.fits))
        )

    def own_results(self, curve: ParametricCurve, scale: Array, level: float) -> OwnResults:
        found = kernel_results(self.data, self.spec, self.members, curve, level)
        if self.data.places is None:
            return found
        few = self.data.places.max(axis=1) + 1 < curve.beta.shape[1] + self.count
        message = (
            "The points lie at too few places to tell correlated errors from the curve. Measure "
            "at more, or remove `method`."
        )
        return replace(found, doubts=[*found.doubts, (few, message)])

    def curve(self, parametric: ParametricCurve) -> Curve:
        return Kriging(parametric, self.members)

    def independent(self, noise: Noise) -> Noise:
        return Independent.from_errors(white_errors(self.data, self.members))


def _retuned(term: Observed, beta: Array, moving: Flags, rough: bool) -> GaussianProcess:
    last = term.likelihood
    assert isinstance(last, GaussianProcess)
    values, jacobian = term.model.linearise(term.x, beta)
    # One group's kernel cannot move a parameter that a bound or the other groups hold.
    jacobian[term.parameters.at_bound(beta) | term.parameters.shared] = 0
    columns = np.concatenate([jacobian, (term.y - values)[:, None]], axis=1)
    members, refusals = list(last.members), dict(last.refusals)
    for i in set(np.flatnonzero(moving).tolist()) - set(refusals):
        try:
            members[i] = _tuned(last, i, columns[i], rough)
        except InputError as error:
            members[i], refusals[i] = None, str(error)
    noise = tuple(one.covariance if one else KernelCovariance.identity(term.n) for one in members)
    return replace(last, noise=Correlated(noise), members=members, refusals=refusals)


def _tuned(process: GaussianProcess, member: int, columns: Array, rough: bool) -> Tuned:
    """`columns` are the member's Jacobian and residuals."""
    if not np.isfinite(columns).all():
        raise InputError(
            "The model has no finite slope at its best fit. Add `bounds`, or change the `model`."
        )
    last, spec = process.members[member], process.spec
    placement = last.placement if last else _checked(process.data, member, spec, columns[-1])
    columns = columns.take(placement.order, axis=1)
    columns[-1] /= placement.unit
    deviance = ProfiledDeviance(placement.model, columns, spec.likelihood == "reml")
    best = tune(deviance, rough, last.best if last else None)
    if not np.isfinite(best.deviance):
        raise InputError(
            "No covariance of this kernel fits these points. Set `nugget: true`, or try another "
            "`kernel`."
        )
    return Tuned(placement, deviance, best)


def _checked(data: Dataset, member: int, spec: FitSpec, residuals: Array) -> Placement:
    scatter = float(np.abs(residuals).max())
    placement = place(data, member, spec, scatter)
    if placement is None:
        raise InputError(
            "All the points lie at one place, so their correlation by distance cannot be fitted. "
            "Use another `method`."
        )
    model = placement.model
    if scatter <= ROUNDING * np.abs(data.y[member]).max() and not (model.known_scale and scatter):
        raise InputError(
            "The model passes through every point, which leaves no errors to correlate. Use "
            "another `method`."
        )
    tied = np.flatnonzero(~np.diff(model.points).any(axis=0))
    if len(tied) and not model.known_scale and not model.nugget:
        pair = data.naming(data.lines[member, placement.order[tied[0] : tied[0] + 2]])
        raise InputError(
            f"The points on {pair} lie at the same place, so their errors "
            "can differ only by independent noise. Set `nugget: true`."
        )
    return placement
