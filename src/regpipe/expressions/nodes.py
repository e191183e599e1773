"""The tree of an expression, and ways through it that need no recursion.

A sum of a thousand terms is a tree a thousand deep, so nothing may recurse on a tree.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
LOGIC = ("and", "or", "not")
# The product in a derivative, where zero times infinity is zero. It is written as `*`.
CHAIN = "chain"


@dataclass(frozen=True)
class Number:
    value: float


ZERO, ONE, EULER = Number(0.0), Number(1.0), Number(math.e)


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True, eq=False, repr=False)
class Call:
    """An operator or function. Equal calls are one object, so comparing never descends a tree."""

    function: str
    arguments: tuple["Node", ...]

    def __new__(cls, function: str, arguments: tuple["Node", ...]) -> "Call":
        return _CALLS.setdefault((function, arguments), super().__new__(cls))

    def __reduce__(self) -> tuple[type, tuple[str, tuple["Node", ...]]]:
        return Call, (self.function, self.arguments)

    def __repr__(self) -> str:
        return fold(
            self,
            lambda node, parts: (
                f"{node.function}({', '.join(parts)})" if isinstance(node, Call) else repr(node)
            ),
        )


Node = Number | Name | Text | Call
_CALLS: WeakValueDictionary[tuple[str, tuple[Node, ...]], Call] = WeakValueDictionary()


def children(node: Node) -> tuple[Node, ...]:
    return node.arguments if isinstance(node, Call) else ()


def walk(*roots: Node) -> Iterator[Node]:
    """Each distinct node once, from left to right and after its arguments."""
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((child, False) for child in reversed(children(node)))


def fold(root: Node, combine: Callable[[Node, list[T]], T]) -> T:
    """Work out `combine(node, the results for its arguments)` from the leaves to the root."""
    results: dict[Node, T] = {}
    for node in walk(root):
        results[node] = combine(node, [results[child] for child in children(node)])
    return results[root]


def names(node: Node) -> tuple[str, ...]:
    """The names, in order of first appearance."""
    return tuple(part.name for part in walk(node) if isinstance(part, Name))


def substitute(node: Node, replacements: Mapping[str, Node]) -> Node:
    def rebuild(part: Node, arguments: list[Node]) -> Node:
        if isinstance(part, Call):
            return Call(part.function, tuple(arguments))
        return replacements.get(part.name, part) if isinstance(part, Name) else part

    return fold(node, rebuild)
