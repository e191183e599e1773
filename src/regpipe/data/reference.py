"""Finding the group that `reference` names."""

from collections.abc import Sequence
from dataclasses import replace

from regpipe.data.prepare.groups import number_in
from regpipe.errors import InputError, listing, suggest
from regpipe.types import Measurements


def with_reference(measured: Measurements, typed: Sequence[str]) -> Measurements:
    """`typed` is a label, or its part in each `group_by` column."""
    if not typed:
        return measured
    if len(measured.groups) < 2:
        raise InputError(
            "reference: The data have no second group to compare with it. "
            "Check `group_by` and `where`, or remove `reference`."
        )
    return replace(measured, reference=_label(", ".join(map(str.strip, typed)), measured.groups))


def _label(wanted: str, labels: Sequence[str]) -> str:
    """1.0 finds 1 if nothing else does, and the spaces round a comma do not matter."""
    if wanted in labels:
        return wanted
    for separator in (", ", ","):  # a comma with no space may be a decimal mark
        parts = _parts(wanted, separator)
        alike = [label for label in labels if _parts(label, ", ") == parts]
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise InputError(f"reference: '{wanted}' could be {listing(alike)}. Type it exactly.")
    raise InputError(f"reference: No group is called '{wanted}'. {suggest(wanted, labels)}")


def _parts(label: str, separator: str) -> list[str | float]:
    parts = map(str.strip, label.split(separator))
    return [part if (number := number_in(part)) is None else number for part in parts]
