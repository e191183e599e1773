"""The part of the residuals that no smooth misfit can explain, and its restricted likelihood.

Enough points are cut into runs of neighbours, and a parabola is taken out of each; among replicates
that leaves their pure error. Few points are one run, less the model and what terms they can spare.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regpipe.batches import take_rows
from regpipe.distributions import f_tail
from regpipe.objective.noise import Clustered, Independent, numbered
from regpipe.qr import gram_schmidt
from regpipe.types import Array, Dataset, Flags, Indices

_RUN = 8  # points
FEWEST_IN_RUNS = 2 * _RUN
_FEWEST_DOF = 12  # that runs must leave
_KEPT_DOF, _MOST_SPARE = 3, 5  # of few points, and terms
_USEFUL = 0.02  # the p-value of spare terms


@dataclass(frozen=True)
class Contrasts:
    """Of some members. Arrays are (members, runs, m), after any first axis of columns."""

    members: Indices
    rows: Indices  # (members, runs * m)
    columns: Array  # what is taken out, and then the residuals
    present: Flags

    def terms(self, sds: Array) -> Array:
        """The log-determinants, squares, degrees of freedom and kurtosis, (4, k, members), under
        each of k standard deviations, (k, batch, n).
        """
        sd = sds[:, self.members[:, None], self.rows].reshape(len(sds), *self.present.shape)
        each = len(sds), len(self.members), -1
        weighted = self.columns[:, None] * (self.present / sd)
        weighted = weighted.reshape(len(self.columns), -1, sd.shape[3])
        pivots = gram_schmidt(weighted).diagonal(axis1=1, axis2=2)[:, :-1].reshape(each)
        volume = np.log(np.where(pivots > 0, pivots, 1)).sum(axis=2)
        volume += np.sum(np.log(sd) * self.present, axis=(2, 3))
        squares, count = weighted[-1].reshape(each) ** 2, self.present.sum(axis=(1, 2))
        total = squares.sum(axis=2)
        kurtosis = count * np.vecdot(shares := squares / total[:, :, None], shares)
        return np.stack([2 * volume, total, count - (pivots > 0).sum(axis=2), kurtosis])


def contrasts(
    data: Dataset, fitted: Array, jacobian: Array, misses: Array, sd: Array, smoothed: bool
) -> Iterator[Contrasts]:
    """For each set of members whose points are cut alike. A smoother has no model to take out."""
    along_x = len(data.x) == 1 and bool(data.numeric)
    place = data.x[data.numeric[0]] if along_x else fitted
    order = data.order if along_x else np.argsort(fitted, axis=1)
    place, misses = take_rows(place, order), take_rows(misses, order)
    measured = (
        np.ones(order.shape, bool) if data.limits is None else take_rows(data.limits, order) == 0
    )
    lengths = _run_lengths(place, 0 if along_x else jacobian.shape[1])
    lengths[(lengths == 0) & smoothed] = _RUN
    for length in np.unique(lengths).tolist():
        members = np.flatnonzero(lengths == length)
        m = length or data.n
        kept = np.delete(np.arange(data.n), data.n // m // 2 * m + np.arange(data.n % m))
        t, own, present = (
            a[members][:, kept].reshape(len(members), -1, m) for a in (place, misses, measured)
        )
        if length:
            # Next to a limit only the larger errors were read, which would understate the scatter.
            design, present = _powers(t, 3), present * present.all(axis=2, keepdims=True)
        else:
            model = np.take_along_axis(jacobian[members], order[members, None], axis=2)
            design = _model_and_spare_terms(
                model, own[:, 0], present[:, 0] / take_rows(sd, order)[members]
            )[:, :, None]
        yield Contrasts(
            members, order[members][:, kept], np.concatenate([design, own[None]]), present
        )


def _grouping(samples: Indices) -> Clustered:
    return Clustered(Independent(), numbered(samples), np.zeros(len(samples)))


def independent_points(data: Dataset) -> Array:
    if data.samples is None:
        return np.full(data.batch, float(data.n))
    samples = _grouping(data.samples)
    return np.where(samples.nested(data.x), samples.samples.max(axis=1) + 1.0, data.n)


def between_samples(data: Dataset, jacobian: Array, misses: Array, sd: Array) -> Contrasts | None:
    """Of the samples' means, where each sample lies at one place. Its first reading stands in."""
    if data.samples is None:
        return None
    samples = _grouping(data.samples)
    if not (nested := samples.nested(data.x)).any():
        return None
    order = data.order
    first = np.zeros(order.shape, bool)
    for row, labels in zip(first, take_rows(samples.samples, order), strict=True):
        row[np.unique(labels, return_index=True)[1]] = True
    means = take_rows(samples.means(misses), order)
    model = np.take_along_axis(jacobian, order[:, None], axis=2)
    design = _model_and_spare_terms(model, means, first / take_rows(sd, order))
    columns = np.concatenate([design, means[None]])[:, :, None]
    return Contrasts(np.arange(data.batch), order, columns, (first & nested[:, None])[:, None])


def _run_lengths(place: Array, fitted: int) -> Indices:
    """For each member; 0 if it has too few points for runs."""
    n = place.shape[1]
    distinct = 1 + np.count_nonzero(np.diff(place), axis=1)
    repeats = np.where((n % distinct == 0) & (n <= 2 * _RUN * distinct), n // distinct, 1)
    lengths = np.select([repeats == 1, repeats == 2], [_RUN, 6], repeats)
    dof = n // lengths * (lengths - np.where(repeats > 2, 1, 3))
    return np.where(
        dof - 4 * fitted >= np.where(repeats > 1, _FEWEST_DOF, 2 * _FEWEST_DOF), lengths, 0
    )


def _powers(values: Array, count: int) -> Array:
    span = np.ptp(values, axis=-1, keepdims=True)
    t = (values - values.mean(axis=-1, keepdims=True)) / np.where(span > 0, span, np.inf)
    return np.stack([t**power for power in range(count)])


def _model_and_spare_terms(jacobian: Array, misses: Array, weights: Array) -> Array:
    """(q, members, n). The spare terms are the first new powers of the rank.

    They cost power, so a member gets only as many as its weighted residuals show a use for.
    """
    batch, p, n = jacobian.shape
    powers = _powers(np.broadcast_to(np.arange(n, dtype=float), (batch, n)), 8)
    columns = np.concatenate([jacobian.swapaxes(0, 1), powers, misses[None]]) * weights
    lengths = np.linalg.norm(columns[p:-1], axis=2)
    factor = gram_schmidt(columns).transpose(1, 2, 0)
    pivots, gains = np.einsum("iib->ib", factor)[:-1], factor[p:, -1] ** 2
    new = pivots[p:] > 0.02 * lengths
    added, gained = new.cumsum(axis=0), np.cumsum(gains[:-1] * new, axis=0)
    dof = np.count_nonzero(weights, axis=1) - (pivots[:p] > 0).sum(axis=0) - added
    p_values = f_tail(gained, added, gains.sum(axis=0) - gained, dof)
    p_values = np.where(new & (dof >= _KEPT_DOF) & (added <= _MOST_SPARE), p_values, 1)
    last = np.where(p_values < _USEFUL, added, 0).max(axis=0)
    columns[p:-1] *= (new & (added <= last))[:, :, None]
    return np.nan_to_num(columns[:-1] / weights, posinf=0, neginf=0)[columns[:-1].any(axis=(1, 2))]
