"""The other kernels that the data allow, and the limits of what those predict.

Few points hardly tell independent noise from short correlation, so the likeliest kernel may have
either at 0. A band that rested on it alone would then have no width.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.batches import take_rows
from regpipe.gp.descent import Minimum, descend
from regpipe.gp.kriging import Kriging, Tuned
from regpipe.gp.tuning import ROUGH, excess_variance, length_grid
from regpipe.gp.uncertainty import hyperparameters
from regpipe.qr import invert, r_factor
from regpipe.types import Array, Columns, Flags

LOG_RATIOS = (-2.5, -1.2, 0.0, 1.2, 2.5, 4.0, 6.0)  # of the correlated to the independent variance
AMPLE = 2_000  # points, among which a regular maximum leaves no rival that matters
PROMISING = 15.0  # a start whose deviance is farther above the best's does not reach it


def rivals_of(tuned: Tuned) -> list[Minimum]:
    """The profile of the deviance along the last of the kernel's parameters: a variance."""
    deviance, best, model = tuned.deviance, tuned.best, tuned.placement.model
    if not (model.nugget or model.known_scale) or (best.regular and model.n > AMPLE):
        return []
    starts = [best.theta[: model.lengths]]
    if model.n <= AMPLE:
        starts += [np.full(model.lengths, length) for length in length_grid(model)]
    found = []
    for variances in _variances(tuned):

        def held(theta: Array, last: float = variances[-1]) -> float:
            return deviance(np.append(theta, last))

        theta = min((np.append(start, variances[:-1]) for start in starts), key=held)
        if held(theta) < best.deviance + PROMISING:
            low, high = (limit[:-1].copy() for limit in model.limits)
            high[: model.lengths] = 0  # beyond the range of the data, correlation is a trend
            theta = descend(held, theta, (low, high), 4 * ROUGH).theta
            whole = np.append(theta, variances[-1])
            found.append(Minimum(whole, held(theta), whole, False))
    return found


def _variances(tuned: Tuned) -> Array:
    """Rows of what follows the lengths in `theta`."""
    model, ratios = tuned.placement.model, np.array(LOG_RATIOS)[:, None]
    if not model.known_scale:
        return ratios
    total = np.log(excess_variance(tuned.deviance))
    return total + (-np.logaddexp(0, ratios * [-1, 1]) if model.nugget else 1.5 - ratios)


@dataclass(frozen=True)
class Envelope:
    """Profile limits over the kernel: a rival has what its deviance leaves of the critical t²."""

    kriging: Kriging
    critical: Array  # (batch,)
    held: Flags  # (batch, p): the parameters that one member's points do not settle alone

    @cached_property
    def _rivals(self) -> list[list[tuple[Tuned, float]]]:
        found: list[list[tuple[Tuned, float]]] = []
        for tuned, critical in zip(self.kriging.members, self.critical, strict=True):
            found.append([])
            for rival in rivals_of(tuned) if tuned else ():
                assert tuned is not None
                if (left := critical**2 - max(rival.deviance - tuned.best.deviance, 0)) > 0:
                    found[-1].append((Tuned(tuned.placement, tuned.deviance, rival), left**0.5))
        return found

    @cached_property
    def _columns(self) -> Array:
        """The Jacobian and the residuals, (batch, p + 1, n)."""
        term, beta = self.kriging.trend.observed, self.kriging.trend.beta
        values, jacobian = term.model.linearise(term.x, beta)
        return np.concatenate([jacobian * ~self.held[:, :, None], (term.y - values)[:, None]], 1)

    @cached_property
    def _refits(self) -> list[list[tuple[Array, Array]]]:
        """For each rival, the shift in the model's parameters, and the root of their covariance."""
        return [
            [_refitted(rival, columns) for rival, _ in rivals]
            for rivals, columns in zip(self._rivals, self._columns, strict=True)
        ]

    def widened(self, x: Columns, limits: Array, bars: Array) -> Array:
        """`limits`, (4, batch, m), are the curve's and a new point's. `bars` are the error bars
        at x, over their root mean square.
        """
        trend, limits = self.kriging.trend, limits.copy()
        values, jacobian = trend.model.linearise(x, trend.beta)
        jacobian = jacobian * ~self.held[:, :, None]
        for i, rivals in enumerate(self._rivals):
            for (rival, reach), (shift, root) in zip(rivals, self._refits[i], strict=True):
                carried, variance = rival.krige(x, i, self._columns[i], True)
                lever = jacobian[i] - carried[:-1]
                middle = values[i] + carried[-1] + shift @ lever
                variance += np.square(root.T @ lever).sum(axis=0)
                half = reach * np.sqrt([variance, variance + _white(rival, bars[i])])
                limits[::2, i] = np.minimum(limits[::2, i], middle - half)
                limits[1::2, i] = np.maximum(limits[1::2, i], middle + half)
        return limits


def _refitted(rival: Tuned, columns: Array) -> tuple[Array, Array]:
    covariance = rival.covariance
    white = covariance.process.whiten(take_rows(columns, covariance.order)) / covariance.unit
    factor = r_factor(white[None])
    root = invert(factor[:, :-1, :-1]).root[0]
    return root @ factor[0, :-1, -1], root


def _white(rival: Tuned, bars: Array) -> Array:
    """The independent variance of new points."""
    unit, fitted = rival.placement.unit, hyperparameters(rival.deviance, rival.best.theta)[1]
    return unit**2 * (
        bars**2 + fitted**2 if rival.placement.model.known_scale else (bars * fitted) ** 2
    )
