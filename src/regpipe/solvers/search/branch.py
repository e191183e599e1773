"""Among parameters that give one and the same curve, those to report, and the others."""

from dataclasses import dataclass, replace

import numpy as np

from regpipe.expressions.nodes import names
from regpipe.solvers.search.moves import Exchange, Flip, Move, exponents, moves
from regpipe.solvers.search.naming import ordered_pairs
from regpipe.solvers.search.symmetry import Curves, image, sample, thinned, unchanged
from regpipe.types import Array, Flags, Indices

_MOST_PASSES = 8
_CLEARLY_NEARER = 0.5


@np.errstate(all="ignore")
def chosen_branch(curves: Curves, start: Array, pinned: Flags) -> Array:
    """On the branch of `start`, or where that is NaN the usual one. The `pinned` may not move."""
    beta, start = curves.beta.copy(), np.broadcast_to(start, curves.beta.shape)
    active = np.flatnonzero(np.isfinite(beta).all(axis=1))
    for _ in range(_MOST_PASSES):
        if not active.size:
            break
        before = curves.at(beta).take(active)
        for move in moves(curves.structure):
            choice = _Choice(move, before.at(beta[active]), start[active])
            if (members := np.flatnonzero(choice.open())).size:
                choice, members = choice.take(members), active[members]
                other = _pinned(choice.curves, image(choice.curves, move), pinned)
                if np.isfinite(other).any():
                    better = choice.prefers(other)
                    beta[members[better]] = other[better]
        active = active[(beta[active] != before.beta).any(axis=1)]
    return beta


@np.errstate(all="ignore")
def other_branch(curves: Curves, pinned: Flags) -> tuple[Array, Flags]:
    """Parameters with the same curve and another meaning, or NaN; and those that tell it apart."""
    structure = curves.structure
    in_waves = {name for wave in structure.waves for name in names(wave)}
    few = thinned(curves.take(sample(len(curves.beta))))

    def differing(some: Curves, move: Move) -> Array:
        other = _pinned(some, image(some, move), pinned)
        return np.where(_means_more(some, move, other)[:, None], other, np.nan)

    other, telling = np.full_like(curves.beta, np.nan), np.zeros(curves.beta.shape, bool)
    for move in moves(structure):
        if not (members := np.flatnonzero(np.isnan(other).any(axis=1))).size:
            break
        plain = in_waves.isdisjoint(move.names & set(structure.nonlinear))
        if plain and np.isfinite(differing(few, move)).any():
            rest = curves.take(members)
            other[members] = differing(rest, move)
            moved = ~rest.keeps(other[members])
            telling[members] = moved | np.isin(curves.parameters.names, list(move.names))
    return other, telling


@np.errstate(all="ignore")
def exchanged(curves: Curves, start: Array) -> Flags:
    """The members whose fast and slow rates stand the other way round on the chosen branch."""
    chosen = curves.at(chosen_branch(curves, start, np.zeros(len(curves.parameters), bool)))
    rates = [m.rates for m in moves(curves.structure) if isinstance(m, Exchange) and m.rates]
    turns = [np.diff(curves.sizes(pair)) * np.diff(chosen.sizes(pair)) < 0 for pair in rates]
    return np.asarray(np.hstack([np.zeros((len(curves.beta), 1), bool), *turns]).any(axis=1))


def _pinned(curves: Curves, other: Array, pinned: Flags) -> Array:
    if not pinned.any():
        return other
    kept = np.all((curves.keeps(other) | ~pinned) & np.isfinite(other), axis=1, keepdims=True)
    return np.where(kept, np.where(pinned, curves.beta, other), np.nan)


def _means_more(curves: Curves, move: Move, other: Array) -> Flags:
    """Than a change of signs alone, or than new labels for terms that are alike."""
    beta, structure = curves.beta, curves.structure
    if not isinstance(move, Exchange):
        return np.asarray(~(curves.keeps(other) | curves.keeps(-other)).all(axis=1))
    gaps = np.minimum(*(np.abs(other[:, :, None] - old[:, None]) for old in (beta, 1 - beta)))
    new = (gaps.min(axis=2) > curves.at(other).resolution).any(axis=1)
    more = (~curves.keeps(other)).sum(axis=1) > 2
    # Two steps of one process, such as absorption and elimination, have no amplitudes to exchange.
    steps = len(move.parts) == 2 and any(move.names & set(names(e)) for e in exponents(structure))
    return np.asarray(new | (steps & ~more))


@dataclass(frozen=True)
class _Choice:
    """Between the two ends of one move. A fault is a way in which an end is not as wanted."""

    move: Move
    curves: Curves
    start: Array

    def take(self, members: Indices) -> "_Choice":
        return replace(self, curves=self.curves.take(members), start=self.start[members])

    def open(self) -> Flags:
        """The members that the move might improve."""
        against_start, decided = self._against_start(self.curves)
        unsettled = np.isfinite(self.start).any(axis=1) | self._unusual(self.curves).any(axis=0)
        return np.asarray(against_start.any(axis=0) | (~decided & unsettled))

    def prefers(self, other: Array) -> Flags:
        here, there = self.curves, self.curves.at(other)
        (ours, decided), (theirs, _) = self._against_start(here), self._against_start(there)
        # A start that only gives sizes must be much nearer to one end, or groups would differ.
        moved = ~here.keeps(other)
        near, far = (
            np.nansum(moved * np.abs(b - self.start) / (np.abs(b) + np.abs(self.start)), axis=1)
            for b in (here.beta, other)
        )
        nearer = 1.0 * (far < _CLEARLY_NEARER * near) - (near < _CLEARLY_NEARER * far)
        usual = self._unusual(here) - self._unusual(there)
        gains = np.vstack([ours - theirs, ~decided * np.vstack([nearer, usual])])
        first = gains[(gains != 0).argmax(axis=0), np.arange(len(other))]
        return np.asarray((first > 0) & np.isfinite(other).all(axis=1))

    def _against_start(self, curves: Curves) -> tuple[Array, Flags]:
        """Faults, the gravest first; and whether the start has a say in this move."""
        start, move = curves.at(self.start), self.move
        named = (_named_gaps(curves) * _named_gaps(start) < 0).sum(axis=1)
        if isinstance(move, Exchange):
            own, wanted = (c.sizes(move.second) - c.sizes(move.first) for c in (curves, start))
        else:
            assert isinstance(move, Flip)
            telling = np.array(move.weights) == max(move.weights)
            own, wanted = curves.sizes(move.parts), start.sizes(move.parts) * telling
        # Two peaks with one centre keep their labels by their widths, whichever lies to the left.
        agreement = np.sign(own) * np.sign(wanted)
        against = (agreement < 0).any(axis=1) & ~(agreement > 0).any(axis=1)
        return np.array([named, against], float), (np.abs(wanted) > 0).any(axis=1)

    def _unusual(self, curves: Curves) -> Array:
        """Faults against the conventions, the gravest first."""
        move, structure = self.move, curves.structure
        named = (_named_gaps(curves) < 0).sum(axis=1)
        if isinstance(move, Exchange):
            first, second = (curves.sizes(side[:1])[:, 0] for side in (move.first, move.second))
            if not move.rates:
                return np.array([named, first > second], float)
            slow, fast = curves.sizes(move.rates).T
            tied = unchanged(slow, fast, 1e-9)  # as for two positions
            return np.array([~tied & (slow > fast), named, tied & (first > second)], float)
        assert isinstance(move, Flip)
        negative = curves.sizes(move.parts) < 0
        faults = [named, negative @ move.weights]
        if not any(move.weights):
            pairs = zip(structure.linear, structure.columns, strict=True)
            varying = [n for n, column in pairs if set(names(column)) & set(structure.predictors)]
            faults.append((curves.beta[:, structure.places(varying)] < 0).sum(axis=1))
        return np.array([*faults, negative[:, 0] * move.weights[0]], float)


def _named_gaps(curves: Curves) -> Array:
    """The sign of each high parameter less its low one. Shapes count before amplitudes."""
    structure = curves.structure
    pairs = ordered_pairs(structure.formula.parameters)
    shapes = [pair for pair in pairs if pair[0] in structure.places(structure.nonlinear)]
    low, high = np.array(shapes + pairs, np.intp).reshape(-1, 2).T
    return np.asarray(np.sign(curves.beta[:, high] - curves.beta[:, low]))
