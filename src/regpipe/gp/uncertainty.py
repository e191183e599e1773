"""How well the data determine a kernel's parameters, and what that costs the mean's."""

import numpy as np

from regpipe.gp.descent import Minimum, differences
from regpipe.gp.deviance import ProfiledDeviance
from regpipe.types import Array

FLAT = 1e-4  # a curvature of the deviance that is no more than its rounding


def sizes(likelihood: ProfiledDeviance, theta: Array) -> Array:
    """The amplitude and the white noise, in the model's unit, and the lengths, in ranges."""
    model = likelihood.model
    variances = np.array(model.variances(theta)) * likelihood.at(theta).scale
    return np.append(np.sqrt(variances), np.exp(theta[: model.lengths]))


def uncertainty(
    likelihood: ProfiledDeviance, best: Minimum, transform: Array
) -> tuple[Array, Array]:
    """The standard errors of the logs of `sizes`, and Satterthwaite's degrees of freedom for
    each of the mean's parameters, which are `transform` times those of the likelihood.
    """
    model, theta = likelihood.model, best.centre
    k, (low, high) = model.lengths, model.limits
    free = (theta > low) & (theta < high)
    gradients = transform @ likelihood.mapping

    def logs(at: Array) -> Array:
        value = likelihood.at(at)
        if value.root is None:
            return np.full(2 + k + len(gradients), np.nan)
        variances = np.square(np.linalg.solve(value.root, gradients.T)).sum(axis=0)
        return np.log(np.append(sizes(likelihood, at), np.sqrt(variances * value.scale)))

    moves = best.step * np.eye(len(theta))[free]
    slopes = np.array([logs(theta + move) - logs(theta - move) for move in moves]) / (2 * best.step)
    slopes = np.nan_to_num(slopes.reshape(len(moves), 2 + k + len(gradients)))
    hessian = differences(likelihood, theta, free, best.step)[1]
    curvatures, axes = np.linalg.eigh(np.nan_to_num(hessian, posinf=0, neginf=0))
    along = np.square(axes.T @ slopes)
    variances = (2 / np.maximum(curvatures, FLAT)) @ along
    if not model.known_scale:  # the scale, which was profiled out, is in all but the lengths
        scaled = np.ones(len(variances), bool)
        scaled[2 : 2 + k] = False
        variances[scaled] += 0.5 / (model.n - likelihood.rank)
    undetermined = along[curvatures <= FLAT, : 2 + k].sum(axis=0) > 1e-2
    undetermined |= np.append(np.equal(model.variances(theta), 0), ~free[:k])
    errors = np.where(undetermined, np.inf, np.sqrt(variances[: 2 + k]))
    # Satterthwaite's intervals are too wide here, since a sample that overstates the correlation
    # both raises the error and lowers its degrees of freedom. The correction is from simulation.
    dof = np.maximum(0.5 / variances[2 + k :], 1)
    most = np.inf if model.known_scale else model.n - likelihood.rank
    return errors, np.minimum(1 + dof + dof**2 / 10, most)
