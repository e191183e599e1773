"""Small problems for the tests of the nonlinear solvers."""

import numpy as np

from regpipe.expressions.nodes import names
from regpipe.expressions.parse import parse
from regpipe.models.formula import Formula
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.noise import Independent
from regpipe.objective.observed import Observed
from regpipe.objective.parameters import Parameters


def formula_problem(text, x, y, noise=None, **bounds):
    """The parameters are in order of appearance."""
    tree = parse(text)
    parameters = Parameters.of([name for name in names(tree) if name != "x"], bounds)
    x, y = np.atleast_2d(x, y)
    likelihood = Gaussian(noise or Independent())
    return Observed(parameters, Formula(tree, parameters.names), {"x": x}, y, likelihood)


def scatter(size, *shape, seed=0):
    return np.random.default_rng(seed).normal(0, size, shape)
