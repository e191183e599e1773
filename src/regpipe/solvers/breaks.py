"""The positions of steps and kinks, by a scan over the gaps between the points.

The cost is flat across a gap or has a corner at each point, so no descent finds its way alone.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from regpipe.batches import blocks
from regpipe.models.breaks import Breaks, breaks_of
from regpipe.models.formula import with_alias
from regpipe.objective.observed import Observed
from regpipe.objective.terms import Held, Objective
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Flags, Indices

_EVERY_GAP = 128  # with more, the scan is close near the break and sparse elsewhere
_NEAREST = 8  # gaps on each side
_SMOOTH = 2_000  # points, among which a descent hardly feels the corners of a kink
_ROUNDS, _FOLLOWED, _ITERATIONS = 12, 3, 15
_CELLS = 500_000


@dataclass(frozen=True)
class Gaps:
    """Between the distinct values of a predictor. The first and the last lie outside the data."""

    ends: Array  # (batch, most + 1)
    count: Indices  # (batch, 1)

    @classmethod
    def of(cls, x: Array, batch: int) -> "Gaps":
        x = np.sort(x, axis=1)
        low, high = x[:, :1].copy(), x[:, -1:].copy()
        x[:, 1:][np.diff(x, axis=1) == 0] = np.inf
        distinct = np.isfinite(x).sum(axis=1, keepdims=True)
        spacing = (high - low) / distinct
        ends = np.minimum(
            np.hstack([low - spacing, np.sort(x, axis=1), x[:, :1] + np.inf]), high + spacing
        )
        return cls(
            np.broadcast_to(ends, (batch, ends.shape[1])), np.resize(distinct + 1, (batch, 1))
        )

    def take(self, members: Indices) -> "Gaps":
        return Gaps(self.ends[members], self.count[members])

    def holding(self, position: Array) -> Indices:
        """(batch, 1)."""
        return np.clip((self.ends < position[:, None]).sum(1, keepdims=True) - 1, 0, self.count - 1)

    def inside(self, gaps: Indices) -> Flags:
        return (gaps > 0) & (gaps < self.count - 1)

    def at(self, gaps: Indices, share: Array | float) -> Array:
        """So far across each of these gaps. Only a share of 0 or 1 is on a point."""
        low, high = (np.take_along_axis(self.ends, gaps + k, axis=1) for k in (0, 1))
        within = np.clip(
            low + share * (high - low), np.nextafter(low, high), np.nextafter(high, low)
        )
        return np.where(share == 0, low, np.where(share == 1, high, within))

    def scanned(self, position: Array, everywhere: bool) -> Indices:
        """The gaps worth trying for a break that is now at this position, (batch, m)."""
        most, near = int(self.count.max()), np.arange(_NEAREST + 1)
        if everywhere and most <= _EVERY_GAP:
            return np.minimum(np.arange(most), self.count - 1)
        if everywhere:
            near = np.union1d(
                near, _NEAREST * 1.25 ** np.arange(np.log(most / _NEAREST) / 0.223 + 1)
            )
        offsets = np.union1d(-near, near).astype(np.intp)
        return np.clip(self.holding(position) + offsets, 0, self.count - 1)


@dataclass(frozen=True)
class Placed(Held):
    """With breaks held at `positions`, which their movers keep as the other parameters change."""

    breaks: Breaks
    positions: Array

    def whole(self, beta: Array) -> Array:
        return self.inner.parameters.clip(self.breaks.moved(super().whole(beta), self.positions))

    def linearise(self, beta: Array) -> tuple[Array, Array]:
        whole = self.whole(beta)
        residuals, jacobian = self.inner.linearise(whole)
        return residuals, self.along_free(whole, jacobian)

    def along_free(self, whole: Array, slopes: Array) -> Array:
        """Slopes by all the parameters, (batch, p, m), as those by the free ones."""
        gradients = self.breaks.gradients(whole)
        if not gradients[:, self.free].any():
            return slopes[:, self.free]
        following = gradients[:, self.free] @ self.breaks.leverage(gradients)
        return slopes[:, self.free] - following @ slopes[:, self.breaks.movers]

    def take(self, members: Indices) -> Self:
        return replace(super().take(members), positions=self.positions[members])


@dataclass(frozen=True)
class Scan:
    """Fits with one break put in given places. Any others that may jump stay where they are."""

    objective: Objective
    breaks: Breaks
    which: int
    gaps: Gaps

    @classmethod
    def each(cls, observed: Observed, objective: Objective, batch: int) -> list["Scan"]:
        breaks = breaks_of(observed.model)
        return [
            cls(objective, breaks, k, Gaps.of(with_alias(observed.x)[one.predictor], batch))
            for k, one in enumerate(breaks.each)
        ]

    @property
    def may_jump(self) -> bool:
        return self.breaks.each[self.which].may_jump

    @cached_property
    def held(self) -> Flags:
        return self.breaks.may_jump | (np.arange(len(self.breaks.each)) == self.which)

    def take(self, members: Indices) -> "Scan":
        return replace(self, objective=self.objective.take(members), gaps=self.gaps.take(members))

    def position(self, beta: Array) -> Array:
        return self.breaks.positions(beta)[:, self.which]

    def moved(self, beta: Array, position: Array) -> Array:
        positions = self.breaks.positions(beta)
        positions[:, self.which] = position
        return self.objective.parameters.clip(self.breaks.moved(beta, positions))

    def placed(self, beta: Array) -> Placed:
        """The objective in the parameters that are left once the breaks are held as in `beta`."""
        breaks, parameters = self.breaks.only(self.held), self.objective.parameters
        free = ~np.isin(np.arange(len(parameters)), breaks.movers)
        return Placed(
            parameters.only(free), self.objective, free, beta, breaks, breaks.positions(beta)
        )

    def fit(self, beta: Array, position: Array, rough: bool = False) -> Solution:
        start = self.moved(beta, position)
        placed = self.placed(start)
        if not placed.free.any():
            return Solution.at(start)
        found = levenberg_marquardt(
            placed, start[:, placed.free], _ITERATIONS if rough else None, rough=rough
        )
        return replace(found, beta=placed.whole(found.beta))

    def fits(self, beta: Array, positions: Array) -> tuple[Array, Array]:
        """The parameters, (batch, m, p), and the squares, at each of the positions, (batch, m)."""
        owners = np.repeat(np.arange(len(beta)), positions.shape[1])
        betas, squares = beta[owners], np.empty(len(owners))
        for part in blocks(len(owners), _CELLS // self.objective.n):
            some = replace(self, objective=self.objective.take(owners[part]))
            betas[part] = some.fit(betas[part], positions.ravel()[part], rough=True).beta
            squares[part] = some.objective.squares(betas[part])
        return betas.reshape(*positions.shape, -1), squares.reshape(positions.shape)


@np.errstate(all="ignore")
def with_best_breaks(
    observed: Observed, objective: Objective, solution: Solution, everywhere: bool
) -> Solution:
    """The solution with each break in its best gap: of all, or of those near it."""
    if not breaks_of(observed.model).each:
        return solution
    scans, before = Scan.each(observed, objective, len(solution.beta)), solution
    unit = objective.squares(solution.beta) / objective.n + observed.rounding
    active = np.flatnonzero(np.isfinite(unit))
    for _ in range(_ROUNDS):
        least = objective.squares(solution.beta)
        for scan in scans:
            cornered = scan.may_jump or objective.n <= _SMOOTH
            if (members := active[cornered | (solution.stop[active] != Stop.CONVERGED)]).size:
                solution = _improved(scan.take(members), solution, members, everywhere)
        active = np.flatnonzero(objective.squares(solution.beta) < least - 1e-3 * unit)
        if not active.size:
            break
    solution = with_breaks_at_rest(observed, objective, solution)
    # The search could not confirm its own minimum, but the scan has since tried every place.
    unsure = before.unsure
    if unsure is not None and everywhere:
        unsure = unsure & ~(objective.squares(solution.beta) < unit * (objective.n - 1))
    return replace(solution, rival=_other_rival(scans, before.rival, solution.beta), unsure=unsure)


@np.errstate(all="ignore")
def with_breaks_at_rest(observed: Observed, objective: Objective, solution: Solution) -> Solution:
    """The end of a descent, with each break in the best place of the gap that it is in."""
    scans = Scan.each(observed, objective, len(solution.beta))
    for scan in scans:
        solution = _on_a_corner(scan, solution)
    for scan in scans:
        solution = _centred(scan, solution, observed.rounding) if scan.may_jump else solution
    return solution


def _improved(scan: Scan, solution: Solution, members: Indices, everywhere: bool) -> Solution:
    beta, rows = solution.beta[members], np.arange(len(members))
    gaps = scan.gaps.scanned(scan.position(beta), everywhere)
    betas, squares = scan.fits(beta, scan.gaps.at(gaps, 0.5))
    for best in np.argsort(squares, axis=1)[:, :_FOLLOWED].T:
        other = levenberg_marquardt(scan.objective, betas[rows, best], 4 * _ITERATIONS)
        solution = solution.or_lower(scan.objective, members, other)
    return solution


def _on_a_corner(scan: Scan, solution: Solution) -> Solution:
    """A descent stalls where the best place for a break is on a point, or just beside it."""
    stalled = np.isin(solution.stop, (Stop.STALLED, Stop.ITERATION_LIMIT))
    if not (members := np.flatnonzero(stalled)).size:
        return solution
    scan, beta = scan.take(members), solution.beta[members]
    position = scan.position(beta)
    gap = scan.gaps.holding(position)
    share = (position[:, None] > scan.gaps.at(gap, 0.5)).astype(np.float64)
    corner = scan.gaps.at(gap, np.clip(share, 1e-9, 1 - 1e-9) if scan.may_jump else share)
    other = scan.fit(beta, corner[:, 0])
    lower = scan.objective.squares(other.beta) <= (1 + 1e-8) * scan.objective.squares(beta)
    return solution.replaced(members, other, lower)


def _centred(scan: Scan, solution: Solution, rounding: Array) -> Solution:
    """A step that fits as well anywhere in its gap is put in the middle."""
    gap = scan.gaps.holding(scan.position(solution.beta))
    other = scan.fit(solution.beta, scan.gaps.at(gap, 0.5)[:, 0])
    new, old = scan.objective.squares(other.beta), scan.objective.squares(solution.beta)
    level = np.isfinite(old) & (new <= (1 + 1e-9) * old + rounding)
    return solution.replaced(np.arange(len(gap)), other, level)


def _other_rival(scans: list[Scan], rival: Array | None, beta: Array) -> Array | None:
    """A rival with a break elsewhere is no news, since the interval of the position spans it."""
    if rival is None:
        return None
    gaps = [[scan.gaps.holding(scan.position(one)) for scan in scans] for one in (rival, beta)]
    return np.where(np.equal(gaps[0], gaps[1]).all(axis=0), rival, np.nan)
