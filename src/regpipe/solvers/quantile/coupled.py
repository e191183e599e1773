"""A quantile loss with priors or shared parameters, by a primal-dual interior-point method.

Each of its Newton steps is a weighted least-squares fit to shifted y. So whatever can be added to
least squares can be added to this, and the cost stays linear in the groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.noise import Independent
from regpipe.objective.robust_scale import least_scale, typical
from regpipe.objective.stack import Linearised, Stack
from regpipe.solvers.shared import solve_stack
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array

_ITERATIONS = 100
_GAP, _ROUGH_GAP = 1e-10, 1e-5  # for each point, in typical residuals
_INSIDE = 0.99  # the share of the way to the boundary that a step goes


@dataclass(frozen=True)
class _Slacks:
    """Arrays are (fits, n). A residual is `above` less `below`, and its dual is `rank`."""

    above: Array
    below: Array
    rank: Array  # in (0, 1): 1 for a point above the curve
    rest: Array  # 1 - rank, with digits of its own

    @property
    def gap(self) -> Array:
        return (self.rank * self.below + self.rest * self.above).mean(axis=1, keepdims=True)

    def least_squares(self, aim: Array, quantile: float) -> tuple[Array, Array]:
        """The weights and shifts of the residuals, in the step towards a gap of `aim`."""
        weights = 1 / (self.below / self.rank + self.above / self.rest)
        return weights, (quantile - self.rest) / weights - aim * (1 / self.rest - 1 / self.rank)

    def stepped(self, aim: Array, change: Array) -> tuple["_Slacks", Array]:
        """As far along a change of `rank` as keeps everything positive; and how far that is."""
        below = (aim - self.below * change) / self.rank - self.below
        above = (aim + self.above * change) / self.rest - self.above
        rates = [change / self.rank, -change / self.rest, below / self.below, above / self.above]
        length = _INSIDE / np.maximum(-np.min(rates, axis=(0, 2)), _INSIDE)[:, None]
        pairs = zip(vars(self).values(), (above, below, change, -change), strict=True)
        return _Slacks(*(value + length * step for value, step in pairs)), length


def solve_coupled(
    stack: Stack, starts: Sequence[Array], quantile: float, limit: int | None, rough: bool
) -> list[Solution]:
    residuals, betas = Linearised(stack, starts).residuals, starts
    least = stack.pooled([least_scale(term.likelihood.noise, term.y) for term in stack.observed])
    size = np.maximum(typical(residuals), 1e5 * least.max(axis=1))[:, None] + np.finfo(float).tiny
    above, below = np.maximum(residuals, 0) + size / 4, np.maximum(-residuals, 0) + size / 4
    slacks = _Slacks(above, below, 0 * above + 1 - quantile, 0 * above + quantile)
    goal, length = (_ROUGH_GAP if rough else _GAP) * size, np.full_like(size, 0.5)
    steps = 0
    while (slacks.gap > 4 * goal).any() and steps < (limit or _ITERATIONS):
        aim = np.maximum(slacks.gap / 2 * np.maximum((1 - length) ** 2, 0.03), goal)
        weights, shifts = slacks.least_squares(aim, quantile)
        betas = [found.beta for found in solve_stack(_weighted(stack, weights, shifts), betas, 30)]
        duals = weights * (Linearised(stack, betas).residuals + shifts)
        slacks, length = slacks.stepped(aim, duals - (quantile - slacks.rest))
        steps += 1
    stop = np.where(slacks.gap > 4 * goal, Stop.ITERATION_LIMIT, Stop.CONVERGED)
    stops = stack.spread(np.where(np.isfinite(slacks.gap), stop, Stop.NOT_FINITE)[:, 0])
    return [
        Solution("interior", beta, own, np.full(len(own), steps))
        for beta, own in zip(betas, stops, strict=True)
    ]


def _weighted(stack: Stack, weights: Array, shifts: Array) -> Stack:
    ends = np.cumsum([term.y.size // stack.fits for term in stack.observed])
    terms = []
    for term, end in zip(stack.observed, ends, strict=True):
        rows, noise = slice(end - term.y.size // stack.fits, end), term.likelihood.noise
        own, shift = (array[:, rows].reshape(term.y.shape) for array in (weights, shifts))
        likelihood = Gaussian(Independent(noise.whiten(np.sqrt(own))))
        terms.append(replace(term, y=term.y + noise.colour(shift), likelihood=likelihood))
    return replace(stack, observed=terms)
