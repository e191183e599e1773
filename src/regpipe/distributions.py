"""Tail areas and critical values. Infinite degrees of freedom mean a known scale."""

import numpy as np
from scipy import special

from regpipe.types import Array


def critical(dof: Array, confidence: float) -> Array:
    """The half-width of a two-sided interval, in standard errors."""
    distinct, where = np.unique(dof, return_inverse=True)
    return special.stdtrit(distinct, (1 + confidence) / 2)[where]


def two_sided(t: Array, dof: Array | float) -> Array:
    return 2 * special.stdtr(dof, -np.abs(t))


def chi2_tail(value: Array, dof: Array) -> Array:
    return np.where(dof > 0, special.chdtrc(dof, np.maximum(value, 0)), np.nan)


def f_tail(gain: Array, added: Array, left: Array, dof: Array) -> Array:
    """The chance that `added` useless parameters take `gain` off a sum of squares.

    `left` is the sum of squares that then remains, on `dof` degrees of freedom.
    """
    ratio = np.maximum(gain, 0) / added / (left / dof)
    return np.where((added > 0) & (dof > 0), special.fdtrc(added, dof, ratio), np.nan)
