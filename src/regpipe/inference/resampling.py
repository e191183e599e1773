"""Refits to data that might have been measured instead."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from regpipe.batches import blocks
from regpipe.fitting.fit import Fit
from regpipe.fitting.run import run
from regpipe.fitting.task import Task
from regpipe.models.build import build_model
from regpipe.objective.likelihoods.censored import censored_like
from regpipe.objective.likelihoods.stated import first_bars
from regpipe.seeds import stream
from regpipe.types import Array, Dataset, Indices

REPLICATES = 1999
CELLS = 1_000_000  # the most points that are refitted in one batch
JACOBIAN_CELLS = 8_000_000  # and the most entries in their Jacobians
FEWEST_RESAMPLED = 15  # residual degrees of freedom; fewer show too little of the errors' tails


def most_refits(fit: Fit, n: int) -> int:
    """How many refits of n points go in one batch."""
    columns = fit.parametric.beta.shape[1] if fit.parametric else 0
    return min(CELLS, JACOBIAN_CELLS // max(columns, len(fit.data.x), 1)) // n


def refit(fit: Fit, data: Dataset, members: Indices, prior_means: Sequence[Array] = ()) -> Fit:
    """The same fit to other data, each member of which stands in for one of `members`.

    Shared parameters keep their values, which all the other groups still settle.
    """
    if fit.part:
        return fit.part.refit(data, members)
    task = replace(fit.task, refit=True, prior_means=prior_means, growth=None)
    if not task.method.weighs_by_readings and not task.method.automatic:
        data = replace(data, y_error=first_bars(data))  # a new count of 0 has no bar of its own
    if fit.parametric is None:
        return run(data, task)
    reported, parameters = fit.parametric.reported, fit.parametric.observed.parameters
    if parameters.shared.any():
        values = np.fmax.reduce(reported)[parameters.shared].tolist()
        task = _holding(
            task, dict(zip(parameters.only(parameters.shared).names, values, strict=True)), data
        )
    return run(data, task, reported[members][:, ~parameters.shared])


def _holding(task: Task, values: dict[str, float], data: Dataset) -> Task:
    priors = {name: prior for name, prior in task.spec.prior.items() if name not in values}
    keys = {"fixed": task.spec.fixed | values, "shared": (), "prior": priors}
    spec = task.spec.model_copy(update=keys)
    return replace(task, spec=spec, model=build_model(spec, tuple(data.x), data.levels, ()).model)


def refits(fit: Fit, member: int, count: int, with_priors: bool = False) -> Iterator[Fit]:
    """`with_priors`: the measurements that the priors stand for are drawn again too."""
    # Every group gets the same random numbers, so that it comes out as it would alone.
    rng = stream(fit.task.seed, "bootstrap")
    errors = fit.residuals[member] * _inflation(fit)[member]
    for part in blocks(count, most_refits(fit, fit.data.n)):
        members = np.full(part.stop - part.start, member)
        data = _simulated(fit, members, errors, rng)
        means = _prior_means([(fit, members)], len(members), rng) if with_priors else ()
        yield refit(fit, data, members, means)


def replicates(fit: Fit, member: int) -> Array:
    """The parameters of one member's bootstrap, (replicates, p); NaN where a refit failed."""
    return np.concatenate(list(map(_parameters, refits(fit, member, REPLICATES, True))))


def shared_replicates(fits: Sequence[Fit]) -> list[Array]:
    """For each batch of a fit with shared parameters, (batch, replicates, p)."""
    from regpipe.fitting.shared import refit_shared

    task = replace(fits[0].task, refit=True, growth=None)
    errors = np.concatenate([fit.residuals.ravel() for fit in fits])
    errors *= np.sqrt(len(errors) / max(len(errors) - sum(fit.complexity.sum() for fit in fits), 1))
    rng, rounds = stream(task.seed, "bootstrap"), []
    for part in blocks(REPLICATES, most_refits(fits[0], len(errors))):
        count = part.stop - part.start
        pairs = [(fit, np.tile(np.arange(fit.data.batch), count)) for fit in fits]
        batches = [_simulated(fit, members, errors, rng) for fit, members in pairs]
        starts = [fit.parametric.beta[members] for fit, members in pairs if fit.parametric]
        again = replace(task, prior_means=_prior_means(pairs, count, rng))
        found = map(_parameters, refit_shared(batches, again, starts, count))
        rounds.append([values.reshape(count, -1, values.shape[1]) for values in found])
    return [np.concatenate(parts).swapaxes(0, 1) for parts in zip(*rounds, strict=True)]


def _prior_means(
    pairs: Sequence[tuple[Fit, Indices]], count: int, rng: np.random.Generator
) -> list[Array]:
    """Drawn about the fit, for the members of each batch of `count` replicates."""
    means, common = [], None
    for fit, members in pairs:
        if (curve := fit.parametric) is None or curve.prior is None:
            return []
        p = curve.beta.shape[1]
        common = rng.standard_normal((count, 1, p)) if common is None else common
        own = rng.standard_normal((count, len(members) // count, p))
        draws = np.where(curve.observed.parameters.shared, common, own).reshape(-1, p)
        means.append(
            curve.reported[members] + draws * np.where(curve.prior.given, curve.prior.sd, 0)
        )
    return means


def _parameters(fit: Fit) -> Array:
    assert fit.parametric is not None
    return np.where(fit.usable[:, None], fit.parametric.reported, np.nan)


def _inflation(fit: Fit) -> Array:
    """Residuals are smaller than the errors, by what the fit has taken up."""
    return np.sqrt(fit.data.n / np.maximum(fit.data.n - fit.complexity, 1))


def _left_out(fit: Fit, members: Indices) -> Array:
    """Each point's residual from a fit without it, as HC3 takes it."""
    if (curve := fit.parametric) is None:
        return (fit.residuals * _inflation(fit)[:, None])[members]
    distinct, where = np.unique(members, return_inverse=True)
    jacobian = curve.observed.take(distinct).whitened(curve.beta[distinct])[1]
    basis = curve.linearised.covariances[curve.place].root[distinct].mT @ jacobian
    slack = 1 - np.einsum("bpn,bpn->bn", basis, basis)
    return (fit.residuals[distinct] / np.where(slack > 1e-10, slack, np.inf))[where]


def _simulated(fit: Fit, members: Indices, errors: Array, rng: np.random.Generator) -> Dataset:
    """Other data for these members. `errors` are whitened ones to draw from."""
    data, scale, likelihood = fit.data.take(members), fit.scale[members, None], fit.likelihood
    drawn, in_x = None, fit.task.method.errors_in_x and bool(data.x_error)
    unweighted = fit.task.growth is not None and data.y_error is None
    if unweighted or fit.task.spec.standard_errors == "hc3":  # each point keeps its own scatter
        drawn = _left_out(fit, members) * rng.standard_normal(data.y.shape)
    elif not (likelihood.known_scale or in_x or data.limits is not None):
        if len(errors) - fit.complexity.max() < FEWEST_RESAMPLED:
            normal = rng.standard_normal(data.y.shape) - ndtri(likelihood.quantile or 0.5)
            drawn = fit.scatter.error_scale[members, None] * normal
        else:
            drawn = rng.choice(errors - (errors.mean() if likelihood.centred else 0), data.y.shape)
    y = likelihood.take(members).simulate(fit.fitted[members], scale, drawn, rng)
    x = dict(data.x)
    for name, error in data.x_error.items() if in_x else ():
        x[name] = x[name] + scale * error * rng.standard_normal(error.shape)
    return replace(data, x=x, y=y) if data.limits is None else censored_like(data, y)
