"""A formula for each response, as one formula that switches between them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.errors import InputError
from regpipe.expressions.nodes import Call, Name, Node, Number, substitute
from regpipe.models.base import Model
from regpipe.models.build import Definition, check_names, model_of, read_formula
from regpipe.models.definitions import Let
from regpipe.models.expansion import expanded, refuse_unknown_name
from regpipe.types import Array, Indices

# The column that holds, for a point of the k-th response, a number from k to k + 1/2.
PART = "`part"
_SWITCH = 0.75


def responses_in(part: Array) -> Indices:
    """The response of each point, from its `PART`."""
    return np.floor(part + 1 - _SWITCH).astype(np.intp)


class JointModel:
    def __init__(self, spec: FitSpec, predictors: Sequence[str], columns: Sequence[str]) -> None:
        assert isinstance(spec.model, dict)
        self.formulas = spec.model
        self.written, self.trees = {}, {}
        others = {*self.formulas.values(), *spec.let.values()}
        fixed: dict[str, Node] = {name: Number(value) for name, value in spec.fixed.items()}
        for response, text in self.formulas.items():
            spec = expanded(spec.model_copy(update={"model": text}), predictors)
            try:
                if not any(text.strip() in re.split(r"\W", f) for f in others - {text}):
                    refuse_unknown_name(spec, predictors)  # since it is no other's parameter
                self.written[response], tree, own = read_formula(spec, predictors, columns)
            except InputError as error:
                raise InputError(f"The formula of '{response}': {error}") from None
            self.trees[response] = substitute(tree, fixed), own
        self.spec = spec.model_copy(update={"model": self.formulas})
        self.let = Let(spec, predictors)
        self.parameters = tuple(dict.fromkeys(n for _, own in self.trees.values() for n in own))
        check_names(spec, self.parameters)
        derived = self.let.derived(self.parameters)
        self.derived = {name: substitute(tree, fixed) for name, tree in derived.items()}

    def spec_of(self, response: str) -> FitSpec:
        return self.spec.model_copy(update={"model": self.formulas[response]})

    def definition(self, response: str) -> Definition:
        """The model is the response's own, and the parameters are those of all."""
        (tree, own), written = self.trees[response], self.written[response]
        whole = Definition(model_of(tree, self._free(own)), self.parameters, written, self.derived)
        return whole if isinstance(written, dict) else replace(whole, let=self.let.used_by(written))

    def stacked(self, units: dict[str, float]) -> Model:
        """Of these responses in turn, each counted in its unit."""
        *first, tree = (Call("/", (self.trees[name][0], Number(u))) for name, u in units.items())
        for k in reversed(range(len(first))):
            tree = Call("if", (Call("<", (Name(PART), Number(k + _SWITCH))), first[k], tree))
        return model_of(tree, self._free(self.parameters))

    def _free(self, parameters: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in parameters if name not in self.spec.fixed)
