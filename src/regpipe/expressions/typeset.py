"""Trees as text that parses back, and as MathML."""

import math
import re
import unicodedata
from html import escape

from regpipe.expressions.functions import FUNCTIONS
from regpipe.expressions.nodes import CHAIN, COMPARISONS, LOGIC, Call, Name, Node, Number, fold
from regpipe.expressions.parse import CONSTANTS, NAME, PRECEDENCE

# What is set so far, and the precedence of its outermost operator.
_Piece = tuple[str, int]
_SUM, _PRODUCT, _SIGN, _POWER = (PRECEDENCE[operator] for operator in ("+", "*", "neg", "^"))
_ATOM = _POWER + 1

_MINUS = '<mo form="prefix">−</mo>'
_RELATIONS = dict(zip(COMPARISONS, ("=", "≠", "&lt;", "≤", "&gt;", "≥"), strict=True))
_LETTERS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi rho sigma tau "
    "upsilon phi chi psi omega"
)
_GREEK = {
    spelling: unicodedata.lookup(f"GREEK {case} LETTER {letter.replace('lambda', 'lamda')}")
    for letter in _LETTERS.split()
    for spelling, case in ((letter, "SMALL"), (letter.title(), "CAPITAL"))
}


def plain(node: Node) -> str:
    return fold(node, _plain)[0]


def _plain(node: Node, pieces: list[_Piece]) -> _Piece:
    if not isinstance(node, Call):
        return _plain_leaf(node)
    function = "*" if node.function == CHAIN else node.function
    if function not in PRECEDENCE:
        return f"{function}({', '.join(text for text, _ in pieces)})", _ATOM
    if function == "^" and node.arguments[0] == Name("e"):  # bare, it would be Euler's number
        pieces = [("`e`", _ATOM), pieces[1]]
    rank = PRECEDENCE[function]
    parts = [
        text if inner >= least else f"({text})"
        for (text, inner), least in zip(pieces, _least_ranks(function), strict=True)
    ]
    if len(parts) == 1:
        return ("-" if function == "neg" else "not ") + parts[0], rank
    return (f" {function} " if rank <= _SUM else function).join(parts), rank


def _least_ranks(operator: str) -> tuple[int, ...]:
    """How tightly each operand must bind to stand with no brackets."""
    rank = PRECEDENCE[operator]
    if operator in ("neg", "not"):
        return (rank,)
    if operator == "^":
        return _ATOM, _SIGN
    return rank + (operator in COMPARISONS), rank + 1


def _plain_leaf(node: Node) -> _Piece:
    if isinstance(node, Number):
        return "pi" if node.value == math.pi else _digits(node), _SIGN if node.value < 0 else _ATOM
    if isinstance(node, Name):
        bare = re.fullmatch(NAME, node.name) and node.name not in (*CONSTANTS, *LOGIC)
        return node.name if bare else f"`{node.name}`", _ATOM
    text = getattr(node, "value", "")
    return f'"{text}"' if "'" in text else f"'{text}'", _ATOM


def _digits(number: Number) -> str:
    return repr(float(number.value)).removesuffix(".0")


def mathml(node: Node) -> str:
    """One <mrow>, with every name and text escaped."""
    return _tag("mrow", fold(node, _mathml)[0])


def _mathml(node: Node, pieces: list[_Piece]) -> _Piece:
    if isinstance(node, Number):
        return _number(node)
    if isinstance(node, Name):
        return _name(node.name), _ATOM
    if not isinstance(node, Call):
        return _tag("mtext", escape(plain(node))), _ATOM
    return _call(node, pieces)


def _call(node: Call, pieces: list[_Piece]) -> _Piece:
    if node.function in COMPARISONS + LOGIC:
        return _condition(node.function, pieces)
    if node.function == "neg":
        return _MINUS + _unsigned(pieces[0], _PRODUCT), _PRODUCT
    if node.function == "+":
        return f"{pieces[0][0]}<mo>+</mo>{_unsigned(pieces[1], _SUM)}", _SUM
    if node.function == "-":
        return f"{pieces[0][0]}<mo>−</mo>{_unsigned(pieces[1], _PRODUCT)}", _SUM
    if node.function in ("*", CHAIN):
        return _product(*pieces)
    if node.function == "/":
        return _fraction(*pieces)
    if node.function == "^":
        return _tag("msup", _row(_bracketed(pieces[0], _ATOM)), _row(pieces[1][0])), _POWER
    return _function(node.function, [text for text, _ in pieces]), _ATOM


def _product(left: _Piece, right: _Piece) -> _Piece:
    second = _unsigned(right, _PRODUCT)
    # Side by side, 2 and 3 would read as 23, and 2 and a half as a mixed number.
    numeral = re.match(r"(<mrow>|<msup>|<mfrac>)*<mn>", second)
    # So would two words run together.
    word = r"<mi[^>]*>\w{2,}</mi>"
    words = re.match(word + "(?!<mo>&#x2061;)", second) and re.search(word + "$", left[0])
    between = "<mo>⋅</mo>" if numeral or words else '<mspace width="0.17em"></mspace>'
    return _bracketed(left, _PRODUCT) + between + second, _PRODUCT


def _fraction(top: _Piece, bottom: _Piece) -> _Piece:
    signed = top[1] >= _PRODUCT and top[0].startswith(_MINUS)
    above = top[0].removeprefix(_MINUS) if signed else top[0]
    return _MINUS * signed + _tag("mfrac", _row(above), _row(bottom[0])), _PRODUCT


def _condition(operator: str, pieces: list[_Piece]) -> _Piece:
    *left, right = map(_bracketed, pieces, _least_ranks(operator))
    sign = _word(operator) if operator in LOGIC else _tag("mo", _RELATIONS[operator])
    return "".join([*left, sign, right]), PRECEDENCE[operator]


def _word(text: str) -> str:
    return _tag("mtext", f"&#xA0;{text}&#xA0;")


def _cases(condition: str, then: str, otherwise: str) -> str:
    rows = ((then, _word("if") + condition), (otherwise, _word("otherwise")))
    cell = '<mtd style="text-align: left">{}</mtd>'.format
    return _row("<mo>{</mo>" + _tag("mtable", *(_tag("mtr", *map(cell, row)) for row in rows)))


def _function(function: str, arguments: list[str]) -> str:
    argument, row = arguments[0], FUNCTIONS[function]
    if function == "if":
        return _cases(*arguments)
    if function == "sqrt":
        return _tag("msqrt", argument)
    if function == "abs":
        return _row(f"<mo>|</mo>{_row(argument)}<mo>|</mo>")
    name = _tag("mi", row.symbol) if row.symbol else _name(function)
    if row.names[0] == "n":
        name, arguments = _tag("msub", name, _row(argument)), arguments[1:]
    return _row(name + "<mo>&#x2061;</mo>" + _brackets("<mo>,</mo>".join(map(_row, arguments))))


def _number(number: Number) -> _Piece:
    if number.value in (math.pi, math.e):
        return _tag("mi", "π" if number.value == math.pi else "e"), _ATOM
    digits, _, exponent = _digits(number).removeprefix("-").partition("e")
    text, rank = _tag("mn", digits), _ATOM
    if exponent:
        power = _tag("msup", "<mn>10</mn>", _tag("mn", str(int(exponent)).replace("-", "−")))
        text, rank = (power, _POWER) if digits == "1" else (f"{text}<mo>×</mo>{power}", _PRODUCT)
    return (_MINUS + text, _PRODUCT) if number.value < 0 else (text, rank)


def _name(name: str) -> str:
    if name.isdecimal():  # of a file with no header
        return _tag("mi", f"column {name}")
    match = re.fullmatch(r"([^\W\d_]+)(?:([0-9]+)|_([^\W_]+))", name)
    # half_life is two words, while k_on and tau_fast are symbols with a subscript.
    if not match or (match[3] and len(_GREEK.get(match[1], match[1])) > 2):
        return _symbol(name)
    return _tag("msub", _symbol(match[1]), _symbol(match[2] or match[3]))


def _symbol(text: str) -> str:
    return _tag("mn" if text.isdecimal() else "mi", escape(_GREEK.get(text, text)))


def _unsigned(piece: _Piece, least: int) -> str:
    """As `_bracketed`, for a place after an operator, where a minus sign needs brackets too."""
    return _brackets(piece[0]) if piece[0].startswith(_MINUS) else _bracketed(piece, least)


def _bracketed(piece: _Piece, least: int) -> str:
    return piece[0] if piece[1] >= least else _brackets(piece[0])


def _brackets(content: str) -> str:
    return _row(f"<mo>(</mo>{_row(content)}<mo>)</mo>")


def _row(content: str) -> str:
    return _tag("mrow", content)


def _tag(tag: str, *content: str) -> str:
    return f"<{tag}>{''.join(content)}</{tag}>"
