"""What `model: NAME` adds to the keys of a fit."""

import re
from collections.abc import Collection, Sequence

from regpipe.config.combinations import WORDS
from regpipe.config.schema import FitSpec
from regpipe.errors import InputError, suggest
from regpipe.expressions.nodes import Name, Node, names, substitute
from regpipe.expressions.parse import parse
from regpipe.models.named import NAMED_MODELS, NamedModel


def named_model(model: object, predictors: Collection[str]) -> NamedModel | None:
    """None for any other model. A predictor of the same name comes first."""
    name = model.strip() if isinstance(model, str) else ""
    return None if name in predictors else NAMED_MODELS.get(name)


def expanded(spec: FitSpec, predictors: Collection[str]) -> FitSpec:
    """With a named model's bounds and derived values, wherever the user gave none."""
    named = named_model(spec.model, predictors)
    if named is None:
        return spec
    taken = {*spec.bounds, *spec.fixed}
    bounds = {name: ends for name, ends in named.bounds.items() if name not in taken}
    defined = {*spec.derived, *spec.let}
    derived = {name: text for name, text in named.derived.items() if name not in defined}
    keys = {"bounds": bounds | spec.bounds, "derived": derived | spec.derived}
    return spec.model_copy(update=keys)


def named_tree(spec: FitSpec, predictors: Sequence[str], levels: Collection[str]) -> Node | None:
    """A named model's formula. Where a parameter has the predictor's name, `x` stays."""
    named = named_model(spec.model, predictors)
    if named is None:
        return None
    if len(predictors) > 1 or levels:
        raise InputError(
            f"`model: {spec.model}` needs exactly one predictor, which holds numbers. Give one "
            f"column under `x` and the others under `group_by`, or write out {named.formula}."
        )
    tree = parse(named.formula)
    _check_let(spec, {str(spec.model).strip(), *names(tree)})
    _check_start(spec, named)
    return tree if predictors[0] in names(tree) else substitute(tree, {"x": Name(predictors[0])})


def refuse_unknown_name(spec: FitSpec, predictors: Collection[str]) -> None:
    """Words with no predictor or named part among them are no formula."""
    model, known = str(spec.model).strip(), ["constant", "line", "linear", *NAMED_MODELS]
    if not isinstance(spec.model, str) or model in known or not WORDS.fullmatch(model):
        return
    if {model, *re.split("[ –-]", model)}.isdisjoint([*predictors, *spec.let]):
        hint = suggest(model, [*known, "poly(2)"])
        raise InputError(f"Unknown model '{model}'. {hint} `regpipe models` lists the named ones.")


def _check_let(spec: FitSpec, taken: Collection[str]) -> None:
    for name in spec.let:
        if name in taken:
            raise InputError(
                f"`let` defines '{name}', a name that `model: {spec.model}` uses. Choose another, "
                "or hold a parameter with `fixed`."
            )


def _check_start(spec: FitSpec, named: NamedModel) -> None:
    for name, (low, high) in named.bounds.items():
        value = spec.start.get(name)
        if value is None or name in spec.bounds:
            continue
        if (low is not None and value < low) or (high is not None and value > high):
            raise InputError(
                f"The `start` of '{name}', {value:g}, lies outside the bounds that {spec.model} "
                f"gives it. Change it, or lift those with `bounds: {{{name}: [null, null]}}`."
            )
