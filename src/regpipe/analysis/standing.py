"""What one fit brings to the comparison with its rivals."""

from dataclasses import dataclass

import numpy as np

from regpipe.analysis.finding import ALPHA
from regpipe.analysis.outcome import Outcome
from regpipe.analysis.rows import spread
from regpipe.analysis.validation import Scheme, at, held_out, losses, mean_and_error
from regpipe.config.fits import fits_of
from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec, FitSpec
from regpipe.errors import InputError
from regpipe.expressions.nodes import ONE
from regpipe.expressions.typeset import plain
from regpipe.inference.distributions import f_tail
from regpipe.models.build import build_model
from regpipe.models.linear import Linear, Polynomial
from regpipe.types import Array, Flags, Measurements, Rows, Texts

REJECTED_BY = {
    "sharing": "The groups differ in a parameter that it shares.",
    "lack_of_fit": "Its residuals follow a pattern that it misses.",
    "error_bars": "It misses the points by more than their error bars allow.",
    "autocorrelation": "Neighbouring residuals are correlated, which it does not allow for.",
}


@dataclass(frozen=True)
class Standing:
    rows: Rows  # for the `fits` table, with the further columns that `verdicts` reads
    losses: Array  # (batch, 2, k)


def scheme_of(measurements: Measurements, spec: DatasetSpec) -> Scheme:
    fits = fits_of(spec).values()
    if any(METHODS[fit.method].correlated for fit in fits) or spec.covariance is not None:
        return Scheme.BLOCKED
    exact = all(_has_exact_leave_one_out(fit, measurements) for fit in fits)
    return Scheme.LEAVE_ONE_OUT if exact else Scheme.INTERLEAVED


def _has_exact_leave_one_out(fit: FitSpec, measurements: Measurements) -> bool:
    simple = fit.method in ("ols", "wls", "percentage") and fit.solver in ("auto", "direct")
    if not simple or fit.bounds or fit.shared:
        return False
    rows = measurements.rows
    try:
        return isinstance(build_model(fit, tuple(rows.x), rows.levels, ()).model, Linear)
    except InputError:
        return True  # it will fail, and needs no folds


def standing(outcome: Outcome, scheme: Scheme) -> Standing:
    fit, residuals = outcome.fit, outcome.residuals
    rows, errors = held_out(residuals, outcome.task, scheme)
    by_part = losses(fit.data, rows, errors, scheme)
    cv = np.sqrt(mean_and_error(errors**2)[0])
    gap = mean_and_error(errors**2 - at(fit.data.y - fit.fitted, rows) ** 2)[1]
    columns = {
        "cv_rmse": np.where(outcome.usable, cv, np.nan),
        "gap_error": gap / (cv + np.sqrt(outcome.rss / fit.data.n)),
        "complexity": fit.complexity + max(fit.noise_parameters - 1, 0),
        "squares": np.maximum(residuals.squares, residuals.floor),
        "exact": (residuals.squares <= residuals.floor).astype(float),
        "absorbed": outcome.survey.noise_absorbed,
        "known_scale": np.isinf(fit.dof).astype(float),
        "form": _form(outcome),
        "family": fit.family,
        "rejection": _rejection(outcome),
        "excess": _excess(outcome, by_part, scheme),
    }
    return Standing(spread(outcome.groups, columns), by_part)


def _form(outcome: Outcome) -> str:
    """The same for fits of one model, however it was written."""
    model = outcome.job.model
    if isinstance(model, Linear):
        return " + ".join([*sorted(map(plain, model.terms)), plain(model.offset)])
    return str(outcome.job.spec.model or outcome.job.spec.method).replace(" ", "")


def _rejection(outcome: Outcome) -> Texts:
    """Why the fit is underfit, whatever its rivals do; empty if it is not."""
    reason = np.full(len(outcome.groups), "", dtype=object)
    for finding in reversed(outcome.model_findings):
        reason[finding.raised & finding.rejects] = REJECTED_BY[finding.check]
    return reason


def _excess(outcome: Outcome, by_part: Array, scheme: Scheme) -> Texts:
    """Why the fit is overfit, whatever its rivals do; empty if it is not."""
    fit, n = outcome.fit, np.full(len(outcome.groups), outcome.fit.data.n)
    reason = np.full(len(n), "", dtype=object)
    # In a fit with many points to a parameter, or in blocks, a large held-out error comes from
    # extrapolating to the ends, not from following the noise.
    crowded = (n < 5 * fit.complexity) & (scheme is not Scheme.BLOCKED)
    if crowded.any():
        gaps = (fit.data.y - fit.fitted) / (1 if fit.data.y_error is None else fit.data.y_error)
        worse = f_tail(mean_and_error(by_part[:, 0])[0], n, np.mean(gaps**2, axis=1), n) < ALPHA
        reason[crowded & worse & outcome.residuals.informative & _has_idle_parameter(outcome)] = (
            "It follows the noise: it predicts held-out points far worse than its own."
        )
    if fit.estimate is not None:
        reason[fit.estimate.covariance.rank < fit.estimate.reported.shape[1]] = (
            "It has more parameters than these data can determine."
        )
    reason[n - fit.complexity < 0.5] = "It has a parameter for every point, so it must fit them."
    return reason


def _has_idle_parameter(outcome: Outcome) -> Flags:
    estimate = outcome.fit.estimate
    if estimate is None:
        return outcome.fit.complexity > outcome.fit.data.n / 2
    idle, model = np.abs(estimate.reported) < 2.5 * estimate.errors, estimate.problem.model
    if isinstance(model, Polynomial):
        return idle[:, np.argmax(model.powers)]
    if isinstance(model, Linear):
        idle = idle[:, [term != ONE for term in model.terms]]
    return idle.any(axis=1)
