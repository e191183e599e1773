"""Cut the text of an expression into numbers, names, quoted texts and operators."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from regpipe.errors import InputError
from regpipe.expressions.nodes import LOGIC

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWERED = str.maketrans(_SUPERSCRIPTS + "⁻−", "0123456789--")
_SPELLINGS = {
    **{"**": "^", "−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/"},
    **{"≤": "<=", "≥": ">=", "≠": "!="},
}
# The second range holds the combining accents, as in a decomposed é.
NAME = rf"[^\W\d{_SUPERSCRIPTS}](?:[^\W{_SUPERSCRIPTS}]|[\u0300-\u036f])*"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)
    |(?P<name>{NAME})
    |(?P<quoted>`[^`]+`)
    |(?P<text>'[^']*'|"[^"]*")
    |(?P<superscript>⁻?[{_SUPERSCRIPTS}]+)
    |(?P<operator>\*\*|[=!<>]=|[-+*/^()<>−–×·⋅÷≤≥≠])
    |(?P<other>\S)""",
    re.VERBOSE,
)
_BACKTICKS = "A column name with spaces or signs goes in backticks, as in `Time (s)`."
_REMEDIES = {
    ",": "Write decimals with a point; each function takes one argument.",
    ".": f"Write functions with no prefix, as in exp(x). {_BACKTICKS}",
    "`": "Put a name between two backticks.",
    **dict.fromkeys("'\"", "Close the quotation."),
    **dict.fromkeys("[]{}", f"Use round brackets. {_BACKTICKS}"),
    **dict.fromkeys("&|!", "In a condition, write 'and', 'or' or 'not'."),
    **dict.fromkeys("=~", "Give the right-hand side alone, with no 'y =' before it."),
}


@dataclass(frozen=True)
class Token:
    kind: str  # number, name, quoted, text, operator or end
    text: str
    position: int


def syntax_error(source: str, position: int, fault: str) -> InputError:
    start = max(0, position - 40)
    excerpt = "…" * (start > 0) + source[start : start + 80] + "…" * (len(source) > start + 80)
    return InputError(f"Cannot read '{excerpt}' at character {position + 1}: {fault}")


def tokens(source: str, conditions: bool) -> Iterator[Token]:
    for match in _TOKEN.finditer(source):
        kind, text, position = str(match.lastgroup), match.group(), match.start()
        if kind == "other":
            remedy = _REMEDIES.get(text, _BACKTICKS)
            if conditions and text == "=":
                remedy = "Compare with '=='."
            raise syntax_error(source, position, f"{text!r} has no meaning here. {remedy}")
        if kind == "superscript":
            yield Token("operator", "^", position)
            if text.startswith("⁻"):
                yield Token("operator", "-", position)
            kind, text = "number", text.removeprefix("⁻")
        if kind == "number":
            text = text.translate(_LOWERED)
            if math.isinf(float(text)):
                raise syntax_error(
                    source, position, "this number is too large. The limit is 1e308."
                )
        elif kind in ("quoted", "text"):
            text = text[1:-1]
        elif kind == "operator" or (conditions and text in LOGIC):
            kind, text = "operator", _SPELLINGS.get(text, text)
        yield Token(kind, text, position)
    yield Token("end", "", len(source.rstrip()))
