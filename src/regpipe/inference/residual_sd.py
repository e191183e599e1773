"""The `residual_sd` of derived values, and what its own uncertainty adds to theirs."""

import numpy as np
from scipy.special import chdtri

from regpipe.fitting.fit import Fit
from regpipe.inference.prediction import Predictor
from regpipe.inference.quantities import Wald
from regpipe.types import Array


def residual_sd(fit: Fit) -> tuple[Array, Array]:
    """In y's units, with its degrees of freedom. If uneven, it is that where the curve is least."""
    if fit.likelihood.quadratic and fit.noise.weights is None and not fit.task.method.correlated:
        return fit.scale, fit.dof
    row = np.abs(np.nan_to_num(fit.fitted)).argmin(axis=1)[:, None]
    x = {name: np.take_along_axis(column, row, axis=1) for name, column in fit.data.x.items()}
    values = np.take_along_axis(fit.fitted, row, axis=1)
    sd, dof = Predictor(fit).new_point(x, values)
    return sd[:, 0], (fit.task.growth.lessened(dof, values) if fit.task.growth else dof)[:, 0]


def with_error_of_sd(
    wald: Wald, dof: Array, confidence: float, error: Array, limits: Array
) -> tuple[Array, Array]:
    """The errors and limits that held the sd fixed, with its chi-squared interval added.

    The two are independent, so on each side their distances add in quadrature (Zou and Donner).
    """
    quantities, reported = wald.quantities, wald.curve.reported
    here, tails = quantities.values(reported), np.array([[1 - confidence], [1 + confidence]]) / 2
    ratios = np.where(np.isinf(dof), 1.0, np.sqrt(dof / chdtri(dof, tails)))
    changes = [quantities.with_sd_times(ratio).values(reported) - here for ratio in ratios]
    slope = (quantities.with_sd_times(1 + 1e-7).values(reported) - here) / 1e-7
    below, above = np.minimum(np.minimum(*changes), 0), np.maximum(np.maximum(*changes), 0)
    distance = np.hypot(limits - wald.value, [below, above])
    wider = wald.value + np.array([-distance[0], distance[1]])
    used = quantities.uses_sd
    error = np.where(used, np.hypot(error, slope / np.sqrt(2 * dof[:, None])), error)
    return error, np.where(used, wider, limits)
