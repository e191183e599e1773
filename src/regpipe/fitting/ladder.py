"""Nested polynomials on many points, which share one factorisation.

The first k + 1 orthonormal directions of the highest degree are those of degree k. So R holds
every fit, and each degree adds one square to the leverages of the one below.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from regpipe.batches import BLOCK, blocks
from regpipe.errors import InputError
from regpipe.expressions.nodes import ZERO
from regpipe.fitting.request import Request
from regpipe.models.linear import Polynomial
from regpipe.objective.observed import Observed
from regpipe.qr import invert, r_factor
from regpipe.types import Array


class Ladder:
    def __init__(self, top: Observed) -> None:
        self.top = top
        self._summed = 0
        self._leverage: Array = np.zeros((1, 0))

    @cached_property
    def _factor(self) -> Array:
        return self.top.r_factor(np.zeros((1, len(self.top.parameters))))

    def r_factor(self, size: int) -> Array:
        """R of [X, y] for the polynomial with this many terms."""
        return r_factor(self._factor[:, :, [*range(size), -1]].mT)

    def leverage(self, size: int) -> Array | None:
        """None if the points are too few to tell that many terms apart."""
        top, inverse = self.top, invert(self._factor[:, :size, :size])
        model, weights = top.model, top.likelihood.noise.weights
        assert isinstance(model, Polynomial)
        if inverse.rank[0] < size:
            return None
        if not 0 < self._summed <= size:
            self._summed, self._leverage = 0, np.zeros(top.y.shape)
        for k in range(self._summed, size):
            lower = replace(model, powers=model.powers[: k + 1])
            for rows in blocks(top.y.shape[1], 8 * BLOCK):
                x = {model.predictor: top.x[model.predictor][:, rows]}
                direction = lower.values(x, inverse.root[:, : k + 1, k])
                direction *= 1 if weights is None else weights[:, rows]
                self._leverage[:, rows] += np.square(direction, out=direction)
        self._summed = size
        return self._leverage


def ladders(requests: Sequence[Request]) -> dict[str, Ladder]:
    """The ladder of each fit that stands on one, by the fit's name."""
    rungs = [request for request in requests if _is_rung(request)]
    rungs = [request for request in rungs if request.task.method is rungs[0].task.method]
    if len(rungs) < 2:
        return {}
    top = max(rungs, key=lambda one: len(one.definition.parameters if one.definition else ()))
    try:
        ladder = Ladder(top.task.pose(top.measurements.rows))
    except InputError:
        return {}  # each fit will say why
    return {request.name: ladder for request in rungs}


def _is_rung(request: Request) -> bool:
    task, data = request.task, request.measurements.rows
    if request.measurements.grouped or data.n <= 2 * BLOCK or len(data.x) > 1:
        return False
    model = task.model
    ordered = isinstance(model, Polynomial) and list(model.powers) == sorted(model.powers)
    return task.solved_at_once and ordered and getattr(model, "offset", None) == ZERO
