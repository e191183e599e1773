"""A finished figure. The report takes it from here, and so does not pay for matplotlib."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One that could not be drawn has no files, and its caption says why."""

    kind: str  # what it shows, which decides its place in the report
    fit: str  # empty if it belongs to no single fit
    caption: str
    files: Mapping[str, bytes]  # by name within the dataset's folder, the SVG first

    @property
    def svg(self) -> str:
        return next(iter(self.files.values()), b"").decode()
