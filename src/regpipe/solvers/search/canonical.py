"""The minimum of a generalised linear model, which needs no search.

Under its canonical link, such as the logarithm for counts, the likelihood is concave in the linear
predictor, so any minimum is the lowest. A formula is such a model, however it is written, if its
derivatives over the variance span the same space at any parameters.
"""

import numpy as np

from regpipe.objective.observed import Observed
from regpipe.qr import gram_schmidt
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.local.scoring import SAMPLE
from regpipe.solvers.search.structure import Structure
from regpipe.types import Array

_ITERATIONS = 40
_OUTSIDE = 1e-6  # of a column's length: the most that may lie outside the space


def canonical_start(term: Observed, structure: Structure) -> Array | None:
    """Near each member's minimum; None unless all are shown to be of such a model."""
    if not (term.likelihood.follows_curve and term.separable and len(structure.nonlinear) > 1):
        return None
    term = term.sample(SAMPLE) if term.long else term
    plain = term.parameters.clip(
        np.isin(term.parameters.names, structure.linear)[None].astype(float)
    )
    # One member shows cheaply that most formulas are not.
    for part in (term.take(np.zeros(1, np.intp)), term)[len(term.y) == 1 :]:
        start = plain.repeat(len(part.y), axis=0)
        found = levenberg_marquardt(part, start, _ITERATIONS, rough=True)
        if found.stop.any() or not _same_span(part, found.beta, (found.beta + start) / 2):
            return None
    return None if term.parameters.at_bound(found.beta).any() else found.beta


def _same_span(term: Observed, beta: Array, other: Array) -> bool:
    (mean, here), (other_mean, there) = (term.model.linearise(term.x, b) for b in (beta, other))
    sd = np.sqrt(term.likelihood.variance(mean))[:, None]
    there = there * (sd / term.likelihood.variance(other_mean)[:, None])
    columns = np.concatenate([here / sd, there], axis=1).swapaxes(0, 1).copy()
    lengths, p = np.linalg.norm(columns, axis=2).T, beta.shape[1]
    factor = gram_schmidt(columns)
    independent = factor.diagonal(axis1=1, axis2=2)[:, :p] > 0
    inside = np.linalg.norm(factor[:, p:, p:], axis=1) < _OUTSIDE * lengths[:, p:]
    return bool(independent.all() and inside.all())
