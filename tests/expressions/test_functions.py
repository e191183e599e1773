import itertools

import mpmath as mp
import numpy as np
import pytest

from regpipe.expressions.differentiate import differentiate
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.functions import FUNCTIONS
from regpipe.expressions.parse import parse


def voigt(x, centre, sigma, half_width):
    z = (x - centre + 1j * abs(half_width)) / (abs(sigma) * mp.sqrt(2))
    return (mp.exp(-z * z) * mp.erfc(-1j * z)).real / (abs(sigma) * mp.sqrt(2 * mp.pi))


REFERENCES = {
    "abs": abs,
    "min": min,
    "max": max,
    "log2": lambda u: mp.log(u, 2),
    "if": lambda condition, a, b: a if condition else b,
    "step": lambda u: mp.mpf(u >= 0),
    "erfcx": lambda u: mp.exp(u * u) * mp.erfc(u),
    "lgamma": mp.loggamma,
    "gauss": lambda x, centre, sigma: mp.npdf(x, centre, abs(sigma)),
    "lorentz": lambda x, centre, w: abs(w) / mp.pi / ((x - centre) ** 2 + w**2),
    "voigt": voigt,
}
USUAL = [
    (name, (1.3,) if name == "acosh" else (0.3, 0.7, 1.1, 0.4)[: len(row.names)])
    for name, row in FUNCTIONS.items()
    if row.public
]
AWKWARD = [
    ("sinc", (0.0,)),
    ("sinc", (-1e-7,)),
    ("sinc", (-8.0,)),
    ("lambertw", (0.0,)),
    ("lambertw", (-0.3,)),
    ("atan2", (-0.3, -2.0)),
    ("gauss", (1.0, 0.2, -0.5)),
    ("lorentz", (1.0, 0.2, -0.5)),
    ("voigt", (1.0, 0.2, -0.5, -0.3)),
    ("voigt", (1.0, 0.2, 1e-5, 0.3)),
    ("voigt", (10.5, 0.2, 1.0, 0.3)),
]


@pytest.mark.parametrize(("function", "at"), USUAL + AWKWARD)
def test_values_and_two_derivatives_match_mpmath(function, at):
    reference = REFERENCES.get(function) or getattr(mp, function)
    names = FUNCTIONS[function].names
    for order in range(3):
        for by in itertools.combinations_with_replacement(names, order):
            tree = parse(f"{function}({', '.join(names)})")
            for name in by:
                tree = differentiate(tree, name)
            with mp.workdps(30):
                expected = float(mp.diff(reference, at, [by.count(name) for name in names]))
            tolerance = 1e-8 if by == ("n", "n") else 1e-11 if by else 1e-13
            found = evaluate(tree, dict(zip(names, at, strict=True)))
            assert found == pytest.approx(expected, rel=tolerance, abs=1e-20), by


def test_the_branch_that_is_not_taken_needs_no_value():
    tree, values = parse("if(x > a, b*sqrt(x - a), 0)"), {"x": np.array([0, 5]), "a": 1, "b": 3}
    assert evaluate(tree, values).tolist() == [0, 6]
    assert evaluate(differentiate(tree, "a"), values).tolist() == [0, -0.75]
