"""The functions of the expression language. To add one, add its row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from regpipe.expressions import special

Operation = Callable[..., Any]  # called as a ufunc is, with `out` and `dtype`


@dataclass(frozen=True)
class Function:
    operation: Operation
    derivatives: str  # of its value f by each argument, with semicolons between
    arguments: str = "u"
    alias: str | None = None
    symbol: str | None = None  # in print, where a first argument n is its subscript
    public: bool = True  # otherwise only derivatives use it

    @property
    def names(self) -> list[str]:
        return self.arguments.split(", ")


def _special(name: str) -> Operation:
    return lambda *arguments, **options: special.scipy_special(name)(*arguments, **options)


def _reciprocal(function: np.ufunc) -> Operation:
    return lambda argument, **options: np.reciprocal(function(argument, **options), **options)


def _of_floats(function: Callable[..., Any]) -> Operation:
    return lambda *arguments, **_: function(*(np.asarray(a, dtype=np.float64) for a in arguments))


def _bessel(name: str, routine: str, sign: str, symbol: str) -> Function:
    """The derivative by the order has no closed form. A difference gives it to twelve digits."""
    near, far = (f"({name}(n + {h}, x) - {name}(n - {h}, x))" for h in (0.001, 0.002))
    by_x = f"({name}(n - 1, x) {sign} {name}(n + 1, x))/2"
    return Function(_special(routine), f"(8*{near} - {far})/0.012; {by_x}", "n, x", symbol=symbol)


FUNCTIONS = {
    "exp": Function(np.exp, "f"),
    "ln": Function(np.log, "1/u", alias="log"),
    "log10": Function(np.log10, "1/ln(10)/u"),
    "log2": Function(np.log2, "1/ln(2)/u"),
    "sqrt": Function(np.sqrt, "0.5/f"),
    "abs": Function(np.abs, "sign(u)"),
    "sign": Function(np.sign, "0"),
    "erf": Function(_special("erf"), "2/sqrt(pi)*exp(-u^2)"),
    "erfc": Function(_special("erfc"), "-2/sqrt(pi)*exp(-u^2)"),
    "sin": Function(np.sin, "cos(u)"),
    "cos": Function(np.cos, "-sin(u)"),
    "tan": Function(np.tan, "1 + f^2"),
    "sec": Function(_reciprocal(np.cos), "f*tan(u)"),
    "csc": Function(_reciprocal(np.sin), "-f*cot(u)"),
    "cot": Function(_reciprocal(np.tan), "-1 - f^2"),
    "asin": Function(np.asin, "1/sqrt(1 - u^2)", alias="arcsin"),
    "acos": Function(np.acos, "-1/sqrt(1 - u^2)", alias="arccos"),
    "atan": Function(np.atan, "1/(1 + u^2)", alias="arctan"),
    "sinh": Function(np.sinh, "cosh(u)"),
    "cosh": Function(np.cosh, "sinh(u)"),
    "tanh": Function(np.tanh, "sech(u)^2"),
    "sech": Function(_reciprocal(np.cosh), "-f*tanh(u)"),
    "csch": Function(_reciprocal(np.sinh), "-f*coth(u)"),
    "coth": Function(_reciprocal(np.tanh), "-csch(u)^2"),
    "asinh": Function(np.asinh, "1/sqrt(u^2 + 1)", alias="arcsinh"),
    "acosh": Function(np.acosh, "1/sqrt(u^2 - 1)", alias="arccosh"),
    "atanh": Function(np.atanh, "1/(1 - u^2)", alias="arctanh"),
    "min": Function(np.minimum, "if(a <= b, 1, 0); if(a <= b, 0, 1)", "a, b"),
    "max": Function(np.maximum, "if(a >= b, 1, 0); if(a >= b, 0, 1)", "a, b"),
    "if": Function(
        _of_floats(np.where), "0; if(condition, 1, 0); if(condition, 0, 1)", "condition, a, b"
    ),
    "step": Function(lambda u, **options: np.heaviside(u, 1.0, **options), "0"),
    "atan2": Function(np.atan2, "x/(x^2 + y^2); -y/(x^2 + y^2)", "y, x", alias="arctan2"),
    "sinc": Function(_of_floats(special.sinc), "-spherical_bessel(1, u)"),
    "erfcx": Function(_special("erfcx"), "2*u*f - 2/sqrt(pi)"),
    "gamma": Function(_special("gamma"), "f*polygamma(0, u)", symbol="Γ"),
    "lgamma": Function(_special("gammaln"), "polygamma(0, u)", symbol="ln Γ"),
    "besselj": _bessel("besselj", "jv", "-", "J"),
    "besseli": _bessel("besseli", "iv", "+", "I"),
    "lambertw": Function(_of_floats(special.lambert_w), "exp(-f)/(1 + f)", symbol="W"),
    "gauss": Function(
        _of_floats(special.gauss),
        "-(f*((x - centre)/sigma)/sigma); f*((x - centre)/sigma)/sigma;"
        "f*(((x - centre)/sigma)^2 - 1)/sigma",
        "x, centre, sigma",
    ),
    "lorentz": Function(
        _of_floats(special.lorentz),
        "-(2*f*(x - centre)/((x - centre)^2 + half_width^2));"
        "2*f*(x - centre)/((x - centre)^2 + half_width^2);"
        "f/half_width - 2*f*half_width/((x - centre)^2 + half_width^2)",
        "x, centre, half_width",
    ),
    "voigt": Function(
        _of_floats(special.voigt),
        "voigt_derivative(1, 0, x - centre, sigma, abs(half_width));"
        "-voigt_derivative(1, 0, x - centre, sigma, abs(half_width));"
        # A slope of exactly zero would hide from a descent which way sigma should go from 0.
        "if(sigma == 0, half_width/1000, sigma)"
        "*voigt_derivative(2, 0, x - centre, sigma, abs(half_width));"
        "if(half_width < 0, -1, 1)*voigt_derivative(0, 1, x - centre, sigma, abs(half_width))",
        "x, centre, sigma, half_width",
    ),
    "voigt_derivative": Function(
        _of_floats(special.voigt_derivative),
        "0; 0; voigt_derivative(j + 1, k, x, s, w); s*voigt_derivative(j + 2, k, x, s, w);"
        "voigt_derivative(j, k + 1, x, s, w)",
        "j, k, x, s, w",
        public=False,
    ),
    "spherical_bessel": Function(
        _of_floats(special.spherical_bessel),
        "0; (n*spherical_bessel(abs(n - 1), x) - (n + 1)*spherical_bessel(n + 1, x))/(2*n + 1)",
        "n, x",
        public=False,
    ),
    "polygamma": Function(
        _of_floats(special.polygamma), "0; polygamma(n + 1, x)", "n, x", public=False
    ),
}
