"""What is wrong with a config, and pydantic's complaints put into plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError

from regpipe.config import schema
from regpipe.errors import suggest

Keys = tuple[str, ...]
AnySpec = TypeVar("AnySpec", bound=schema.Spec)


@dataclass(frozen=True)
class Mistake:
    """One problem with a config."""

    keys: Keys  # where in the config it lies
    message: str
    wants: Keys = ()  # keys whose own faults would explain this one

    def under(self, *keys: str) -> "Mistake":
        return Mistake((*keys, *self.keys), self.message, self.wants)

    def __str__(self) -> str:
        return f"{'.'.join(self.keys)}: {self.message}" if self.keys else self.message


# The specs within a spec. Those in a mapping by name are one key further down.
_INNER: dict[str, tuple[type[schema.Spec], int]] = {
    "datasets": (schema.DatasetSpec, 2),
    "fits": (schema.FitSpec, 2),
    "prior": (schema.PriorSpec, 2),
    "generate": (schema.GenerateSpec, 1),
    "correlation": (schema.CorrelationSpec, 1),
    "y": (schema.WideSpec, 1),
    "invert": (schema.UnknownsSpec, 1),
}
_HOMES: dict[str, type[schema.Spec]] = {
    "at the top level": schema.Study,
    "directly under a dataset's name": schema.DatasetSpec,
    "under a fit's name, within `fits`": schema.FitSpec,
    "under `generate`": schema.GenerateSpec,
}
_ERRORS = (
    "a number, a percentage, a column's name, an expression, `{common: ...}` with one of those, "
    "or a list of such parts"
)
_SHAPES = {
    "model": "a model's name, a formula, a list of terms, or a formula for each response",
    "y_error": f"{_ERRORS}. With several responses, that may be given for each by name",
    "x_error": f"{_ERRORS}. With several predictors, give that for each by name",
    "predict": "a list of numbers or of dates such as 2026-03-31, or the name of a file",
}
_PAIR = "two numbers, as in [0, 10]"
_EXPECTED = {
    "string": "text",
    "float": "a number",
    "finite": "a finite number",
    "int": "a whole number",
    "bool": "true or false",
    "dict": "`name: value` pairs",
    "model": "`key: value` pairs",
    "tuple": _PAIR,
    "too": _PAIR,
    "missing": _PAIR,
}
_COMPARISONS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}


def validate(kind: type[AnySpec], keys: Any) -> tuple[AnySpec | None, list[Mistake]]:
    """The spec less every key at fault, so that the rest can be checked too, and the faults."""
    problems: list[Mistake] = []
    while True:
        try:
            return kind.model_validate(keys), problems
        except ValidationError as error:
            found = list(dict.fromkeys(_worded(kind, keys, each) for each in error.errors()))
        problems += [problem for problem in found if not follows_from(problem, problems + found)]
        if not all(problem.keys for problem in found):
            return None, problems
        for problem in found:
            keys = _without(keys, problem.keys)


def follows_from(problem: Mistake, others: Sequence[Mistake]) -> bool:
    """Whether a key that the problem wants is misspelt or at fault, which says it already."""
    return any(
        other.keys[:depth] == problem.keys[:depth]
        and (key == wanted or other.message.endswith(f"Did you mean '{wanted}'?"))
        for wanted in problem.wants
        for other in others
        if other is not problem
        for depth, key in enumerate(other.keys)
        if key == wanted or depth == len(other.keys) - 1
    )


def _without(keys: Any, path: Keys) -> Any:
    if not isinstance(keys, Mapping):
        return keys
    return {
        key: _without(value, path[1:]) if str(key) == path[0] else value
        for key, value in keys.items()
        if (str(key),) != path
    }


def _worded(kind: type[schema.Spec], keys: Any, error: Mapping[str, Any]) -> Mistake:
    path, value = _locate(keys, error["loc"])
    owner, rest = _owner(kind, path)
    if rest and rest[0] in _SHAPES and rest[0] in owner.model_fields:
        return Mistake(path, f"This must be {_SHAPES[rest[0]]}.")
    if error["type"] == "extra_forbidden":
        return Mistake(path, _unknown(path[-1], owner))
    if error["type"] == "missing" and isinstance(value, Mapping):
        key = error["loc"][-1]
        about = owner.model_fields[key].description or ""
        return Mistake(path, f"`{key}` is missing: {about[:1].lower()}{about[1:]}", (key,))
    return Mistake(path, _wrong_value(error))


def _locate(keys: Any, location: tuple[str | int, ...]) -> tuple[Keys, Any]:
    """The deepest key of the config on pydantic's path, which also names indices and types."""
    path = []
    for step in location:
        names = {str(key): key for key in keys} if isinstance(keys, Mapping) else {}
        if step == "pairs" and step not in names:  # the form of a key that has two
            continue
        if str(step) not in names:
            break
        path.append(str(step))
        keys = keys[names[str(step)]]
    return tuple(path), keys


def _owner(kind: type[schema.Spec], path: Keys) -> tuple[type[schema.Spec], Keys]:
    """The innermost spec on a path, and the path within it."""
    if path and path[0] in kind.model_fields and path[0] in _INNER:
        inner, depth = _INNER[path[0]]
        if len(path) >= depth:
            return _owner(inner, path[depth:])
    return kind, path


def _unknown(key: str, owner: type[schema.Spec]) -> str:
    for place, home in _HOMES.items():
        if key in home.model_fields and owner not in (schema.WideSpec, schema.UnknownsSpec):
            return f"The key '{key}' belongs {place}."
    return f"Unknown key '{key}'. {suggest(key, owner.model_fields)}"


def _wrong_value(error: Mapping[str, Any]) -> str:
    given, context = error["input"], error.get("ctx", {})
    if error["type"] == "literal_error":
        choices = context["expected"].split("'")[1::2]
        return f"This cannot be {_shown(given)}. {suggest(str(given), choices)}"
    for name, words in _COMPARISONS.items():
        if name in context:
            return f"This must be {words} {context[name]:,.10g}, not {given}."
    expected = _EXPECTED.get(error["type"].split("_")[0])
    if expected is None:
        return f"{error['msg']}."
    return f"This must be {expected}, not {_shown(given)}."


def _shown(value: Any) -> str:
    if value is None:
        return "nothing"
    if isinstance(value, list | tuple):
        return f"a list of {len(value)}"
    return "`key: value` pairs" if isinstance(value, Mapping) else f"'{str(value)[:60]}'"
