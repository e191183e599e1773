from xml.etree import ElementTree

import pytest

from regpipe.expressions.parse import parse
from regpipe.expressions.typeset import mathml, plain


def sketch(element):
    """The MathML in one line, with its layout elements by name."""
    parts = [sketch(child) for child in element]
    if element.tag in ("mfrac", "msup", "msub", "msqrt"):
        return f"{element.tag}[{', '.join(parts)}]"
    return (element.text or "").replace("\u2061", "") + "".join(parts)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("b0 + b1*x^2", "msub[b, 0]+msub[b, 1]msup[x, 2]"),
        ("A*exp(-x/tau)", "Aexp(−mfrac[x, τ])"),
        ("(a + b)/(c*(d - 1))", "mfrac[a+b, c(d−1)]"),
        ("a - (b - c) + (d + e)", "a−(b−c)+d+e"),
        ("(-x)^2 + (x/2)^(n - 1)", "msup[(−x), 2]+msup[(mfrac[x, 2]), n−1]"),
        ("2*3^x*-k", "2⋅msup[3, x](−k)"),
        ("sqrt(pi)*abs(lambda_max)*half_life", "msqrt[π]|msub[λ, max]|half_life"),
        ("1.5e-9*x", "1.5×msup[10, −9]x"),
        ("besselj(0, k*x)/gamma(gamma)", "mfrac[msub[J, 0](kx), Γ(γ)]"),
        ("gauss(x, mu, 2)", "gauss(x,μ,2)"),
        ("if(x <= 1 or x > 2, a, b)", "{a if x≤1 or x>2b otherwise ".replace(" ", "\xa0")),
        ("`<b>&`", "<b>&"),
    ],
)
def test_mathml_is_set_as_in_print(text, expected):
    assert sketch(ElementTree.fromstring(mathml(parse(text)))) == expected


def test_plain_text_keeps_only_the_brackets_that_matter():
    assert plain(parse("((a)*(x**2))+(`b c`/(2*pi))-(-x)^2")) == "a*x^2 + `b c`/(2*pi) - (-x)^2"
