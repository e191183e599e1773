"""What comparing and pooling need of each group's values, and how their errors are tied.

Groups are fitted in separate batches and jobs, so their joint covariance is never formed. Each
estimate has instead a loading on each error that is common to the groups, and the covariance of two
groups' estimates is the dot product of their loadings.
"""

from dataclasses import dataclass

import numpy as np

from regpipe.fitting.fit import Fit
from regpipe.inference.intervals import Inference
from regpipe.inference.quantities import Wald
from regpipe.objective.noise import Common
from regpipe.qr import Covariance, invert, r_factor
from regpipe.types import Array, Flags, Indices


@dataclass(frozen=True)
class Estimates:
    """Of the m values that are each group's own. Arrays are (groups, m)."""

    value: Array
    error: Array  # NaN where the estimate is not to be trusted
    below: Array  # the distance to the lower limit, over that of Wald's
    above: Array
    dof: Array
    loadings: Array  # (groups, m, k), in standard errors
    excess: Array  # (groups, m, s): loadings whose products are to be taken off again

    def take(self, groups: Indices | Flags) -> "Estimates":
        return Estimates(**{name: array[groups] for name, array in vars(self).items()})

    def correlation(self, other: "Estimates") -> Array:
        """With another group's. With themselves, the share of the variance that is common."""
        return np.vecdot(self.loadings, other.loadings) - np.vecdot(self.excess, other.excess)


def own_quantities(wald: Wald) -> Flags:
    """Those that may differ between the groups, (m,)."""
    shared, quantities = wald.curve.observed.parameters.shared, wald.quantities
    return ~quantities.of_only(shared) | (quantities.uses_sd & ~shared.any())


def estimates(inference: Inference, place: int, sound: Flags) -> Estimates:
    fit, wald, found = inference.fits[place], inference.walds[place], inference.intervals[place]
    error = np.where(sound[:, None], found.std_error, np.nan)
    distances = np.stack([found.estimate - found.lower, found.upper - found.estimate])
    measured = np.isfinite(error) & (error > 0)
    if fit.task.spec.shared:  # a pooled sd is what makes these lopsided, and it nearly cancels
        measured &= ~wald.quantities.uses_sd
    below, above = np.where(measured, np.maximum(distances, 0) / (wald.critical * error), 1.0)
    loadings, excess = (
        np.nan_to_num(part / error[:, :, None], posinf=0, neginf=0)
        for part in _loadings(fit, wald, inference.sds[place][1])
    )
    own = own_quantities(wald)
    parts = found.estimate, error, below, above, wald.dof.astype(float), loadings, excess
    return Estimates(*(part[:, own] for part in parts))


def _loadings(fit: Fit, wald: Wald, dof_of_sd: Array) -> tuple[Array, Array]:
    """On the shared parameters, the pooled scale and the `common` errors; and the excess."""
    curve, quantities = wald.curve, wald.quantities
    shared, (batch, m) = curve.observed.parameters.shared, wald.value.shape
    parts, excess = [np.zeros((batch, m, 0))], np.zeros((batch, m, 0))
    if not (shared.any() or fit.data.stated.has_common):
        return parts[0], excess
    gradients, root = quantities.gradients(curve.beta).mT, curve.covariance.root
    own = gradients @ root
    if shared.any():
        axes = _shared_axes(curve.covariance, shared)
        parts.append(on_shared := own @ axes)
        own = own - on_shared @ axes.mT
        # A sandwich also ties a group's own errors to the shared ones, but not to another group's.
        plain = curve.linearised.covariances[curve.place].root
        inverse = invert(r_factor(plain[:, shared])).root
        slopes = gradients @ plain @ plain[:, shared].mT @ inverse @ inverse.mT
        excess = on_shared - slopes @ root[:, shared] @ axes
        changed = quantities.with_sd_times(1 + 1e-7).values(curve.reported)
        slope = (changed - quantities.values(curve.reported)) / 1e-7
        parts.append((slope / np.sqrt(2 * dof_of_sd[:, None]))[:, :, None])
    if fit.data.stated.has_common:
        parts.append(own @ _common_axes(fit, wald))
    return np.concatenate(parts, axis=2), excess


def _shared_axes(covariance: Covariance, shared: Flags) -> Array:
    """In the coordinates of the root, (batch, p, s). Cholesky's are the same in every group."""
    rows = covariance.root[:, shared]
    factor = r_factor(rows)
    signs = np.where(np.diagonal(factor, axis1=1, axis2=2) < 0, -1.0, 1.0)
    return rows.mT @ invert(factor * signs[:, :, None]).root


def _common_axes(fit: Fit, wald: Wald) -> Array:
    """How each `common` error moves the fit, in the coordinates of the root, (batch, p, k)."""
    curve, stated, noise = wald.curve, fit.data.stated, fit.noise
    count = len(stated.common) + len(stated.x_common)
    axes = np.zeros((*curve.beta.shape, count))
    if isinstance(noise, Common):
        pulls = curve.observed.whitened(curve.beta)[1] @ noise.whiten(noise.shifts).mT
        axes[:] = curve.covariance.root.mT @ pulls / fit.scale[:, None, None]
    return axes
