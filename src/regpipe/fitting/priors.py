"""The user's priors, and what `bayes` adds to them: a weak default, and the evidence.

Under `bayes` the prior is the conjugate normal-inverse-gamma, which ties its width to the noise. It
is set so that the user's `sd` holds at the noise that the data show. A parameter with the default
prior uses up a degree of freedom, as under a flat one. A nonlinear model is taken as linear about
its mode, which is Laplace's approximation.
"""

import numpy as np
from scipy.special import gammaln

from regpipe.distributions import two_sided
from regpipe.fitting.task import Task
from regpipe.objective.likelihoods.base import Scatter
from regpipe.objective.prior import Prior
from regpipe.objective.stack import Linearised
from regpipe.types import Array

WEAK = 100  # the default prior lets each parameter move the curve by this many times the size of y


def priors_of(at: Linearised, task: Task) -> list[Prior]:
    """For each batch, given the minimum of the data's term."""
    stack, priors = at.stack, []
    names, stated = stack.observed[0].parameters.names, task.spec.prior
    given = np.array([name in stated for name in names], bool)
    mean = np.array([[stated[name].mean if name in stated else 0.0 for name in names]])
    sd = np.array([[stated[name].sd if name in stated else np.inf for name in names]])
    defaults = _weak(at) if task.method.bayesian else [sd] * len(at.betas)
    scatters = stack.likelihood.scatter(at).spread(stack)
    for k, (term, scatter) in enumerate(zip(stack.observed, scatters, strict=True)):
        transform = term.model.transform
        error = at.covariances[k].std(transform.mT) * scatter.error_scale[:, None]
        apart = np.hypot(error, sd)  # with Welch's degrees of freedom
        t = (np.matvec(transform, at.betas[k]) - mean) / apart
        agreement = two_sided(t, scatter.dof[:, None] * (apart / error) ** 4)
        width = np.where(given, sd, defaults[k])
        centre = task.prior_means[k] if task.prior_means else mean
        priors.append(Prior(centre, width, given, stack.groups, np.where(given, agreement, np.nan)))
    return priors


def _weak(at: Linearised) -> list[Array]:
    stack, widths = at.stack, []
    pairs = zip(at.r_factors, at.betas, strict=True)
    size = np.sqrt(stack.total([(r[:, :, -1] + np.matvec(r[:, :, :-1], b)) ** 2 for r, b in pairs]))
    sizes = stack.spread(np.where(size > 0, size, 1))
    for term, covariance, own in zip(stack.observed, at.covariances, sizes, strict=True):
        transform = term.model.transform
        per_unit = covariance.std(transform.mT)
        fallback = np.linalg.norm(transform / covariance.lengths[:, None, :], axis=2)
        widths.append(WEAK * own[:, None] * np.where(np.isinf(per_unit), fallback, per_unit))
    return widths


def conjugate_scatter(at: Linearised) -> Scatter:
    """The scale and degrees of freedom of the posterior's Student's t."""
    stack = at.stack
    if stack.likelihood.known_scale:
        return stack.likelihood.scatter(at)
    weak = np.where(stack.shared, 1, stack.groups) @ ~stack.priors[0].given
    dof = np.full(stack.fits, stack.n - weak or np.nan)
    return Scatter.of(np.sqrt(stack.total(_squares(at)) / dof), dof)


def log_evidences(at: Linearised) -> list[Array]:
    """Each member's part of log p(y). An unknown scale is integrated out under 1/sigma."""
    stack, n, squares = at.stack, at.stack.n, _squares(at)
    assert stack.scatter is not None
    integrated = gammaln(n / 2) - np.log(2) - n / 2 * np.log(np.pi * stack.total(squares))
    levels, wholes = stack.spread(stack.scatter.error_scale), stack.spread(integrated)
    evidences, shares = [], np.where(stack.shared, 1 / stack.groups, 1)
    for k, term in enumerate(stack.observed):
        occam = at.log_determinants[k] + np.log(stack.priors[k].sd / levels[k][:, None]) @ shares
        fitness = wholes[k] * term.n / n
        if stack.likelihood.known_scale:
            fitness = -(squares[k] + term.n * np.log(2 * np.pi)) / 2
        evidences.append(fitness - occam - term.likelihood.noise.log_determinant() / 2)
    return evidences


def _squares(at: Linearised) -> list[Array]:
    """Of each member's points and priors together."""
    parts = zip(at.squares, at.penalties, at.betas, strict=True)
    return [own + (penalty.squares(beta) if penalty else 0) for own, penalty, beta in parts]
