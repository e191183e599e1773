"""What the tree of a formula says about its parameters."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from regpipe.expressions.differentiate import differentiate, linear_parts
from regpipe.expressions.functions import FUNCTIONS
from regpipe.expressions.nodes import ZERO, Call, Name, Node, children, names, walk
from regpipe.models.formula import Formula
from regpipe.solvers.search.elementary import elementary

WAVES = ("sin", "cos", "tan", "sec", "csc", "cot")


@dataclass(frozen=True, eq=False)
class Structure:
    """formula = offset + sum(linear parameter * column), where the rest holds the others."""

    formula: Formula
    linear: tuple[str, ...]
    nonlinear: tuple[str, ...]
    offset: Node
    columns: tuple[Node, ...]

    def places(self, parameters: Collection[str]) -> list[int]:
        return [self.formula.parameters.index(name) for name in parameters]

    @cached_property
    def elementary(self) -> "Structure":
        """With a tree that is only like the formula's, but shows what each parameter does."""
        tree = elementary(self.formula.tree, frozenset(self.formula.parameters))
        same = tree == self.formula.tree
        return self if same else replace(self, formula=replace(self.formula, tree=tree))

    @cached_property
    def gradient(self) -> tuple[Node, ...]:
        return tuple(differentiate(self.formula.tree, name) for name in self.nonlinear)

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        return tuple(n for n in names(self.formula.tree) if n not in self.formula.parameters)

    @cached_property
    def contents(self) -> dict[Node, frozenset[str]]:
        """The names in each part of the tree."""
        found: dict[Node, frozenset[str]] = {}
        for node in walk(self.formula.tree):
            own = frozenset([node.name] if isinstance(node, Name) else [])
            found[node] = own.union(*(found[child] for child in children(node)))
        return found

    def varies(self, node: Node) -> bool:
        """Whether a part of the tree depends on a predictor."""
        return not self.contents[node].isdisjoint(self.predictors)

    @cached_property
    def sums(self) -> list[Node]:
        """Each sum in the tree, taken whole."""
        tree = self.formula.tree
        inner = (c for node in walk(tree) if not is_sum(node) for c in children(node))
        return [node for node in dict.fromkeys([*inner, tree]) if is_sum(node)]

    @cached_property
    def waves(self) -> list[Node]:
        """The arguments of the periodic functions."""
        calls = [node for node in self.contents if isinstance(node, Call)]
        return list(dict.fromkeys(call.arguments[0] for call in calls if call.function in WAVES))

    @cached_property
    def modulated(self) -> bool:
        """Whether a wave whose frequency is sought sits inside another."""
        inner = {part for wave in self.waves for part in walk(wave)}
        sought = (wave for wave in self.waves if self.contents[wave] & set(self.nonlinear))
        return any(Call(name, (wave,)) in inner for wave in sought for name in WAVES)

    @cached_property
    def denominators(self) -> tuple[Node, ...]:
        calls = [node for node in self.contents if isinstance(node, Call)]
        return tuple(call.arguments[1] for call in calls if call.function == "/")

    @cached_property
    def blocks(self) -> list[tuple[str, ...]]:
        """Sets of nonlinear parameters worth drawing afresh while the others stay put."""
        parts = [term for node in self.sums for _, term in terms(node)]
        parts += [node for node in self.contents if isinstance(node, Call) and is_function(node)]
        blocks = [tuple(n for n in self.nonlinear if n in self.contents[part]) for part in parts]
        blocks += [(name,) for name in self.nonlinear]
        return [block for block in dict.fromkeys(blocks) if 0 < len(block) < len(self.nonlinear)]


@lru_cache(maxsize=64)
def analyse(formula: Formula) -> Structure:
    """Take as many parameters as possible to be linear. In a*(x + b), a is the better choice."""
    alone = [name for name in formula.parameters if linear_parts(formula.tree, [name])]
    options = [_split(formula, [])]
    for first in alone:
        if not any(first in option.linear for option in options):
            options.append(_split(formula, [first, *alone]))
    return max(options, key=lambda option: (len(option.linear), option.offset == ZERO))


def _split(formula: Formula, order: list[str]) -> Structure:
    linear: list[str] = []
    parts: tuple[Node, tuple[Node, ...]] = formula.tree, ()
    for name in dict.fromkeys(order):
        if wider := linear_parts(formula.tree, [*linear, name]):
            linear, parts = [*linear, name], wider
    nonlinear = tuple(name for name in formula.parameters if name not in linear)
    return Structure(formula, tuple(linear), nonlinear, *parts)


def is_sum(node: Node) -> bool:
    return isinstance(node, Call) and node.function in ("+", "-")


def is_function(call: Call) -> bool:
    return call.function in FUNCTIONS


def terms(node: Node) -> list[tuple[float, Node]]:
    """The terms of a sum, each with its sign. Anything else is a sum of one term."""
    found, stack = [], [(1.0, node)]
    while stack:
        sign, part = stack.pop()
        if isinstance(part, Call) and part.function in ("+", "-", "neg"):
            stack.append((sign if part.function == "+" else -sign, part.arguments[-1]))
            stack.extend((sign, first) for first in part.arguments[:-1])
        else:
            found.append((sign, part))
    return found
