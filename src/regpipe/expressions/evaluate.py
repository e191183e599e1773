"""Trees to numbers, by way of a flat program of numpy calls."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from regpipe.errors import InputError, suggest
from regpipe.expressions.functions import FUNCTIONS, Operation
from regpipe.expressions.nodes import CHAIN, COMPARISONS, LOGIC, Call, Name, Node, walk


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


_ORDERS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_OPERATIONS: dict[str, Operation] = {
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
    """Several trees, with each distinct part worked out once and let go after its last use."""

    def __init__(self, roots: Sequence[Node]) -> None:
        nodes = list(walk(*roots))
        slot = {node: index for index, node in enumerate(nodes)}
        calls = [node for node in nodes if isinstance(node, Call)]
        last_user = {argument: call for call in calls for argument in call.arguments}
        self._constants = [getattr(node, "value", None) for node in nodes]
        self._inputs = [(slot[node], node.name) for node in nodes if isinstance(node, Name)]
        self._roots = [slot[root] for root in roots]
        kept = set(roots)
        branches = any(call.function == "if" for call in calls)
        operations = _OPERATIONS | {CHAIN: _masked_chain} if branches else _OPERATIONS
        self._steps = [
            (
                slot[call],
                operations[call.function],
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
        with np.errstate(all="ignore"):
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


@lru_cache(maxsize=512)
def _compiled(*roots: Node) -> Program:
    return Program(roots)


def evaluate(node: Node, values: Mapping[str, Any]) -> Any:
    """The value of a tree, broadcast over its names. Out of range it is silently inf or NaN."""
    try:
        return _compiled(node).run(values)[0]
    except KeyError as missing:
        name = missing.args[0]
        raise InputError(f"'{name}' is not known here. {suggest(name, values)}".strip()) from None
