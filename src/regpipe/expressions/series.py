"""Limits, by arithmetic on power series in a small step h away from each point."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from regpipe.expressions.differentiate import differentiate
from regpipe.expressions.functions import FUNCTIONS
from regpipe.expressions.nodes import CHAIN, COMPARISONS, LOGIC, Call, Name, Node
from regpipe.expressions.program import OPERATIONS, interpret, program

# In turn: whether all inputs move or only the zeros, by which power of h, and how many terms.
_ATTEMPTS = ((False, 1, 1), (False, 1, 5), (True, 1, 5), (False, 2, 10))
_TAYLOR_TERMS = 6
_CANCELLED = 1e-12  # of the terms of a sum: what is left is rounding
# Orders that stand for: smaller than h^0 by any amount; a logarithm; and exp(-1/h), or zero.
_SLIGHT, _LOGARITHMIC, _VANISHING = 1e-6, -1e-3, 1e6


class _Series(NamedTuple):
    """h^order*(terms[0] + terms[1]*h + ...). A term that is not known is NaN."""

    order: Any  # (points,); NaN if there is no value at all
    terms: Any  # (count, points)

    @property
    def limit(self) -> Any:
        lead = self.terms[0]
        return np.where(self.order > 0, 0.0, np.where(self.order == 0, lead, lead * np.inf))


def limits(roots: tuple[Node, ...], values: Mapping[str, Any]) -> Any:
    """(roots, points), for values of (points,). NaN where there is no finite limit."""
    inputs = np.array(list(values.values()))
    found = np.full((len(roots), inputs.shape[1]), np.nan)
    for all_move, power, count in _ATTEMPTS:
        moves = np.where(inputs == 0, 1.0, all_move * np.abs(inputs))
        if (open_ := np.isnan(found).any(axis=0) & moves.any(axis=0)).any():
            new = _approach(roots, list(values), inputs[:, open_], moves[:, open_], power, count)
            found[:, open_] = np.where(np.isnan(found[:, open_]), new, found[:, open_])
    return found


def _approach(
    roots: tuple[Node, ...], names: list[str], inputs: Any, moves: Any, power: int, count: int
) -> Any:
    """Along two lines from both sides, so that x/y and abs(x)/x have no limit at zero."""
    places = np.arange(len(names))[:, None]
    lines = np.sqrt(np.hstack([places + 2, 7 / (places + 1.3)]))
    steps = (np.hstack([lines, -lines])[:, :, None] * moves[:, None]).reshape(len(names), -1)
    series = {}
    for name, value, step in zip(names, np.tile(inputs, 4), steps, strict=True):
        terms = np.zeros((count + power, len(value)))
        terms[0], terms[power] = np.where(value == 0, step, value), np.where(value == 0, 0, step)
        order = np.where(value == 0, float(power), 0.0)
        series[name] = _Series(order, terms[:count])

    def constant(value: float) -> _Series:
        return _constant(np.full(steps.shape[1], value), count)

    ends = np.array([end.limit for end in interpret(roots, series, constant, _apply)])
    ends = np.where(np.isfinite(ends), ends, np.nan).reshape(len(roots), 2, 2, -1)
    low, high = np.fmin.reduce(ends, axis=(1, 2)), np.fmax.reduce(ends, axis=(1, 2))
    agreed = np.all(np.isfinite(ends).any(axis=1), axis=1) & (high - low <= 1e-7 * np.abs(high))
    return np.where(agreed, high, np.nan)


def _constant(value: Any, count: int, rest: float = 0.0) -> _Series:
    """A value, and then terms of zero or, if `rest` is NaN, terms that are not known."""
    terms = np.full((count, len(value)), rest)
    terms[0] = np.where(value == 0, np.nan, value)
    zero = _VANISHING if rest == 0 else _SLIGHT
    return _Series(np.where(value == 0, zero, 0.0 * value), terms)


def _choose(first: Any, u: _Series, v: _Series) -> _Series:
    return _Series(np.where(first, u.order, v.order), np.where(first, u.terms, v.terms))


def _shifted(terms: Any, by: Any) -> Any:
    """Times h^by. Terms between whole powers, and those past the last, are not known."""
    if not by.any():
        return terms
    source = np.arange(len(terms))[:, None] - np.nan_to_num(by)
    taken = terms[np.clip(source, 0, len(terms) - 1).astype(np.intp), np.arange(terms.shape[1])]
    return np.where(
        source < 0, 0.0, np.where((source % 1 > 0) | (source >= len(terms)), np.nan, taken)
    )


def _leading(order: Any, terms: Any) -> _Series:
    """Without the terms of zero at its head."""
    if terms[0].all():
        return _Series(order, terms)
    zeros = np.cumprod(terms == 0, axis=0).sum(axis=0)
    terms = _shifted(terms, -zeros)
    # A term that is not known may be of any order above the last that is.
    unknown = (zeros > 0) & np.isnan(terms[0])
    return _Series(order + np.where(unknown, zeros - 1 + _SLIGHT, zeros), terms)


def _add(u: _Series, v: _Series) -> _Series:
    order = np.minimum(u.order, v.order)
    left, right = (_shifted(part.terms, _rounded(part.order - order)) for part in (u, v))
    total = left + right
    return _leading(order, np.where(np.abs(total) < _CANCELLED * np.abs(left), 0.0, total))


def _negate(u: _Series) -> _Series:
    return _Series(u.order, -u.terms)


def _rounded(order: Any) -> Any:
    """Whole, where only rounding keeps it from being so."""
    whole = np.rint(order)
    return np.where(np.abs(order - whole) < 1e-11, whole, order)


def _convolve(left: Any, right: Any) -> Any:
    total = left[0] * right
    for k in range(1, len(left)):
        total[k:] += left[k] * right[:-k]
    return total


def _multiply(u: _Series, v: _Series) -> _Series:
    return _Series(_rounded(u.order + v.order), _convolve(u.terms, v.terms))


def _raised(u: _Series, exponent: Any) -> _Series:
    """To a constant power, by Miller's recurrence."""
    terms = np.empty_like(u.terms)
    terms[0] = u.terms[0] ** exponent
    for k in range(1, len(terms)):
        weights = (exponent + 1) * np.arange(1, k + 1)[:, None] / k - 1
        terms[k] = (weights * u.terms[1 : k + 1] * terms[k - 1 :: -1]).sum(axis=0) / u.terms[0]
    # With no leading term, the order is only a bound, and that of the reciprocal is not known.
    bounded = np.isnan(u.terms[0]) & ((exponent > 0) | (u.order < -_VANISHING / 2))
    order = np.where(np.isnan(terms[0]) & ~bounded, np.nan, u.order * exponent)
    return _Series(_rounded(order), terms)


def _power(u: _Series, v: _Series) -> _Series:
    steady = (v.order == 0) & ~v.terms[1:].any(axis=0) & ((len(v.terms) > 1) | (u.order != 0))
    direct = _raised(u, v.limit)
    if steady.all():
        return direct
    leading = np.isfinite(v.limit) & (v.limit != 0) & ((u.order != 0) | (u.terms[0] < 0))
    direct.terms[1:, ~steady] = np.nan
    return _choose(steady | leading, direct, _taylor("exp", [_multiply(v, _ln(u))]))


def _ln(u: _Series) -> _Series:
    growing = _constant(np.where(u.terms[0] > 0, -u.order, np.nan), len(u.terms), np.nan)
    infinite = _Series(growing.order + _LOGARITHMIC, growing.terms)
    return _choose(u.order == 0, _taylor("ln", [u]), infinite)


@cache
def _derivatives(function: str, count: int) -> tuple[Node, ...]:
    """The function, and its derivatives by its last argument."""
    names = FUNCTIONS[function].names
    trees: list[Node] = [Call(function, tuple(map(Name, names)))]
    for _ in range(1, count):
        trees.append(differentiate(trees[-1], names[-1]))
    return tuple(trees)


def _taylor(function: str, arguments: list[_Series]) -> _Series:
    u, names = arguments[-1], FUNCTIONS[function].names
    count, at = len(u.terms), dict(zip(names, (a.limit for a in arguments), strict=True))
    slopes = program(*_derivatives(function, min(count + 1, _TAYLOR_TERMS))).run(at)
    value = slopes[0]
    if function in ("exp", "erfc", "sech"):  # an underflow is no zero that could cancel a pole
        slopes[0] = np.maximum(value, np.finfo(float).tiny)
    change = _choose(u.order == 0, _add(u, _negate(_constant(u.limit, count))), u)
    # Horner's rule, which starts from a remainder that is not known.
    total = _Series(np.zeros_like(u.order), np.full_like(u.terms, np.nan))
    for k in reversed(range(len(slopes))):
        term = _constant(slopes[k] / math.factorial(k) + np.zeros_like(u.order), count)
        total = _add(term, _multiply(total, change))
    return total if (u.order >= 0).all() else _choose(u.order < 0, _far(function, u, value), total)


def _far(function: str, u: _Series, value: Any) -> _Series:
    """Of an argument that grows without limit."""
    series = _constant(value, len(u.terms), np.nan)
    if function not in ("exp", "erfc", "sinh", "cosh", "sech"):
        return series
    extreme = ((value == 0) | np.isinf(value)) & (u.order < -0.1)  # not exp(ln(h))
    order = np.where(value == 0, _VANISHING, -_VANISHING)
    return _choose(extreme, _Series(order, np.nan * u.terms), series)


def _ratio(top: str | None, bottom: str) -> Callable[[_Series], _Series]:
    def ratio(u: _Series) -> _Series:
        reciprocal = _raised(_taylor(bottom, [u]), -1.0)
        return _multiply(_taylor(top, [u]), reciprocal) if top else reciprocal

    return ratio


def _scaled(u: _Series, factor: Any) -> _Series:
    return _Series(u.order, u.terms * factor)


_RULES: dict[str, Callable[..., _Series]] = {
    "+": _add,
    "-": lambda u, v: _add(u, _negate(v)),
    "neg": _negate,
    "*": _multiply,
    CHAIN: lambda u, v: _choose(
        np.fmax(u.order, v.order) >= _VANISHING,
        _choose(u.order >= _VANISHING, u, v),
        _multiply(u, v),
    ),
    "/": lambda u, v: _multiply(u, _raised(v, -1.0)),
    "^": _power,
    "sqrt": lambda u: _raised(u, 0.5),
    "abs": lambda u: _scaled(u, np.sign(u.terms[0])),
    "sign": lambda u: _constant(np.sign(u.terms[0]), len(u.terms)),
    "ln": _ln,
    "log10": lambda u: _scaled(_ln(u), 1 / math.log(10)),
    "log2": lambda u: _scaled(_ln(u), 1 / math.log(2)),
    "cot": _ratio("cos", "sin"),
    "csc": _ratio(None, "sin"),
    "coth": _ratio("cosh", "sinh"),
    "csch": _ratio(None, "sinh"),
    "if": lambda condition, u, v: _choose(condition.limit, u, v),
    "min": lambda u, v: _choose(_add(u, _negate(v)).terms[0] < 0, u, v),
    "max": lambda u, v: _choose(_add(u, _negate(v)).terms[0] > 0, u, v),
}


def _apply(function: str, arguments: list[_Series]) -> _Series:
    if function in _RULES:
        return _RULES[function](*arguments)
    flat = function in (*COMPARISONS, *LOGIC, "step")
    if not flat and FUNCTIONS[function].names[:-1] in ([], ["n"]):
        return _taylor(function, arguments)
    value = OPERATIONS[function](*(argument.limit for argument in arguments))
    return _constant(value + 0.0, len(arguments[0].terms), 0.0 if flat else np.nan)
