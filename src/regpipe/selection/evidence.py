"""What one fit brings to the comparison with its rivals."""

import numpy as np

from regpipe.batches import take_rows
from regpipe.diagnostics.checks import Checks
from regpipe.diagnostics.finding import ALPHA
from regpipe.distributions import f_tail
from regpipe.expressions.typeset import plain
from regpipe.fitting.fit import Fit
from regpipe.fitting.proposed import Proposal
from regpipe.models.formula import Formula
from regpipe.models.linear import Linear
from regpipe.results import Evidence
from regpipe.selection.validation import Scheme, held_out, loss_units, losses, mean_and_error
from regpipe.types import Array, Flags, Indices, Texts

REJECTED_BY = {
    "joint": "The responses differ in a parameter that it shares between them.",
    "sharing": "The groups differ in a parameter that it shares.",
    "lack_of_fit": "Its residuals follow a pattern that it misses.",
    "error_bars": "It misses the points by more than their error bars allow.",
    "autocorrelation": "Neighbouring residuals are correlated, which it does not allow for.",
}
FOLLOWS_NOISE = "It follows the noise: it predicts held-out points far worse than its own."


def evidence(
    checks: Checks, groups: Indices, scheme: Scheme, with_warnings: bool, proposal: Proposal | None
) -> tuple[Evidence, dict[str, Array]]:
    """Also gives the columns that the cross-validation adds to the `fits` table."""
    residuals = checks.residuals
    fit, likelihood = residuals.fit, residuals.fit.likelihood
    rows, errors = held_out(residuals, scheme, proposal)
    by_part = losses(fit.data, rows, errors, scheme)
    cv = np.sqrt(mean_and_error(errors**2)[0])
    gap = mean_and_error(errors**2 - take_rows(fit.misses, rows) ** 2)[1]
    columns = {"cv_rmse": cv, "gap_error": gap / (cv + np.sqrt(residuals.rss / fit.data.n))}
    each = np.ones(len(groups))
    found = Evidence(
        groups=groups,
        losses=by_part,
        units=likelihood.units(fit.data) - 2 * bool(fit.task.growth),  # its floor and power
        tested=residuals.exact | np.any([f.applies for f in checks.decisive if f.of_shape], axis=0),
        complexity=fit.complexity + max(likelihood.count - 1, 0),
        deviance=_deviance(checks),
        exact=residuals.exact,
        absorbed=checks.pooled.noise_absorbed,
        known_scale=each.astype(bool) & likelihood.known_scale,
        precedence=each * (likelihood.precedence + fit.task.method.automatic) * bool(fit.criterion),
        warnings=checks.warnings if with_warnings else 0 * each,
        form=np.full(len(groups), _form(fit), dtype=object),
        criterion=np.full(len(groups), fit.criterion, dtype=object),
        rejection=_rejection(checks),
        excess=_excess(checks, by_part, scheme),
    )
    return found, {name: np.where(fit.usable, values, np.nan) for name, values in columns.items()}


def _deviance(checks: Checks) -> Array:
    """One that compares with those of rival models; under an unknown scale, by its ratio."""
    fit, residuals = checks.residuals.fit, checks.residuals
    likelihood, curve = fit.likelihood, fit.parametric
    if curve is None or not likelihood.by_likelihood:
        return np.maximum(residuals.deviance, residuals.floor)
    logliks = likelihood.comparable(curve.linearised)
    assert logliks is not None
    if likelihood.known_scale:
        return -2 * logliks[curve.place]
    # Measured against y's own size, which keeps the power in range and is the same for all rivals.
    deviance = -2 * logliks[curve.place] - fit.data.n * np.log(np.mean(fit.data.y**2, axis=1))
    return np.exp(np.clip(deviance / likelihood.units(fit.data), -700, 700))


def _form(fit: Fit) -> str:
    """The same for fits of one model, however it was written."""
    model = fit.task.model
    if isinstance(model, Linear):
        return " + ".join([*sorted(map(plain, model.terms)), plain(model.offset)])
    if isinstance(model, Formula) and fit.task.spec.let:
        return plain(model.tree).replace(" ", "")
    return str(fit.task.spec.model or fit.task.method.source).replace(" ", "")


def _rejection(checks: Checks) -> Texts:
    reason = np.full(checks.residuals.fit.data.batch, "", dtype=object)
    for finding in reversed(checks.decisive):
        reason[finding.raised & finding.rejects] = REJECTED_BY[finding.check]
    return reason


def _excess(checks: Checks, by_part: Array, scheme: Scheme) -> Texts:
    fit = checks.residuals.fit
    n, reason = np.full(fit.data.batch, fit.data.n), np.full(fit.data.batch, "", dtype=object)
    # With many points to a parameter, in blocks or among replicates, a large held-out error comes
    # from extrapolating to the ends, not from following the noise.
    crowded = (n < 5 * fit.complexity) & (not scheme.in_blocks)
    if fit.data.places is not None:
        crowded &= fit.data.places.max(axis=1) + 1 == n
    if crowded.any():
        gaps = fit.misses / loss_units(fit.data)
        worse = f_tail(mean_and_error(by_part[:, 0])[0], n, np.mean(gaps**2, axis=1), n) < ALPHA
        reason[crowded & worse & checks.residuals.informative & _has_idle_parameter(fit)] = (
            FOLLOWS_NOISE
        )
    if checks.swing is not None:
        reason[checks.swing.raised] = "It swings between the points, where nothing holds it."
    if fit.parametric is not None:
        reason[fit.parametric.covariance.rank < fit.parametric.beta.shape[1]] = (
            "It has more parameters than these data can determine."
        )
    reason[n - fit.complexity < 0.5] = "It has a parameter for every point, so it must fit them."
    return reason


def _has_idle_parameter(fit: Fit) -> Flags:
    if (curve := fit.parametric) is None:
        return fit.complexity > fit.data.n / 2
    return (np.abs(curve.reported) < 2.5 * curve.errors)[:, curve.model.dispensable].any(axis=1)
