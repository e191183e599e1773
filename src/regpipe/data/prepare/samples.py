"""Which rows are repeated readings of one sample."""

import numpy as np
import pandas as pd

from regpipe.data.prepare.query import Query
from regpipe.data.prepare.row_filter import RowFilter
from regpipe.errors import InputError
from regpipe.types import Indices


def sample_labels(rows: RowFilter, query: Query) -> Indices | None:
    """Each row's label under `replicate_of` as a number, or -1 if it has none."""
    if query.sample is None:
        return None
    if query.sample in query.numeric:  # a dose of 1.0 is the dose of 1
        return pd.factorize(rows.numbers[query.sample])[0]
    return rows.table.labels[query.sample].codes


def numbered_samples(labels: Indices, sizes: tuple[int, ...]) -> Indices:
    """Numbers from 0 for rows that stand group after group. No two groups share a sample."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return pd.factorize(groups * (int(labels.max()) + 1) + labels)[0].astype(np.intp)


def check_repeats(samples: Indices, column: str | None, grouped: bool) -> None:
    if samples.max() + 1 == len(samples):
        raise InputError(
            f"replicate_of: No label in column '{column}' repeats{' within a group' * grouped}, "
            "so no sample was read twice. Name the column whose label the readings of one "
            "sample share, or remove `replicate_of`."
        )
