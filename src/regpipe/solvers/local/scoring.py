"""Fisher scoring, for a long problem. Near its minimum that needs neither damping nor a deviance.

It gives up, and leaves the problem to Levenberg-Marquardt, unless every step is far shorter than
the one before.
"""

import numpy as np

from regpipe.objective.observed import Observed
from regpipe.objective.terms import Objective
from regpipe.qr import invert, norms
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.solution import Solution
from regpipe.types import Array

SAMPLE = 4096  # rows
_MOST_STEPS = 8
_SHRINKING = 0.3
_LEFT, _RELATIVE = 5e-5, 5e-8  # of the way: in standard errors, and as a share of each parameter
_ROUGHLY = 0.1  # standard errors, of the last step
_ALIKE = 1.3  # the factor within which a sample's information stands for the whole's


@np.errstate(all="ignore")
def by_scoring(
    term: Objective, start: Array, rough: bool = False, afar: bool = False
) -> Solution | None:
    """From a start that may be `afar`, the first steps are taken on a sample of the rows."""
    if not (isinstance(term, Observed) and term.long and term.likelihood.scorable):
        return None
    beta, steps, expected = start, 0, None
    if afar:
        sample = term.sample(SAMPLE)
        first = levenberg_marquardt(sample, start, 50, rough=True)
        if first.stop.any():
            return None
        beta, steps = first.beta, int(first.iterations.max())
        expected = _errors(sample.r_factor(beta)) * np.sqrt(SAMPLE / term.n)
    last = np.full(len(beta), np.inf)
    for done in range(1, _MOST_STEPS + 1):
        factor = term.r_factor(beta)
        # A sample that misses a narrow peak may lead to another minimum than all the rows would.
        if done == 1 and expected is not None and not _alike(_errors(factor), expected):
            return None
        inverse, pull = invert(factor[:, :-1, :-1]), factor[:, :-1, -1]
        step, scale = np.matvec(inverse.root, pull), np.abs(factor[:, -1, -1]) / np.sqrt(term.n)
        beta, length = beta + step, np.linalg.norm(pull, axis=1) / scale
        # What this step leaves, at the rate by which the steps have shrunk.
        left = np.minimum(length / last, 1) if done > 1 else np.ones(len(beta))
        size = np.abs(beta) + 10 * scale[:, None] * norms(inverse.root.mT)
        fine = (left[:, None] * np.abs(step) < _RELATIVE * size).all(axis=1)
        arrived = length < _ROUGHLY if rough else fine & (left * length < _LEFT)
        sound = (arrived | (length < _SHRINKING * last)) & (inverse.rank == beta.shape[1])
        if not sound.all() or term.parameters.at_bound(beta).any():
            return None
        if arrived.all():
            factor[:, :-1, -1] = 0
            term.remember_r(beta, factor)
            return Solution.at(beta, steps=steps + done)
        last = length
    return None


def _errors(factor: Array) -> Array:
    return norms(invert(factor[:, :-1, :-1]).root.mT)


def _alike(errors: Array, expected: Array) -> bool:
    return bool((np.abs(np.log(errors / expected)) < np.log(_ALIKE)).all())
