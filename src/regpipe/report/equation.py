"""Equations that break into lines, which a browser's MathML does not do by itself."""

import re
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from regpipe.expressions.nodes import Name
from regpipe.expressions.typeset import mathml
from regpipe.models.equation import CLAUSE
from regpipe.models.expansion import named_model
from regpipe.types import Measurements

_MATH = '<math displaystyle="true">{}</math>'


def symbol(name: str) -> Markup:
    """A parameter, as it looks in an equation."""
    return Markup(f"<math>{mathml(Name(name))}</math>")


def symbols_of(model: str, parameters: Sequence[str]) -> dict[str, str]:
    """Parameters that are named after their terms are numbered c0, c1, ... in the equation."""
    numbered = model == "linear" or model.startswith("[")
    return {name: f"c{at}" for at, name in enumerate(parameters)} if numbered else {}


def meaning(model: str, data: Measurements) -> str:
    """The line on a named model, which gives the units that its constants assume."""
    named = named_model(model, data.rows.x)
    return f"`{model}`: {named.meaning}" if named else ""


def left_side(data: Measurements) -> str:
    """A model of proportions gives their share, and not the count that the response names."""
    name = data.response
    return name if data.rows.trials is None else data.labels.get(name, name)


def equation(response: str, right_side: str) -> Markup:
    """One <math> for each term. `right_side` is MathML, in which all text is escaped already."""
    if not right_side:
        return Markup()
    first, *rest = _terms(right_side.removeprefix("<mrow>").removesuffix("</mrow>"))
    pieces = [mathml(Name(response)) + "<mo>=</mo>", first, *(f"<mrow></mrow>{t}" for t in rest)]
    return Markup("<wbr>".join(_MATH.format(_snug(piece)) for piece in pieces))


def _snug(piece: str) -> str:
    """Brackets that may stretch are set wide, so only those round a fraction are left to."""
    return piece if "<mfrac>" in piece else re.sub(r"<mo>(?=[()])", '<mo stretchy="false">', piece)


def _terms(row: str) -> Iterator[str]:
    depth = start = 0
    for tag in re.finditer(r"<(/?)[^>]*?(/?)>", row):
        if not depth and tag.start() and row.startswith(("<mo>+<", "<mo>−<", CLAUSE), tag.start()):
            yield row[start : tag.start()]
            start = tag.start()
        depth += -1 if tag[1] else 0 if tag[2] else 1
    yield row[start:]
