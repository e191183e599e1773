"""Bayesian linear regression with the conjugate normal-inverse-gamma prior.

A normal prior on a parameter is one more observation of it, so the posterior is least squares on
the data and the prior together. Conjugacy ties the prior's width to the noise; it is set so that
the user's `sd` holds at the noise that the data show. A parameter with the default prior uses up
a degree of freedom, as under a flat one.
"""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from regpipe.inference.fit import Estimate, Fit, transform_of
from regpipe.methods.least_squares import noise_of
from regpipe.methods.parametric import least_squares_fit, minimum, pose
from regpipe.methods.task import Task
from regpipe.qr import invert, r_factor
from regpipe.solvers.direct import data_r, from_r
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.types import Array, Dataset

WEAK = 100  # the default prior lets each parameter move the curve by this many times the size of y


def bayes(data: Dataset, task: Task) -> Fit:
    noise, known_scale = noise_of(data, "bayes")
    problem = pose(data, task, noise)
    factor = data_r(problem)
    if not np.isfinite(factor).all():
        minimum(data, problem, task)  # names the term and the line
    mean, sd = _prior(problem, task, factor)
    rows = np.concatenate(
        [np.broadcast_to(transform_of(problem), factor[:, 1:, 1:].shape), mean[:, :, None]], axis=2
    )
    rows /= sd[:, :, None]
    level = np.ones(data.batch) if known_scale else _noise_level(factor, rows, data.n)
    solution = _posterior(factor, rows, level)
    fit = least_squares_fit(data, task.again(None), problem, solution, known_scale=True)
    assert fit.estimate is not None and solution.r_factor is not None
    squares = np.sum(solution.r_factor[:, :, -1] ** 2, axis=1)
    weak = len(problem.model.parameters) - len(task.spec.prior)
    dof = fit.dof if known_scale else np.full(data.batch, data.n - weak or np.nan)
    scale = level if known_scale else np.sqrt(squares / dof)
    estimate = replace(fit.estimate, covariance=fit.estimate.covariance.scaled(scale))
    misfit = np.sum((factor[:, :, -1] - np.matvec(factor[:, :, :-1], solution.beta)) ** 2, axis=1)
    evidence = _log_evidence(estimate, sd / level[:, None], squares, data.n, known_scale)
    deviance = misfit if known_scale else data.n * (np.log(misfit / data.n) + 1)
    fit = replace(
        fit.with_estimate(estimate),
        scale=scale,
        dof=dof,
        loglik=-(deviance + data.n * np.log(2 * np.pi) + noise.log_determinant()) / 2,
        noise_parameters=int(not known_scale),
        # Under the default prior this is least squares in all but the last digits.
        family="" if task.spec.prior else _sibling(data),
        details={"prior_mean": mean, "prior_sd": sd, "log_evidence": evidence},
    )
    return _with_prior_only(fit, estimate, sd, task)


def _sibling(data: Dataset) -> str:
    return "gls" if data.covariance is not None else "ols" if data.y_error is None else "wls"


def _prior(problem: Problem, task: Task, factor: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of each parameter, (batch, p)."""
    size = np.linalg.norm(factor[:, :, -1], axis=1, keepdims=True)
    inverse, transform = invert(factor[:, :-1, :-1]), transform_of(problem)
    per_unit = inverse.std(transform.mT)
    if np.isinf(per_unit).any():
        fallback = np.linalg.norm(transform / inverse.lengths[:, None, :], axis=2)
        per_unit = np.where(np.isinf(per_unit), fallback, per_unit)
    sd = WEAK * np.where(size > 0, size, 1) * per_unit
    mean = np.zeros_like(sd)
    for name, prior in task.spec.prior.items():
        j = problem.model.parameters.index(name)
        mean[:, j], sd[:, j] = prior.mean, prior.sd
    return mean, sd


def _posterior(factor: Array, rows: Array, level: Array) -> Solution:
    stacked = np.concatenate([factor, rows * level[:, None, None]], axis=1)
    return from_r(r_factor(stacked.mT))


def _noise_level(factor: Array, rows: Array, n: int) -> Array:
    """The noise at which the evidence is highest, by MacKay's fixed point."""
    size = np.linalg.norm(factor[:, :, -1], axis=1) / np.sqrt(n)
    level = size = np.where(size > 0, size, 1)
    # With no spare points the scatter can vanish, and the prior would vanish with it.
    floor = size * (1e-15 if n >= factor.shape[1] else 1e-3)
    for _ in range(50):
        solution = _posterior(factor, rows, level)
        assert solution.r_factor is not None
        root = invert(solution.r_factor[:, :-1, :-1]).root
        used = np.sum((factor[:, :, :-1] @ root) ** 2, axis=(1, 2))
        misfit = np.linalg.norm(
            factor[:, :, -1] - np.matvec(factor[:, :, :-1], solution.beta), axis=1
        )
        previous, level = level, np.maximum(misfit / np.sqrt(np.maximum(n - used, 1e-3)), floor)
        if np.allclose(level, previous, rtol=1e-10, atol=0):
            break
    return level


def _log_evidence(
    estimate: Estimate, relative_sd: Array, squares: Array, n: int, known_scale: bool
) -> Array:
    """log p(y). An unknown scale is integrated out under 1/sigma, the same for every model."""
    assert estimate.solution.r_factor is not None
    diagonal = np.diagonal(estimate.solution.r_factor, axis1=1, axis2=2)[:, :-1]
    occam = np.log(np.abs(diagonal) * relative_sd).sum(axis=1)
    occam -= np.linalg.slogdet(estimate.transform)[1]
    if known_scale:
        fitness = -(squares + n * np.log(2 * np.pi)) / 2
    else:
        fitness = gammaln(n / 2) - np.log(2) - n / 2 * np.log(np.pi * squares)
    return fitness - occam - estimate.problem.noise.log_determinant() / 2


def _with_prior_only(fit: Fit, estimate: Estimate, sd: Array, task: Task) -> Fit:
    """The default prior is too weak to settle what the data leave open."""
    names = np.array(estimate.problem.model.parameters)
    open_ = (estimate.errors > 0.3 * sd) & ~np.isin(names, list(task.spec.prior))
    return fit.doubting(
        open_.any(axis=1) & (estimate.solution.stop == Stop.CONVERGED),
        lambda i: (
            f"The data leave {', '.join(names[open_[i]])} undetermined, and the default prior "
            "says next to nothing. Give a `prior`, or simplify the `model`."
        ),
    )
