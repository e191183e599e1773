"""Profile intervals: how far a quantity can move before the best fit that allows it is rejected."""

from dataclasses import dataclass

import numpy as np

from regpipe.batches import blocks, portions
from regpipe.inference.profile_search import LimitSearch
from regpipe.inference.quantities import Wald
from regpipe.objective.observed import Observed
from regpipe.objective.terms import Objective
from regpipe.types import Array, Flags, Indices

# Wald limits are kept while they are this near the profile's. Each costs under 1% of coverage: what
# a lopsided interval loses on one side it nearly regains on the other.
LOPSIDED, RESIZED = 0.1, 0.03
_SAMPLE, _STRAIGHT = 2048, 0.01  # rows; and a second difference over a first that is negligible
CELLS = 800_000  # of the Jacobians that are worked on together


@dataclass(frozen=True)
class Profile:
    """The profiles of a fit's quantities."""

    wald: Wald
    objective: Objective  # all that depends on a member's parameters

    def bends(self, chosen: Flags) -> Flags:
        """Which of the chosen quantities have Wald limits that the true cost contradicts."""
        bent, wald = np.zeros_like(chosen), self.wald
        chosen = chosen & ~self._straight_on_a_sample(chosen)[:, None]
        for members in portions(np.flatnonzero(chosen.any(axis=1)), self._most // 4):
            part, quantities = self.objective.take(members), wald.quantities.take(members)
            steps, beta = wald.steps(members), wald.curve.beta[members]
            least, scale = self._least(part, members), wald.scale[members]
            root = wald.curve.covariance.root[members] / scale[:, None, None]
            for j in np.flatnonzero(chosen[members].any(axis=0)):
                critical, error = wald.critical[members, j], wald.error[members, j]
                shortfall = []  # on each side: how far the limit is off, as a share of its distance
                for side in (-1, 1):
                    limit = part.parameters.clip(beta + side * steps[:, :, j])
                    moved = side * (quantities.at(limit)[:, j] - wald.value[members, j]) / error
                    squares = _regained(part, limit, root, quantities.gradients(limit)[:, :, j])
                    rise = np.sqrt(np.maximum(squares - least, 0)) / scale
                    shortfall.append([rise / critical - 1, moved / critical - 1])
                lopsided = np.abs(shortfall).sum(axis=1).max(axis=0)
                resized = np.abs(np.mean(shortfall, axis=0)).sum(axis=0)
                bent[members, j] = ~((lopsided < LOPSIDED) & (resized < RESIZED))
        return bent & chosen

    def _straight_on_a_sample(self, chosen: Flags) -> Flags:
        """The members of a long problem that are so nearly linear that no check is needed."""
        term, wald, straight = self.objective, self.wald, np.zeros(len(chosen), bool)
        if not (isinstance(term, Observed) and term.long):
            return straight
        sample = term.sample(_SAMPLE)
        for member in np.flatnonzero(chosen.any(axis=1))[:, None]:
            steps, beta = wald.steps(member)[0].T[chosen[member[0]]], wald.curve.beta[member]
            each = member.repeat(len(steps))
            ends = [beta + side * steps for side in (-1, 0, 1)]
            low, middle, high = (sample.take(member).residuals(end) for end in ends)
            change, bend = (
                np.linalg.norm(d, axis=1) for d in (high - low, high + low - 2 * middle)
            )
            # The sample must see each step as all the rows do, which it cannot for a narrow peak.
            due = 2 * (wald.critical * wald.scale[:, None])[member[0], chosen[member[0]]]
            seen = np.abs(np.log(change * np.sqrt(term.n / _SAMPLE) / due)) < 0.5
            low, middle, high = (
                wald.quantities.take(each).at(end)[:, chosen[member[0]]].diagonal() for end in ends
            )
            even = np.abs(high + low - 2 * middle) < _STRAIGHT * np.abs(high - low)
            free = not term.parameters.at_bound(np.concatenate(ends)).any()
            straight[member] = free and (seen & even & (bend < _STRAIGHT * change)).all()
        return straight

    def limits(self, chosen: Flags) -> Array:
        """The lower and upper limits of the chosen quantities, (2, batch, m).

        They span all the allowed values, so a region that passes through infinity has neither.
        A limit that could not be found is NaN.
        """
        limits, endless = np.full((2, *chosen.shape), np.nan), np.zeros_like(chosen)
        members, which = np.repeat(np.nonzero(chosen), 2, axis=1)
        upper = np.arange(len(members)) % 2
        for part in blocks(len(members), self._most):
            some, side = (members[part], which[part]), 2.0 * upper[part] - 1
            inner = self.objective.take(some[0])
            search = LimitSearch(self.wald, inner, self._least(inner, some[0]), some, side)
            limits[upper[part], *some], through = search.limits()
            endless[some[0][through], some[1][through]] = True
        limits[:, endless] = [[-np.inf], [np.inf]]
        return limits

    def _least(self, part: Objective, members: Indices) -> Array:
        """The deviance at the minimum, which least squares knows already."""
        curve = self.wald.curve
        if self.objective is curve.observed and curve.observed.likelihood.quadratic:
            return curve.linearised.squares[curve.place][members]
        return part.squares(curve.beta[members])

    @property
    def _most(self) -> int:
        return CELLS // (self.objective.n * (len(self.objective.parameters) + 1))


def _regained(objective: Objective, beta: Array, root: Array, gradient: Array) -> Array:
    """The deviance once the parameters settle again, by one step that keeps a quantity still.

    `root` is that of the inverse of J'J, and `gradient` the quantity's.
    """
    residuals, jacobian = objective.linearise(beta)
    downhill, held = np.vecmat(np.matvec(jacobian, residuals), root), np.vecmat(gradient, root)
    gain = np.vecdot(downhill, downhill) - np.vecdot(downhill, held) ** 2 / np.vecdot(held, held)
    return np.vecdot(residuals, residuals) - gain
