"""The shapes whose sums and products are searched. To add one, add its row."""

from dataclasses import dataclass
from functools import cached_property

from regpipe.expressions.nodes import names
from regpipe.expressions.parse import parse
from regpipe.expressions.typeset import plain
from regpipe.models.formula import Formula

# The range that each parameter has, by its name; see `axis`.
KINDS = {
    **dict.fromkeys(("K", "Ki", "E"), "scale"),
    **dict.fromkeys(("tau", "tau_in"), "time"),
    **dict.fromkeys(("w", "g"), "width"),
    **dict.fromkeys(("h", "s"), "steepness"),
    **{"x0": "position", "xc": "above", "xs": "below", "n": "exponent"},
    **{"omega": "frequency", "phi": "phase", "q": "asymmetry", "L": "ceiling", "F": "finesse"},
}


@dataclass(frozen=True)
class Shape:
    """`x` is measured from a true zero, and is not negative. `u` is too, but may have either sign.

    `t` may be measured from anywhere.
    """

    text: str
    cost: float  # in deviance: twice the log of the odds against it, beside its parameters' own
    simple: bool = False  # it is tried as an envelope of any other, and among several predictors
    rare: bool = False  # it is tried only where the others leave no short, known law

    @cached_property
    def variable(self) -> str:
        return next(name for name in names(parse(self.text)) if name not in KINDS)

    @cached_property
    def formula(self) -> Formula:
        tree = parse(self.text)
        return Formula(tree, tuple(name for name in names(tree) if name in KINDS))

    @property
    def is_sum(self) -> bool:
        return self.rare and getattr(self.formula.tree, "function", "") in ("+", "-")

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.formula.parameters


SHAPES = {
    # Powers and logarithms
    "line": Shape("t", 0, True),
    "square": Shape("t^2", 2, True),
    "cube": Shape("t^3", 3.5, True),
    "root": Shape("sqrt(x)", 3, True),
    "inverse": Shape("1/x", 3, True),
    "inverse_square": Shape("1/x^2", 3.5, True),
    "inverse_root": Shape("1/sqrt(x)", 4, True),
    "logarithm": Shape("ln(x)", 3.5, True),
    "power": Shape("x^n", 2.5, True),
    "shifted_power": Shape("(1 + x/K)^n", 5.5),
    "shifted_logarithm": Shape("ln(1 + x/K)", 5),
    "critical": Shape("(xc - t)^n", 6),
    "pole_above": Shape("1/(xc - t)", 5),
    "pole_below": Shape("1/(t - xs)", 5.5),
    "hypotenuse": Shape("sqrt(1 + (u/K)^2)", 5),
    # Decays and growth
    "decay": Shape("exp(-t/tau)", 2, True),
    "growth": Shape("exp(t/tau)", 2.5, True),
    "activation": Shape("exp(-E/x)", 4, True),
    "glassy": Shape("exp(E/(t - xs))", 6.5),
    "stretched": Shape("exp(-(x/K)^h)", 4.5),
    "hyperbola": Shape("1/(1 + x/K)", 3.5, True),
    "bose": Shape("1/(exp(x/K) - 1)", 5.5),
    "einstein": Shape("1/(exp(E/x) - 1)", 6),
    "diode": Shape("(exp(x/K) - 1)", 4.5),
    # Saturation
    "saturation": Shape("x/(K + x)", 2, True),
    "rise": Shape("(1 - exp(-x/K))", 3, True),
    "tanh": Shape("tanh(u/K)", 4.5),
    "arctangent": Shape("atan(u/K)", 6),
    "erfc": Shape("erfc(x/K)", 5),
    "langevin": Shape("(coth(u/K) - K/u)", 6),
    "tight": Shape("x/(K + x + Ki + sqrt((K + x + Ki)^2 - 4*K*x))", 6),
    # Sigmoids
    "richards": Shape("1/(1 + exp(-(t - x0)/w))^s", 6),
    "hill": Shape("1/(1 + (K/x)^h)", 3),
    "hill_down": Shape("1/(1 + (x/K)^h)", 3.5),
    "logistic": Shape("1/(1 + exp(-(t - x0)/w))", 3),
    "logistic_down": Shape("1/(1 + exp((t - x0)/w))", 3.5),
    "gompertz": Shape("exp(-exp(-(t - x0)/w))", 4.5),
    "weibull": Shape("(1 - exp(-(x/K)^h))", 5.5),
    "edge": Shape("erf((t - x0)/w)", 5.5),
    "phase_step": Shape("atan((t - x0)/w)", 6),
    "asymmetric_hill": Shape("1/(1 + (K/x)^h)^s", 6),
    # Kinks
    "onset": Shape("max(t - x0, 0)", 5),
    "levelling": Shape("max(x0 - t, 0)", 5.5),
    "threshold_root": Shape("sqrt(max(t - x0, 0))", 7),
    "order_parameter": Shape("max(x0 - t, 0)^h", 6),
    # Peaks
    "gaussian": Shape("exp(-(t - x0)^2/(2*w^2))", 5),
    "lorentzian": Shape("1/(1 + ((t - x0)/w)^2)", 5.5),
    "central_gaussian": Shape("exp(-(u/K)^2)", 4.5, True),
    "central_lorentzian": Shape("1/(1 + (u/K)^2)", 4.5),
    "roll_off": Shape("1/sqrt(1 + (u/K)^2)", 5.5),
    "log_normal": Shape("exp(-(h*ln(x/K))^2/2)", 6),
    "sech": Shape("sech((t - x0)/w)^2", 7),
    "dispersion": Shape("(t - x0)/(w^2 + (t - x0)^2)", 7),
    "fano": Shape("(q + (t - x0)/w)^2/(1 + ((t - x0)/w)^2)", 8),
    "voigt": Shape("voigt(t, x0, w, g)", 6),
    "tailed": Shape("exp(-(t - x0)/g)*erfc((w/g - (t - x0)/w)/sqrt(2))", 6),
    "resonance": Shape("1/sqrt((x0^2 - x^2)^2 + (w*x)^2)", 6),
    "bateman": Shape("(exp(-x/tau) - exp(-x/tau_in))", 4.5),
    "inhibition": Shape("x/(K + x + x^2/Ki)", 4.5),
    "morse": Shape("(1 - exp(-(t - x0)/w))^2", 7),
    # Waves
    "wave": Shape("sin(omega*t + phi)", 4.5),
    "chirp": Shape("sin(omega*t*(1 + t/K) + phi)", 8),
    "sine": Shape("sin(omega*u)", 7.5, True),
    "cosine": Shape("cos(omega*u)", 7.5, True),
    "fringes": Shape("sinc(omega*u)^2", 8),
    "diffraction": Shape("sinc((t - x0)/w)^2", 8),
}

# Functions of a ratio v, each of which is tried with each kind of ratio.
_RATIOS = {"u/K": 0, "K/x": 0.5, "(u/K)^2": 0.5, "sqrt(x/K)": 1, "(x/K)^h": 0}
_OF_A_RATIO = (
    *("exp(-v)", "exp(v)", "(1 - exp(-v))", "(1 + v)*exp(-v)", "(1 - (1 + v)*exp(-v))"),
    *("1/(1 + v)", "1/(1 + v)^2", "1/sqrt(1 + v)", "1/(1 + v)^1.5", "sqrt(1 + v)", "ln(1 + v)"),
    *("(sqrt(1 + v) - 1)", "(1 - v)", "ln(v)", "1/ln(v)", "1/(exp(v) - 1)", "1/(exp(v) + 1)"),
    *("tanh(v)", "sech(v)", "sech(v)^2", "sinh(v)", "cosh(v)", "csch(v)^2", "ln(cosh(v))"),
    *("asinh(v)", "atan(v)", "erf(v)", "erfc(v)", "sqrt(tanh(v))"),
)
_OF_A_FRACTION = (
    "1/(1 - v)",
    "1/(1 - v)^2",
    "1/sqrt(1 - v)",
    "sqrt(1 - v)",
    "ln(1 - v)",
    "asin(v)",
)
_OF_A_DISTANCE = ("sqrt(1 + v^2)", "1/sqrt(1 + v^2)", "1/(1 + v^2)^1.5", "(1 + v^2)^n", "cosh(v)")
_RARE = {
    **{f.replace("v", f"({v})"): 6.5 + cost for f in _OF_A_RATIO for v, cost in _RATIOS.items()},
    **{f.replace("v", f"({v})"): 6.5 for f in _OF_A_FRACTION for v in ("u/L", "(u/L)^2")},
    **{f.replace("v", "((t - x0)/w)"): 7 for f in _OF_A_DISTANCE},
    **dict.fromkeys(("(1 + (u/K)^2)^n", "(1 - exp(-x/K))^s", "(1 - (u/L)^2)^n"), 6.5),
    **dict.fromkeys(("exp(-((t - x0)/w)^2)*(t - x0)", "abs(t - x0)", "(t - x0)^2"), 7),
    **dict.fromkeys(("exp(-abs(t - x0)/w)", "exp(-(ln(x/K))^2)", "1/(x^2 - xs^2)"), 7),
    **dict.fromkeys(("sin(omega*u)^2", "cos(omega*u)^2", "abs(sin(omega*u))", "sinc(omega*u)"), 8),
    **dict.fromkeys(("besselj(0, omega*u)", "besselj(1, omega*u)"), 8),
    "1/(1 + F*sin(omega*u)^2)": 8,
}
POWERS = {f"x^{n}" if n > 0 else f"1/x^{-n}": 4.5 for n in (1.5, 4, 5, -1.5, -3, -4, -5, -6, -12)}
_KNOWN = {parse(shape.text) for shape in SHAPES.values()}
SHAPES |= {
    text: Shape(text, cost, simple=text in POWERS, rare=True)
    for written, cost in (_RARE | POWERS).items()
    if parse(text := plain(parse(written))) not in _KNOWN
}

# The named models, by their terms: "1" is the constant, and a star multiplies shapes.
LAWS = {
    "saturation": "michaelis_menten",
    "inhibition": "substrate_inhibition",
    "1 + hill": "hill",
    "hill": "hill_kinetics",
    "line + saturation": "one_site_total",
    "saturation + saturation": "two_site",
    "1 + decay": "exponential_decay",
    "decay": "first_order",
    "growth": "exponential_growth",
    "rise": "exponential_rise",
    "1 + decay + decay": "biexponential",
    "decay + decay": "two_compartment",
    "bateman": "oral_dose",
    "stretched": "stretched_exponential",
    "logistic": "logistic",
    "1 + logistic": "boltzmann",
    "1 + gompertz": "gompertz",
    "power": "power_law",
    "activation": "arrhenius",
    "1 + gaussian": "gaussian",
    "1 + lorentzian": "lorentzian",
    "1 + voigt": "voigt_peak",
    "1 + tailed": "tailed_peak",
    "1 + wave": "sine",
    "1 + decay*wave": "damped_sine",
    "resonance": "resonance",
    "1 + saturation": "emax",
    "1 + asymmetric_hill": "asymmetric_hill",
    "1 + diffraction": "single_slit",
    "1 + erfc": "diffusion_profile",
    "1 + fano": "fano",
    "1 + inverse + line": "van_deemter",
    "1 + log_normal": "lognormal_peak",
    "diode": "diode",
    "hyperbola": "second_order",
    "langevin": "langevin",
    "line + rise": "burst",
    "richards": "richards",
    "roll_off": "low_pass",
    "tight": "tight_binding",
    "weibull": "weibull",
}
