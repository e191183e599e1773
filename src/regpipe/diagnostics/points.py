"""Checks for single points, and tails, that do not behave like the rest."""

import numpy as np
from scipy.special import ndtr

from regpipe.diagnostics.finding import ALPHA, Finding, chance
from regpipe.diagnostics.residuals import Residuals
from regpipe.distributions import two_sided
from regpipe.types import Array

MOST_OUTLIERS = 200
# Alpha spending: the tests that set larger residuals aside first run at this share of the level, so
# that they add little to the false warnings of the first, whose Bonferroni bound is nearly exact.
MASKED_SHARE = 0.2
FEWEST_DOF = 4  # with fewer, rounded values often leave the other points exactly on a curve


def _level(residuals: Residuals) -> str:
    """Large residuals are no fault where the fit, or its errors, allow for them."""
    return "note" if residuals.robust or residuals.fit.allows_uneven_scatter else "warning"


def outlier(residuals: Residuals) -> Finding:
    """Each large residual against the scatter of the smaller ones, so that none hides another."""
    data = residuals.fit.data
    size = np.abs(residuals.studentised)
    count = int(np.clip(data.n // 4, 1, MOST_OUTLIERS))
    worst = np.argpartition(size, data.n - count, axis=1)[:, : -count - 1 : -1]
    worst = np.take_along_axis(worst, np.argsort(-np.take_along_axis(size, worst, 1), axis=1), 1)
    largest = np.take_along_axis(size, worst, axis=1)
    dof = residuals.dof[:, None] - np.arange(1, count + 1)
    if residuals.robust:
        # A median's scale is as noisy as a standard deviation from a third of the points.
        t, dof = largest, dof / 3
    else:
        standard = np.take_along_axis(residuals.fit.residuals, worst, axis=1) / residuals.scale
        removed = np.cumsum(standard**2, axis=1)
        removed[:, 0] = largest[:, 0] ** 2  # exact for one point; an underestimate for more
        t = largest / np.sqrt(np.maximum(residuals.dof[:, None] - removed, 0) / dof)
    p_values = two_sided(t, np.where(dof > 0, dof, np.nan)) * data.n
    p_values[:, 1:] /= MASKED_SHARE
    last = np.cumsum((p_values < ALPHA)[:, ::-1], axis=1)[:, ::-1] > 0
    points = np.zeros(data.y.shape, bool)
    np.put_along_axis(points, worst, last, axis=1)
    # Among few points, a smoother's own bias at a bend or an end would pass for an outlier.
    fewest = FEWEST_DOF if residuals.fit.parametric else 3 * FEWEST_DOF

    def message(i: int) -> str:
        several = points[i].sum() > 1
        # As the plot of residuals has it, in a scatter that the outliers themselves may inflate.
        drawn = np.abs(residuals.fit.residuals[i, points[i]]).max() / residuals.fit.scale[i]
        far = f"{'up to ' * bool(several)}{drawn:.3g} standard deviations" if drawn < 1e6 else "far"
        others = ""
        if t[i, 0] > 1.2 * drawn:
            by = f"{t[i, 0]:.3g}" if t[i, 0] < 1e6 else "far more"
            others = f" ({by} if judged by the other points alone)"
        return (
            f"The {'points' if several else 'point'} on {data.naming(data.lines[i, points[i]])} "
            f"{'lie' if several else 'lies'} {far} from the curve{others}"
            f"{', and the fit allows for that' if residuals.robust else ''}."
        )

    return Finding(
        "outlier",
        applies=residuals.informative & (residuals.dof >= fewest),
        found=last[:, 0],
        statistic=t[:, 0],
        p_value=np.minimum(np.fmin.reduce(p_values, axis=1), 1),
        message=message,
        remedy="Check the measurement. If it is a known mistake, leave it out with `where`"
        + ("." if residuals.robust else "; otherwise use `method: huber`."),
        passed="No point lies farther out than chance allows.",
        level=_level(residuals),
        points=points,
    )


def influence(residuals: Residuals) -> Finding:
    """Points that decide the fit: by Cook's distance, or by standing alone in x."""
    fit = residuals.fit
    leverage, size = residuals.leverage, fit.complexity[:, None]
    points = (leverage > 0.95) & (leverage > 5 * size / fit.data.n)
    cook = 1 - leverage  # in place from here on, as there may be ten million points
    np.divide(leverage, np.maximum(cook, 1e-9, out=cook), out=cook)
    for factor in (residuals.studentised, residuals.studentised, 1 / size):
        cook *= factor
    if not residuals.robust:
        # Cook's distance passes 1 by chance at the ends of small sets, so the residual must count.
        members, rows = np.nonzero(cook > 1)
        dof, r = residuals.dof[members], residuals.studentised[members, rows]
        t = r * np.sqrt((dof - 1) / np.maximum(dof - r**2, 0))
        points[members, rows] |= (two_sided(t, dof - 1) < ALPHA) & (dof >= FEWEST_DOF)
    # Whitened under a fitted kernel, the first point stands for the level of them all.
    one_by_one = fit.parametric is not None and "kernel" not in fit.task.method.keys
    return Finding(
        "influence",
        applies=residuals.informative & (fit.complexity > 0) & one_by_one,
        found=points.any(axis=1),
        statistic=cook.max(axis=1),
        p_value=np.nan,
        message=lambda i: (
            f"The fit hinges on {fit.data.naming(fit.data.lines[i, points[i]])}: no other "
            "point confirms the curve there."
        ),
        remedy="Measure more points nearby, or see what changes when `where` leaves it out.",
        passed="No single point decides the fit.",
        level="note" if fit.allows_uneven_scatter and not residuals.robust else "warning",
        points=points,
    )


def heavy_tails(residuals: Residuals) -> Finding:
    squares = residuals.studentised[:, residuals.sample] ** 2
    n = squares.shape[1]
    kurtosis = n * np.vecdot(squares, squares) / squares.sum(axis=1) ** 2
    p_value = _kurtosis_tail(kurtosis, max(n, 20))
    return Finding(
        "heavy_tails",
        applies=residuals.informative & (residuals.dof >= 18),
        found=p_value < ALPHA / 2,
        statistic=kurtosis,
        p_value=p_value,
        message=lambda i: (
            f"Large residuals are more common than Gaussian noise allows (kurtosis "
            f"{kurtosis[i]:.3g} against 3, {chance(p_value[i])})."
        ),
        remedy="This `method` allows for them."
        if residuals.robust
        else "Use `method: huber` or `method: lad`.",
        passed="The tails of the residuals are no heavier than Gaussian.",
        level=_level(residuals),
    )


def _kurtosis_tail(kurtosis: Array, n: int) -> Array:
    """Anscombe and Glynn's normal approximation, as in `scipy.stats.kurtosistest`.

    Importing scipy.stats would take longer than all else that a small job does.
    """
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    excess = (kurtosis - 3 * (n - 1) / (n + 1)) / np.sqrt(variance)
    skew = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    skew *= np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    cube = (1 - 2 / a) / np.maximum(1 + excess * np.sqrt(2 / (a - 4)), 1e-9)
    return ndtr((np.cbrt(cube) - 1 + 2 / (9 * a)) / np.sqrt(2 / (9 * a)))
