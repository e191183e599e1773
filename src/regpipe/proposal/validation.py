"""Predictions of held-out points, with the formula chosen again without them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe.objective.noise import Independent
from regpipe.proposal.candidate import Candidate, padded
from regpipe.proposal.search import Search
from regpipe.proposal.sums import Sums
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.types import Array, Indices

_STEPS = 12


def held_out(search: Search, candidates: Sequence[Candidate], folds: Indices) -> Array:
    """Every candidate is fitted to every fold's complement, in one batch."""
    labels, folds = np.unique(folds, return_inverse=True)
    kept = folds != np.arange(len(labels))[:, None]
    weights = np.repeat(kept * search.screen.weights, len(candidates), axis=0)
    every = list(candidates) * len(labels)
    sums = Sums.of(replace(search.points, noise=Independent(weights)), every)
    z = levenberg_marquardt(sums, padded(every), _STEPS, rough=True).beta
    columns, amplitudes, residuals, _ = sums.solved(z)
    squares = np.vecdot(residuals, residuals).reshape(len(labels), -1)
    squares += 1e-12 * np.sum((search.screen.weights * np.ptp(search.points.y)) ** 2)
    charges = [search.charge(one) for one in candidates]
    scores = np.nan_to_num(kept.sum(axis=1)[:, None] * np.log(squares) + charges, nan=np.inf)
    curves = np.vecmat(amplitudes, columns).reshape(len(labels), len(candidates), -1)
    return curves[folds, scores.argmin(axis=1)[folds], np.arange(len(folds))]
