"""The minimum of a generalised linear model, which needs no search.

Under its canonical link, such as the logarithm for counts, the likelihood is concave in the linear
predictor, so any minimum is the lowest. A formula is such a model, however it is written, if its
derivatives over the variance span the same space at any parameters.
"""

import numpy as np

from regpipe.expressions.nodes import Call
from regpipe.objective.observed import Observed
from regpipe.qr import gram_schmidt
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.local.scoring import SAMPLE
from regpipe.solvers.search.moves import one_to_one
from regpipe.solvers.search.structure import Structure, is_function
from regpipe.types import Array

_ITERATIONS = 40
_PLAIN = ("exp", "ln", "log10", "log2", "sqrt", "tanh")
_OUTSIDE = 1e-6  # of a column's length: the most that may lie outside the space


def canonical_start(term: Observed, structure: Structure) -> Array | None:
    """Near each member's minimum; None unless all are shown to be of such a model."""
    if not (term.likelihood.follows_curve and term.separable and len(structure.nonlinear) > 1):
        return None
    if not _plain(structure):
        return None
    start = term.parameters.clip(
        np.isin(term.parameters.names, structure.linear)[None].astype(float)
    )
    beta, refuted = _minimum(term.sample(SAMPLE) if term.long else term, start)
    if beta is None and not refuted and term.long and one_to_one(structure):
        beta, _ = _minimum(term, start)  # a sample can miss the few rows of a rare category
    return None if beta is None or term.parameters.at_bound(beta).any() else beta


def _plain(structure: Structure) -> bool:
    """A kink may be such a model between two points alone, and a wave has minima without end."""
    return all(
        node.function in _PLAIN or own.isdisjoint(structure.nonlinear)
        for node, own in structure.contents.items()
        if isinstance(node, Call) and is_function(node)
    )


def _minimum(term: Observed, start: Array) -> tuple[Array | None, bool]:
    """And whether the rows, determining every parameter, showed it to be no such model."""
    # One member shows cheaply that most formulas are not.
    for part in (term.take(np.zeros(1, np.intp)), term)[len(term.y) == 1 :]:
        starts = start.repeat(len(part.y), axis=0)
        found = levenberg_marquardt(part, starts, _ITERATIONS, rough=True)
        if found.stop.any():
            return None, False
        independent, same = _spans(part, found.beta, (found.beta + starts) / 2)
        if not (independent and same):
            return None, independent
    return found.beta, False


def _spans(term: Observed, beta: Array, other: Array) -> tuple[bool, bool]:
    """Whether the derivatives are independent, and whether they span the same at `other`."""
    (mean, here), (other_mean, there) = (term.model.linearise(term.x, b) for b in (beta, other))
    sd = np.sqrt(term.likelihood.variance(mean))[:, None]
    there = there * (sd / term.likelihood.variance(other_mean)[:, None])
    columns = np.concatenate([here / sd, there], axis=1).swapaxes(0, 1).copy()
    lengths, p = np.linalg.norm(columns, axis=2).T, beta.shape[1]
    factor = gram_schmidt(columns)
    independent = factor.diagonal(axis1=1, axis2=2)[:, :p] > 0
    inside = np.linalg.norm(factor[:, p:, p:], axis=1) < _OUTSIDE * lengths[:, p:]
    return bool(independent.all()), bool(inside.all())
