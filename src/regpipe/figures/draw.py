"""Draws every figure of one response."""

import hashlib
import re
from collections.abc import Iterable

from regpipe.figures.export import export, house_style
from regpipe.figures.figure import Figure
from regpipe.figures.plan import plan
from regpipe.figures.subject import Subject
from regpipe.figures.view import View
from regpipe.results import Conclusion
from regpipe.types import Measurements


def draw(
    measurements: Measurements, conclusion: Conclusion, formats: Iterable[str] = ()
) -> tuple[Figure, ...]:
    """Each figure as SVG, and in the other `formats`."""
    extensions = dict.fromkeys(["svg", *formats])
    subject = Subject(measurements, View(conclusion.tables), conclusion.pictures)
    figures = []
    with house_style():
        for kind, fit, make in plan(subject):
            stem = "-".join([*map(_safe, filter(None, [conclusion.response, fit])), kind])
            try:
                if (drawing := make()) is None:
                    continue
                sheet, caption = drawing
                finished = sheet.finish()
                files = {f"{stem}.{one}": export(finished, one) for one in extensions}
            except Exception as error:  # the numbers stand without it, and so do the other figures
                caption, files = f"The figure “{kind}” could not be drawn ({error!r}).", {}
            figures.append(Figure(kind, fit, caption, files))
    return tuple(figures)


def _safe(name: str) -> str:
    """Part of a file name, which no other name shares even on a disk that ignores case."""
    if re.fullmatch(r"[a-z0-9_]{1,40}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "name"
    return f"{readable}.{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
