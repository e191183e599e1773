"""Checks of the noise that a fit took against the scatter of its residuals."""

import numpy as np

from regpipe.config.schema import DefaultFit
from regpipe.diagnostics.finding import ALPHA, REJECTION, Finding, chance
from regpipe.diagnostics.residuals import Residuals
from regpipe.diagnostics.shapes import gains, indicators, unit_range
from regpipe.distributions import chi2_tail, f_tail
from regpipe.errors import listing
from regpipe.fitting.presets import takes_growth
from regpipe.objective.likelihoods.gaussian import Percentage
from regpipe.objective.noise import Independent

_HARMFUL_BIAS = 0.6  # standard errors; it takes a coverage of 95% down to 91%
_FEWEST_DOF = 8  # for a test of uneven scatter
_WIDE = 10  # the ratio of the largest response to the least
_COUNTED = ("poisson", "binomial")


def error_bars(residuals: Residuals) -> Finding:
    """Is the scatter as large as the error bars say?"""
    fit = residuals.fit
    tail = chi2_tail(residuals.squares, residuals.dof)
    ratio, p_value = np.sqrt(residuals.squares / residuals.dof), 2 * np.minimum(tail, 1 - tail)
    known_scale = np.isinf(fit.dof) & (fit.parametric is not None)

    key = "y_error" if fit.data.covariance is None else "covariance"
    counted = fit.noise_kind in _COUNTED

    def message(i: int) -> str:
        cause = "too small, or the model is wrong" if ratio[i] > 1 else "too large"
        if counted:
            cause = "overdispersed, or the model is wrong" if ratio[i] > 1 else "not independent"
            return (
                f"The scatter is {ratio[i]:.3g} times what counting allows "
                f"({chance(p_value[i])}): the counts are {cause}."
            )
        return (
            f"The scatter is {ratio[i]:.3g} times what the error bars allow "
            f"({chance(p_value[i])}): they are {cause}."
        )

    return Finding(
        "error_bars",
        applies=known_scale & np.isfinite(tail),
        found=p_value < 2 * REJECTION,
        statistic=ratio**2,
        p_value=p_value,
        message=message,
        remedy="Set `errors: relative` to let the scatter set the size of the errors."
        if counted
        else f"Check `{key}`, or set `errors: relative` to let the scatter set their size.",
        passed="The scatter is as large as "
        + ("counting gives." if counted else "the error bars say."),
        rejects=ratio > 1,
        of_shape=True,
    )


def uneven_scatter(residuals: Residuals) -> Finding:
    """Glejser's test: does the size of the residuals follow the curve or a predictor?"""
    data, fit = residuals.sampled, residuals.fit
    size = np.minimum(np.abs(residuals.studentised[:, residuals.sample]), 3)
    if len(data.x) == 1 and data.numeric:
        position = np.empty(data.y.shape)
        np.put_along_axis(position, data.order, np.linspace(-1, 1, data.n)[None], axis=1)
        shapes = [position, position**2]
    else:
        shapes = [unit_range(data.x[name]) for name in data.numeric[:8]] + indicators(data)[:8]
    shapes.append(unit_range(residuals.fitted[:, residuals.sample]))
    mean = np.full((data.batch, 1, data.n), data.n**-0.5)
    taken, total = gains(mean, np.stack(shapes, axis=1), size)
    first = np.maximum(taken[:, 0], 0)
    gain, added = np.maximum(taken, 0).sum(axis=1), (taken >= 0).sum(axis=1)
    steady = f_tail(first, np.ones(data.batch), total - first, np.full(data.batch, data.n - 2))
    any_way = f_tail(gain, added, total - gain, data.n - 1 - added)
    p_value = np.minimum(2 * np.fmin(steady, any_way), 1)
    allowed = fit.allows_uneven_scatter
    remedy = "Give a `y_error` that follows the scatter"
    if residuals.unweighted and not fit.data.x_error:
        remedy += ", or if it grows with the response set `noise: growing`"
        if fit.task.method.least_squares and not isinstance(fit.task.spec, DefaultFit):
            remedy = f"Remove `method`, and g{remedy[1:]}"
    return Finding(
        "uneven_scatter",
        applies=residuals.informative & (residuals.dof >= _FEWEST_DOF) & np.isfinite(p_value),
        found=p_value < ALPHA,
        statistic=gain / total,
        p_value=p_value,
        message=lambda i: (
            f"The scatter is larger in some parts of the data than in others "
            f"({chance(p_value[i])}), which the fit's errors "
            f"{'allow for' if allowed else 'do not allow for'}."
        ),
        remedy=remedy + ".",
        passed="The scatter is as even as chance allows.",
        level="note" if allowed else "warning",
    )


def taken(residuals: Residuals) -> Finding | None:
    """States the scatter that was found, or the stated noise that a named method ignores."""
    fit, found = residuals.fit, residuals.fit.task.growth
    if found is None:
        return _ignored(residuals) or _undecided(residuals)
    # The weights follow the best curve among the rivals, which need not be this one.
    relative = fit.data.loss_unit if fit.data.y_error is None else fit.data.y_error
    assert relative is not None
    sd = fit.growth_scale[:, None] * np.column_stack([relative.min(axis=1), relative.max(axis=1)])
    return Finding.remark(
        "noise",
        where=np.isfinite(sd).all(axis=1),
        statistic=np.broadcast_to(found.power, len(sd)),
        message=lambda i: (
            f"The scatter grows with the response: its standard deviation runs from "
            f"{_brief(sd[i, 0])} to {_brief(sd[i, 1])}. The fit's intervals allow for that."
        ),
        remedy="To take the scatter as even, set `noise: even`.",
        level="note",
    )


def bias(residuals: Residuals) -> Finding | None:
    """Weights from the readings favour the points that fell low, by twice the slope of the bars."""
    fit = residuals.fit
    from_readings = fit.data.stated.from_readings or isinstance(fit.likelihood, Percentage)
    if not from_readings or fit.noise.weights is None:
        return None
    power = 0.5 if fit.data.stated.noise in _COUNTED else 1
    slopes = power * fit.scale[:, None] / (fit.noise.weights * fit.fitted)
    shift = 2 * np.linalg.norm(np.matvec(residuals.basis, np.clip(slopes, -1, 1)), axis=1)
    return Finding.remark(
        "bias",
        where=shift > _HARMFUL_BIAS,
        statistic=shift,
        message=lambda i: (
            "Weights taken from the readings favour the points that fell low, which pulls the "
            f"curve down by up to about {shift[i]:.2g} standard errors."
        ),
        remedy="Remove `method`, and set `noise: proportional`."
        if isinstance(fit.likelihood, Percentage)
        else "Remove `method`, so that the error bars follow the curve.",
    )


def _ignored(residuals: Residuals) -> Finding | None:
    fit, data, noise = residuals.fit, residuals.fit.data, residuals.fit.data.stated.noise
    independent = isinstance(fit.noise, Independent)
    unused = {
        f"the noise is {noise}": fit.noise_kind == "even"
        and noise not in ("auto", "even", "given"),
        "readings share their sample's error": data.samples is not None and independent,
        "the points share errors": independent
        and (data.stated.has_common or data.covariance is not None),
    }
    if not (what := listing(text for text, so in unused.items() if so)):
        return None
    named = not isinstance(fit.task.spec, DefaultFit)
    cause = f"`method: {fit.task.spec.method}` ignores" if named else "The points do not show"
    return Finding.remark(
        "noise",
        where=fit.usable & fit.task.method.weighs_by_readings,
        message=lambda i: (
            f"The dataset says that {what}. {cause} that, so the intervals may be too narrow."
        ),
        remedy="Remove `method`." if named else "Set `noise: proportional`, or give a `y_error`.",
    )


def _undecided(residuals: Residuals) -> Finding | None:
    """Few points often fail to show growth that is there, and on a wide range that matters."""
    fit, sizes = residuals.fit, np.abs(residuals.fit.data.y)
    unstated = fit.data.stated.noise == "auto" and fit.noise_kind == "even" and not fit.data.x_error
    if not (unstated and takes_growth(fit.task, fit.data)):
        return None
    wide = sizes.max(axis=1) > _WIDE * sizes.min(axis=1)
    return Finding.remark(
        "noise",
        where=residuals.informative & (residuals.dof < _FEWEST_DOF) & wide,
        message=lambda i: (
            f"The scatter was taken as even, but {fit.data.n} points cannot rule out that it grows "
            "with the response. If it does, the intervals are too narrow at the high end."
        ),
        remedy="Say which it is, with `noise: even` or `noise: growing`, or measure replicates.",
        level="note",
    )


def _brief(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"
