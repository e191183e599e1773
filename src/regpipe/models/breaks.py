"""Where a formula has a step or a kink whose position is fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from regpipe.expressions.differentiate import linear_parts
from regpipe.expressions.nodes import ZERO, Call, Node, fold, names, walk
from regpipe.expressions.solve import solve
from regpipe.models.base import Model
from regpipe.models.formula import Formula
from regpipe.types import Array, Flags, Indices

_JUMPS = ("step", "sign", "<", "<=", ">", ">=")
_KINKS = ("abs", "min", "max")
_NEWTON_STEPS = 6


@dataclass(frozen=True)
class Break:
    predictor: str
    position: Formula  # of the parameters alone
    mover: int  # the place of the parameter that is changed to move it
    may_jump: bool


@dataclass(frozen=True)
class Breaks:
    """Those of one formula. Each can be moved while the others stay."""

    each: tuple[Break, ...] = ()

    @cached_property
    def movers(self) -> Indices:
        return np.array([one.mover for one in self.each], dtype=np.intp)

    @cached_property
    def may_jump(self) -> Flags:
        return np.array([one.may_jump for one in self.each], dtype=bool)

    def only(self, chosen: Flags) -> "Breaks":
        return Breaks(tuple(one for one, kept in zip(self.each, chosen, strict=True) if kept))

    def positions(self, beta: Array) -> Array:
        """(batch, breaks)."""
        return np.hstack([one.position.values({}, beta) for one in self.each])

    def gradients(self, beta: Array) -> Array:
        """Of the positions, (batch, p, breaks)."""
        return np.concatenate([one.position.linearise({}, beta)[1] for one in self.each], axis=2)

    def moved(self, beta: Array, positions: Array) -> Array:
        """The parameters that put the breaks at these positions, by Newton's method."""
        beta = beta.copy()
        for _ in range(_NEWTON_STEPS):
            miss = positions - self.positions(beta)
            if not (np.abs(miss) > 0).any():
                break
            beta[:, self.movers] += np.vecmat(miss, self.leverage(self.gradients(beta)))
        return beta

    def leverage(self, gradients: Array) -> Array:
        """How far each mover goes for a unit of each position, (batch, breaks, movers)."""
        own = gradients[:, self.movers]
        if len(self.each) == 1:
            return 1 / own
        regular = (np.abs(np.linalg.det(own)) > 0)[:, None, None]
        inverse = np.linalg.inv(np.where(regular, own, np.eye(len(self.each))))
        return np.where(regular, inverse, np.nan)


def breaks_of(model: Model) -> Breaks:
    return _breaks(model) if isinstance(model, Formula) else Breaks()


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def _breaks(formula: Formula) -> Breaks:
    found, parameters = Breaks(), formula.parameters
    arbitrary = 1 / np.sqrt(2.0 + np.arange(len(parameters)))[None]
    for switch, may_jump in _switches(formula.tree):
        predictors = [name for name in names(switch) if name not in parameters]
        if len(predictors) != 1 or not (place := solve(predictors[0], switch, ZERO, True)):
            continue
        own = [name for name in names(place) if name in parameters]
        for name in sorted(own, key=lambda name: linear_parts(place, [name]) is None):
            new = Break(predictors[0], Formula(place, parameters), parameters.index(name), may_jump)
            wider = Breaks((*found.each, new))
            slopes = np.nan_to_num(wider.gradients(arbitrary)[0, wider.movers])
            if np.linalg.matrix_rank(slopes, rtol=1e-13) == len(wider.each):
                found = wider
                break
    return found


def _switches(tree: Node) -> Iterator[tuple[Node, bool]]:
    """The parts whose change of sign makes a break, and whether the curve may jump there."""
    calls = [node for node in walk(tree) if isinstance(node, Call)]
    for kind in (_JUMPS, _KINKS):
        for call in calls:
            if call.function in kind:
                switch = Call("-", call.arguments) if call.arguments[1:] else call.arguments[0]
                yield from ((side, kind is _JUMPS) for side in _sides(switch))


def _sides(switch: Node) -> list[Node]:
    """abs(x - c) - w changes sign twice: as (x - c) - w does, and as -(x - c) - w does."""

    def side(negated: bool) -> Node:
        def rebuild(part: Node, arguments: list[Node]) -> Node:
            if not isinstance(part, Call):
                return part
            if part.function != "abs":
                return Call(part.function, tuple(arguments))
            return Call("neg", (arguments[0],)) if negated else arguments[0]

        return fold(switch, rebuild)

    return list(dict.fromkeys(map(side, (False, True))))
