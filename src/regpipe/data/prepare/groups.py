"""Numbering the groups of rows and the levels of categorical predictors."""

import math
from collections.abc import Container, Sequence

import numpy as np
import pandas as pd

from regpipe.data.names import folded
from regpipe.data.table import Labels
from regpipe.errors import InputError
from regpipe.types import Flags, Indices

_COMPARED = 1_000  # labels


def group_labels(parts: Sequence[Labels], among: Flags) -> Labels:
    """The combinations of labels among some rows, in order of first appearance."""
    if len(parts) == 1 and among.all():
        return parts[0]
    codes, distinct = pd.factorize(parts[0].codes[among])
    names = [parts[0].names[code] for code in distinct.tolist()]
    for part in parts[1:]:
        width = len(part.names)
        codes, distinct = pd.factorize(codes * width + part.codes[among])
        pairs = (divmod(code, width) for code in distinct.tolist())
        names = [f"{names[first]}, {part.names[second]}" for first, second in pairs]
    if len(set(names)) < len(names):
        raise InputError(
            "group_by: Two groups would get the same label, because their labels hold commas. "
            "Take the commas out, or group by one column."
        )
    every = np.full(len(parts[0].codes), -1)
    every[among] = codes
    return Labels(every, names)


def lookalikes(name: str, labels: Labels) -> list[str]:
    """A sentence on the first two labels that may be one, typed in two ways."""
    seen: dict[str, str] = {}
    for label in labels.names[:_COMPARED]:
        plain = label if label.isdecimal() and label.isascii() else folded(label).rstrip(".")
        if (other := seen.setdefault(plain, label)) != label:
            return [f"Column '{name}' has both '{other}' and '{label}', which were kept apart."]
    return []


def without_empty(labels: Labels, among: Flags, keep: Container[str]) -> Labels:
    """The labels that some of the rows bear, and those to keep, in the order that they have."""
    counts = np.bincount(labels.codes[among], minlength=len(labels.names)).tolist()
    pairs = zip(labels.names, counts, strict=True)
    return Labels.tidied(labels.codes, [name if n or name in keep else "" for name, n in pairs])


def sorted_levels(labels: Labels, rows: Indices | slice) -> tuple[str, ...]:
    codes = np.flatnonzero(np.bincount(labels.codes[rows]))
    present = [labels.names[code] for code in codes.tolist()]
    numbers = [number_in(name) for name in present]
    if None in numbers:
        return tuple(sorted(present, key=lambda name: (name.casefold(), name)))
    return tuple(name for _, name in sorted(zip(numbers, present, strict=True)))


def recode(labels: Labels, known: Sequence[str]) -> Indices:
    """Each row's position among the known labels, or -1. 1.0 finds 1 if nothing else does."""
    position: dict[str | float | None, int] = {}
    for code, name in enumerate(known):
        position[name] = code
        position[number_in(name)] = -1 if number_in(name) in position else code
    position[None] = -1
    codes = [position.get(name, position.get(number_in(name), -1)) for name in labels.names]
    return np.array([*codes, -1])[labels.codes]


def number_in(label: str) -> float | None:
    try:
        value = float(label.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
