"""Where a parameter matters, read from the tree.

A formula changes shape where a sum changes sign, where its terms are of a size, and where the
argument of a function moves by about one; and as a whole it must be about y. Each such place,
solved for a parameter, is a rule for its start. One parameter's value opens rules for the next.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache, reduce

from regpipe.expressions.nodes import ONE, Call, Name, Node, Number, children, substitute
from regpipe.expressions.parse import parse
from regpipe.solvers.search.dimensions import natural_sizes
from regpipe.solvers.search.structure import WAVES, Structure, is_function, is_sum, terms

# No user's name holds a backtick.
TARGET, SIGN, RESPONSE = "`target", "`sign", "`response"


class Kind(Enum):
    """What a part of the tree is made equal to."""

    NUMBER = auto()  # a modest pure number
    CROSSING = auto()  # the reference, at one place in or near the data
    BALANCE = auto()  # about the size of the reference, somewhere in the data
    RATE = auto()  # whatever makes it, shaped like the reference, change by about one
    WAVE = auto()  # whatever makes it, shaped like the reference, turn as the data do
    PHASE = auto()  # any angle
    LEVEL = auto()  # the response
    SIZE = auto()  # about the reference, which has the parameter's units


@dataclass(frozen=True)
class StartRule:
    parameter: str
    kind: Kind
    solution: Node  # the parameter, from TARGET, a random SIGN and what is known
    reference: Node
    rank: float  # the parameter with the lowest is drawn first
    weight: float


@lru_cache(maxsize=1024)
def plan(structure: Structure, wanted: tuple[str, ...]) -> tuple[tuple[StartRule, ...], ...]:
    """The rules for each wanted parameter in turn, when the other nonlinear ones are known."""
    steps, structure = [], structure.elementary
    while wanted:
        unknown = frozenset((*wanted, *structure.linear))
        rules = [rule for rule in _Reader(structure, unknown).rules() if rule.parameter in wanted]
        for name, (size, certain) in natural_sizes(structure, unknown, Name(RESPONSE)).items():
            if name in wanted and (certain or all(rule.parameter != name for rule in rules)):
                uses = sum(Name(name) in children(node) for node in structure.contents)
                rank = (7 if certain else 9) + 1 / (1 + uses)
                rules.append(
                    StartRule(name, Kind.SIZE, _either_sign(Name(TARGET)), size, rank, 0.15)
                )
        chosen = min(rules, key=lambda rule: rule.rank).parameter
        steps.append(tuple(dict.fromkeys(rule for rule in rules if rule.parameter == chosen)))
        wanted = tuple(name for name in wanted if name != chosen)
    return tuple(steps)


@dataclass(frozen=True)
class _Aim:
    """A part of the tree and the value that it should have."""

    node: Node
    value: Node
    signed: bool  # otherwise only the size of the value counts
    detours: int = 0  # guesses, and places with rules of their own, passed on the way down


_INVERSES = {"exp": "ln(abs(t))", "ln": "exp(t)", "log10": "10^t", "log2": "2^t"}
_LOGARITHMS = ("ln", "log10", "log2")


class _Reader:
    def __init__(self, structure: Structure, unknown: frozenset[str]) -> None:
        self.structure, self.unknown = structure, unknown
        self.varies = structure.varies
        # Each part as far as it is known, leaving out the unknown terms of sums.
        self.rough: dict[Node, Node | None] = {}
        for node in structure.contents:
            self.rough[node] = self.approximate(node)

    def known(self, node: Node) -> bool:
        return self.structure.contents[node].isdisjoint(self.unknown)

    def approximate(self, node: Node) -> Node | None:
        if self.known(node):
            return node
        if not isinstance(node, Call):
            return None
        parts = tuple(part for child in node.arguments if (part := self.rough[child]) is not None)
        if len(parts) == len(node.arguments):
            return Call(node.function, parts)
        if not (parts and is_sum(node)):
            return None
        negated = node.function == "-" and self.rough[node.arguments[0]] is None
        return Call("neg", parts) if negated else parts[0]

    def rules(self) -> Iterator[StartRule]:
        for node in self.structure.sums:
            yield from self.in_sum(node)
        for node in self.structure.contents:
            if isinstance(node, Call) and not self.known(node):
                yield from self.in_call(node)
        yield from self.solve(self.structure.formula.tree, Kind.LEVEL, ONE, rank=4, weight=1.0)

    def in_sum(self, node: Node) -> Iterator[StartRule]:
        known = [(sign, term) for sign, term in terms(node) if self.known(term)]
        if not known:
            return
        moving = [sign for sign, term in known if self.varies(term)]
        for sign, term in terms(node):
            if self.known(term):
                continue
            position = bool(moving) and not self.varies(term)
            opposed = sign != (moving[0] if moving else known[0][0])
            # x - a is usually meant to pass through zero, and 1 + a*x is not.
            crossing = (0.15, 0.45, 0.45, 0.9)[2 * position + opposed] * self.varies(node)
            rest = _total([(-sign * other, part) for other, part in known])
            rank = 1 + 0.5 * (not opposed) if position else 3
            yield from self.solve(term, Kind.BALANCE, rest, rank, 1 - crossing)
            if crossing:
                yield from self.solve(term, Kind.CROSSING, rest, rank, crossing)

    def in_call(self, call: Call) -> Iterator[StartRule]:
        argument = call.arguments[-1]
        if call.function == "^" and not self.varies(argument):
            yield from self.solve(argument, Kind.NUMBER, ONE, rank=0, weight=2.0)
        elif call.function == "^":
            yield from self.in_argument(argument, wave=False)
            if self.known(argument) and not self.varies(call.arguments[0]):
                base = _Aim(call.arguments[0], Call("exp", (_over(Name(TARGET), argument),)), True)
                yield from self.follow(base, Kind.RATE, argument, rank=2, weight=2.0)
        elif call.function in _LOGARITHMS:
            rank, weight = (3.5, 0.5) if self.varies(argument) else (8, 0.1)
            yield from self.solve(argument, Kind.CROSSING, ONE, rank, weight)
            yield from self.solve(argument, Kind.BALANCE, ONE, rank, weight)
        elif is_function(call) and call.function not in ("sqrt", "abs", "sign"):
            yield from self.in_argument(argument, wave=call.function in WAVES)

    def in_argument(self, argument: Node, wave: bool) -> Iterator[StartRule]:
        for _, term in terms(argument):
            if self.varies(term):
                yield from self.solve(term, Kind.WAVE if wave else Kind.RATE, term, 2, 1.5)
            elif wave:
                yield from self.solve(term, Kind.PHASE, ONE, rank=5, weight=10.0)
            else:
                yield from self.solve(term, Kind.NUMBER, ONE, rank=5, weight=0.3)

    def solve(
        self, node: Node, kind: Kind, reference: Node, rank: float, weight: float
    ) -> Iterator[StartRule]:
        signed = kind in (Kind.CROSSING, Kind.PHASE, Kind.LEVEL)
        return self.follow(_Aim(node, Name(TARGET), signed), kind, reference, rank, weight)

    def follow(
        self, first: _Aim, kind: Kind, reference: Node, rank: float, weight: float
    ) -> Iterator[StartRule]:
        """Undo the tree from a part down to each unknown parameter that can be reached."""
        if kind in (Kind.RATE, Kind.WAVE):  # only the shape counts, so any value will do
            reference = substitute(reference, dict.fromkeys(self.unknown, Number(0.7)))
        stack = [first]
        while stack:
            aim = stack.pop()
            if self.known(aim.node):
                continue
            if isinstance(aim.node, Call):
                stack.extend(reversed(list(self.undo(aim.node, aim))))
            elif isinstance(aim.node, Name):
                solution = aim.value if aim.signed else _either_sign(aim.value)
                doubt = 0.7 if kind is Kind.LEVEL else 0.15
                later, less = rank + 2.2 * aim.detours, weight * doubt**aim.detours
                yield StartRule(aim.node.name, kind, solution, reference, later, less)

    def undo(self, call: Call, aim: _Aim) -> Iterator[_Aim]:
        if call.function in ("+", "-", "neg"):
            yield from self.undo_sum(call, aim)
        elif call.function in ("*", "/", "^"):
            for side in (0, 1):
                sibling = call.arguments[1 - side]
                if (other := self.rough[sibling]) is not None:
                    value, signed = _undo_operator(call.function, side, aim, other)
                    exponent = call.function == "^" and side == 1
                    detours = aim.detours + (not self.known(sibling)) + exponent
                    yield _Aim(call.arguments[side], value, signed, detours)
        elif call.function in ("sqrt", "abs"):
            value = Call("^", (aim.value, Number(2.0))) if call.function == "sqrt" else aim.value
            yield _Aim(call.arguments[0], value, call.function == "sqrt", aim.detours)
        elif call.function in _INVERSES:
            given = aim.value if aim.signed else _either_sign(aim.value)
            value = substitute(parse(_INVERSES[call.function]), {"t": given})
            yield _Aim(call.arguments[0], value, True, aim.detours + self.varies(call))

    def undo_sum(self, call: Call, aim: _Aim) -> Iterator[_Aim]:
        known = [(sign, term) for sign, term in terms(call) if self.known(term)]
        unknown = [(sign, term) for sign, term in terms(call) if not self.known(term)]
        value, signed = aim.value, aim.signed and len(unknown) == 1
        if known:
            value = Call("-", (value if aim.signed else _either_sign(value), _total(known)))
            signed = len(unknown) == 1
        detours = aim.detours + bool(known and self.varies(call))
        for sign, term in unknown:
            yield _Aim(term, _total([(sign, value)]), signed, detours)


def _undo_operator(operator: str, side: int, aim: _Aim, other: Node) -> tuple[Node, bool]:
    if operator == "*":
        return _over(aim.value, other), aim.signed
    if operator == "/":
        return _over(other, aim.value) if side else Call("*", (aim.value, other)), aim.signed
    size = Call("abs", (aim.value,))
    if side:
        return _over(Call("ln", (size,)), Call("ln", (other,))), True
    return Call("^", (size, _over(ONE, other))), False


def _over(top: Node, bottom: Node) -> Node:
    return Call("/", (top, bottom))


def _either_sign(node: Node) -> Node:
    return Call("*", (Call("abs", (node,)), Name(SIGN)))


def _total(parts: list[tuple[float, Node]]) -> Node:
    signed = [term if sign > 0 else Call("neg", (term,)) for sign, term in parts]
    return reduce(lambda left, right: Call("+", (left, right)), signed)
