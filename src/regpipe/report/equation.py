"""Equations that break into lines, which a browser's MathML does not do by itself."""

import re
from collections.abc import Iterator

from markupsafe import Markup

from regpipe.expressions.nodes import Name
from regpipe.expressions.typeset import mathml

_MATH = '<math displaystyle="true">{}</math>'


def symbol(name: str) -> Markup:
    """A parameter, as it looks in an equation."""
    return Markup(f"<math>{mathml(Name(name))}</math>")


def equation(response: str, right_side: str) -> Markup:
    """One <math> for each term. `right_side` is MathML, in which all text is escaped already."""
    if not right_side:
        return Markup()
    first, *rest = _terms(right_side.removeprefix("<mrow>").removesuffix("</mrow>"))
    pieces = [mathml(Name(response)) + "<mo>=</mo>", first, *(f"<mrow></mrow>{t}" for t in rest)]
    return Markup("<wbr>".join(_MATH.format(piece) for piece in pieces))


def _terms(row: str) -> Iterator[str]:
    depth = start = 0
    for tag in re.finditer(r"<(/?)[^>]*?(/?)>", row):
        if not depth and tag.start() and row.startswith(("<mo>+<", "<mo>−<"), tag.start()):
            yield row[start : tag.start()]
            start = tag.start()
        depth += -1 if tag[1] else 0 if tag[2] else 1
    yield row[start:]
