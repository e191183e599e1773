"""Cross-validation: each fit's errors on points that it has not seen."""

from collections.abc import Iterable, Iterator
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from regpipe.batches import blocks, take_rows
from regpipe.diagnostics.residuals import Residuals
from regpipe.errors import InputError
from regpipe.fitting.fit import Fit
from regpipe.fitting.proposed import Proposal
from regpipe.fitting.request import Request
from regpipe.inference.resampling import most_refits, refit
from regpipe.objective.likelihoods.stated import first_bars
from regpipe.smoothers.rows import flat, totals
from regpipe.types import Array, Dataset, Flags, Indices

FOLDS = 10
_MOST_TRAINING = 2_000_000  # points; more would move the held-out error by under a millionth a term
MANY = 20_000  # points, from which one fold is as telling as ten
PARTS = 100  # held-out errors are kept as this many averages, enough to compare two fits


class Scheme(Enum):
    """How all the fits of a dataset are validated. They share folds, so that they compare."""

    LEAVE_ONE_OUT = "leave-one-out cross-validation"
    INTERLEAVED = "ten-fold cross-validation"
    BLOCKED = "ten-fold cross-validation in blocks of neighbours, as the errors are correlated"
    SAMPLES = "ten-fold cross-validation that holds out all the readings of a sample together"

    @property
    def in_blocks(self) -> bool:
        """Whether only whole blocks of held-out errors are independent of each other."""
        return self in (Scheme.BLOCKED, Scheme.SAMPLES)


def scheme_of(requests: Iterable[Request]) -> Scheme:
    """For all the fits of a response."""
    exact = True
    for request in requests:
        if request.measurements.rows.samples is not None:
            return Scheme.SAMPLES
        if request.task.method.correlated or request.measurements.rows.covariance is not None:
            return Scheme.BLOCKED
        exact &= (request.task.solved_at_once and not request.proposal) or bool(request.refusal)
    return Scheme.LEAVE_ONE_OUT if exact else Scheme.INTERLEAVED


def held_out(
    residuals: Residuals, scheme: Scheme, proposal: Proposal | None
) -> tuple[Indices | slice, Array]:
    """Which points were held out, and y less its prediction there (NaN if there is none)."""
    fit = residuals.fit
    if scheme is Scheme.LEAVE_ONE_OUT:
        return slice(None), _left_out(residuals)
    data = fit.data
    folds = _folds(data, scheme)
    if proposal and proposal.held_out:
        return slice(None), data.misses(proposal.held_out(folds[0])[None])
    units = data.places if data.samples is None else data.samples
    if data.n > MANY and (units is None or (data.batch == 1 and units.max() >= PARTS)):
        test = folds == FOLDS // 2
        return _where(test), _errors(fit, np.arange(data.batch), test)
    errors = np.full(data.y.shape, np.nan)
    for members, test in _fold_batches(fit, folds):
        errors[members[:, None], _where(test)] = _errors(fit, members, test)
    return slice(None), errors


def _left_out(residuals: Residuals) -> Array:
    """Exactly, with no refit. Replicates have one row of the design, and go as their mean would."""
    fit, places = residuals.fit, residuals.fit.data.places
    misses, leverage = fit.noise.colour(fit.residuals), residuals.leverage
    if places is None:
        slack = 1 - leverage
        slack[slack < 1e-12] = np.nan
        return np.divide(misses, slack, out=slack)
    n = fit.data.n
    where = flat(places, n)
    slack = 1 - totals(where, leverage, n)
    shifts = totals(where, leverage * misses, n) / np.where(slack < 1e-12, np.nan, slack)
    return misses + shifts.take(where)


def _folds(data: Dataset, scheme: Scheme) -> NDArray[np.int8]:
    """Each point's fold. They follow x, so that the order of the file does not matter."""
    if data.samples is not None:
        return (_sample_ranks(data, data.samples) % FOLDS).astype(np.int8)
    if data.places is not None:
        count = data.places.max(axis=1, keepdims=True) + 1
        blocked = np.maximum(1, np.minimum(count, MANY) / FOLDS) if scheme is Scheme.BLOCKED else 1
        return (data.places // blocked % FOLDS).astype(np.int8)
    run = 1.0 if scheme is not Scheme.BLOCKED else max(1, min(data.n, MANY) / FOLDS)
    folds = np.empty(data.y.shape, np.int8)
    by_rank = (np.arange(data.n) // run).astype(np.int32) % FOLDS
    np.put_along_axis(folds, data.order, by_rank[None], axis=1)
    return folds


def _sample_ranks(data: Dataset, samples: Indices) -> Indices:
    """Each point's sample, numbered in the order in which they first appear along x."""
    ranks = np.empty(samples.shape, np.intp)
    for row, own, order in zip(ranks, samples, data.order, strict=True):
        _, first, which = np.unique(own[order], return_index=True, return_inverse=True)
        row[order] = first.argsort().argsort()[which]
    return ranks


def _fold_batches(fit: Fit, folds: NDArray[np.int8]) -> Iterator[tuple[Indices, Flags]]:
    """Members and their test points, with folds of one size in one batch."""
    sizes = np.array([(folds == fold).sum(axis=1) for fold in range(FOLDS)])
    data = fit.data
    most = 1 if data.covariance is not None else max(data.batch, most_refits(fit, data.n))
    for size in np.unique(sizes[(sizes > 0) & (sizes < data.n)]):
        fold, members = np.nonzero(sizes == size)
        for part in blocks(len(fold), most):
            yield members[part], folds[members[part]] == fold[part, None]


def _where(chosen: Flags) -> Indices:
    return np.nonzero(chosen)[1].reshape(len(chosen), -1)


def _errors(fit: Fit, members: Indices, test: Flags) -> Array:
    data = fit.data if fit.data.batch == len(members) == 1 else fit.data.take(members)
    unseen = data.points(_where(test))
    try:
        rest = _where(~test)
        again = refit(
            fit, data.points(rest[:, :: -(-rest.shape[1] // _MOST_TRAINING) or 1]), members
        )
    except InputError:  # the fold leaves too few points, or too few distinct ones
        return np.full(unseen.y.shape, np.nan)
    errors = unseen.misses(again.curve.values(unseen.x))
    errors[list(again.failures)] = np.nan
    return np.where(np.isfinite(errors), errors, np.nan)


def loss_units(data: Dataset) -> Array | float:
    """What held-out errors are measured in. It is the same for all rivals."""
    units = first_bars(data) if data.loss_unit is None else data.loss_unit
    return 1.0 if units is None else units


def losses(data: Dataset, rows: Indices | slice, errors: Array, scheme: Scheme) -> Array:
    """Mean squared and absolute errors, in error bars, of runs along x: (batch, 2, k)."""
    if np.ndim(units := loss_units(data)):
        errors = errors / take_rows(np.asarray(units), rows)
    n = errors.shape[1]
    count = min(n, FOLDS if scheme.in_blocks else PARTS)
    if data.places is not None and not scheme.in_blocks:
        return _by_place(errors, take_rows(data.places, rows), count, data.n)
    if scheme.in_blocks:
        errors = np.take_along_axis(errors, _order_within(data, rows), axis=1)
    starts = -(-np.arange(count) * n // count)
    parts = np.empty((data.batch, 2, count))
    for k, loss in enumerate((errors**2, np.abs(errors))):
        parts[:, k] = np.add.reduceat(loss, starts, axis=1) / np.diff(starts, append=n)
    return parts


def _by_place(errors: Array, places: Indices, count: int, n: int) -> Array:
    """Replicates miss together, so they are one part. NaN pads."""
    distinct = places.max(axis=1, keepdims=True) + 1
    # A member with no replicates is cut as it would be in any other batch.
    labels = np.where(distinct == n, np.arange(errors.shape[1]), places)
    where = flat(labels * np.minimum(distinct, count) // distinct, count)
    sizes = totals(where, np.ones(errors.shape), count)
    return np.stack([totals(where, v, count) / sizes for v in (errors**2, np.abs(errors))], axis=1)


def _order_within(data: Dataset, rows: Indices | slice) -> Indices:
    return data.order if isinstance(rows, slice) else data.points(rows).order


def mean_and_error(values: Array) -> tuple[Array, Array, Array]:
    """Along the last axis and leaving out NaN: the mean, its standard error, and the count."""
    total, count = values.sum(axis=-1), np.full(values.shape[:-1], values.shape[-1])
    if np.isnan(total).any():
        missing = np.isnan(values)
        values, count = np.where(missing, 0, values), count - missing.sum(axis=-1)
        total = values.sum(axis=-1)
    squares = np.maximum(np.vecdot(values, values) - total**2 / count, 0)
    return total / count, np.sqrt(squares / (count - 1) / count), count
