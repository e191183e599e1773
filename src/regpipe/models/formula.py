"""A model given as an expression."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from regpipe.expressions.differentiate import differentiate
from regpipe.expressions.evaluate import Evaluator
from regpipe.expressions.nodes import CHAIN, ZERO, Call, Name, Node, Number, children, names, walk
from regpipe.models.base import Model
from regpipe.types import Array, Columns

_MULTIPLIED_POWERS = range(2, 7)


@dataclass(frozen=True)
class Formula(Model):
    """The names in the tree that are not parameters are keys of `x`, or the alias of its one."""

    tree: Node
    parameters: tuple[str, ...]

    def values(self, x: Columns, beta: Array) -> Array:
        return self.parts((self.tree,), x, beta)[:, 0]

    def linearise(self, x: Columns, beta: Array) -> tuple[Array, Array]:
        batch, n = _shape(x, beta)
        values = np.empty((batch, n))
        # Each parameter's derivatives lie together in memory, where numpy writes them fastest.
        jacobian = np.empty((len(self.parameters), batch, n))
        _with_gradient(self.tree, self.parameters).run(self._named(x, beta), [values, *jacobian])
        return values, jacobian.transpose(1, 0, 2)

    def slope(self, x: Columns, beta: Array, predictor: str) -> Array:
        name = "x" if len(x) == 1 and "x" in names(self.tree) else predictor
        return self.parts((differentiate(self.tree, name),), x, beta)[:, 0]

    def curvature(self, x: Columns, beta: Array, weights: Array) -> Array:
        p = len(self.parameters)
        pairs, second = _second_derivatives(self.tree, self.parameters)
        result = np.zeros((max(_shape(x, beta)[0], len(weights)), p, p))
        with np.errstate(all="ignore"):
            for (i, j), values in zip(pairs, second.run(self._named(x, beta)), strict=True):
                result[:, i, j] = result[:, j, i] = (weights * values).sum(axis=1)
        return result

    @cached_property
    def bounds(self) -> dict[str, tuple[float | None, float | None]]:
        """A Voigt line may be all Gaussian or all Lorentzian, where a descent must be stopped."""
        lines = [node for node in walk(self.tree) if getattr(node, "function", "") == "voigt"]
        widths = {width for line in lines for width in children(line)[2:]}
        return {name: (0.0, None) for name in self.parameters if Name(name) in widths}

    def parts(self, trees: tuple[Node, ...], x: Columns, beta: Array) -> Array:
        """The values of other trees in the same names, (batch, trees, n)."""
        result = np.empty((len(trees), *_shape(x, beta)))
        _compiled(trees, self.tree).run(self._named(x, beta), list(result))
        return result.transpose(1, 0, 2)

    def _named(self, x: Columns, beta: Array) -> dict[str, Any]:
        return {**with_alias(x), **dict(zip(self.parameters, beta.T[:, :, None], strict=True))}


def with_alias(x: Columns) -> Columns:
    """A lone column is also `x`, since a parameter of a named model may have its name."""
    return {"x": next(iter(x.values())), **x} if len(x) == 1 else x


def _shape(x: Columns, beta: Array) -> tuple[int, int]:
    batch, n = len(beta), 1
    for column in x.values():
        batch, n = len(column) if batch == 1 else batch, column.shape[1]
    return batch, n


@lru_cache(maxsize=256)
def _with_gradient(tree: Node, parameters: tuple[str, ...]) -> Evaluator:
    return _compiled((tree, *(differentiate(tree, name) for name in parameters)), tree)


@lru_cache(maxsize=64)
def _second_derivatives(
    tree: Node, parameters: tuple[str, ...]
) -> tuple[list[tuple[int, int]], Evaluator]:
    """The pairs of parameters whose second derivative is not zero, and its program."""
    trees = {
        (i, j): differentiate(differentiate(tree, parameters[i]), parameters[j])
        for i, j in combinations_with_replacement(range(len(parameters)), 2)
    }
    pairs = [pair for pair, second in trees.items() if second != ZERO]
    return pairs, _compiled(tuple(trees[pair] for pair in pairs), tree)


@lru_cache(maxsize=512)
def _compiled(trees: Sequence[Node], whole: Node) -> Evaluator:
    """`whole` is the formula, of which the trees are parts or derivatives."""
    nodes = dict.fromkeys(walk(*trees))
    derivatives = any(getattr(node, "function", "") == CHAIN for node in nodes)

    def quicken(node: Node, arguments: list[Node]) -> Node:
        if not isinstance(node, Call):
            return node
        base, last = arguments[0], arguments[-1]
        if node.function == "^" and isinstance(last, Number) and last.value in _MULTIPLIED_POWERS:
            power = base
            for _ in range(int(last.value) - 1):
                power = Call("*", (power, base))
            return power
        # A product that the value has already is not worked out again for a derivative.
        if node.function == CHAIN and Call("*", node.arguments) in nodes:
            return Call("*", tuple(arguments))
        return Call(node.function, tuple(arguments))

    quick: dict[Node, Node] = {}
    for node in walk(*trees, whole):
        quick[node] = quicken(node, [quick[child] for child in children(node)])
    return Evaluator([quick[tree] for tree in trees], quick[whole] if derivatives else None)
