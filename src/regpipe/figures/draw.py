"""Draws every figure of one response, and saves it."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from regpipe.figures.view import View
from regpipe.results import Conclusion
from regpipe.types import Measurements


@dataclass(frozen=True)
class Figure:
    """A saved figure. One that could not be drawn has no files, and its caption says why."""

    kind: str  # what it shows, which decides its place in the report
    fit: str  # empty if it belongs to no single fit
    caption: str
    files: tuple[str, ...]  # names within the dataset's folder, the SVG first
    svg: str


def draw(
    measurements: Measurements, conclusion: Conclusion, folder: Path, formats: Iterable[str] = ()
) -> list[Figure]:
    """Writes each figure into `folder`, as SVG and in the other `formats`."""
    # The report imports Figure, and must not pay for matplotlib.
    from regpipe.figures.export import export, house_style
    from regpipe.figures.plan import plan
    from regpipe.figures.subject import Subject

    folder.mkdir(parents=True, exist_ok=True)
    extensions = list(dict.fromkeys(["svg", *formats]))
    subject = Subject(measurements, View(conclusion.tables), conclusion.pictures)
    figures = []
    with house_style():
        for kind, fit, make in plan(subject):
            try:
                if (drawing := make()) is None:
                    continue
                sheet, caption = drawing
                finished = sheet.finish()
                contents = [export(finished, extension) for extension in extensions]
            except Exception as error:  # the numbers stand without it, and so do the other figures
                reason = f"The figure “{kind}” could not be drawn ({error!r})."
                figures.append(Figure(kind, fit, reason, (), ""))
                continue
            stem = "-".join([*map(_safe, filter(None, [conclusion.response, fit])), kind])
            files = tuple(f"{stem}.{extension}" for extension in extensions)
            for name, content in zip(files, contents, strict=True):
                (folder / name).write_bytes(content)
            figures.append(Figure(kind, fit, caption, files, contents[0].decode()))
    return figures


def _safe(name: str) -> str:
    """Part of a file name, which no other name shares even on a disk that ignores case."""
    if re.fullmatch(r"[a-z0-9_]{1,40}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "name"
    return f"{readable}.{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
