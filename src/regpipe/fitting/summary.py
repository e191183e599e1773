"""From a minimum to a fit for each of its batches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe.fitting import priors, status
from regpipe.fitting.covariance import (
    Uncertainty,
    classical,
    dof_under_growth,
    sandwich,
    with_known_priors,
)
from regpipe.fitting.fit import Fit, Note, Parametric, SharingTest, noted
from regpipe.fitting.minimum import Minimum
from regpipe.fitting.sparsity import quantile_uncertainty
from regpipe.fitting.steps import with_step_errors, with_steps_in_gaps
from regpipe.fitting.task import Task
from regpipe.objective.likelihoods.base import OwnResults, Scatter
from regpipe.objective.likelihoods.robust import Quantile
from regpipe.objective.stack import Linearised
from regpipe.qr import Covariance
from regpipe.solvers.local.refine import refine
from regpipe.types import Array


def summarise(
    found: Minimum, task: Task, doubts: Sequence[list[Note]], sharing: SharingTest | None
) -> list[Fit]:
    stack = found.stack
    at, reported = _in_full_precision(found, task)
    at = at if task.refit else with_steps_in_gaps(at)
    uncertainties = _uncertainties(at, task)
    evidences = priors.log_evidences(at) if task.method.bayesian and not task.refit else None
    unsettled, fits = stack.spread(np.broadcast_to(found.unsettled, stack.fits)), []
    for k, (term, errors) in enumerate(zip(stack.observed, uncertainties, strict=True)):
        fitted = term, at.betas[k], reported[k], errors.covariance, found.solutions[k], at, k
        curve, likelihood = Parametric(*fitted, errors.dof), term.likelihood
        own, notes = OwnResults(), []
        if not task.refit:
            own = likelihood.own_results(curve, errors.scatter.scale, task.confidence)
            curve = curve if own.dof is None else replace(curve, dof=own.dof)
            if task.growth:
                curve = replace(curve, dof=dof_under_growth(curve, errors.scatter, task.growth))
            notes = [*status.doubts(curve, errors.scatter, unsettled[k], task.spec), *doubts[k]]
            notes += own.doubts
            notes += status.few_counts(stack.data[k], likelihood)
        fits.append(
            Fit(
                data=stack.data[k],
                task=task,
                likelihood=likelihood,
                curve=likelihood.curve(curve),
                scatter=errors.scatter,
                complexity=errors.complexity,
                parametric=curve,
                log_evidence=evidences[k] if evidences else None,
                sharing=sharing,
                allows_uneven_scatter=errors.allows_uneven_scatter,
                extras=own.extras,
                doubts=noted(notes),
                failures={
                    **likelihood.failures,
                    **noted(status.failures(curve, stack.data[k], task)),
                },
            )
        )
    return fits


def _in_full_precision(found: Minimum, task: Task) -> tuple[Linearised, list[Array]]:
    """Also gives the parameters in the user's terms."""
    stack, betas = found.stack, found.betas
    alone = not (task.refit or stack.coupled or found.solutions[0].stop.any())
    if refined := alone and refine(stack.observed[0], betas[0]):
        beta, reported, factor = refined
        return Linearised(stack, [beta], [factor]), [reported]
    pairs = zip(stack.observed, betas, strict=True)
    return Linearised(stack, betas), [np.matvec(term.model.transform, beta) for term, beta in pairs]


def _uncertainties(at: Linearised, task: Task) -> list[Uncertainty]:
    if task.refit:
        return [_not_asked_for(*beta.shape) for beta in at.betas]
    stack, likelihood = at.stack, at.stack.likelihood
    if isinstance(likelihood, Quantile) and not stack.coupled:
        return [with_step_errors(at, quantile_uncertainty(at, likelihood))]
    if task.method.bayesian:
        return classical(at, priors.conjugate_scatter(at))
    found = classical(at, stack.scatter or likelihood.scatter(at))
    if stack.priors:
        found = [with_known_priors(at, place, one) for place, one in enumerate(found)]
    unweighted = task.growth is not None and stack.data[0].y_error is None
    uneven = unweighted or task.spec.standard_errors == "hc3"
    return sandwich(at, found, unweighted) if uneven else found


def _not_asked_for(batch: int, p: int) -> Uncertainty:
    unknown = np.full(batch, np.nan)
    return Uncertainty(Covariance.unknown(batch, p), Scatter.of(unknown, unknown), unknown)
