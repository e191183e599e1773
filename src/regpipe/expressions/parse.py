"""Text to tokens, and tokens to a tree by precedence climbing."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce

from regpipe import limits
from regpipe.errors import InputError, suggest
from regpipe.expressions.functions import FUNCTIONS
from regpipe.expressions.nodes import COMPARISONS, EULER, LOGIC, Call, Name, Node, Number, Text

PRECEDENCE = {
    **{"or": 1, "and": 2, "not": 3},
    **dict.fromkeys(COMPARISONS, 4),
    **{"+": 5, "-": 5, "*": 6, "/": 6, "neg": 7, "^": 8},
}
CONSTANTS = {"pi": math.pi, "π": math.pi}
_SPELLINGS = {
    **{name: name for name in FUNCTIONS if FUNCTIONS[name].public},
    **{function.alias: name for name, function in FUNCTIONS.items() if function.alias},
}
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWERED = str.maketrans(_SUPERSCRIPTS + "⁻−", "0123456789--")
_OPERATORS = {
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
    |(?P<operator>\*\*|[=!<>]=|[-+*/^(),<>−–×·⋅÷≤≥≠])
    |(?P<other>\S)""",
    re.VERBOSE,
)
_BACKTICKS = "A column name with spaces or signs goes in backticks, as in `Time (s)`."
_DECIMALS = "Write decimals with a point."
_REMEDIES = {
    ";": "Put commas between the arguments of a function.",
    ".": f"Write functions with no prefix, as in exp(x). {_BACKTICKS}",
    "`": "Put a name between two backticks.",
    **dict.fromkeys("'\"", "Close the quotation."),
    **dict.fromkeys("[]{}", f"Use round brackets. {_BACKTICKS}"),
    **dict.fromkeys("&|!", "In a condition, write 'and', 'or' or 'not'."),
    **dict.fromkeys("=~", "Give the right-hand side alone, with no 'y =' before it."),
}


@lru_cache(maxsize=256)
def parse(text: str, conditions: bool = False, euler: bool = True) -> Node:
    """The tree of an expression.

    `conditions` allows quoted text, and comparisons and logic outside an `if`. `euler` reads e^x
    as exp(x), and is turned off where something else is called e.
    """
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise InputError(
            f"The expression has {len(text):,} characters, and the limit is "
            f"{limits.EXPRESSION_CHARACTERS:,}. Shorten it."
        )
    if not text.strip():
        raise InputError("The expression is empty. Write one such as a*exp(-x/tau).")
    return _Parser(text, conditions, euler, _SPELLINGS).whole()


def parse_rule(text: str) -> Node:
    """The tree of one of the language's own rules, which may call any function."""
    return _Parser(text, False, False, {name: name for name in FUNCTIONS}).whole()


@dataclass(frozen=True)
class Token:
    kind: str  # number, name, quoted, text, operator or end
    text: str
    position: int


def _syntax_error(source: str, position: int, fault: str) -> InputError:
    start = max(0, position - 40)
    excerpt = "…" * (start > 0) + source[start : start + 80] + "…" * (len(source) > start + 80)
    return InputError(f"Cannot read '{excerpt}' at character {position + 1}: {fault}")


def _tokens(source: str, conditions: bool) -> Iterator[Token]:
    for match in _TOKEN.finditer(source):
        kind, text, position = str(match.lastgroup), match.group(), match.start()
        if kind == "other":
            remedy = _REMEDIES.get(text, _BACKTICKS)
            if text == "=" and (conditions or re.search(r"\bif\s*\(", source[:position])):
                remedy = "Compare with '=='."
            raise _syntax_error(source, position, f"{text!r} has no meaning here. {remedy}")
        if kind == "superscript":
            yield Token("operator", "^", position)
            if text.startswith("⁻"):
                yield Token("operator", "-", position)
            kind, text = "number", text.removeprefix("⁻")
        if kind == "number":
            text = text.translate(_LOWERED)
            if math.isinf(float(text)):
                raise _syntax_error(
                    source, position, "this number is too large. The limit is 1e308."
                )
        elif kind in ("quoted", "text"):
            text = text[1:-1]
        elif kind == "operator":
            text = _OPERATORS.get(text, text)
        yield Token(kind, text, position)
    yield Token("end", "", len(source.rstrip()))


class _Parser:
    def __init__(
        self, source: str, conditions: bool, euler: bool, spellings: dict[str, str]
    ) -> None:
        self.source, self.euler, self.spellings = source, euler, spellings
        self.conditions = self.labels = conditions
        self.pending = list(_tokens(source, conditions))[::-1]
        self.nesting = 0

    def whole(self) -> Node:
        node = self.expression(0)
        if self.operator() == ")":
            raise self.error("this ')' closes no bracket. Remove it, or add a '(' before it.")
        self.refuse_comma()
        return self.numeric(node)

    def expression(self, weakest: int) -> Node:
        """An operand, and what follows it by operators that bind tighter than `weakest`."""
        left = self.operand()
        compared: Node | None = None
        while (operator := self.infix()) and PRECEDENCE[operator] > weakest:
            self.pending.pop()
            right = self.exponent() if operator == "^" else self.expression(PRECEDENCE[operator])
            if not self.labels:
                left, right = self.numeric(left), self.numeric(right)
            if operator not in COMPARISONS:
                left, compared = Call(operator, (self.numeric(left), self.numeric(right))), None
            elif compared is None:
                left, compared = Call(operator, (left, right)), right
            else:  # 1 < x < 5
                left, compared = Call("and", (left, Call(operator, (compared, right)))), right
        return left

    def exponent(self) -> Node:
        return self.numeric(self.nested(PRECEDENCE["*"]))

    def nested(self, weakest: int) -> Node:
        self.nesting += 1
        if self.nesting > limits.EXPRESSION_NESTING:
            raise self.error(f"it is nested over {limits.EXPRESSION_NESTING} deep. Simplify it.")
        node = self.expression(weakest)
        self.nesting -= 1
        return node

    def operand(self) -> Node:
        sign = self.operator()
        token = self.pending.pop()
        if sign == "(":
            return self.closed(self.nested(0), token)
        if sign in ("+", "-", "not"):
            function = "not" if sign == "not" else "neg"
            node = self.numeric(self.nested(PRECEDENCE[function]))
            return node if sign == "+" else Call(function, (node,))
        if token.kind == "name" and token.text not in CONSTANTS and self.operator() == "(":
            return self.call(token)
        if self.euler and (token.kind, token.text) == ("name", "e") and self.operator() == "^":
            self.pending.pop()
            exponent = self.exponent()
            # A plain e^2 keeps its base, which a model with a parameter e takes for that.
            plain = isinstance(exponent, Number)
            return Call("^", (EULER, exponent)) if plain else Call("exp", (exponent,))
        return self.leaf(token)

    def call(self, token: Token) -> Node:
        function, opening, outside = self.function(token), self.pending.pop(), self.conditions
        self.conditions = outside or function == "if"
        arguments = [self.numeric(self.nested(0))]
        self.conditions = outside
        while self.operator() == ",":
            self.pending.pop()
            arguments.append(self.numeric(self.nested(0)))
        wanted = FUNCTIONS[function].names
        if self.operator() != ")" and len(arguments) < len(wanted):
            raise self.error(
                "this '(' is never closed. Within YAML's { } or [ ], put quotes round a formula "
                "that has commas.",
                opening,
            )
        self.closed(arguments[-1], opening)
        if function in ("min", "max") and len(arguments) > 2:
            return reduce(lambda left, right: Call(function, (left, right)), arguments)
        if len(arguments) != len(wanted):
            usage = f"{function}({', '.join(wanted)})"
            fault = f"write {usage}, with {len(wanted)} argument{'s' * (len(wanted) > 1)}."
            raise self.error(fault + f" {_DECIMALS}" * (len(arguments) > len(wanted)), token)
        return Call(function, tuple(arguments))

    def leaf(self, token: Token) -> Node:
        if token.kind == "number":
            return Number(float(token.text))
        if token.kind == "name" and token.text in CONSTANTS:
            return Number(CONSTANTS[token.text])
        if token.kind in ("name", "quoted"):
            return Name(token.text)
        if token.kind == "text":
            return Text(token.text)
        place = "at the end" if token.kind == "end" else f"before '{token.text}'"
        raise self.error(f"a number or a name is missing {place}.", token)

    def function(self, token: Token) -> str:
        if token.text in self.spellings:
            return self.spellings[token.text]
        raise self.error(
            f"'{token.text}' is not a function. {suggest(token.text, _SPELLINGS)} To multiply, "
            f"write {token.text}*(...); a column name with brackets goes in backticks.",
            token,
        )

    def closed(self, node: Node, opening: Token) -> Node:
        self.refuse_comma()
        if self.operator() != ")":
            raise self.error("this '(' is never closed. Add a ')'.", opening)
        self.pending.pop()
        return node

    def refuse_comma(self) -> None:
        if self.operator() == ",":
            raise self.error(f"',' belongs between the arguments of a function. {_DECIMALS}")

    def infix(self) -> str | None:
        """The operator after an operand; None at a closing bracket, a comma or the end."""
        token, operator = self.pending[-1], self.operator()
        if token.kind == "end" or operator in (")", ","):
            return None
        if operator in (None, "(", "not"):
            raise self.error(
                f"an operator is missing before '{token.text}'. Write 2*x for a product, sin(x) "
                "for a function, and `Time (s)` in backticks for a name with spaces."
            )
        if operator in COMPARISONS and not self.conditions:
            raise self.error(
                f"'{operator}' belongs in a condition, as in if(x {operator} 0, a, b)."
            )
        return operator

    def operator(self) -> str | None:
        token = self.pending[-1]
        logic = self.conditions and token.kind == "name" and token.text in LOGIC
        return token.text if logic or token.kind == "operator" else None

    def numeric(self, node: Node) -> Node:
        if isinstance(node, Text):
            raise _syntax_error(
                self.source,
                self.source.find(node.value),
                "quoted text can only be compared under `where`, as in run == 'A'. "
                "A column name goes in backticks.",
            )
        return node

    def error(self, fault: str, token: Token | None = None) -> InputError:
        return _syntax_error(self.source, (token or self.pending[-1]).position, fault)
