"""Finding the column that a config means, whatever its letter case, spaces and unit."""

import re
import unicodedata
from collections.abc import Sequence

from regpipe.errors import InputError, listing, suggest

_WITH_UNIT = re.compile(r"(.*?\S)(?:\s*\([^()]*\)|\s*\[[^\[\]]*\]|\s+/\s+\S+)", re.DOTALL)
_REPLICATE = re.compile(r"(.*\S)~\d+")


def numbered(width: int) -> tuple[str, ...]:
    """The names of the columns of a file with no header."""
    return tuple(str(number) for number in range(1, width + 1))


def without_unit(heading: str) -> str:
    """'Time' for 'Time (s)', 'Time [s]' and 'Time / s'."""
    match = _WITH_UNIT.fullmatch(heading)
    return match[1] if match else heading


def matches(name: str, columns: Sequence[str]) -> list[int]:
    """The columns that answer to a name, by the strictest comparison that finds any."""
    if name in columns:
        return [index for index, column in enumerate(columns) if column == name]
    for form in (str.strip, folded):
        for part in (str, without_unit):
            found = [i for i, column in enumerate(columns) if form(part(column)) == form(name)]
            if found:
                return found
    return []


def replicate_name(heading: str, number: int) -> str:
    """For one of the columns that share a heading."""
    return f"{heading}~{number}"


def shared_heading(name: str) -> str:
    return match[1] if (match := _REPLICATE.fullmatch(name)) else name


def replicates(name: str, columns: Sequence[str]) -> list[str]:
    """The columns that share the heading of this name."""
    headings = [shared_heading(c) if _REPLICATE.fullmatch(c) else "" for c in columns]
    return [columns[index] for index in matches(name, headings)] if name.strip() else []


def find(name: str, columns: Sequence[str], source: str) -> int:
    """The position of the one column that answers to a name."""
    found = matches(name, columns)
    if len(found) == 1:
        return found[0]
    owner = source or "The table"
    if found:
        rivals = listing(f"'{columns[index]}' (column {index + 1})" for index in found)
        raise InputError(
            f"{owner} has more than one column for '{name}': {rivals}. "
            "Give each its own heading, and name it in full."
        )
    if source and tuple(columns) == numbered(len(columns)):
        raise InputError(
            f"{owner} has no column '{name}'. It has no header, so name a column by its number, "
            f"from 1 to {len(columns)}."
        )
    hint = suggest(name, filter(None, columns))
    if source and not name.isascii() and not "".join(columns).isascii():
        hint += " If the headings look garbled, give the file's `encoding`."
    raise InputError(f"{owner} has no column '{name}'. {hint}")


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
