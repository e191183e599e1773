import numpy as np
import pytest

from regpipe.expressions.differentiate import differentiate, linear_parts
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.parse import parse


@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("x^b", 0),
        ("(x/K)^b", 0),
        ("1/(1 + (K/x)^b)", 0),
        ("exp(-(x/K)^b)", 0),
        ("sqrt(K*b*x)", 0),
        ("b*exp(-K/x)", 0),
        ("1/(1 + exp(b*(x - K)))", 1e5),
        ("1/(1 + exp(b*(x - K)))", 1420),  # the exponential is finite, but its derivative is not
        ("tanh(b*(x - K))", 1e5),
    ],
)
def test_a_derivative_that_tends_to_zero_is_zero(text, x):
    for name in ("b", "K"):
        slope = evaluate(differentiate(parse(text), name), {"x": np.array([x]), "b": 0.5, "K": 2.0})
        assert np.abs(slope) < 1e-300


def test_linear_parts_rebuild_the_expression():
    tree = parse("3 - (a - 2*b*x)/(1 + x) + exp(x)*(c + 1) + -a*x^2")
    offset, columns = linear_parts(tree, ["a", "b", "c"])
    x = np.linspace(0, 1, 5)
    expected = [3 + np.exp(x), -1 / (1 + x) - x**2, 2 * x / (1 + x), np.exp(x)]
    np.testing.assert_allclose([evaluate(part, {"x": x}) for part in (offset, *columns)], expected)


@pytest.mark.parametrize("text", ["a*b*x", "a + x/b", "a + exp(b*x)", "a + x^b", "a*(x + b)"])
def test_a_nonlinear_expression_has_no_linear_parts(text):
    assert linear_parts(parse(text), ["a", "b"]) is None
