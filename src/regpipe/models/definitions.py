"""The named parts under `let` and the values under `derived`, written out in full."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from regpipe.config.schema import FitSpec
from regpipe.errors import InputError, suggest
from regpipe.expressions.nodes import EULER, Call, Name, Node, fold, names, substitute
from regpipe.expressions.parse import CONSTANTS, parse

RESIDUAL_SD = "residual_sd"
# What stands for it in a tree. No parameter's name holds a backtick.
SCATTER = Name("`scatter")


class Let:
    """Reads the expressions of one fit."""

    def __init__(self, spec: FitSpec, predictors: Sequence[str]) -> None:
        self.spec, self.predictors = spec, predictors
        _check_names(spec, predictors)
        self.written = {name: self.read(text) for name, text in spec.let.items()}
        self.parts = _written_out("let", self.written)

    def read(self, text: str) -> Node:
        """With one predictor, `x` also names it."""
        tree = parse(text, euler="e" not in (*self.predictors, *self.spec.let))
        alias = len(self.predictors) == 1 and "x" not in self.spec.let
        return substitute(tree, {"x": Name(self.predictors[0])}) if alias else tree

    def expand(self, tree: Node) -> Node:
        tree = substitute(tree, self.parts)
        return _with_own_e(tree) if "e" in names(tree) else tree

    def used_by(self, tree: Node) -> dict[str, Node]:
        """The parts that a tree needs, as they were written."""
        wanted = set(names(tree))
        for name in reversed(self.parts):
            wanted.update(names(self.written[name]) if name in wanted else ())
        return {name: part for name, part in self.written.items() if name in wanted}

    def derived(self, parameters: Sequence[str]) -> dict[str, Node]:
        """In terms of the parameters and `SCATTER`."""
        spec, trees = self.spec, {}
        known = [*parameters, *spec.derived]
        for name, text in spec.derived.items():
            if name in parameters:
                raise InputError(f"`derived` reuses the parameter name '{name}'. Choose another.")
            tree = substitute(parse(text, euler="e" not in spec.let), self.parts)
            if name == RESIDUAL_SD or RESIDUAL_SD not in known:
                tree = substitute(tree, {RESIDUAL_SD: SCATTER})
            trees[name] = _with_own_e(tree) if "e" in known else tree
            for used in names(trees[name]):
                if used not in (*known, SCATTER.name):
                    raise InputError(self._unknown(name, used, known))
        found = _written_out("derived", trees)
        return {name: found[name] for name in trees}

    def _unknown(self, name: str, used: str, known: Sequence[str]) -> str:
        if used in self.predictors:
            return (
                f"`derived` value '{name}' depends on the predictor '{used}', so it is no single "
                "number. Write a number in its place, or use `predict`."
            )
        hint = suggest(used, [*known, *self.spec.let, RESIDUAL_SD])
        return f"`derived` names '{used}', which is not a parameter of the model. {hint}"


def _check_names(spec: FitSpec, predictors: Sequence[str]) -> None:
    for name in spec.let:
        if name in (*predictors, *CONSTANTS):
            what = "predictor" if name in predictors else "constant"
            raise InputError(f"`let` reuses the name of the {what} '{name}'. Choose another.")
        for key in ("start", "bounds", "fixed", "shared", "prior"):
            if name in getattr(spec, key):
                raise InputError(
                    f"'{name}' is defined under `let`, so it is no parameter for `{key}`. "
                    "Remove it from one of them."
                )
        if spec.derived.get(name, name).strip() != name:
            raise InputError(
                f"'{name}' is defined under both `let` and `derived`. Rename one, or report the "
                f"part with `derived: {{{name}: {name}}}`."
            )


def _written_out(key: str, trees: Mapping[str, Node]) -> dict[str, Node]:
    """Each tree with the others put in for their names. It comes after those that it uses."""
    uses = {name: [used for used in names(tree) if used in trees] for name, tree in trees.items()}
    found: dict[str, Node] = {}
    try:
        for name in TopologicalSorter(uses).static_order():
            found[name] = substitute(trees[name], found)
    except CycleError as error:
        circle = error.args[1][::-1]
        raise InputError(
            f"`{key}` defines '{circle[0]}' by itself: {' uses '.join(circle)}. "
            "Write one of them without the other."
        ) from None
    return found


def _with_own_e(tree: Node) -> Node:
    """Beside a parameter e, as in an orbit's (1 - e^2)/(1 + e*cos(x)), e^2 is its square."""

    def rebuild(part: Node, arguments: list[Node]) -> Node:
        if isinstance(part, Call):
            return Call(part.function, tuple(arguments))
        return Name("e") if part == EULER else part

    return fold(tree, rebuild)
