import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from regpipe.expressions.evaluate import evaluate, failing_part
from regpipe.expressions.functions import FUNCTIONS
from regpipe.expressions.parse import parse
from regpipe.expressions.typeset import plain
from regpipe.models.formula import Formula

NAMES = vars(mp) | {"step": lambda u: int(u >= 0), "max": max, "abs": abs}


def expected(text, x, a, b, shift):
    """The value, gradient and Hessian, with many digits and `shift` away from the point."""

    def value(a, b):
        return eval(text.replace("^", "**"), NAMES, {"x": mp.mpf(x) + shift, "a": a, "b": b})

    with mp.workdps(120 if shift else 30):
        at = mp.mpf(a), b + mp.mpf(10) ** -40
        orders = (0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)
        return [
            float(mp.re(mp.diff(value, at, order, h=1e-50 if shift else 1e-12))) for order in orders
        ]


def found(text, x, a, b):
    model, beta = Formula(parse(text), ("a", "b")), np.array([[a, b]], dtype=float)
    columns = {"x": np.array([[x]], dtype=float)}
    values, jacobian = model.linearise(columns, beta)
    assert_allclose(model.values(columns, beta), values, rtol=1e-12)
    hessian = model.curvature(columns, beta, np.ones((1, 1)))[0]
    return [values.item(), *jacobian.ravel(), *hessian[np.triu_indices(2)]]


@pytest.mark.parametrize(
    ("text", "x", "a", "b"),
    [
        ("a*sin(b*x)/x", 0, 2, 3),
        ("a*sin(b*x)/x", 0, 2, 3e-9),
        ("a*(sin(b*x)/(b*x))^2", 0, 2, 3),
        ("a*(coth(b*x) - 1/(b*x))", 0, 2, 3),
        ("a*(coth(x/b) - b/x)/x", 0, 2, 3),
        ("a*x*ln(b*x) + b", 0, 2, 3),
        ("a*x*ln(x) + b*(1 - x)*ln(1 - x) + a*b", 0, 2, 3),
        ("(exp(-a*x) - exp(-b*x))/(b - a)", 1.5, 2, 2),
        ("(exp(-a*x) - exp(-b*x))/(b - a)", 0, 2, 2),
        ("a*x/(exp(b*x) - 1)", 0, 2, 3),
        ("a*(x - b)/(1 - exp(-(x - b)/10))", -40, 2, -40),
        ("a*(1 - cos(b*x))/x^2", 0, 2, 3),
        ("a*x^b/(2^b + x^b)", 0, 2, -1.3),
        ("a/(1 + (2/x)^b)", 0, 2, 1.3),
        ("a*(2*besselj(1, b*x)/(b*x))^2", 0, 2, 3),
        ("a*(3*(sin(b*x) - b*x*cos(b*x))/(b*x)^3)^2", 0, 2, 3),
        ("a*(1 - exp(-b*sqrt(x)))/sqrt(x)", 0, 2, 3),
        ("a/x^5/(exp(b/x) - 1)", 0, 2, 3),
        ("a/sqrt(x)*exp(-b/x)", 0, 2, 3),
        ("(1 + a*b*x)^(-1/b)", 1.5, 2, 0),
        ("a*(x^b - 1)/b", 1.5, 2, 0),
    ],
)
def test_a_removable_singularity_takes_its_limit(text, x, a, b):
    shift = mp.mpf(10) ** -(3 if "b/x)" in text and "exp" in text else 50)
    assert_allclose(found(text, x, a, b), expected(text, x, a, b, shift), rtol=1e-9, atol=1e-20)


@pytest.mark.parametrize(
    ("text", "x", "a", "b"),
    [
        ("exp(a^2/2 - a*(x - b))*erfc((a - (x - b))/sqrt(2))", 1, 50, 0.5),
        ("a*ln(1 + exp(b*x))", 900, 2, 3),
        ("a*exp(b*x)/(1 + exp(b*x))", 900, 2, 3),
        ("a*x^b/(1000^b + x^b)", 1001, 2, 300),
        ("cosh(a*(b - x))/cosh(a*b)", 0.01, 100, 20),
        ("a^x*exp(-a)/gamma(x + b)", 300, 290, 1),
        ("lambertw(a*exp(b*x))", 30, 2, 30),
        ("exp(-a*x)*besseli(0, b*x)", 900, 1.001, 1),
        ("((1 - x/a + abs(1 - x/a))/2)^b + a*x", 3, 2, 0.35),
        ("sqrt(a - x + abs(a - x)) + b*a", 3, 2, 0.35),
        ("max(0, 1 - x/a)^b + a*x", 3, 2, 0.35),
        ("a*step(x - a)*(x - a)^b/sqrt(x - a) + b", 1, 2, 0.35),
    ],
)
def test_a_finite_value_survives_overflow_and_infinite_slopes(text, x, a, b):
    assert_allclose(found(text, x, a, b), expected(text, x, a, b, 0), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    "text", ["1/x", "sin(x)/x^2", "abs(x)/x", "x/y", "ln(x)", "x*ln(x - 1)", "x*ln(x)/x"]
)
def test_no_limit_is_made_up(text):
    assert not np.isfinite(evaluate(parse(text), {"x": 0.0, "y": 0.0}))


def test_a_zero_that_a_grid_has_rounded_is_a_zero():
    x = np.arange(-1, 1, 0.1)
    assert x[10] != 0
    assert evaluate(parse("coth(x/0.3) - 0.3/x + x/(exp(x/7) - 1)"), {"x": x})[10] == pytest.approx(
        7
    )


def test_the_part_without_a_value_is_found():
    tree = parse("sin(x)/x + if(x < 0, sqrt(x - 5), 2*ln(x - 1))")
    assert plain(failing_part(tree, {"x": 0.0})) == "ln(x - 1)"


@pytest.mark.parametrize("name", [name for name, row in FUNCTIONS.items() if row.public])
def test_any_function_may_stand_beside_a_limit_or_an_overflow(name):
    last = "a*b + 1" if name == "acosh" else "a*b"
    call = f"{name}({', '.join([*['1', 'a', 'b'][: len(FUNCTIONS[name].names) - 1], last])})"
    alone = found(f"{call} + x", 0, 0.6, 0.7)
    for one in ("sin(x)/x", "exp(x + 900)/(1 + exp(x + 900))"):
        assert_allclose(found(f"{call}*{one}", 0, 0.6, 0.7), alone, rtol=1e-9, atol=1e-11)
