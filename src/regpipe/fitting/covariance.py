"""The covariance of the parameters, and the degrees of freedom that go with it."""

from dataclasses import dataclass, replace

import numpy as np

from regpipe.batches import BLOCK, blocks
from regpipe.fitting.fit import Parametric
from regpipe.objective.growth import Growth
from regpipe.objective.likelihoods.base import Scatter
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.likelihoods.robust import Huber
from regpipe.objective.noise import Independent
from regpipe.objective.stack import Linearised, eliminate
from regpipe.qr import Covariance, blocked_r, r_factor, r_of_the_others
from regpipe.types import Array, Indices

LEAST_DOF = 1.6  # of a robust fit's errors, however few points they rest on
_CELLS = 1_000_000
_ENOUGH_ROWS = 2_000  # to tell how a parameter's variance is spread along the curve


@dataclass(frozen=True)
class Uncertainty:
    """Of one batch."""

    covariance: Covariance
    scatter: Scatter
    complexity: Array
    dof: Array | None = None  # (batch, p), if the parameters do not all have the fit's
    allows_uneven_scatter: bool = False


def classical(at: Linearised, scatter: Scatter) -> list[Uncertainty]:
    """From the information, with one scatter for all the points of a fit."""
    found = []
    for k, (term, own) in enumerate(zip(at.stack.observed, scatter.spread(at.stack), strict=True)):
        covariance = at.covariances[k].scaled(own.error_scale)
        covariance = term.likelihood.allowing_for_own(term, at.betas[k], covariance)
        found.append(Uncertainty(covariance, own, at.complexity[k]))
    return found


def with_known_priors(at: Linearised, place: int, found: Uncertainty) -> Uncertainty:
    """Satterthwaite's degrees of freedom: a prior's share of a variance is not estimated."""
    term, root = at.stack.observed[place], at.covariances[place].root
    penalty = replace(at.stack.priors[place], groups=1).penalty(term, found.scatter.error_scale)
    directions = term.model.transform @ root
    from_prior = directions @ root.mT @ penalty.design
    share = np.vecdot(from_prior, from_prior) / np.vecdot(directions, directions)
    return replace(found, dof=found.scatter.dof[:, None] / np.clip(1 - share, 1e-6, 1) ** 2)


def dof_under_growth(curve: Parametric, scatter: Scatter, growth: Growth) -> Array:
    """Of each parameter, which may rest on points whose scatter is hardly known."""
    term = curve.observed
    if term.n > _ENOUGH_ROWS:
        term = term.rows(slice(None, None, term.n // _ENOUGH_ROWS))
    root, jacobian = curve.covariance.root, term.whitened(curve.beta)[1]
    shares = (term.model.transform @ root @ root.mT @ jacobian) ** 2
    dof = scatter.dof[:, None] if curve.dof is None else curve.dof
    return growth.lessened(dof, term.values(curve.beta), shares / shares.sum(2, keepdims=True))


def points_behind(directions: Array, basis: Array) -> Array:
    """How many points in effect each of m estimates rests on, (batch, m).

    `directions`, (batch, m, p), are their gradients in the coordinates of the orthonormal `basis`.
    """
    directions = directions / np.abs(directions).max(axis=2, keepdims=True, initial=0)
    points = np.empty((len(basis), directions.shape[1]))
    for part in blocks(points.shape[1], _CELLS // (len(basis) * basis.shape[2])):
        shares = (directions[:, part] @ basis) ** 2
        points[:, part] = shares.sum(axis=2) ** 2 / np.vecdot(shares, shares)
    return points


def sandwich(at: Linearised, found: list[Uncertainty], with_growth: bool) -> list[Uncertainty]:
    """HC3: each point's variance is its own squared leave-one-out residual.

    `with_growth`: the scatter of the data is in proportion to their `loss_unit`.
    """
    if robust := isinstance(at.stack.likelihood, Huber):
        at = _as_least_squares(at, with_growth)
    shared = at.stack.shared
    if at.stack.observed[0].long and not (at.stack.coupled or robust):
        return [_long_sandwich(at, found[0])]
    rows = [_rows(at, place, one.scatter) for place, one in enumerate(found)]
    meats = [basis * errors[:, None, :] for _, basis, errors in rows]
    if shared.any():  # the points of the other groups act through the shared parameters
        pulls = [eliminate(j, shared)[1] * np.nan_to_num(errors)[:, None] for j, _, errors in rows]
        for k, others in enumerate(r_of_the_others(pulls)):
            meats[k] = np.concatenate(
                [meats[k], (others @ at.covariances[k].root[:, shared]).mT], 2
            )
    roots = [
        unit.root @ r_factor(meat).mT for unit, meat in zip(at.covariances, meats, strict=True)
    ]
    if robust and not at.stack.coupled:  # clipped residuals tell a few points' scatter only roughly
        (one,), directions = found, at.stack.observed[0].model.transform @ at.covariances[0].root
        points = np.maximum(points_behind(directions, rows[0][1]), LEAST_DOF)
        found = [replace(one, dof=np.fmin(points, one.scatter.dof[:, None]))]
    return [
        replace(one, covariance=replace(one.covariance, root=root), allows_uneven_scatter=True)
        for one, root in zip(found, roots, strict=True)
    ]


def _long_sandwich(at: Linearised, found: Uncertainty) -> Uncertainty:
    """The same, a block of rows at a time."""
    (term,), (beta,), root = at.stack.observed, at.betas, at.covariances[0].root

    def meat(member: Indices, rows: slice) -> Array:
        residuals, jacobian = term.take(member).rows(rows).whitened(beta[member])
        basis = root[member[0]].T @ jacobian[0]
        slack = 1 - np.einsum("pn,pn->n", basis, basis)
        basis *= residuals[0] / np.where(slack > 1e-10, slack, np.nan)
        return basis

    factors = [
        blocked_r((meat(member, rows) for rows in blocks(term.n, 2 * BLOCK)), beta.shape[1])
        for member in np.arange(len(beta))[:, None]
    ]
    covariance = replace(found.covariance, root=root @ np.stack(factors).mT)
    return replace(found, covariance=covariance, allows_uneven_scatter=True)


def _as_least_squares(at: Linearised, with_growth: bool) -> Linearised:
    """A weighted fit in which each point pulls, and holds the curve, as under Huber's loss."""
    terms = []
    for data, term, beta, residuals in zip(
        at.stack.data, at.stack.observed, at.betas, at.pearson, strict=True
    ):
        huber = term.likelihood
        assert isinstance(huber, Huber)
        slopes = huber.sensitivity(residuals, data.loss_unit if with_growth else None)
        y = term.values(beta) + huber.noise.colour(huber.clipped(residuals) / slopes)
        noise = Independent(huber.noise.whiten(np.sqrt(slopes)))
        terms.append(replace(term, y=y, likelihood=Gaussian(noise)))
    return Linearised(replace(at.stack, observed=terms), at.betas)


def _rows(at: Linearised, place: int, scatter: Scatter) -> tuple[Array, Array, Array]:
    """The Jacobian, the same in orthonormal coordinates, and each row's standard deviation."""
    term, beta, penalty = at.stack.observed[place], at.betas[place], at.penalties[place]
    residuals, jacobian = term.whitened(beta)
    if penalty is not None:
        jacobian = np.concatenate([jacobian, penalty.linearise(beta)[1]], axis=2)
    basis = at.covariances[place].root.mT @ jacobian
    slack = 1 - np.einsum("bpn,bpn->bn", basis, basis)
    errors = np.repeat(scatter.error_scale[:, None], slack.shape[1], axis=1)
    slack = slack[:, : term.n]
    errors[:, : term.n] = residuals / np.where(slack > 1e-10, slack, np.nan)
    return jacobian, basis, errors
