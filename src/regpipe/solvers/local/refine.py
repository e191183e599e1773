"""The last digits of one linear fit.

Going back from centred coordinates to the user's can cancel most of a coefficient's digits. One
correction, from residuals in double-double arithmetic (each number a pair: high + low), and an
exact change of coordinates restore them.
"""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from regpipe.expressions.evaluate import evaluate
from regpipe.models.linear import Linear, Polynomial
from regpipe.objective.observed import Observed
from regpipe.qr import invert
from regpipe.types import Array, Columns

Pair = tuple[Array, Array]

MOST_CELLS = 200_000  # in a larger design the statistical error hides these digits anyway
MOST_TERMS = 50
WANTED = 1e-13

_exact: Callable[[Array], Any] = np.frompyfunc(Fraction, 1, 1)


def refine(observed: Observed, solved: Array) -> tuple[Array, Array, Array] | None:
    """Where rounding calls for them: better parameters, the same in the user's terms, and R."""
    model, p = observed.model, solved.shape[1]
    if not (isinstance(model, Linear) and observed.linear and observed.separable):
        return None
    if model.centre is None or len(solved) > 1 or p > MOST_TERMS or p * observed.n > MOST_CELLS:
        return None
    factor = observed.r_factor(solved)
    inverse = invert(factor[:, :-1, :-1])
    if inverse.rank[0] < p:
        return None
    root, beta, transform = inverse.root[0], solved[0], model.transform[0]
    size = np.linalg.norm(observed.likelihood.noise.whiten(observed.y))
    condition = np.abs(root * inverse.lengths.T).max()
    rounding = np.abs(transform) @ np.abs(root).sum(axis=1) * size * condition * 2.0**-53
    if (rounding < WANTED * np.abs(transform @ beta)).all():
        return None
    gradient, squares = _gradient(observed, model, beta)
    step = root.T @ gradient
    if not np.isfinite(step).all():
        return None
    factor[0, :, -1] = 0
    factor[0, -1, -1] = np.sqrt(max(squares - step @ step, 0))
    exact = model.transform_from(_exact(model.centre))[0] @ (_exact(beta) + _exact(root @ step))
    return (beta + root @ step)[None], exact.astype(float)[None], factor


def _gradient(observed: Observed, model: Linear, beta: Array) -> tuple[Array, float]:
    """X'Wr and r'Wr."""
    design = _design(model, observed.x)
    high, low = _times(design, (-beta[:, None], np.zeros(1)))
    offset = np.broadcast_to(evaluate(model.offset, observed.x), observed.y.shape)
    high, low = _sum(np.concatenate([observed.y, -offset, high, low]), axis=0)
    weights = observed.likelihood.noise.weights
    weights = np.ones(1) if weights is None else weights[0] ** 2
    products = _times(design, (high * weights, low * weights))
    return _sum(np.concatenate(products, axis=1), axis=1)[0], float(high @ (high * weights))


def _design(model: Linear, x: Columns) -> Pair:
    assert model.centre is not None
    if not isinstance(model, Polynomial):
        _, terms = replace(model, centre=None).linearise(x, np.zeros_like(model.centre))
        return _add(terms[0], -model.centre.T)
    middle, unit = model.centre[0]
    high, low = _add(x[model.predictor][0], -middle)
    powers = [(np.ones_like(high), np.zeros_like(high))]
    for _ in model.powers[1:]:
        powers.append(_times(powers[-1], (high / unit, low / unit)))
    stacked = np.array(powers)[list(model.powers)]
    return stacked[:, 0], stacked[:, 1]


def _add(a: Array, b: Array) -> Pair:
    """Knuth's sum with its rounding error."""
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _times(a: Pair, b: Pair) -> Pair:
    """Dekker's product: halves of 26 bits multiply exactly."""
    (a_top, a_rest), (b_top, b_rest) = _split(a[0]), _split(b[0])
    product = a[0] * b[0]
    error = ((a_top * b_top - product) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest
    return product, error + a[0] * b[1] + a[1] * b[0]


def _split(a: Array) -> Pair:
    spread = a * (2.0**27 + 1)
    top = spread - (spread - a)
    return top, a - top


def _sum(parts: Array, axis: int) -> Pair:
    """The leading bits of the parts lie on one grid, so that they add up exactly."""
    bound = 2 * parts.shape[axis] * np.abs(parts).max(axis=axis, keepdims=True)
    grid = np.ldexp(1.0, np.frexp(bound)[1])
    leading = (parts + grid) - grid
    return _add(leading.sum(axis=axis), (parts - leading).sum(axis=axis))
