"""The functions of the expression language. To add one, add its row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Operation = Callable[..., Any]  # called as a ufunc is, with `out` and `dtype`


@dataclass(frozen=True)
class Function:
    operation: Operation
    derivative: str | None  # of f = function(u); None for a step, which is flat where it has one
    alias: str | None = None


def _special(name: str) -> Operation:
    def operation(argument: Any, **options: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(argument, **options)

    return operation


def _reciprocal(function: np.ufunc) -> Operation:
    return lambda argument, **options: np.reciprocal(function(argument, **options), **options)


FUNCTIONS = {
    "exp": Function(np.exp, "f"),
    "ln": Function(np.log, "1/u", "log"),
    "log10": Function(np.log10, "1/ln(10)/u"),
    "log2": Function(np.log2, "1/ln(2)/u"),
    "sqrt": Function(np.sqrt, "0.5/f"),
    "abs": Function(np.abs, "sign(u)"),
    "sign": Function(np.sign, None),
    "erf": Function(_special("erf"), "2/sqrt(pi)*exp(-u^2)"),
    "erfc": Function(_special("erfc"), "-2/sqrt(pi)*exp(-u^2)"),
    "sin": Function(np.sin, "cos(u)"),
    "cos": Function(np.cos, "-sin(u)"),
    "tan": Function(np.tan, "1 + f^2"),
    "sec": Function(_reciprocal(np.cos), "f*tan(u)"),
    "csc": Function(_reciprocal(np.sin), "-f*cot(u)"),
    "cot": Function(_reciprocal(np.tan), "-1 - f^2"),
    "asin": Function(np.asin, "1/sqrt(1 - u^2)", "arcsin"),
    "acos": Function(np.acos, "-1/sqrt(1 - u^2)", "arccos"),
    "atan": Function(np.atan, "1/(1 + u^2)", "arctan"),
    "sinh": Function(np.sinh, "cosh(u)"),
    "cosh": Function(np.cosh, "sinh(u)"),
    "tanh": Function(np.tanh, "sech(u)^2"),
    "sech": Function(_reciprocal(np.cosh), "-f*tanh(u)"),
    "csch": Function(_reciprocal(np.sinh), "-f*coth(u)"),
    "coth": Function(_reciprocal(np.tanh), "-csch(u)^2"),
    "asinh": Function(np.asinh, "1/sqrt(u^2 + 1)", "arcsinh"),
    "acosh": Function(np.acosh, "1/sqrt(u^2 - 1)", "arccosh"),
    "atanh": Function(np.atanh, "1/(1 - u^2)", "arctanh"),
}
