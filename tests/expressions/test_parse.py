import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regpipe import limits
from regpipe.errors import InputError
from regpipe.expressions.differentiate import differentiate, linear_parts
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.functions import FUNCTIONS
from regpipe.expressions.nodes import Name, Number, names, substitute
from regpipe.expressions.parse import parse
from regpipe.expressions.typeset import mathml, plain


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-x^2", -9),
        ("2^3^2", 512),
        ("2**3**2", 512),
        ("x^-1*6", 2),
        ("2^-x^2", 2.0**-9),
        ("12/x/2", 2),
        ("1 - x - 2", -4),
        ("2*-x + +1", -5),
        ("−x × 2e−1", -0.6),
        ("x² + x⁻¹", 9 + 1 / 3),
        ("log(exp(x)) + log10(100) + log2(8)", 8),
        ("4*arctan(1) - pi + .5 + 1.", 1.5),
        ("x^40", 3.0**40),
    ],
)
def test_arithmetic_is_read_as_in_mathematics(text, value):
    assert evaluate(parse(text), {"x": 3}) == pytest.approx(value, rel=1e-14)


def test_any_word_is_a_name():
    text = "lambda*beta + E*I*N - in/is + τ_1*Größe + `Time (s)` + abs + `pi`*pi"
    assert names(parse(text)) == (
        *("lambda", "beta", "E", "I", "N", "in", "is", "τ_1", "Größe", "Time (s)", "abs", "pi"),
    )


def test_conditions_compare_numbers_and_text():
    columns = {"t": np.array([1, 2, 3, 4]), "run": np.array(["a", "b", "a", "a"], dtype=object)}

    def value(text):
        return evaluate(parse(text, conditions=True), columns).tolist()

    assert value("1 < t <= 3 and not run == 'b' or t == 1") == [True, False, True, False]
    assert value("(t > 1) + (t > 2) - (t > 3)") == [0, 1, 2, 1]
    for text in ("t == 'a'", "run > 1", "run + 1 > 2", "tt > 1"):
        with pytest.raises(InputError):
            value(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2x", r"operator is missing.*2\*x"),
        ("exq(x)", "Did you mean 'exp'"),
        ("a(x + 1)", r"a\*\(\.\.\.\)"),
        ("y = a*x", "right-hand side"),
        ("a*(x + 1", "never closed"),
        ("a*x)", "closes no bracket"),
        ("a*", "missing at the end"),
        ("1,5*x", "decimals with a point"),
        ("np.exp(x)", "no prefix"),
        ("__import__('os')", "not a function"),
        ("x > 1", "condition"),
        ("'x'", "backticks"),
        ("1e999", "too large"),
        (" ", "empty"),
        ("x" * (limits.EXPRESSION_CHARACTERS + 1), "limit"),
        ("(" * 1500 + "x" + ")" * 1500, "nested"),
        ("-" * 3000 + "x", "nested"),
        ("x^" * 1500 + "x", "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_a_refusal_names_the_remedy(text, words):
    with pytest.raises(InputError, match=words):
        parse(text)


def test_the_longest_and_deepest_expressions_work_throughout():
    count = limits.EXPRESSION_CHARACTERS // 2
    flat = parse("+".join("a" * count))
    assert evaluate(flat, {"a": 2.0}) == 2 * count
    assert evaluate(differentiate(flat, "a"), {}) == count
    assert evaluate(linear_parts(flat, ["a"])[1][0], {}) == count
    assert evaluate(substitute(flat, {"a": Number(1.0)}), {}) == count
    assert plain(flat).count("a") == mathml(flat).count(">a<") == repr(flat).count("'a'") == count
    depth = limits.EXPRESSION_NESTING
    deep = parse("abs(1+1*" * depth + "x" + ")" * depth)
    assert evaluate(deep, {"x": 1.0}) == depth + 1


def test_equal_trees_are_equal():
    tree = parse("a*exp(-x)")
    assert tree == substitute(parse("a * exp(-t)"), {"t": Name("x")}) != parse("a*exp(x)")
    assert pickle.loads(pickle.dumps(tree)) == tree


@pytest.mark.parametrize("function", FUNCTIONS)
def test_functions_match_mpmath(function):
    mpmath = pytest.importorskip("mpmath")
    special = {"abs": abs, "log2": lambda u: mpmath.log(u, 2)}
    reference = special.get(function) or getattr(mpmath, function)
    at, tree = 1.3 if function == "acosh" else 0.3, parse(f"{function}(x)")
    assert evaluate(tree, {"x": at}) == pytest.approx(float(reference(at)), rel=1e-13)
    slope = evaluate(differentiate(tree, "x"), {"x": at})
    assert slope == pytest.approx(float(mpmath.diff(reference, at)), rel=1e-12)


PIECES = [
    *"xa12.e+-*/^()`'<=,² ",
    "**",
    "exp(",
    "pi",
    " and ",
    " or ",
    "not ",
    "==",
    "1e-3",
    "`b c`",
]


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(
    st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=9).map("".join), st.booleans()
)
def test_any_text_gives_a_tree_or_an_input_error(text, conditions):
    try:
        tree = parse(text, conditions)
    except InputError:
        return
    assert parse(plain(tree), conditions) == tree
    assert mathml(tree).startswith("<mrow>")


FORMULAS = st.recursive(
    st.sampled_from(["x", "a", "2", "0.5"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "*-"]), inner).map("".join)
        | st.tuples(inner, inner).map(lambda pair: "(1 + ({})**2)**sin({})".format(*pair))
        | inner.map("({})".format)
    ),
    max_leaves=8,
)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(FORMULAS)
def test_values_and_derivatives_match_python_with_a_complex_step(text):
    tree, values = parse(text), {"x": math.e / 2, "a": math.pi / 4}
    try:
        expected = eval(text, {"sin": np.sin}, values | {"a": values["a"] + 1e-30j})
    except ZeroDivisionError:
        return
    assert parse(plain(tree)) == tree
    assert evaluate(tree, values) == pytest.approx(expected.real, rel=1e-9, abs=1e-12)
    slope = evaluate(differentiate(tree, "a"), values)
    assert slope == pytest.approx(expected.imag * 1e30, rel=1e-9, abs=1e-12)
