"""The parameters, and expressions of them, as functions of a solver's coordinates."""

from dataclasses import dataclass, replace

import numpy as np

from regpipe.batches import take
from regpipe.expressions.differentiate import differentiate
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import Node, names
from regpipe.types import Array, Indices


@dataclass(frozen=True)
class Quantities:
    """m quantities: the p parameters in the user's terms, then the derived ones."""

    parameters: tuple[str, ...]
    derived: tuple[Node, ...]
    transform: Array  # (batch or 1, p, p)

    def values(self, reported: Array) -> Array:
        """(batch, m), from the parameters in the user's terms."""
        given = self._by_name(reported)
        derived = [np.broadcast_to(evaluate(tree, given), len(reported)) for tree in self.derived]
        return np.column_stack([reported, *derived])

    def at(self, beta: Array) -> Array:
        return self.values(np.matvec(self.transform, beta))

    def gradients(self, beta: Array) -> Array:
        """(batch, p, m)."""
        batch, p = beta.shape
        given = self._by_name(np.matvec(self.transform, beta))
        gradients = np.zeros((batch, p, p + len(self.derived)))
        gradients[:, range(p), range(p)] = 1
        for j, tree in enumerate(self.derived, start=p):
            for name in names(tree):
                slope = evaluate(differentiate(tree, name), given)
                gradients[:, self.parameters.index(name), j] = slope
        return self.transform.mT @ gradients

    def take(self, members: Indices) -> "Quantities":
        return replace(self, transform=take(self.transform, members))

    def _by_name(self, reported: Array) -> dict[str, Array]:
        return dict(zip(self.parameters, reported.T, strict=True))
