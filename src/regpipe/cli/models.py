"""The named models as `regpipe models` prints them, and as the manual's tables."""

from collections.abc import Iterator
from itertools import groupby

from regpipe.errors import InputError, suggest
from regpipe.models.named import NAMED_MODELS, NamedModel


def described(name: str | None) -> str:
    """One model in full, or else all of them."""
    if name is None:
        parts = [f"{field}\n\n" + "\n".join(map(_entry, names)) for field, names in _by_field()]
        return "\n\n".join(
            [*parts, "Fit one with `model: NAME`. In a formula, x is the predictor."]
        )
    if name not in NAMED_MODELS:
        raise InputError(f"Unknown model '{name}'. {suggest(name, NAMED_MODELS)}")
    return _entry(name)


def markdown() -> str:
    head = "| Name | Formula and meaning | Bounds | Derived values |\n| --- | --- | --- | --- |"
    tables = ("\n".join([f"## {field}\n", head, *map(_row, names)]) for field, names in _by_field())
    return "\n\n".join(tables)


def _by_field() -> Iterator[tuple[str, Iterator[str]]]:
    return groupby(NAMED_MODELS, lambda name: NAMED_MODELS[name].field.capitalize())


def _entry(name: str) -> str:
    model = NAMED_MODELS[name]
    lines = [f"  {name}: {model.meaning}", f"y = {model.formula}", ", ".join(_bounds(model))]
    return "\n      ".join(filter(None, [*lines, *_derived(model)]))


def _row(name: str) -> str:
    model = NAMED_MODELS[name]
    bounds, derived = ("<br>".join(map("`{}`".format, f(model))) for f in (_bounds, _derived))
    return f"| `{name}` | `{model.formula}`<br>{model.meaning} | {bounds} | {derived} |"


def _bounds(model: NamedModel) -> Iterator[str]:
    for name, (low, high) in model.bounds.items():
        ends = [(">=", low), ("<=", high)]
        yield from (f"{name} {sign} {end:g}" for sign, end in ends if end is not None)


def _derived(model: NamedModel) -> Iterator[str]:
    return (f"{name} = {text}" for name, text in model.derived.items())
