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
        ("2*e^-x^2 + e²", 2 * math.exp(-9) + math.exp(2)),
        ("min(5, x, 4) + max(1, 2)*step(x - 3) + step(-x)", 5),
        ("if(1 < x <= 3 and not x == 2, 7, ln(-x)) + if(x > 3 or x < 0, 1, 2)", 9),
    ],
)
def test_arithmetic_is_read_as_in_mathematics(text, value):
    assert evaluate(parse(text), {"x": 3}) == pytest.approx(value, rel=1e-14)


def test_any_word_is_a_name():
    text = "lambda*beta + E*I*N - in/is + τ_1*Größe + `Time (s)` + abs + `pi`*pi"
    assert names(parse(text)) == (
        *("lambda", "beta", "E", "I", "N", "in", "is", "τ_1", "Größe", "Time (s)", "abs", "pi"),
    )


def test_a_name_is_a_function_only_before_a_bracket():
    assert names(parse("gamma*gamma(min) + step*e^if + e")) == ("gamma", "min", "step", "if", "e")
    tree = parse("e^2", euler=False)
    assert names(tree) == ("e",)
    assert parse(plain(tree)) == tree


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
        ("if(x > 1, x > 2, 0)", "condition"),
        ("if(x = 1, 2, 0)", "Compare with '=='"),
        ("if(x == 'a', 2, 0)", "under `where`"),
        ("gauss(x, 1)", r"gauss\(x, centre, sigma\)"),
        ("exp(1,5*x)", "decimals with a point"),
        ("A*gauss(x", "put quotes round"),
        ("polygamma(1, x)", "not a function"),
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


PIECES = [
    *"xa12.e+-*/^()`'<=,² ",
    "**",
    "exp(",
    "if(",
    "max(",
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
