"""Linear least squares by QR."""

import numpy as np

from regpipe.objective.terms import Objective
from regpipe.qr import invert
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array


def solve_directly(objective: Objective, start: Array) -> Solution:
    """One Gauss-Newton step, which from any start is the minimum of a linear objective."""
    factor = objective.r_factor(start)
    beta = start + np.matvec(invert(factor[:, :-1, :-1]).root, factor[:, :-1, -1])
    stop = np.where(np.isfinite(factor).all(axis=(1, 2)), Stop.CONVERGED, Stop.NOT_FINITE)
    return Solution("direct", beta, stop, np.ones(len(beta), int))
