"""Profile intervals: how far a quantity can move before the best fit that allows it is rejected.

One more term pulls the quantity towards a target. Wherever the pulled fit settles is a point of
the profile, so the same search serves parameters and derived quantities.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regpipe.batches import blocks, portions
from regpipe.inference.quantities import Quantities, Wald
from regpipe.objective.terms import Objective
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.types import Array, Flags, Indices

STIFFNESS = 5.0  # the pull is this many times as strong as the data's hold on the quantity
FARTHEST = 1e5  # in standard errors; a limit that lies beyond is none
# Wald limits are kept while they are this near the profile's. Each costs under 1% of coverage: what
# a lopsided interval loses on one side it nearly regains on the other.
LOPSIDED, RESIZED = 0.1, 0.03
CELLS = 200_000


@dataclass(frozen=True)
class Pull(Objective):
    quantities: Quantities
    which: Indices  # the quantity that each member pulls
    target: Array
    strength: Array

    @property
    def n(self) -> int:
        return 1

    def quantity(self, beta: Array) -> Array:
        return self.quantities.at(beta)[np.arange(len(beta)), self.which]

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        gradient = self.quantities.gradients(beta)[np.arange(len(beta)), :, self.which]
        residual = self.strength * (self.target - self.quantity(beta))
        return residual[:, None], (gradient * self.strength[:, None])[:, :, None]

    def take(self, members: Indices) -> Self:
        return replace(
            self,
            quantities=self.quantities.take(members),
            which=self.which[members],
            target=self.target[members],
            strength=self.strength[members],
        )


@dataclass(frozen=True)
class Profile:
    """The profiles of a fit's quantities."""

    wald: Wald
    objective: Objective  # all that depends on a member's parameters

    def bends(self, chosen: Flags) -> Flags:
        """Which of the chosen quantities have Wald limits that the true cost contradicts."""
        bent, wald = np.zeros_like(chosen), self.wald
        for members in portions(np.flatnonzero(chosen.any(axis=1)), CELLS // 4 // self.objective.n):
            part, quantities = self.objective.take(members), wald.quantities.take(members)
            steps, beta = wald.steps(members), wald.curve.beta[members]
            least = self._least(part, members)
            for j in np.flatnonzero(chosen[members].any(axis=0)):
                critical, error = wald.critical[members, j], wald.error[members, j]
                shortfall = []  # on each side: how far the limit is off, as a share of its distance
                for side in (-1, 1):
                    limit = part.parameters.clip(beta + side * steps[:, :, j])
                    moved = side * (quantities.at(limit)[:, j] - wald.value[members, j]) / error
                    rise = _rise(part, limit, least, wald.scale[members])
                    shortfall.append([rise / critical - 1, moved / critical - 1])
                lopsided = np.abs(shortfall).sum(axis=1).max(axis=0)
                resized = np.abs(np.mean(shortfall, axis=0)).sum(axis=0)
                bent[members, j] = ~((lopsided < LOPSIDED) & (resized < RESIZED))
        return bent & chosen

    def limits(self, chosen: Flags) -> Array:
        """The lower and upper limits of the chosen quantities, (2, batch, m)."""
        limits = np.full((2, *chosen.shape), np.nan)
        members, which = np.repeat(np.nonzero(chosen), 2, axis=1)
        upper = np.arange(len(members)) % 2
        for part in blocks(len(members), CELLS // self.objective.n):
            found = self._search(members[part], which[part], 2.0 * upper[part] - 1)
            limits[upper[part], members[part], which[part]] = found
        return limits

    def _least(self, part: Objective, members: Indices) -> Array:
        """The deviance at the minimum, which least squares knows already."""
        curve = self.wald.curve
        if self.objective is curve.observed and curve.observed.likelihood.quadratic:
            return curve.linearised.squares[curve.place][members]
        return part.squares(curve.beta[members])

    def _search(self, members: Indices, which: Indices, side: Array) -> Array:
        wald, inner = self.wald, self.objective.take(members)
        value, critical = wald.value[members, which], wald.critical[members, which]
        unit, scale = side * wald.error[members, which], wald.scale[members]
        strength, least = STIFFNESS * scale / np.abs(unit), self._least(inner, members)
        pull = Pull(inner.parameters, wald.quantities.take(members), which, value, strength)
        safe, step = wald.curve.beta[members], wald.steps(members)[np.arange(len(side)), :, which]
        start = inner.parameters.clip(safe + side[:, None] * step)
        start = np.where((_rise(inner, start, least, scale) < 2 * critical)[:, None], start, safe)
        # Each end of the bracket holds: how far the target is, the rise, how far the quantity is.
        inside, outside = np.zeros((3, len(side))), np.full((3, len(side)), np.inf)
        distance, found = critical * (1 + STIFFNESS**-2), np.zeros(len(side))
        last, active = inside.copy(), np.arange(len(side))
        for _ in range(40):
            part, trial = (
                inner.take(active),
                replace(pull, target=value + distance * unit).take(active),
            )
            beta = levenberg_marquardt(part + trial, start[active], 60, rough=True).beta
            rise, goal = _rise(part, beta, least[active], scale[active]), critical[active]
            moved = (trial.quantity(beta) - value[active]) / unit[active]
            point, below = np.stack([distance[active], rise, moved]), rise < goal
            inside[:, active[below]], outside[:, active[~below]] = point[:, below], point[:, ~below]
            safe[active[below]] = beta[below]
            start[active] = np.where((rise < 1.2 * goal)[:, None], beta, safe[active])
            distance[active], found[active], done = _advance(
                last[:, active], point, inside[:, active], outside[:, active], goal
            )
            last[:, active] = point
            active = active[~done]
            if not active.size:
                break
        return value + found * unit


def _rise(objective: Objective, beta: Array, least: Array, scale: Array) -> Array:
    """The root of the rise in the deviance, in standard deviations."""
    return np.sqrt(np.maximum(objective.squares(beta) - least, 0)) / scale


def _advance(
    last: Array, point: Array, inside: Array, outside: Array, goal: Array
) -> tuple[Array, Array, Flags]:
    """A secant step kept in the bracket: the next target, the limit so far, and if it is final."""
    distance, _, moved = point + (point - last) * (goal - point[1]) / (point[1] - last[1])
    bracketed = np.isfinite(outside[0])
    ceiling = np.where(bracketed, outside[0], 4 * point[0])
    useful = (distance > inside[0]) & (distance < ceiling)
    distance = np.where(useful, distance, np.where(bracketed, (inside[0] + ceiling) / 2, ceiling))
    arrived = np.abs(point[1] - goal) < 3e-4 * goal
    pinched = bracketed & (outside[0] - inside[0] < 1e-6 * outside[0])
    exhausted = ~bracketed & (point[0] > FARTHEST)
    # A quantity that lags far behind its target is held by a bound, which is then its limit.
    unbounded = exhausted & (point[2] > 0.01 * point[0])
    found = np.where(arrived, np.where(np.isfinite(moved), moved, point[2]), inside[2])
    return distance, np.where(unbounded, np.inf, found), arrived | pinched | exhausted
