"""The search for a profile's limits.

One more term pulls the quantity towards a target. Wherever the pulled fit settles is a point of
the profile, so the same search serves parameters and derived quantities. Any point under the
critical deviance proves its value allowed, but only a converged one over it proves a limit.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regpipe.inference.quantities import Quantities, Wald
from regpipe.objective.terms import Objective
from regpipe.qr import invert, r_factor, stacked
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.solution import Stop
from regpipe.types import Array, Flags, Indices

STIFFNESS = 5.0  # the pull is this many times as strong as the data's hold on the quantity
FARTHEST = 1e4  # in standard errors; a profile that has levelled off by then has no limit
FAR = 30.0  # the same, where the other parameters run away too fast to be followed
LEVEL = 1e-3  # of the critical value: a smaller gain in the rise is none
GROWTH = 4.0  # from one step to the next
STALLS = 16  # ever stronger pulls that gain nothing, after which a quantity can go no farther
ROUNDS, FAILURES = 100, 20  # the most pulled fits, and the most that do not converge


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


class LimitSearch:
    """For one limit of each entry. A place is the quantity times its `side`, so it always grows.

    A point of the profile is its place and its rise: the root of the gain in the deviance, over
    that of the critical gain.
    """

    def __init__(
        self,
        wald: Wald,
        objective: Objective,
        least: Array,
        chosen: tuple[Indices, Indices],
        side: Array,
    ) -> None:
        members, which = chosen
        self.objective, self.least, self.side = objective, least, side
        self.origin, self.error = side * wald.value[chosen], wald.error[chosen]
        self.goal = wald.critical[chosen] * wald.scale[members]
        quantities, zero = wald.quantities.take(members), np.zeros(len(side))
        self.pull = Pull(objective.parameters, quantities, which, zero, zero)
        self.wald_step = side[:, None] * wald.steps(members)[np.arange(len(side)), :, which]
        # The parameters at the farthest allowed point, and at the one before it.
        self.safe, self.earlier = wald.curve.beta[members], wald.curve.beta[members]
        self.inside = np.stack([self.origin, zero])
        self.outside, self.last = np.full(len(side), np.inf), self.inside.copy()
        self.width = wald.critical[chosen] * self.error  # sets the strength of the pull
        self.target = self.origin + self.width * (1 + STIFFNESS**-2)
        self.found, self.retried = np.full(len(side), np.nan), np.zeros(len(side), bool)
        self.stalls, self.failures = np.zeros((2, len(side)), int)
        self.start = self._first_start()

    def limits(self) -> tuple[Array, Flags]:
        """NaN where the search failed; and whether values beyond infinity are allowed too."""
        active = np.arange(len(self.side))
        for _ in range(ROUNDS):
            if not (active := active[~self._round(active)]).size:
                break
        through = np.isinf(self.found)
        if through.any():
            through[through] = self._returns(np.flatnonzero(through))
        return self.side * self.found, through

    def _first_start(self) -> Array:
        """Wald's limit, unless that fits badly or lies across a pole of the quantity."""
        start = self.objective.parameters.clip(self.safe + self.wald_step)
        place, rise = self._point(np.arange(len(start)), self.objective, start)
        return np.where(((rise < 2) & (place > self.origin))[:, None], start, self.safe)

    def _point(self, some: Indices, part: Objective, beta: Array) -> Array:
        rise = np.sqrt(np.maximum(part.squares(beta) - self.least[some], 0)) / self.goal[some]
        return np.stack([self.side[some] * self.pull.take(some).quantity(beta), rise])

    def _pulled(
        self, some: Indices, target: Array, width: Array, start: Array
    ) -> tuple[Array, Array, Flags]:
        """The parameters, the point that they make, and whether they converged."""
        part, strength = self.objective.take(some), STIFFNESS * self.goal[some] / width
        pull = replace(self.pull.take(some), target=self.side[some] * target, strength=strength)
        beta, converged, fall = _minimum(part + pull, start)
        # Where the best fit lies at infinity no step converges, however short, but the cost does.
        short = np.abs(target - self.inside[0, some]) < 0.03 * self._distance(some)
        converged |= short & (self.failures[some] >= 3) & (fall < LEVEL * self.goal[some] ** 2)
        self.failures[some] += ~converged
        return beta, self._point(some, part, beta), converged

    def _distance(self, some: Indices) -> Array:
        return self.inside[0, some] - self.origin[some]

    def _round(self, some: Indices) -> Flags:
        """One pulled fit for each of these entries. Gives those that are then finished."""
        target, before = self.target[some], self.inside[:, some]
        beta, point, converged = self._pulled(some, target, self.width[some], self.start[some])
        (place, rise), (advance, gain), step = point, point - before, target - before[0]
        allowed, rejected = (rise < 1) & (advance > 0), (rise >= 1) & (advance > 0) & converged
        pinched = self._record(some, beta, point, allowed, rejected)
        # A quantity that lags, or a fit that failed, gets a shorter step and a stronger pull.
        followed = rejected | (allowed & (advance > step / 2))
        reach = np.where(followed, GROWTH * advance, step / GROWTH)
        secant = self._aim(some, point, reach, allowed | rejected)

        level, (low, high) = (rise < 1) & (gain < LEVEL), self._bracket(some)
        far = self._distance(some) > np.where(converged, FARTHEST, FAR) * self.error[some]
        self.stalls[some] = stalls = np.where(level & ~followed, self.stalls[some] + 1, 0)
        # A bound stops the quantity dead; the end of its own range, as for a square, by degrees.
        stopped = (stalls >= STALLS) | ((stalls >= 2) & (advance == 0) & converged)
        held = stopped & np.isinf(high)
        held[held] = converged[held] | self._at_edge(some[held])
        arrived = converged & (np.abs(rise - 1) < 3e-4)
        ends = [level & far & np.isinf(high), arrived, held]
        limits = [high, np.where(np.isfinite(secant), secant, place), low]
        # Short of those ends, only a rejected value is sure to be no narrower than the limit.
        self.found[some] = np.select(ends, limits, np.where(np.isfinite(high), high, np.nan))
        return np.any([*ends, pinched, stopped, self.failures[some] >= FAILURES], axis=0)

    def _bracket(self, some: Indices) -> tuple[Array, Array]:
        return self.inside[0, some], self.outside[some]

    def _record(
        self, some: Indices, beta: Array, point: Array, allowed: Flags, rejected: Flags
    ) -> Flags:
        """Narrows the bracket. Gives the entries for which it has closed on a jump in the rise."""
        moved = some[allowed]
        self.earlier[moved], self.safe[moved] = self.safe[moved], beta[allowed]
        self.inside[:, moved], self.outside[some[rejected]] = point[:, allowed], point[0, rejected]
        near = allowed | (rejected & (point[1] < 1.2))
        self.start[some] = np.where(near[:, None], beta, self.safe[some])
        (low, high), distance = self._bracket(some), self._distance(some)
        size = np.where(low * high > 0, np.minimum(distance, np.abs(low)), distance)
        pinched = high - low < 1e-4 * size
        # A value that was rejected from afar may have been a false minimum, so it is tried again.
        again = pinched & allowed & ~self.retried[some]
        self.outside[some[again]], self.retried[some[again]] = np.inf, True
        return pinched & ~again

    def _aim(self, some: Indices, point: Array, reach: Array, valid: Flags) -> Array:
        """Sets the next pull, by a secant step within reach and the bracket. Gives that step's."""
        low, high = self._bracket(some)
        run, climb = point - self.last[:, some]
        self.last[:, some[valid]] = point[:, valid]
        secant = point[0] + (1 - point[1]) * run / climb
        useful = valid & (secant > low) & (secant < np.minimum(high, low + reach))
        aim = np.where(useful, secant, np.minimum((low + high) / 2, low + reach))
        self.width[some] = width = np.maximum(aim - low, self.width[some] / GROWTH)
        lag = (width / STIFFNESS) ** 2 * climb / run  # where the data's force equals the pull's
        self.target[some] = aim + np.where(useful, np.clip(lag, 0, width), 0)
        return secant

    def _at_edge(self, some: Indices) -> Flags:
        """Whether the model has no value a little farther on."""
        if not some.size:
            return np.zeros(0, bool)
        beyond = self.safe[some] + 1e-3 * self.wald_step[some]
        return np.isinf(self.objective.take(some).squares(beyond))

    def _returns(self, some: Indices) -> Flags:
        """Whether the profile comes back from the other infinity, as 1/k does when k passes 0.

        Far out, each parameter is linear in the quantity or in its reciprocal.
        """
        safe, earlier, origin = self.safe[some], self.earlier[some], self.origin[some]
        far = self._distance(some)
        nearer = self.side[some] * self.pull.take(some).quantity(earlier) - origin
        slopes = (safe - earlier) / (far - nearer)[:, None]
        runs_away = np.abs(safe - earlier) > 0.1 * np.abs(safe)
        runs_away &= np.abs(safe) > np.abs(earlier)
        start = safe + 2 * slopes * np.where(runs_away, -far[:, None], nearer[:, None])
        _, (place, rise), _ = self._pulled(some, origin - far, far, start)
        return (rise < 1) & (place < origin - far / 2)


def _minimum(objective: Objective, start: Array) -> tuple[Array, Flags, Array]:
    """Downhill of the start; whether it was reached; and what a second try took off the cost."""
    found = levenberg_marquardt(objective, start, 25, rough=True)
    beta, converged = found.beta, found.stop == Stop.CONVERGED
    fall = np.zeros(len(beta))
    if (short := np.flatnonzero(~converged)).size:
        part = objective.take(short)
        again = levenberg_marquardt(part, _gauss_newton(part, beta[short]), 25, rough=True)
        fall[short] = part.squares(beta[short]) - part.squares(again.beta)
        beta[short], converged[short] = again.beta, again.stop == Stop.CONVERGED
    return beta, converged, fall


def _gauss_newton(objective: Objective, beta: Array) -> Array:
    """The best of some full steps, which may go uphill.

    Data far from zero make a narrow curved valley, along which a descent only creeps. A full step
    leaves the valley, and the next comes back to it far ahead.
    """
    best, least = beta.copy(), objective.squares(beta)
    for _ in range(8):
        residuals, jacobian = objective.linearise(beta)
        free = ~objective.parameters.at_bound(beta)
        columns = stacked(residuals, jacobian * free[:, :, None])
        factor = r_factor(np.nan_to_num(columns, posinf=0, neginf=0))
        step = np.matvec(invert(factor[:, :-1, :-1]).root, factor[:, :-1, -1])
        beta = objective.parameters.clip(beta + step)
        squares = objective.squares(beta)
        best[squares < least], least = beta[squares < least], np.minimum(squares, least)
    return best
