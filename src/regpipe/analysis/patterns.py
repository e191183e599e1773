"""Checks for structure that is left in the residuals."""

import itertools

import numpy as np
from scipy.special import ndtr

from regpipe.analysis.finding import ALPHA, Finding, chance
from regpipe.analysis.residuals import Residuals
from regpipe.inference.distributions import chi2_tail, f_tail
from regpipe.noise.base import Independent
from regpipe.solvers.factor import invert, triangle
from regpipe.types import Array, Dataset, Flags, Indices

# A rejected model loses its verdict, so these tests ask for more than the others do.
REJECTION = 0.005
SURE = 0.001


def lack_of_fit(residuals: Residuals) -> Finding:
    """Would a few smooth terms more explain the residuals?"""
    shapes, sizes = _shapes(residuals)
    shapes = residuals.noise.whiten(shapes)
    basis, scores = residuals.basis, residuals.scores[:, residuals.sample]
    dof = residuals.data.n - np.maximum(residuals.fit.complexity, basis.shape[1])
    p_value, share = _added_terms(basis, shapes, scores, sizes, dof)
    if (p_value < REJECTION).any() and residuals.variance is not None:
        # Where the scatter is uneven, the pattern must also show with the points weighted by it.
        even = Independent(residuals.variance**-0.5)
        basis = even.whiten(basis)
        basis = invert(triangle(basis)).root.mT @ basis
        weighted, _ = _added_terms(basis, even.whiten(shapes), even.whiten(scores), sizes, dof)
        p_value = np.where(p_value < REJECTION, np.fmax(p_value, weighted), p_value)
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
        remedy="Try a richer `model`, a higher `max_degree`, or `method: local`.",
        passed="The residuals show no pattern that the model misses.",
        rejects=True,
    )


def _added_terms(
    basis: Array, shapes: Array, scores: Array, sizes: tuple[int, ...], dof: Array
) -> tuple[Array, Array]:
    """The p-value of the most telling of the F tests, and the share that its shapes explain."""
    gains, total = _gains(basis, shapes, scores)
    # Each test adds the first so many shapes that the model does not hold already.
    count = np.cumsum(gains >= 0, axis=1)
    tests = []
    for size in sizes:
        used = (gains >= 0) & (count <= np.minimum(size, np.maximum(dof // 2, 1))[:, None])
        gain, added = np.sum(gains, axis=1, where=used), used.sum(axis=1)
        tests.append((f_tail(gain, added, np.maximum(total - gain, 0), dof - added), gain / total))
    p_values, shares = np.array(tests).swapaxes(0, 1)
    best = np.argmin(np.nan_to_num(p_values, nan=1), axis=0), np.arange(len(dof))
    return np.minimum(p_values[best] * len(sizes), 1), shares[best]


def _shapes(residuals: Residuals) -> tuple[Array, tuple[int, ...]]:
    """Smooth functions of the predictors, the plainest first, and how many to try together."""
    data = residuals.data
    if len(data.x) == 1 and data.numeric:
        degree = min(residuals.basis.shape[1] + 8, 40)
        return _chebyshev(unit_range(data.x[data.numeric[0]]), degree), (1, 3, 8)
    fitted = _chebyshev(unit_range(residuals.fit.fitted[:, residuals.sample]), 3)
    plain = [unit_range(data.x[name]) for name in data.numeric[:20]] + _indicators(data)[:20]
    products = itertools.combinations_with_replacement(plain[:6], 2)
    shapes = [*fitted.swapaxes(0, 1), *plain, *(a * b for a, b in products)]
    shapes += [column**2 for column in plain[6:]] + [column**3 for column in plain[:3]]
    return np.stack(shapes, axis=1), (2, len(shapes))


def _indicators(data: Dataset) -> list[Array]:
    return [
        (data.x[name] == code).astype(float)
        for name, levels in data.levels.items()
        for code in range(1, min(len(levels), 21))
    ]


def unit_range(values: Array) -> Array:
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    # Values that differ only by rounding are constant.
    varies = high - low > 1e-14 * np.abs(high)
    return (values - (low + high) / 2) * np.where(varies, 2 / (high - low), 0)


def _chebyshev(t: Array, degree: int) -> Array:
    shapes = np.empty((len(t), degree + 1, t.shape[1]))
    shapes[:, 0], shapes[:, 1], twice = 1, t, 2 * t
    for k in range(2, degree + 1):
        np.multiply(twice, shapes[:, k - 1], out=shapes[:, k])
        shapes[:, k] -= shapes[:, k - 2]
    return shapes


def _gains(basis: Array, shapes: Array, target: Array) -> tuple[Array, Array]:
    """What each shape in turn takes off the target's sum of squares, after the basis has.

    Also gives that sum. A shape that adds nothing new gets a gain of -1.
    """
    gram, cross = shapes @ shapes.mT, np.matvec(shapes, target)
    size = np.einsum("bkk->bk", gram).copy()
    overlap, inside = shapes @ basis.mT, np.matvec(basis, target)
    gram -= overlap @ overlap.mT
    cross -= np.matvec(overlap, inside)
    gains = np.empty_like(cross)
    for k in range(cross.shape[1]):
        new = gram[:, k, k] > 1e-9 * size[:, k]
        pivot = np.where(new, gram[:, k, k], np.inf)
        gains[:, k] = np.where(new, cross[:, k] ** 2 / pivot, -1)
        ratio = gram[:, k + 1 :, k] / pivot[:, None]
        cross[:, k + 1 :] -= ratio * cross[:, k, None]
        gram[:, k + 1 :, k + 1 :] -= ratio[:, :, None] * gram[:, None, k, k + 1 :]
    return gains, np.vecdot(target, target) - np.vecdot(inside, inside)


def error_bars(residuals: Residuals) -> Finding:
    """Is the scatter as large as the error bars say?"""
    fit = residuals.fit
    tail = chi2_tail(residuals.squares, residuals.dof)
    ratio, p_value = np.sqrt(residuals.squares / residuals.dof), 2 * np.minimum(tail, 1 - tail)
    believed = fit.noise_parameters == 0 and bool(fit.family) and not residuals.robust

    def message(i: int) -> str:
        cause = "too small, or the model is wrong" if ratio[i] > 1 else "too large"
        return (
            f"The scatter is {ratio[i]:.3g} times what the error bars allow "
            f"({chance(p_value[i])}): they are {cause}."
        )

    return Finding(
        "error_bars",
        applies=believed & np.isfinite(tail),
        found=p_value < 2 * REJECTION,
        statistic=ratio**2,
        p_value=p_value,
        message=message,
        remedy="Check `y_error`, or set `errors: relative` to let the scatter set their size.",
        passed="The scatter is as large as the error bars say.",
        rejects=ratio > 1,
    )


def uneven_scatter(residuals: Residuals) -> Finding:
    """Glejser's test: does the size of the residuals follow the curve or a predictor?"""
    data = residuals.data
    size = np.minimum(np.abs(residuals.studentised[:, residuals.sample]), 3)
    if len(data.x) == 1:
        position = np.empty(data.y.shape)
        np.put_along_axis(position, data.order, np.linspace(-1, 1, data.n)[None], axis=1)
        shapes = [position, position**2] if data.numeric else _indicators(data)
    else:
        shapes = [unit_range(data.x[name]) for name in data.numeric[:8]] + _indicators(data)[:8]
    shapes.append(unit_range(residuals.fit.fitted[:, residuals.sample]))
    mean = np.full((data.batch, 1, data.n), data.n**-0.5)
    gains, total = _gains(mean, np.stack(shapes, axis=1), size)
    first = np.maximum(gains[:, 0], 0)
    gain, added = np.maximum(gains, 0).sum(axis=1), (gains >= 0).sum(axis=1)
    steady = f_tail(first, np.ones(data.batch), total - first, np.full(data.batch, data.n - 2))
    any_way = f_tail(gain, added, total - gain, data.n - 1 - added)
    p_value = np.minimum(2 * np.fmin(steady, any_way), 1)
    return Finding(
        "uneven_scatter",
        applies=residuals.informative & (residuals.dof >= 8) & np.isfinite(p_value),
        found=p_value < ALPHA,
        statistic=gain / total,
        p_value=p_value,
        message=lambda i: (
            f"The scatter is larger in some parts of the data than the fit assumes, and smaller "
            f"in others ({chance(p_value[i])})."
        ),
        remedy="Give a `y_error`, use `method: percentage`, or set `standard_errors: hc3`.",
        passed="The scatter is even.",
        level="note" if _allows_uneven(residuals) else "warning",
    )


def _allows_uneven(residuals: Residuals) -> bool:
    return residuals.spec.standard_errors == "hc3" or residuals.spec.method in ("lad", "quantile")


def autocorrelation(residuals: Residuals) -> Finding:
    """Durbin and Watson's test, along the first predictor and down the file."""
    data = residuals.fit.data
    along, along_p = _neighbours(residuals, data.order)
    down, down_p = _neighbours(residuals, None)
    # In a file sorted by x the two are one test, and in one sorted by y neighbours must agree.
    first = data.x[next(iter(data.numeric or data.x))]
    separate = ~(_sorted(first) | _sorted(data.y))
    by_file = separate & (down_p < along_p)
    p_value = np.minimum(np.where(by_file, down_p, along_p) * (1 + separate), 1)
    correlation = np.where(by_file, down, along)
    return Finding(
        "autocorrelation",
        applies=residuals.informative & (residuals.dof >= 8),
        found=p_value < ALPHA,
        statistic=correlation,
        p_value=p_value,
        message=lambda i: (
            f"Residuals that are neighbours {'in the file' if by_file[i] else 'along x'} are "
            f"correlated (r = {correlation[i]:.2f}, {chance(p_value[i])}), so the errors of the "
            "fit are too small, or the model misses a feature."
        ),
        remedy="Use `method: gp`, give a `covariance`, or try a richer `model`.",
        passed="Neighbouring residuals are independent.",
        rejects=along_p < SURE,
    )


def _sorted(values: Array) -> Flags:
    return (values[:, 1:] >= values[:, :-1]).all(1) | (values[:, 1:] <= values[:, :-1]).all(1)


def _neighbours(residuals: Residuals, order: Indices | None) -> tuple[Array, Array]:
    """The correlation of neighbours, and its p-value given what the fit took out."""
    scores, n = residuals.scores, residuals.fit.data.n
    if order is not None:
        scores = np.take_along_axis(scores, order, axis=1)
    correlation = np.vecdot(scores[:, 1:], scores[:, :-1]) / np.vecdot(scores, scores)
    if n > 200 * residuals.basis.shape[1]:  # the fit then shifts it by under a tenth of its error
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
