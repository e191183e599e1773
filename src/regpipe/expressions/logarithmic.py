"""Arithmetic on signs and the logarithms of sizes, in which nothing overflows on the way."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from regpipe.expressions.nodes import CHAIN, Node
from regpipe.expressions.program import OPERATIONS, interpret
from regpipe.expressions.special import scipy_special

_LARGEST_EXPONENT = 1e9  # beyond it, the rounding of a logarithm is felt in the value


class _Signed(NamedTuple):
    sign: Any
    log: Any
    value: Any  # as a float, which keeps all its digits while it is in range


def without_overflow(roots: tuple[Node, ...], values: Mapping[str, Any]) -> list[Any]:
    inputs = {name: _of(value) for name, value in values.items()}
    return [result.value for result in interpret(roots, inputs, _of, _apply)]


def _of(value: Any) -> _Signed:
    value = np.asarray(value, dtype=np.float64)
    return _Signed(np.sign(value), np.log(np.abs(value)), value)


def _apply(function: str, arguments: list[_Signed]) -> _Signed:
    plain = _of(OPERATIONS[function](*(part.value for part in arguments)))
    if function not in _RULES:
        return plain
    sign, log = _RULES[function](*arguments)
    sound = np.abs(plain.log) < 700
    for part in arguments:
        sound = sound & ((np.abs(part.log) < 700) | (part.sign == 0))
    wide = sign, log, sign * np.exp(log)
    return _Signed(*(np.where(sound, *pair) for pair in zip(plain, wide, strict=True)))


def _add(u: _Signed, v: _Signed, sign: float = 1.0) -> tuple[Any, Any]:
    top = np.nan_to_num(np.maximum(u.log, v.log), posinf=0.0, neginf=0.0)
    total = u.sign * np.exp(u.log - top) + sign * v.sign * np.exp(v.log - top)
    return np.sign(total), top + np.log(np.abs(total))


def _chain(u: _Signed, v: _Signed) -> tuple[Any, Any]:
    zero = np.minimum(u.log, v.log) == -np.inf
    return np.where(zero, 0.0, u.sign * v.sign), np.where(zero, -np.inf, u.log + v.log)


def _exp(exponent: Any) -> Any:
    return np.where(np.abs(exponent) > _LARGEST_EXPONENT, exponent * np.inf, exponent)


def _logarithm(base: float) -> Callable[[_Signed], tuple[Any, Any]]:
    return lambda u: _of(np.where(u.sign < 0, np.nan, u.log) / math.log(base))[:2]


def _log_cosh(u: _Signed) -> Any:
    return _exp(np.logaddexp(u.value, -u.value) - math.log(2))


def _log_sinh(u: _Signed) -> Any:
    return _log_cosh(u) + np.log(np.tanh(np.abs(u.value)))


def _erfc(u: _Signed) -> tuple[Any, Any]:
    return 1.0, _exp(math.log(2) + scipy_special("log_ndtr")(-math.sqrt(2) * u.value))


def _besseli(order: _Signed, u: _Signed) -> tuple[Any, Any]:
    scaled = _of(scipy_special("ive")(order.value, u.value))
    return scaled.sign, scaled.log + _exp(np.abs(u.value))


def _lambert_w(u: _Signed) -> tuple[Any, Any]:
    negative = OPERATIONS["lambertw"](u.value)
    return _of(np.where(u.sign > 0, scipy_special("wrightomega")(u.log), negative))[:2]


def _choose(first: Any, u: _Signed, v: _Signed) -> tuple[Any, Any]:
    return np.where(first, u.sign, v.sign), np.where(first, u.log, v.log)


# The sign and the logarithm of each result. Other functions take and give floats.
_RULES: dict[str, Callable[..., tuple[Any, Any]]] = {
    "+": _add,
    "-": lambda u, v: _add(u, v, -1.0),
    "neg": lambda u: (-u.sign, u.log),
    "abs": lambda u: (np.abs(u.sign), u.log),
    "*": lambda u, v: (u.sign * v.sign, u.log + v.log),
    CHAIN: _chain,
    "/": lambda u, v: (np.where(v.sign < 0, -u.sign, u.sign), u.log - v.log),
    "^": lambda u, v: (np.where(u.sign < 0, u.sign**v.value, 1.0), _exp(u.log * v.value)),
    "sqrt": lambda u: (np.sqrt(u.sign), u.log / 2),
    "exp": lambda u: (1.0, _exp(u.value)),
    "ln": _logarithm(math.e),
    "log10": _logarithm(10),
    "log2": _logarithm(2),
    "sinh": lambda u: (u.sign, _log_sinh(u)),
    "cosh": lambda u: (1.0, _log_cosh(u)),
    "csch": lambda u: (u.sign, -_log_sinh(u)),
    "sech": lambda u: (1.0, -_log_cosh(u)),
    "erfc": _erfc,
    "gamma": lambda u: (scipy_special("gammasgn")(u.value), scipy_special("gammaln")(u.value)),
    "besseli": _besseli,
    "lambertw": _lambert_w,
    "if": lambda condition, u, v: _choose(condition.value, u, v),
}
