"""Draws every figure of one response, and saves it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """A saved figure. One that could not be drawn has no files, and its caption says why."""

    kind: str  # what it shows, which decides its place in the report
    fit: str  # empty if it belongs to no single fit
    caption: str
    files: tuple[str, ...]  # names within the dataset's folder, the SVG first
    svg: str
