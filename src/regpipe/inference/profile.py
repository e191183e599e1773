"""Profile intervals: how far a quantity can move before the best fit that allows it is rejected.

One more residual pulls the quantity towards a target. Wherever the pulled fit settles is a point
of the profile, so the same search serves parameters and derived quantities.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from regpipe.batches import blocks, portions
from regpipe.inference.fit import Estimate
from regpipe.inference.quantities import Quantities
from regpipe.solvers.lm import levenberg_marquardt
from regpipe.solvers.problem import Problem
from regpipe.types import Array, Flags, Indices

STIFFNESS = 5.0  # the pull is this many times as strong as the data's hold on the quantity
FARTHEST = 1e5  # in standard errors; a limit that lies beyond is none
# Wald limits are kept while they are this near the profile's. Each costs under 1% of coverage: what
# a lopsided interval loses on one side it nearly regains on the other.
LOPSIDED, RESIZED = 0.1, 0.03
CELLS = 200_000


@dataclass(frozen=True, kw_only=True)
class Pulled(Problem):
    inner: Problem
    quantities: Quantities
    which: Indices  # the quantity that each member pulls
    target: Array
    strength: Array

    def quantity(self, beta: Array) -> Array:
        return self.quantities.at(beta)[np.arange(len(beta)), self.which]

    def residuals(self, beta: Array) -> Array:
        return np.column_stack([self.inner.residuals(beta), self._pull(beta)])

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        residuals, jacobian = self.inner.linearise(beta)
        gradient = self.quantities.gradients(beta)[np.arange(len(beta)), :, self.which]
        row = (gradient * self.strength[:, None])[:, :, None]
        return np.column_stack([residuals, self._pull(beta)]), np.concatenate([jacobian, row], 2)

    def take(self, members: Indices) -> "Pulled":
        return replace(
            self,
            inner=self.inner.take(members),
            quantities=self.quantities.take(members),
            which=self.which[members],
            target=self.target[members],
            strength=self.strength[members],
        )

    def _pull(self, beta: Array) -> Array:
        return self.strength * (self.target - self.quantity(beta))


@dataclass(frozen=True)
class Profile:
    """The profiles of a fit's quantities. `value`, `error` and `reach` are (batch, m)."""

    estimate: Estimate
    quantities: Quantities
    scale: Array
    value: Array
    error: Array
    reach: Array  # the critical value

    def bends(self, chosen: Flags) -> Flags:
        """Which of the chosen quantities have Wald limits that the true cost contradicts."""
        bent, problem = np.zeros_like(chosen), self.estimate.problem
        for members in portions(np.flatnonzero(chosen.any(axis=1)), CELLS // 4 // self._n):
            part, quantities = problem.take(members), self.quantities.take(members)
            steps, beta = self._wald_steps(members), self.estimate.solution.beta[members]
            for j in np.flatnonzero(chosen[members].any(axis=0)):
                reach, error = self.reach[members, j], self.error[members, j]
                shortfall = []  # on each side: how far the limit is off, as a share of its reach
                for side in (-1, 1):
                    limit = np.clip(beta + side * steps[:, :, j], problem.lower, problem.upper)
                    moved = side * (quantities.at(limit)[:, j] - self.value[members, j]) / error
                    rise = self._rise(part, members, limit)
                    shortfall.append([rise / reach - 1, moved / reach - 1])
                lopsided = np.abs(shortfall).sum(axis=1).max(axis=0)
                resized = np.abs(np.mean(shortfall, axis=0)).sum(axis=0)
                bent[members, j] = ~((lopsided < LOPSIDED) & (resized < RESIZED))
        return bent & chosen

    @property
    def _n(self) -> int:
        return self.estimate.problem.y.shape[1]

    def limits(self, chosen: Flags) -> Array:
        """The lower and upper limits of the chosen quantities, (2, batch, m)."""
        limits = np.full((2, *chosen.shape), np.nan)
        for members, which, side in self._parts(chosen):
            limits[(side > 0).astype(int), members, which] = self._search(members, which, side)
        return limits

    def _parts(self, chosen: Flags) -> list[tuple[Indices, Indices, Array]]:
        members, which = np.repeat(np.nonzero(chosen), 2, axis=1)
        side = np.tile([-1.0, 1.0], len(members) // 2)
        size = CELLS // self._n
        return [(members[part], which[part], side[part]) for part in blocks(len(side), size)]

    def _wald_steps(self, members: Indices) -> Array:
        """The way to each upper limit if everything were linear, (members, p, m)."""
        gradients = self.quantities.take(members).gradients(self.estimate.solution.beta[members])
        root = self.estimate.covariance.root[members]
        return root @ (root.mT @ gradients) * (self.reach / self.error)[members, None, :]

    def _rise(self, problem: Problem, members: Indices, beta: Array) -> Array:
        """The root of the rise in the sum of squares, in standard deviations."""
        assert self.estimate.solution.r_factor is not None
        least = np.sum(self.estimate.solution.r_factor[members, :, -1] ** 2, axis=1)
        residuals = problem.residuals(beta)
        rise = np.sqrt(np.maximum(np.vecdot(residuals, residuals) - least, 0))
        return np.nan_to_num(rise, nan=np.inf, posinf=np.inf) / self.scale[members]

    def _search(self, members: Indices, which: Indices, side: Array) -> Array:
        problem = self.estimate.problem
        value, reach = self.value[members, which], self.reach[members, which]
        unit = side * self.error[members, which]
        pulled = Pulled(
            *(getattr(problem, part.name) for part in fields(Problem)),
            inner=problem.take(members),
            quantities=self.quantities.take(members),
            which=which,
            target=value,
            strength=STIFFNESS * self.scale[members] / np.abs(unit),
        )
        # Each end of the bracket holds: how far the target is, the rise, how far the quantity is.
        inside, outside = np.zeros((3, len(side))), np.full((3, len(side)), np.inf)
        start = self.estimate.solution.beta[members]
        step = self._wald_steps(members)[np.arange(len(side)), :, which]
        wald = np.clip(start + side[:, None] * step, problem.lower, problem.upper)
        near = self._rise(pulled.inner, members, wald) < 2 * reach
        start[near] = wald[near]
        safe = self.estimate.solution.beta[members]
        distance, found = reach * (1 + STIFFNESS**-2), np.zeros(len(side))
        last, active = inside.copy(), np.arange(len(side))
        for _ in range(40):
            trial = replace(pulled, target=value + distance * unit).take(active)
            beta = levenberg_marquardt(trial, start[active], max_iterations=60, rough=True).beta
            rise = self._rise(trial.inner, members[active], beta)
            moved = (trial.quantity(beta) - value[active]) / unit[active]
            point, below = np.stack([distance[active], rise, moved]), rise < reach[active]
            inside[:, active[below]], outside[:, active[~below]] = point[:, below], point[:, ~below]
            safe[active[below]] = beta[below]
            start[active] = np.where((rise < 1.2 * reach[active])[:, None], beta, safe[active])
            distance[active], found[active], done = _advance(
                last[:, active], point, inside[:, active], outside[:, active], reach[active]
            )
            last[:, active] = point
            active = active[~done]
            if not active.size:
                break
        return value + found * unit


def _advance(
    last: Array, point: Array, inside: Array, outside: Array, reach: Array
) -> tuple[Array, Array, Flags]:
    """A secant step kept in the bracket: the next target, the limit so far, and if it is final."""
    distance, _, moved = point + (point - last) * (reach - point[1]) / (point[1] - last[1])
    bracketed = np.isfinite(outside[0])
    ceiling = np.where(bracketed, outside[0], 4 * point[0])
    useful = (distance > inside[0]) & (distance < ceiling)
    distance = np.where(useful, distance, np.where(bracketed, (inside[0] + ceiling) / 2, ceiling))
    arrived = np.abs(point[1] - reach) < 3e-4 * reach
    pinched = bracketed & (outside[0] - inside[0] < 1e-6 * outside[0])
    exhausted = ~bracketed & (point[0] > FARTHEST)
    # A quantity that lags far behind its target is held by a bound, which is then its limit.
    unbounded = exhausted & (point[2] > 0.01 * point[0])
    found = np.where(arrived, np.where(np.isfinite(moved), moved, point[2]), inside[2])
    return distance, np.where(unbounded, np.inf, found), arrived | pinched | exhausted
