"""Checks for structure that is left in the residuals."""

import numpy as np
from scipy.special import ndtr

from regpipe.config.schema import DefaultFit
from regpipe.diagnostics.finding import ALPHA, Finding, chance
from regpipe.diagnostics.pooled import Pooled
from regpipe.diagnostics.residuals import Residuals
from regpipe.diagnostics.shapes import gains, indicators, smooth_shapes, unit_range
from regpipe.distributions import chi2_tail, f_tail
from regpipe.objective.noise import Independent
from regpipe.qr import orthonormal
from regpipe.types import Array, Flags, Indices

# A rejected model loses its verdict, so these tests ask for more than the others do.
REJECTION = 0.005
SURE = 0.001


def lack_of_fit(residuals: Residuals, pooled: Pooled) -> Finding:
    """Would a few smooth terms more explain the residuals?"""
    shapes, sizes = smooth_shapes(pooled.data, pooled.fitted, pooled.basis.shape[1])
    shapes = pooled.noise.whiten(shapes)
    p_value, share = _added_terms(pooled, *gains(pooled.basis, shapes, pooled.scores), sizes)
    if (p_value < REJECTION).any() and pooled.variance is not None:
        # Where the scatter is uneven, the pattern must also show with the points weighted by it.
        even = Independent(pooled.variance**-0.5).whiten
        found = gains(orthonormal(even(pooled.basis)), even(shapes), even(pooled.scores))
        weighted, _ = _added_terms(pooled, *found, sizes)
        p_value = np.where(p_value < REJECTION, np.fmax(p_value, weighted), p_value)
    smoother = residuals.fit.parametric is None
    return Finding(
        "lack_of_fit",
        applies=residuals.informative & np.isfinite(p_value),
        found=p_value < REJECTION,
        statistic=share,
        p_value=p_value,
        message=lambda i: (
            f"The residuals follow a pattern that the model misses; it makes up "
            f"{100 * share[i]:.3g}% of their variance ({chance(p_value[i])})."
        ),
        remedy="Try another `method`, or a formula under `model`."
        if smoother
        else "Try a richer `model`, a higher `max_degree`, or a smoother such as `method: local`.",
        passed="The residuals show no pattern that the model misses.",
        rejects=True,
    )


def _added_terms(
    pooled: Pooled, taken: Array, total: Array, sizes: tuple[int, ...]
) -> tuple[Array, Array]:
    """The p-value of the most telling of the F tests, and the share that its shapes explain."""
    dof, total = pooled.dof, total + pooled.within
    # Each test adds the first so many shapes that the model does not hold already.
    most = np.minimum(np.array(sizes)[:, None], np.maximum(dof // 2, 1))
    used = (taken >= 0) & (np.cumsum(taken >= 0, axis=1) <= most[:, :, None])
    gain, added = np.minimum(np.sum(taken * used, axis=2), total), used.sum(axis=2)
    p_values = f_tail(gain, added, total - gain, dof - added)
    best = np.argmin(np.nan_to_num(p_values, nan=1), axis=0), np.arange(len(dof))
    return np.minimum(p_values[best] * len(sizes), 1), gain[best] / total


def error_bars(residuals: Residuals) -> Finding:
    """Is the scatter as large as the error bars say?"""
    fit = residuals.fit
    tail = chi2_tail(residuals.squares, residuals.dof)
    ratio, p_value = np.sqrt(residuals.squares / residuals.dof), 2 * np.minimum(tail, 1 - tail)
    known_scale = np.isinf(fit.dof) & (fit.parametric is not None)

    key = "y_error" if fit.data.covariance is None else "covariance"
    counted = fit.noise_kind in ("poisson", "binomial")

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
    shapes.append(unit_range(residuals.fit.fitted[:, residuals.sample]))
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
            remedy += " and remove `method`"
    return Finding(
        "uneven_scatter",
        applies=residuals.informative & (residuals.dof >= 8) & np.isfinite(p_value),
        found=p_value < ALPHA,
        statistic=gain / total,
        p_value=p_value,
        message=lambda i: (
            f"The scatter is larger in some parts of the data than in others "
            f"({chance(p_value[i])}), which the fit's errors "
            f"{'allow for' if allowed else 'do not allow for'}."
        ),
        remedy=remedy + ".",
        passed="The scatter is even.",
        level="note" if allowed else "warning",
    )


def growth(residuals: Residuals) -> Finding | None:
    """States the scatter that was found."""
    fit, found = residuals.fit, residuals.fit.task.growth
    if found is None:
        return None
    sizes = np.abs(fit.fitted)
    ends = np.column_stack([sizes.min(axis=1), sizes.max(axis=1)])
    sd, power = fit.growth_scale[:, None] * found.sd(ends), np.broadcast_to(found.power, len(ends))
    return Finding(
        "noise",
        applies=np.isfinite(sd).all(axis=1),
        found=True,
        statistic=power,
        p_value=np.nan,
        message=lambda i: (
            f"The scatter grows with the response: its standard deviation is {_brief(sd[i, 0])} "
            f"where the curve is {_brief(ends[i, 0])}, and {_brief(sd[i, 1])} where it is "
            f"{_brief(ends[i, 1])}. The fit and its intervals allow for that."
        ),
        remedy="To take the scatter as even, set `noise: even`.",
        passed="",
        level="note",
    )


def _brief(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def autocorrelation(residuals: Residuals) -> Finding:
    """Durbin and Watson's test, along the first predictor and down the file."""
    data = residuals.fit.data
    along, along_p = _neighbours(residuals, residuals.along, data.order)
    down, down_p = _neighbours(residuals, residuals.scores, None)
    # In a file sorted by x the two are one test, and in one sorted by y neighbours must agree.
    first = next(iter(data.numeric or data.x))
    separate = ~(_sorted(data.x[first]) | _sorted(data.y))
    by_file = separate & (down_p < along_p)
    p_value = np.minimum(np.where(by_file, down_p, along_p) * (1 + separate), 1)
    correlation = np.where(by_file, down, along)

    def message(i: int) -> str:
        neighbours = "in the order of the rows" if by_file[i] else f"along {first}"
        return (
            f"Residuals that are neighbours {neighbours} are correlated (r = "
            f"{correlation[i]:.2f}, {chance(p_value[i])}), so the errors of the fit are too "
            "small, or the model misses a feature."
        )

    return Finding(
        "autocorrelation",
        applies=residuals.informative & (residuals.dof >= 8),
        found=p_value < ALPHA,
        statistic=correlation,
        p_value=p_value,
        message=message,
        remedy="Try another `kernel`, or a richer `model`."
        if "kernel" in residuals.fit.task.method.keys
        else "Use `method: gp`, give a `covariance`, or try a richer `model`.",
        passed="Neighbouring residuals are independent.",
        rejects=along_p < SURE,
    )


def _sorted(values: Array) -> Flags:
    return (values[:, 1:] >= values[:, :-1]).all(1) | (values[:, 1:] <= values[:, :-1]).all(1)


def _neighbours(residuals: Residuals, scores: Array, order: Indices | None) -> tuple[Array, Array]:
    """The correlation of neighbours, and its p-value given what the fit took out."""
    n = residuals.fit.data.n
    correlation = np.vecdot(scores[:, 1:], scores[:, :-1]) / np.vecdot(scores, scores)
    if n > 200 * residuals.factor.shape[1]:  # the fit then hardly shifts it
        return correlation, ndtr(-correlation * np.sqrt(n))
    basis = residuals.basis
    if order is not None:
        basis = np.take_along_axis(basis, order[:, None, :], axis=2)
    # The statistic is r'Ar / r'r, where A averages a point's two neighbours.
    shifted = np.zeros_like(basis)
    shifted[:, :, 1:] += basis[:, :, :-1] / 2
    shifted[:, :, :-1] += basis[:, :, 1:] / 2
    inner, dof = shifted @ basis.mT, n - basis.shape[1]
    mean = -np.einsum("bpp->b", inner) / dof
    square = (n - 1) / 2 - 2 * np.sum(shifted**2, axis=(1, 2)) + np.sum(inner**2, axis=(1, 2))
    variance = 2 * (square - dof * mean**2) / (dof * (dof + 2))
    return correlation, ndtr((mean - correlation) / np.sqrt(variance))
