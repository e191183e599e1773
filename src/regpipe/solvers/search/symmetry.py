"""The parameters that a move leads to, if they give the same curve.

No symmetry is proved from the tree. A move is made, the other parameters are fitted to the old
curve, and it counts only if they then reproduce it. So neither y nor the noise plays a part.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regpipe.batches import take, take_rows
from regpipe.expressions.differentiate import linear_parts
from regpipe.expressions.nodes import Call, Name, Node
from regpipe.models.formula import Formula
from regpipe.models.joint import PART, responses_in
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.noise import Independent
from regpipe.objective.observed import Observed
from regpipe.objective.parameters import Parameters
from regpipe.objective.terms import Held, Objective, Sum
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.search.moves import Flip, Move
from regpipe.solvers.search.projection import Projected
from regpipe.solvers.search.structure import Structure, analyse, is_function
from regpipe.types import Array, Columns, Flags, Indices

_FEW_ROWS, _MANY_ROWS = 24, 256
_SAMPLE = 8  # members, on which a move must work before it is tried on all
_ITERATIONS = 50


@dataclass(frozen=True)
class Curves:
    """A formula at the parameters of each member."""

    structure: Structure
    parameters: Parameters
    x: Columns
    beta: Array

    @classmethod
    def of(cls, term: Observed, beta: Array) -> "Curves":
        assert isinstance(term.model, Formula)
        return cls(analyse(term.model), term.parameters, term.x, beta)

    def take(self, members: Indices) -> "Curves":
        x = {name: take(column, members) for name, column in self.x.items()}
        return replace(self, x=x, beta=self.beta[members])

    def at(self, beta: Array) -> "Curves":
        return replace(self, beta=beta)

    def parts(self, nodes: tuple[Node, ...]) -> Array:
        return self.structure.formula.parts(nodes, self.x, self.beta)

    def sizes(self, nodes: tuple[Node, ...]) -> Array:
        """The value of each part, or how far it ranges if it varies with x: (batch, parts)."""
        if any(map(self.structure.varies, nodes)):
            return np.ptp(self.parts(nodes), axis=2)
        return self.structure.formula.parts(nodes, {}, self.beta)[:, :, 0]

    @cached_property
    def values(self) -> Array:
        return self.structure.formula.values(self.x, self.beta)

    @cached_property
    def resolution(self) -> Array:
        """The least change of each parameter that is more than what fitting a move may leave."""
        x = thinned(self).x
        values, jacobian = self.structure.formula.linearise(x, self.beta)
        # Beside a large offset a real change is a small fraction, and near zero the reverse.
        unit = 1 / np.abs(jacobian / _sizes(x, values)[0][:, None]).max(axis=2)
        return np.clip(1e-6 * np.abs(self.beta), 1e-9 * unit, 1e-3 * unit)

    def keeps(self, other: Array) -> Flags:
        return np.abs(other - self.beta) <= self.resolution


def sample(count: int) -> Indices:
    return np.unique(np.linspace(0, count - 1, min(count, _SAMPLE)).astype(np.intp))


def image(curves: Curves, move: Move) -> Array:
    """NaN for a member whose curve would change, or whose parameters would leave their bounds."""
    some = sample(len(curves.beta))
    if len(some) < len(curves.beta) and np.isnan(image(curves.take(some), move)).all():
        return np.full_like(curves.beta, np.nan)
    probed = _probed(curves)
    beta = _matched(probed, move)
    beta = np.where(unchanged(curves.beta, beta), curves.beta, beta)
    valid = _same(probed, probed.at(beta).values)
    valid &= (curves.parameters.clip(beta) == beta).all(axis=1)
    if valid.any():  # at a dose of zero, say, the other branch may have no value
        values, jacobian = curves.structure.formula.linearise(curves.x, beta)
        valid &= _same(curves, values) & np.isfinite(jacobian).all(axis=(1, 2))
    return np.where(valid[:, None], beta, np.nan)


def unchanged(old: Array, new: Array, tolerance: float = 1e-12) -> Flags:
    return np.abs(new - old) <= tolerance * np.abs(old)


def _same(old: Curves, new: Array) -> Flags:
    extent, largest = _sizes(old.x, old.values)
    return np.asarray((np.abs(new - old.values) <= 1e-8 * extent + 1e-13 * largest).all(axis=1))


def _sizes(x: Columns, values: Array) -> tuple[Array, Array]:
    """The range and the largest size of the values; in a joint fit, of each point's response."""
    if PART not in x:
        return np.ptp(values, axis=1, keepdims=True), np.abs(values).max(axis=1, keepdims=True)
    which, low, high = responses_in(x[PART]), values, values
    for own in (which == k for k in np.unique(which)):
        low = np.where(own, np.where(own, values, np.inf).min(axis=1, keepdims=True), low)
        high = np.where(own, np.where(own, values, -np.inf).max(axis=1, keepdims=True), high)
    largest = np.maximum(high, -low)
    return np.where(high > low, high - low, np.where(largest > 0, largest, 1)), largest


def thinned(curves: Curves) -> Curves:
    """On rows spread through the data, and those at the extremes, which hold any narrow peak."""
    batch, n = curves.values.shape
    if n <= 2 * _MANY_ROWS:
        return curves
    ends = np.argpartition(curves.values, [_FEW_ROWS, -_FEW_ROWS], axis=1)
    spread = np.tile(np.linspace(0, n - 1, _MANY_ROWS).astype(np.intp), (batch, 1))
    rows = np.hstack([ends[:, :_FEW_ROWS], spread, ends[:, -_FEW_ROWS:]])
    return replace(curves, x={name: take_rows(x, rows) for name, x in curves.x.items()})


def _probed(curves: Curves) -> Curves:
    """With points between the rows, so that no other curve passes through them all."""
    curves = thinned(curves)
    between = {
        name: np.linspace(x.min(axis=1), x.max(axis=1), _FEW_ROWS, axis=1)
        for name, x in curves.x.items()
    }
    extra = np.isfinite(replace(curves, x=between).values)
    x = {
        name: np.hstack(
            [
                np.broadcast_to(column, curves.values.shape),
                np.where(extra, between[name], column[:, :1]),
            ]
        )
        for name, column in curves.x.items()
    }
    return replace(curves, x=x)


def _matched(curves: Curves, move: Move) -> Array:
    """After the move, with the other parameters fitted to the curve as it was."""
    structure = curves.structure
    free = Parameters.of(structure.formula.parameters, {})
    whole = Projected.of(_term(curves, free, structure.formula, curves.values), structure)
    theta = curves.beta[:, structure.places(structure.nonlinear)]
    stages: list[Objective]
    if direct := [part.name for part in move.parts if isinstance(part, Name)]:
        places = [structure.nonlinear.index(name) for name in direct]
        theta[:, places] = structure.formula.parts(move.targets, {}, curves.beta)[:, :, 0]
        if isinstance(move, Flip) and len(direct) > 1:  # of the many pairs, none needs more
            return whole.complete(theta)
        rest = ~np.isin(structure.nonlinear, direct)
        # Amplitudes first, lest a large error in one should lead the shape astray.
        masks = dict.fromkeys(map(tuple, (rest & _outside_functions(structure), rest)))
        stages = [Held.of(whole, np.array(mask), theta) for mask in masks if any(mask)]
    else:
        pairs = zip(move.parts, curves.parts(move.targets).swapaxes(0, 1), strict=True)
        own = whole.parameters
        pins = tuple(_term(curves, own, Formula(part, own.names), aim) for part, aim in pairs)
        stages = [
            Held.of(Sum(own, pins), _levers(structure, move), theta),
            Sum(own, (whole, *pins)),
        ]
    for stage in stages:
        left = np.flatnonzero(~_same(curves, curves.at(whole.complete(theta)).values))
        left = left if direct else np.arange(len(theta))  # before it is made, any move would pass
        if left.size:
            _descend(stage, theta, left)
    return whole.complete(theta)


def _descend(stage: Objective, theta: Array, members: Indices) -> None:
    columns = np.flatnonzero(stage.free) if isinstance(stage, Held) else np.arange(theta.shape[1])
    cells = np.ix_(members, columns)
    theta[cells] = levenberg_marquardt(stage.take(members), theta[cells], _ITERATIONS).beta


def _term(curves: Curves, parameters: Parameters, formula: Formula, aim: Array) -> Observed:
    """Weighted to a size of one, so that terms in different units can be added."""
    weights = np.ones_like(aim) / _sizes(curves.x, aim)[0]
    return Observed(parameters, formula, curves.x, aim, Gaussian(Independent(weights)))


def _levers(structure: Structure, move: Move) -> Flags:
    """For each side of an exchange, one parameter of its own that sets it, best a linear one."""
    levers = []
    for part, other in zip(move.parts, move.targets, strict=True):
        own = structure.contents[part] - structure.contents[other]
        ordered = [name for name in structure.nonlinear if name in own]
        levers += sorted(ordered, key=lambda name: linear_parts(part, [name]) is None)[:1]
    return np.isin(structure.nonlinear, levers)


def _outside_functions(structure: Structure) -> Flags:
    calls = [node for node in structure.contents if isinstance(node, Call)]
    shapes = [c for c in calls if structure.varies(c) and (is_function(c) or c.function == "^")]
    return ~np.isin(structure.nonlinear, [n for call in shapes for n in structure.contents[call]])
