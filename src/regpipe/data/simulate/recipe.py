"""A `generate` block: its columns, its expressions, and what can be wrong with it."""

from collections.abc import Iterator

import numpy as np

from regpipe.config.schema import DatasetSpec, GenerateSpec
from regpipe.data.prepare.query import KeyProblem
from regpipe.errors import InputError, suggest
from regpipe.expressions.nodes import Name, Node, names, substitute
from regpipe.expressions.parse import parse

SOURCE = "The generated table"


def generated_columns(recipe: GenerateSpec) -> tuple[str, ...]:
    return (*recipe.ranges, "y")


def expression(recipe: GenerateSpec, text: str) -> Node:
    """A lone predictor may be called x, whatever its name."""
    node = parse(text)
    return substitute(node, {"x": Name(*recipe.ranges)}) if len(recipe.ranges) == 1 else node


def recipe_problems(spec: DatasetSpec, recipe: GenerateSpec) -> list[KeyProblem]:
    problems = [
        KeyProblem(key, "Generated predictors are continuous, so they hold no levels or groups.")
        for key, given in (("categorical", spec.categorical), ("group_by", spec.group_by))
        if given
    ]
    if set(spec.predictors) != set(recipe.ranges):
        message = "Generated data use every predictor under `ranges`. Leave `x` out."
        problems.append(KeyProblem("x", message))
    return problems + [KeyProblem("generate", message) for message in _faults(recipe)]


def _faults(recipe: GenerateSpec) -> Iterator[str]:
    for name, (low, high) in recipe.ranges.items():
        if name == "y":
            yield "`y` is the response. Give the predictor another name."
        if not 0 < high - low < np.inf:
            yield f"The range of '{name}' must be [low, high]."
    for key, text, known in (
        ("truth", recipe.truth, tuple(recipe.ranges)),
        ("noise", recipe.noise, generated_columns(recipe)),
    ):
        try:
            unknown = [name for name in names(expression(recipe, text)) if name not in known]
        except InputError as error:
            yield f"{key}: {error}"
            continue
        for name in unknown:
            yield f"The {key} uses '{name}', which has no range. {suggest(name, known)}"
