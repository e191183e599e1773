"""How well the data determine a kernel's parameters, and what that costs the mean's."""

import numpy as np

from regpipe.gp.descent import Minimum, differences
from regpipe.gp.deviance import ProfiledDeviance
from regpipe.types import Array, Flags

FLAT = 1e-4  # a curvature of the deviance that is no more than its rounding
UNDETERMINED = 1e-2  # a squared slope along flat directions that leaves a parameter undetermined


def hyperparameters(likelihood: ProfiledDeviance, theta: Array) -> Array:
    """The amplitude and the white noise, in the model's unit, and the lengths, in ranges."""
    model = likelihood.model
    variances = np.array(model.variances(theta)) * likelihood.at(theta).scale
    return np.append(np.sqrt(variances), np.exp(theta[: model.lengths]))


def uncertainty(
    likelihood: ProfiledDeviance, best: Minimum, transform: Array
) -> tuple[Array, Array]:
    """The standard errors of the logs of `hyperparameters`, and the degrees of freedom of each
    of the mean's parameters, which are `transform` times those of the likelihood.
    """
    model, theta = likelihood.model, best.centre
    count, (low, high) = 2 + model.lengths, model.limits
    free = (theta > low) & (theta < high)
    # The delta method, along the axes of the deviance's Hessian.
    slopes = _log_slopes(likelihood, best, free, transform @ likelihood.mapping)
    hessian = differences(likelihood, theta, free, best.step)[1]
    curvatures, axes = np.linalg.eigh(np.nan_to_num(hessian, posinf=0, neginf=0))
    along = np.square(axes.T @ slopes)
    variances = (2 / np.maximum(curvatures, FLAT)) @ along
    residual_dof = np.inf if model.known_scale else model.n - likelihood.rank
    # The scale, which was profiled out, is in all but the lengths.
    variances[np.r_[:2, count : len(variances)]] += 0.5 / residual_dof
    undetermined = along[curvatures <= FLAT, :count].sum(axis=0) > UNDETERMINED
    undetermined |= np.append(np.equal(model.variances(theta), 0), ~free[: model.lengths])
    errors = np.where(undetermined, np.inf, np.sqrt(variances[:count]))
    satterthwaite = 0.5 / variances[count:]
    return errors, np.minimum(np.maximum(satterthwaite, 1), residual_dof)


def _log_slopes(
    likelihood: ProfiledDeviance, best: Minimum, free: Flags, gradients: Array
) -> Array:
    """By each free entry of theta, the slopes of the logs of the hyperparameters, and then of the
    standard errors of `gradients` times the basis's coefficients.
    """
    theta, width = best.centre, 2 + likelihood.model.lengths + len(gradients)

    def logs(at: Array) -> Array:
        value = likelihood.at(at)
        if value.root is None:
            return np.full(width, np.nan)
        variances = np.square(np.linalg.solve(value.root, gradients.T)).sum(axis=0)
        return np.log(np.append(hyperparameters(likelihood, at), np.sqrt(variances * value.scale)))

    moves = best.step * np.eye(len(theta))[free]
    slopes = np.array([logs(theta + move) - logs(theta - move) for move in moves]) / (2 * best.step)
    return np.nan_to_num(slopes.reshape(len(moves), width))
