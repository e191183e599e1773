"""Pearson's and Spearman's correlations of each predictor with the response."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from regpipe.distributions import two_sided
from regpipe.rows import join, spread
from regpipe.types import Array, Dataset, Flags, Indices, Measurements, Rows, Texts

EXACT_UP_TO = 12  # points; beyond, the t approximation to Spearman's p-value is good
LEVEL = 0.05


class Caveats(NamedTuple):
    """For each group."""

    dependent: Flags  # its points are not independent, as the p-values assume
    unrelated: Flags  # its selected fit is a constant


@np.errstate(all="ignore")
def correlations(measurements: Measurements, caveats: Caveats) -> Rows:
    parts = []
    for groups, data in measurements.batches(np.flatnonzero(measurements.sizes)):
        y_ranks, own = ranks(data.y), Caveats(*(flags[groups] for flags in caveats))
        parts += [_correlate(groups, data, name, y_ranks, own) for name in data.x]
    return join(parts)


def _correlate(groups: Indices, data: Dataset, name: str, y_ranks: Array, caveats: Caveats) -> Rows:
    about = {"predictor": name, "n": data.n}
    if name in data.levels:
        summary = "This predictor is categorical, so it has no correlation; see the fits."
        return spread(groups, about | {"summary": summary})
    x_ranks = ranks(data.x[name])
    constant = (np.ptp(data.x[name], axis=1) == 0) | (np.ptp(data.y, axis=1) == 0)
    r = np.where(constant, np.nan, pearson(data.x[name], data.y))
    rho = np.where(constant, np.nan, pearson(x_ranks, y_ranks))
    r_p, rho_p = _t_test(r, data.n), _t_test(rho, data.n)
    if 2 < data.n <= EXACT_UP_TO:
        exact = [_permutation_test(*pair) for pair in zip(x_ranks, y_ranks, strict=True)]
        rho_p = np.where(constant, np.nan, exact)
    values = {"pearson": r, "pearson_p": r_p, "spearman": rho, "spearman_p": rho_p}
    return spread(groups, about | values | {"summary": _summary(r, r_p, rho, rho_p, caveats)})


def pearson(x: Array, y: Array) -> Array:
    x, y = x - x.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
    xx = np.vecdot(x, x)
    return np.clip(np.vecdot(x, y) / xx * np.sqrt(xx / np.vecdot(y, y)), -1, 1)


def ranks(values: Array) -> Array:
    """From 0 along the last axis, with ties sharing their average."""
    batch, n = values.shape
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    new = np.ones((batch, n), bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=new[:, 1:])
    if new.all():
        ordered[:] = np.arange(n)
    else:
        first = np.flatnonzero(new)
        lengths = np.diff(first, append=new.size)
        ordered = np.repeat(first % n + (lengths - 1) / 2, lengths).reshape(batch, n)
    result = np.empty((batch, n))
    np.put_along_axis(result, order, ordered, axis=1)
    return result


def _t_test(r: Array, n: int) -> Array:
    return two_sided(r * np.sqrt((n - 2) / ((1 - r) * (1 + r))), n - 2 if n > 2 else np.nan)


def _permutation_test(x_ranks: Array, y_ranks: Array) -> float:
    x, y = (2 * x_ranks).astype(int), (2 * y_ranks).astype(int)
    ways = _product_sums(tuple(sorted(x.tolist())), tuple(sorted(y.tolist())))
    middle = len(x) * (len(x) - 1) ** 2
    return float(
        ways[np.abs(np.arange(len(ways)) - middle) >= abs(x @ y - middle)].sum() / ways.sum()
    )


@lru_cache(maxsize=1024)
def _product_sums(x: tuple[int, ...], y: tuple[int, ...]) -> Array:
    """How many pairings give each sum of products, counted over the sets of y already used."""
    size = int(np.dot(x, y)) + 1
    used, ways = np.zeros(1, int), np.eye(1, size)
    for a in x:
        following = np.unique(used[:, None] | 1 << np.arange(len(y)))
        following = following[np.bitwise_count(following) > np.bitwise_count(used[0])]
        longer = np.zeros((len(following), size))
        for j, b in enumerate(y):
            free = used >> j & 1 == 0
            longer[np.searchsorted(following, used[free] | 1 << j), a * b :] += ways[
                free, : size - a * b
            ]
        used, ways = following, longer
    return ways[0]


def _summary(r: Array, r_p: Array, rho: Array, rho_p: Array, caveats: Caveats) -> Texts:
    linear, ordered = r_p < LEVEL, rho_p < LEVEL
    trend = np.where(np.where(ordered, rho, r) > 0, "rises", "falls").astype(object)
    opening = "The response " + trend + " with this predictor"
    cases = [
        (np.isnan(r), "This predictor or the response is constant, so there is no correlation."),
        (np.isnan(r_p), "There are too few points to judge a correlation."),
        (
            ~linear & ~ordered,
            "Neither correlation differs from zero by more than chance allows. That does not "
            "rule out a relation, such as one that rises and then falls.",
        ),
        (
            caveats.dependent,
            "These p-values take the points to be independent, which they are not, so they "
            "overstate the evidence. Judge the relation by the selected fit.",
        ),
        (
            caveats.unrelated,
            "The selected fit is a constant, so this is too little evidence of a relation.",
        ),
        (
            linear & ordered & (r * rho < 0),
            "The two correlations have opposite signs: a few extreme points oppose the rest.",
        ),
        (
            ~ordered & (np.abs(r) - np.abs(rho) > 0.15),
            "Only Pearson's correlation is clear, so a few extreme points may carry it.",
        ),
        (
            np.abs(rho) - np.abs(r) > 0.08,
            opening + ". Spearman's correlation is the stronger, which points to a curve or to "
            "outliers.",
        ),
        (
            np.abs(r) - np.abs(rho) > 0.15,
            opening + ". Pearson's correlation is the stronger, so a few extreme points may "
            "carry it.",
        ),
        (~(linear & ordered), opening + ", but only one of the two tests tells that from chance."),
        (np.abs(r) < 0.2, opening + ", but so little that it may not matter."),
        (np.abs(r) > 0.7, opening + ", strongly, and the two correlations agree."),
    ]
    conditions, sentences = zip(*cases, strict=True)
    choices = [np.asarray(sentence, dtype=object) for sentence in sentences]
    return np.select(
        conditions, choices, opening + ", with much scatter; the two correlations agree."
    )
