"""Small problems for the tests of the nonlinear solvers."""

import numpy as np

from regpipe.expressions.nodes import names
from regpipe.expressions.parse import parse
from regpipe.models.formula import Formula
from regpipe.objective.noise import Independent
from regpipe.solvers.solution import Problem


def formula_problem(text, x, y, noise=None, **bounds):
    """The parameters are in order of appearance."""
    tree = parse(text)
    parameters = tuple(name for name in names(tree) if name != "x")
    lower, upper = np.array([bounds.get(name, (-np.inf, np.inf)) for name in parameters], float).T
    x, y = np.atleast_2d(x, y)
    return Problem(Formula(tree, parameters), {"x": x}, y, noise or Independent(), lower, upper)


def scatter(size, *shape, seed=0):
    return np.random.default_rng(seed).normal(0, size, shape)
