"""Trees as a flat program of calls, in floating point or in another arithmetic."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from regpipe.errors import InputError
from regpipe.expressions.functions import FUNCTIONS, Operation
from regpipe.expressions.nodes import CHAIN, COMPARISONS, LOGIC, Call, Name, Node, Number, T, walk


def _chain(left: Any, right: Any, **options: Any) -> Any:
    try:
        with np.errstate(invalid="raise"):
            return np.multiply(left, right, **options)
    except FloatingPointError:
        product = np.asarray(np.multiply(left, right, **options))
        np.copyto(product, 0.0, where=(left == 0) | (right == 0))
        return product


def _masked_chain(left: Any, right: Any, **options: Any) -> Any:
    """The branch of an `if` that is not taken may have no value, which raises no flag."""
    return np.where((left == 0) | (right == 0), 0.0, np.multiply(left, right, **options))


def _flat_chain(left: Any, right: Any, **options: Any) -> Any:
    product = np.multiply(left, right, **options)
    return np.where(np.isfinite(product), product, 0.0)


def _strict_power(base: Any, exponent: Any, **options: Any) -> Any:
    """One to an infinite power is 1 in floating point, but (1 + x)^(1/x) tends to e."""
    power, infinite = np.power(base, exponent, **options), np.isinf(exponent)
    return np.where(infinite & (base == 1), np.nan, power) if infinite.any() else power


_ORDERS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
OPERATIONS: dict[str, Operation] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power},
    **{"neg": np.negative, CHAIN: _chain},
    **{"and": np.logical_and, "or": np.logical_or, "not": np.logical_not},
    **dict(zip(COMPARISONS, _ORDERS, strict=True)),
    **{name: function.operation for name, function in FUNCTIONS.items()},
}
_ARITHMETIC = "An expression does arithmetic on text. Text can only be compared, as in run == 'A'."
_MIXED = (
    "A condition compares text with a number. Quote text, as in run == 'A', and leave numbers "
    "unquoted."
)


class Program:
    """Several trees, with each distinct part worked out once and let go after its last use.

    With `flat`, a slope that is not finite counts as zero.
    """

    def __init__(self, roots: Sequence[Node], flat: bool = False) -> None:
        nodes = list(walk(*roots))
        slot = {node: index for index, node in enumerate(nodes)}
        calls = [node for node in nodes if isinstance(node, Call)]
        last_user = {argument: call for call in calls for argument in call.arguments}
        self.functions = {call.function for call in calls}
        self._constants = [getattr(node, "value", None) for node in nodes]
        self._inputs = [(slot[node], node.name) for node in nodes if isinstance(node, Name)]
        self._roots = [slot[root] for root in roots]
        self.names = [name for _, name in self._inputs]
        kept, branches = set(roots), self.functions & {"if", "step"}
        chain = _flat_chain if flat else _masked_chain if branches else _chain
        self._steps = [
            (
                slot[call],
                chain if call.function == CHAIN else _operation(call),
                # Flags and integers are made floats: True + True is 2, and powers do not wrap.
                {} if call.function in COMPARISONS + LOGIC else {"dtype": np.float64},
                [slot[argument] for argument in call.arguments],
                [slot[a] for a in call.arguments if last_user[a] is call and a not in kept],
            )
            for call in calls
        ]

    def run(self, values: Mapping[str, Any], into: Sequence[Any] = ()) -> list[Any]:
        """The value of each tree. The last trees are written to the arrays `into`."""
        slots = self._constants.copy()
        for index, name in self._inputs:
            slots[index] = values[name]
        written = self._roots[len(self._roots) - len(into) :]
        targets = dict(zip(written, into, strict=True))
        for index, operation, options, arguments, released in self._steps:
            operands = [slots[argument] for argument in arguments]
            try:
                slots[index] = operation(*operands, out=targets.get(index), **options)
            except TypeError:
                raise InputError(_MIXED if operation in _ORDERS else _ARITHMETIC) from None
            for argument in released:
                slots[argument] = None
        for index, target in zip(written, into, strict=True):
            if slots[index] is not target:
                target[...] = slots[index]
        return [slots[index] for index in self._roots]


def _operation(call: Call) -> Operation:
    if call.function == "^" and isinstance(exponent := call.arguments[1], Call):
        divides = any(getattr(part, "function", "") == "/" for part in walk(exponent))
        return _strict_power if divides else np.power
    return OPERATIONS[call.function]


@lru_cache(maxsize=512)
def program(*roots: Node, flat: bool = False) -> Program:
    return Program(roots, flat)


def interpret(
    roots: tuple[Node, ...],
    inputs: Mapping[str, T],
    constant: Callable[[float], T],
    apply: Callable[[str, list[T]], T],
) -> list[T]:
    """The trees in another arithmetic."""
    known: dict[Node, T] = {}
    for node in _in_order(roots):
        if isinstance(node, Call):
            known[node] = apply(node.function, [known[part] for part in node.arguments])
        elif isinstance(node, Name):
            known[node] = inputs[node.name]
        elif isinstance(node, Number):
            known[node] = constant(node.value)
    return [known[root] for root in roots]


@lru_cache(maxsize=128)
def _in_order(roots: tuple[Node, ...]) -> list[Node]:
    return list(walk(*roots))
