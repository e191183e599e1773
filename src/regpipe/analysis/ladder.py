"""Nested polynomials on many points, which share one factorisation.

The first k + 1 orthonormal directions of the highest degree are those of degree k. So R holds
every fit, and each degree adds one square to the leverages of the one below.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from regpipe.analysis.fitting import Job
from regpipe.batches import BLOCK, blocks
from regpipe.expressions.nodes import ZERO
from regpipe.methods.least_squares import noise_of
from regpipe.methods.parametric import pose
from regpipe.models.linear import Polynomial
from regpipe.qr import invert, r_factor
from regpipe.solvers.direct import data_r
from regpipe.solvers.problem import Problem
from regpipe.types import Array


class Ladder:
    def __init__(self, top: Job) -> None:
        self.top = top
        self._summed = 0
        self._leverage: Array = np.zeros((1, 0))

    @cached_property
    def _problem(self) -> Problem:
        data = self.top.measurements.rows
        return pose(data, self.top.task, noise_of(data, self.top.spec.method)[0])

    @cached_property
    def _factor(self) -> Array:
        return data_r(self._problem)

    def r_factor(self, size: int) -> Array:
        """R of [X, y] for the polynomial with this many terms."""
        return r_factor(self._factor[:, :, [*range(size), -1]].mT)

    def leverage(self, size: int) -> Array | None:
        """None if the points are too few to tell that many terms apart."""
        problem, inverse = self._problem, invert(self._factor[:, :size, :size])
        model, weights = problem.model, problem.noise.weights
        assert isinstance(model, Polynomial)
        if inverse.rank[0] < size:
            return None
        if not 0 < self._summed <= size:
            self._summed, self._leverage = 0, np.zeros(problem.y.shape)
        for k in range(self._summed, size):
            lower = replace(model, powers=model.powers[: k + 1])
            for rows in blocks(problem.y.shape[1], 8 * BLOCK):
                x = {model.predictor: problem.x[model.predictor][:, rows]}
                direction = lower.values(x, inverse.root[:, : k + 1, k])
                direction *= 1 if weights is None else weights[:, rows]
                self._leverage[:, rows] += np.square(direction, out=direction)
        self._summed = size
        return self._leverage


def ladders(jobs: Sequence[Job]) -> dict[str, Ladder]:
    """The ladder of each fit that stands on one, by the fit's name."""
    rungs = [job for job in jobs if _is_rung(job)]
    rungs = [job for job in rungs if job.spec.method == rungs[0].spec.method]
    if len(rungs) < 2:
        return {}
    ladder = Ladder(
        max(rungs, key=lambda job: len(job.definition.parameters if job.definition else ()))
    )
    return {job.name: ladder for job in rungs}


def _is_rung(job: Job) -> bool:
    model, spec = job.model, job.spec
    data = job.measurements.rows
    if job.measurements.grouped or data.n <= 2 * BLOCK or len(data.x) > 1:
        return False
    plain = spec.method in ("ols", "wls") and spec.solver == "auto" and not spec.bounds
    ordered = isinstance(model, Polynomial) and list(model.powers) == sorted(model.powers)
    return plain and ordered and getattr(model, "offset", None) == ZERO
