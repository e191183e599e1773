"""The data as every other package sees them.

Arrays carry a leading batch axis. Groups, folds, fresh draws and bootstrap replicates are all
members of a batch, and a single data set is a batch of one.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regpipe.batches import scattered, take_rows
from regpipe.errors import listing

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_] | Any  # numpy's stubs call a reduction along an axis a scalar too
Texts = NDArray[np.object_]
Rows = dict[str, NDArray[Any]]  # of a result table, by column
Columns = Mapping[str, Array]

_MOST_SORTED = 200_000
_WIDEST = 4
_FEWEST_PLACES, _MOST_PLACES = 4, 5_000


@dataclass(frozen=True)
class StatedNoise:
    """What the keys say of the errors, beyond their bars at the readings.

    Its expressions are in `y`, which is the fitted curve, and in the dataset's `auxiliary` columns.
    """

    noise: str = "auto"  # or even, given, proportional, growing, poisson or binomial
    of_curve: str = ""  # the independent error of y, if that depends on the response
    common: tuple[str, ...] = ()  # errors of y that all points share
    x_common: tuple[tuple[str, str], ...] = ()  # the same of x, each after its predictor
    from_readings: bool = False  # they depend on the response, and a method takes them as read
    written: str = field(default="", compare=False)  # the points' own `y_error`, for messages

    @property
    def has_common(self) -> bool:
        return bool(self.common or self.x_common)


@dataclass(frozen=True)
class Dataset:
    """A batch of equally long sets of points. Each array is finite, with shape (batch, n)."""

    x: Columns  # by predictor; a categorical one holds indices into its `levels`
    y: Array
    lines: Indices  # where each point stands in its file, from 1
    y_error: Array | None = None  # at the readings; it may be 0 only if it follows the curve
    x_error: Columns = field(default_factory=dict)  # by predictor; a zero marks an exact value
    covariance: Array | None = None  # (n, n), the same for every member
    absolute: bool = True  # the error bars or covariance are believed, not just weights
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the baseline first
    numbered: str = "line"  # what `lines` count: "row" where there is no file
    # Of readings that stood side by side. `lines` is then line * len(headings) + column.
    headings: tuple[str, ...] = ()
    stated: StatedNoise = StatedNoise()
    auxiliary: Columns = field(default_factory=dict)
    trials: Array | None = None  # of a proportion; y is then the share that succeeded
    limits: Array | None = None  # -1 where the truth lies below y, 1 where above, and else 0
    samples: Indices | None = None  # the same number marks repeated readings of one sample
    loss_unit: Array | None = None  # of rivals' held-out errors, if that is not `y_error`

    @property
    def known_scale(self) -> bool:
        return self.absolute and (self.y_error is not None or self.covariance is not None)

    @property
    def batch(self) -> int:
        return self.y.shape[0]

    @property
    def n(self) -> int:
        return self.y.shape[1]

    @property
    def numeric(self) -> list[str]:
        """The predictors that are not categorical."""
        return [name for name in self.x if name not in self.levels]

    @cached_property
    def order(self) -> Indices:
        """The points along the first numeric predictor, (batch, n).

        Ties are shuffled, in a way that the order of the file does not affect: replicates are
        often saved sorted by y, which would pass for correlation.
        """
        x = self.x[next(iter(self.numeric or self.x))]
        order = np.argsort(x, axis=1)
        if self.n > 100_000 or np.diff(take_rows(x, order)).all():
            return order
        order = np.lexsort((self.y, x))
        shuffle = np.broadcast_to(np.random.default_rng(0).random(self.n), order.shape)
        return np.take_along_axis(order, np.lexsort((shuffle, np.sort(x, axis=1))), axis=1)

    @cached_property
    def places(self) -> Indices | None:
        """Each point's rank among the distinct ones, or None if no member has replicates.

        Replicates at too few places to leave one out, or at too many to matter, do not count.
        """
        if not self.numeric:
            return None
        order = self.order
        new = np.diff(take_rows(self.x[self.numeric[0]], order)) != 0
        if len(self.x) > 1 and new.sum(axis=1).min() < min(self.n - 1, _MOST_PLACES):
            order = np.lexsort([self.x[name] for name in [*self.levels, *self.numeric[::-1]]])
            new = np.any([np.diff(take_rows(x, order)) != 0 for x in self.x.values()], axis=0)
        count = new.sum(axis=1, keepdims=True) + 1
        replicated = (count >= _FEWEST_PLACES) & (count < min(self.n, _MOST_PLACES))
        if not replicated.any():
            return None
        places = np.zeros(order.shape, np.intp)
        np.put_along_axis(places, order[:, 1:], np.cumsum(new | ~replicated, axis=1), axis=1)
        return places

    @cached_property
    def widest_gaps(self) -> Indices:
        """The places in `order` after which the few widest steps of that predictor come."""
        steps = np.diff(take_rows(self.x[self.numeric[0]], self.order))
        count = min(_WIDEST, self.n - 1)
        return np.argpartition(-steps, count - 1, axis=1)[:, :count].copy()

    def map(self, change: Callable[[Any], Any]) -> "Dataset":
        """The dataset with `change` applied to each (batch, n) array."""
        optional = ("y_error", "trials", "limits", "samples", "loss_unit")
        changed = {
            k: change(v) for k in ("y", "lines", *optional) if (v := getattr(self, k)) is not None
        }
        for name in ("x", "x_error", "auxiliary"):
            changed[name] = {key: change(column) for key, column in getattr(self, name).items()}
        return replace(self, **changed)

    def misses(self, curve: Array) -> Array:
        """y less the curve. A limit is missed only by a curve on its wrong side."""
        misses = self.y - curve
        if self.limits is None:
            return misses
        return np.where(self.limits * misses < 0, 0, misses)

    def naming(self, lines: Indices) -> str:
        """Such as 'lines 4 and 9', or "line 4 in column 'B2'"."""
        if self.headings:
            cells = (divmod(cell, len(self.headings)) for cell in np.sort(lines).tolist())
            named = (f"{self.numbered} {n} in column '{self.headings[i]}'" for n, i in cells)
            return listing(named, most=10)
        return f"{self.numbered}{'s' * (len(lines) > 1)} {listing(np.sort(lines), most=10)}"

    def take(self, members: Indices | slice) -> "Dataset":
        return self.map(lambda array: array[members])

    def thinned(self, most: int, quickly: bool = False) -> "Dataset":
        """An even sample of at most so many points: along x, or `quickly` along the file."""
        if self.n <= most:
            return self
        # Sorted, it does not depend on the order of the file; but a long sort takes too long.
        if not quickly and self.n <= _MOST_SORTED:
            return self.points(self.order[:, np.linspace(0, self.n - 1, most).astype(int)])
        rows = scattered(self.n, most)
        rows[0], rows[-1] = 0, self.n - 1  # the ends of a sorted file
        return self.points(np.tile(rows, (self.batch, 1)))

    def points(self, rows: Indices) -> "Dataset":
        """Some points of each member; `rows` has shape (batch, m)."""
        chosen = self.map(lambda array: take_rows(array, rows))
        if self.covariance is None:
            return chosen
        return replace(chosen, covariance=self.covariance[np.ix_(rows[0], rows[0])])


@dataclass(frozen=True)
class Unknowns:
    """Samples whose x is wanted. Each array has a value for each."""

    samples: Texts
    y: Array  # the mean of its readings
    n: Indices
    spread: Array  # their mean squared distance from it
    sides: Array  # as `Dataset.limits`; NaN with limits on both sides
    precision: Array | None = None  # its trials, or one over the variance that its own bars give
    groups: Indices | None = None  # whose curve it meets; without them, every group's

    @classmethod
    def listed(cls, values: tuple[float, ...]) -> "Unknowns":
        y, zeros = np.array(values, dtype=np.float64), np.zeros(len(values))
        return cls(np.full(len(y), "", dtype=object), y, np.ones(len(y), np.intp), zeros, zeros)

    def take(self, which: Indices) -> "Unknowns":
        return replace(self, **{k: v[which] for k, v in vars(self).items() if v is not None})

    def slots(self, groups: Indices) -> Indices:
        """The unknowns of each of these groups, (groups, k), with -1 after a group's last."""
        if self.groups is None:
            return np.broadcast_to(np.arange(len(self.y)), (len(groups), len(self.y)))
        order = np.argsort(self.groups, kind="stable")
        start, end = np.searchsorted(self.groups[order], [groups, groups + 1])[..., None]
        places = start + np.arange((end - start).max())
        return np.where(places < end, order.take(places, mode="clip"), -1)


@dataclass(frozen=True)
class Measurements:
    """All usable rows for one response of one dataset, with where they came from."""

    dataset: str
    response: str
    rows: Dataset  # a batch of one: group after group, each in the order of its file
    groups: tuple[str, ...] = ("",)  # labels as typed; the one label is empty without groups
    sizes: tuple[int, ...] = ()  # rows in each group; may be 0
    refusals: Mapping[str, str] = field(default_factory=dict)  # why a group has no rows, by label
    columns: tuple[str, ...] = ()  # every column of the source, used or not
    labels: Mapping[str, str] = field(default_factory=dict)  # axis label by predictor or response
    log_axes: tuple[str, ...] = ()  # the predictors, or the response, drawn on a logarithmic axis
    dropped: int = 0  # rows with a missing value in a column that is used
    excluded: int = 0  # rows that `where` left out
    reading: tuple[str, ...] = ()  # how the data were read or made, in sentences
    fresh: "Measurements | None" = None  # the `fresh` file, with the same groups and levels
    predict_at: Columns = field(default_factory=dict)  # (1, m) by predictor, from `predict`
    origins: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # of dates: (start, unit)
    group_keys: tuple[str, ...] = ()  # the column behind each part of a group's label
    unknowns: Unknowns | None = None  # from `invert`
    reference: str = ""  # the label of the group with which the others are compared

    @property
    def grouped(self) -> bool:
        return self.groups != ("",)

    def batches(self, groups: Indices) -> Iterator[tuple[Indices, Dataset]]:
        """These groups, by number, as one batch for each size of group."""
        if len(self.groups) == 1:
            yield groups, self.rows
            return
        sizes = np.asarray(self.sizes)
        for size in np.unique(sizes[groups]):
            members = groups[sizes[groups] == size]
            yield members, self.gather(self.starts[members, None] + np.arange(size))

    @cached_property
    def starts(self) -> Indices:
        """The first row of each group."""
        return np.cumsum(self.sizes) - self.sizes

    def gather(self, rows: Indices) -> Dataset:
        """A batch of these rows, (batch, n)."""
        return self.rows.map(lambda array: array[0][rows])
