"""A fit's keys, resolved once into what is to be done; and the term that they make of data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np

from regpipe.config.methods import METHODS, Method
from regpipe.config.schema import FitSpec
from regpipe.errors import InputError, TooFewPointsError
from regpipe.models.base import Model
from regpipe.objective.errors_in_x import ErrorsInX
from regpipe.objective.growth import Growth
from regpipe.objective.likelihoods.base import Likelihood
from regpipe.objective.observed import Observed
from regpipe.objective.parameters import Parameters
from regpipe.types import Array, Dataset

_LARGEST = 1e140  # of a response; a float holds the squares of numbers from 1e-154 to 1e154


@dataclass(frozen=True)
class Task:
    spec: FitSpec
    model: Model | None  # a smoother has none
    seed: int = 1
    confidence: float = 0.95
    # A refit (of a fold, a fresh draw, a replicate) is asked only for `curve.values` and the
    # parameters, and to a thousandth of their errors.
    refit: bool = False
    # A replicate measures anew what the priors measured: (batch, p) for each batch.
    prior_means: Sequence[Array] = ()
    growth: Growth | None = None  # of the scatter, if `y_error` holds what was found of that

    @cached_property
    def method(self) -> Method:
        return METHODS[self.spec.method]

    @cached_property
    def source(self) -> Callable[..., Any]:
        return resolve_name(self.method.source)

    @property
    def names_solver(self) -> bool:
        return self.spec.solver not in ("auto", "direct")

    @property
    def max_iterations(self) -> int | None:
        """Of the search for the true minimum. Another solver has the limit to itself."""
        return self.spec.max_iterations if self.spec.solver in ("auto", "lm") else None

    @property
    def solved_at_once(self) -> bool:
        """Whether this is linear least squares on independent points, and nothing else."""
        spec, linear = self.spec, self.model is not None and self.model.linear
        plain = not (spec.bounds or spec.shared or spec.prior or self.names_solver)
        return linear and plain and self.method.least_squares and not self.method.correlated

    def pose(self, data: Dataset) -> Observed:
        """In centred coordinates, unless bounds, sharing or a solver need the user's own."""
        model, spec = self.model, self.spec
        assert model is not None
        likelihood: Likelihood = self.source(data, spec)
        self._check_enough(data, model, likelihood)
        if not (spec.bounds or spec.shared or self.names_solver):
            model = model.conditioned(data.x)
        parameters = Parameters.of(model.parameters, model.bounds | spec.bounds, spec.shared)
        if self.method.errors_in_x and data.x_error:
            return ErrorsInX(parameters, model, data.x, data.y, likelihood, data.x_error)
        return Observed(parameters, model, data.x, data.y, likelihood)

    def _check_enough(self, data: Dataset, model: Model, likelihood: Likelihood) -> None:
        spec, p = self.spec, len(model.parameters)
        own = len(set(model.parameters) - {*spec.prior, *spec.shared})
        if spec.shared and data.n < own:
            raise TooFewPointsError(f"The group has {data.n} points for its own {own} parameters.")
        if data.n < max(own, 1):
            raise TooFewPointsError(
                f"The model has more parameters ({p}) than there are points ({data.n}), so no fit "
                "is unique. Use a simpler `model`, set some parameters under `fixed`, or add data."
            )
        count = likelihood.count
        if likelihood.spare_points and data.n < p - len(spec.shared) + likelihood.spare_points:
            raise TooFewPointsError(
                f"`method: {spec.method}` fits {p + count} parameters here, {count} of them for "
                f"the noise, but there are only {data.n} points. Use another `method`, or add data."
            )


def refuse_extreme_sizes(data: Dataset) -> None:
    sizes = np.maximum(data.y.max(axis=1), -data.y.min(axis=1))
    extreme = (sizes > _LARGEST) | ((sizes > 0) & (sizes < 1 / _LARGEST))
    if extreme.any():
        raise InputError(
            f"The response is of the order of {sizes[extreme][0]:.0e}, where its squares cannot be "
            "computed. Give it in other units, with an expression under `y`."
        )
