"""Units of columns and parameters, against dimensional analysis done on paper."""

from dataclasses import replace

import pytest

from regpipe.config.schema import FitSpec
from regpipe.report import units
from tests.report import samples


def labelled(x="x (s)", y="y (m)"):
    return replace(samples.noisy_line(), labels={"x": x, "y": y})


@pytest.mark.parametrize(
    ("label", "unit"),
    [("Time (s)", "s"), ("Time [µs]", "µs"), ("Time / s", "s"), ("Time(s)", "s"), ("Time", "")],
)
def test_a_heading_gives_its_unit(label, unit):
    assert units.of_column(labelled(x=label), "x") == unit


@pytest.mark.parametrize("name", ["ln(signal)", "a / b", "a * (b + c)"])
def test_an_expression_has_none(name):
    assert units.of_column(replace(samples.noisy_line(), labels={name: name}), name) == ""


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"model": "poly(2)"}, {"b0": "m", "b1": "m/s", "b2": "m/s²"}),
        ({"model": "linear"}, {"intercept": "m", "x": "m/s"}),
        ({"model": ["x", "x^-1"]}, {"x": "m/s", "x^-1": "m·s"}),
        ({"model": "A*sin(2*pi*f*x + phase)"}, {"A": "m", "f": "1/s"}),
        ({"model": "a*x^b + c"}, {"c": "m"}),
        ({"model": "V*x^n/(K^n + x^n)"}, {"V": "m", "K": "s"}),
        ({"model": "A*gauss(x, mu, sd)"}, {"A": "m·s", "mu": "s", "sd": "s"}),
        ({"model": "A*exp(-E/(8.314*x))"}, {"A": "m"}),
        ({"model": "A*exp(-k*x/L)", "let": {"L": "1"}}, {"A": "m"}),
        ({"model": "a*b*x"}, {}),
        ({"model": "a*exp(x)"}, {}),
        ({"model": "a + b*ln(x)"}, {"a": "m", "b": "m"}),
        (
            {"model": "A*w", "let": {"w": "exp(-k*x)"}, "derived": {"h": "ln(2)/k", "z": "A + k"}},
            {"A": "m", "k": "1/s", "h": "s"},
        ),
    ],
)
def test_a_parameter_has_a_unit_only_if_the_formula_settles_it(keys, expected):
    spec = FitSpec(**keys)
    assert units.of_parameters(labelled(), str(spec.model), spec) == expected


def test_a_column_with_no_unit_leaves_open_all_that_depends_on_it():
    assert units.of_parameters(labelled(x="x"), "line") == {"b0": "m"}
    assert units.of_parameters(labelled(y="y"), "A*exp(-x/tau)") == {"tau": "s"}
