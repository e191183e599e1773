import math

import numpy as np
import pytest

from regpipe.report import numbers

PLAIN = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹−", "-0123456789-")


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.23456, 0.0456, "1.235 ± 0.046"),
        (-17.579, 6.758, "−17.6 ± 6.8"),
        (3021.7, 147.0, "3020 ± 150"),
        (0.99996, 0.0996, "1.00 ± 0.10"),
        (-0.001, 0.5, "0.00 ± 0.50"),
        (1.602176e-19, 3.1e-23, "(1.60218 ± 0.00031)×10⁻¹⁹"),
        (5.5e9, 2.5e8, "(5.50 ± 0.25)×10⁹"),
        (1700000000.123, 0.25, "1700000000.12 ± 0.25"),
        (0.0, 2e-7, "(0.0 ± 2.0)×10⁻⁷"),
        (2.5, math.nan, "2.5000"),
        (2.5, math.inf, "2.5000"),
        (0.0, 0.0, "0"),
        (5.0, 3e-16, "5.0000"),
    ],
)
def test_value_and_error_are_rounded_together(value, error, text):
    assert numbers.with_error(value, error, numbers.rounding(value, error)) == text


def test_rounding_never_moves_a_value_by_more_than_a_twentieth_of_its_error():
    random = np.random.default_rng(0)
    for _ in range(500):
        value = random.normal() * 10.0 ** random.integers(-290, 290)
        error = abs(value) * 10 ** random.uniform(-10, 3)
        text = numbers.rounding(value, error)(value).translate(PLAIN).replace("×10", "e")
        assert abs(float(text) - value) <= error / 19


@pytest.mark.parametrize(
    ("value", "text"), [(0.5, "0.5"), (1e-10, "1×10⁻¹⁰"), (1700000024, "1700000024"), (0, "0")]
)
def test_a_given_value_gains_no_zeros(value, text):
    assert numbers.trimmed(value, 12)(value) == text


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.65108, "0.651"), (0.999987, "0.999987"), (-0.9996, "−0.99960"), (1.0, "1.000")],
)
def test_a_correlation_near_one_is_not_shown_as_one(value, text):
    assert numbers.near_one(value) == text


def test_a_p_value_is_never_zero():
    shown = [numbers.probability(p) for p in (0.0, 3.49e-4, 0.0834, math.nan)]
    assert shown == ["<0.0001", "0.0003", "0.083", ""]
