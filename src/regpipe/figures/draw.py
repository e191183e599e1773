"""Draws the figures of one response. The extras go only where they say something."""

import hashlib
import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial

import numpy as np

from regpipe.figures import groups, parameters, rivals, solvers
from regpipe.figures.data import data
from regpipe.figures.fit import fit, squares
from regpipe.figures.growth import growth
from regpipe.figures.overlay import THUMBNAIL_ZOOM, can_overlay, overlay, thumbnail
from regpipe.figures.shapes import Page
from regpipe.figures.subject import Drawing, Subject
from regpipe.figures.svg import svg
from regpipe.figures.view import STEPWISE, Figure, View
from regpipe.results import Conclusion
from regpipe.types import Measurements

Planned = tuple[str, str, Callable[[], Drawing]]  # kind, fit, and how to draw it
_FEW_FITS = 4


def draw(
    measurements: Measurements,
    conclusion: Conclusion,
    formats: Iterable[str] = (),
    named: Container[str] | None = None,
) -> tuple[Figure, ...]:
    """Each figure as SVG, and in the other `formats`. The user `named` some fits, or else all."""
    extensions = dict.fromkeys(["svg", *formats])
    subject = Subject(
        measurements, View(conclusion.tables), conclusion.pictures, conclusion.sketches
    )
    figures = []
    with np.errstate(all="ignore"):
        for kind, name, make in _plan(subject, _worth_drawing(subject, named)):
            parts = map(_safe, filter(None, [conclusion.response, name]))
            stem = "-".join([_readable(conclusion.dataset), *parts, kind])
            try:
                if (drawing := make()) is None:
                    continue
                sheet, caption = drawing
                page = sheet.finish()
                if kind == "thumbnail":
                    files = {f"{stem}.svg": svg(page, THUMBNAIL_ZOOM)}
                else:
                    files = {f"{stem}.{one}": _file(page, one) for one in extensions}
            except Exception as error:  # the numbers stand without it, and so do the other figures
                caption, files = f"The figure “{kind}” could not be drawn ({error!r}).", {}
            figures.append(Figure(kind, name, caption, files))
    return tuple(figures)


def _file(page: Page, extension: str) -> bytes:
    if extension == "svg":
        return svg(page)
    from regpipe.figures.mpl import export

    return export(page, extension)


def _worth_drawing(subject: Subject, named: Container[str] | None) -> list[str]:
    """The fits that get figures of their own. Those that nobody asked for must earn them."""
    view = subject.view

    def contends(name: str) -> bool:
        rung = re.fullmatch(r"poly\d+", name)
        return not view.grouped and not rung and view.fits[name].verdict == "adequate"

    return [
        name
        for name in subject.drawn
        if named is None
        or name in named
        or name in (view.leading, *view.accepted)
        or contends(name)
    ]


def _plan(subject: Subject, fits: list[str]) -> Iterator[Planned]:
    leading = subject.view.leading if subject.view.leading in fits else None
    if leading:
        yield "thumbnail", leading, partial(thumbnail, subject, leading)
    if not (leading and can_overlay(subject, leading)):
        yield "data", "", partial(data, subject)
    yield "scatter", "", partial(growth, subject)
    yield "errors", "", partial(rivals.errors, subject)
    if subject.measurements.grouped:
        for name in fits:
            yield from _of_groups(subject, name, len(fits))
        return
    yield "curves", "", partial(rivals.curves, subject)
    yield "refits", "", partial(rivals.refits, subject)
    yield "quantiles", "", partial(rivals.fan, subject)
    for names in subject.view.solver_comparisons:
        yield "solvers", names[0], partial(solvers.convergence, subject, names)
    for name in fits:
        picture = subject.drawn[name]
        yield "fit", name, partial(fit, subject, name, picture)
        yield from _of_method(subject, name)
        if name == leading:
            yield "r2", name, partial(squares, subject, name)
            yield "contour", name, partial(parameters.contour, picture)
            if len(picture.parameters) > 2 or picture.region is None:
                yield "correlation", name, partial(parameters.correlation, picture)


def _of_groups(subject: Subject, name: str, fits: int) -> Iterator[Planned]:
    leading = name == subject.view.leading
    full = leading or fits <= _FEW_FITS or _shares_parameters(subject, name)
    if full:
        yield "groups", name, partial(groups.across_groups, subject, name)
    if can_overlay(subject, name):
        yield "overlay", name, partial(overlay, subject, name)
    else:
        yield "worst", name, partial(groups.worst, subject, name, 6 if full else 2)
        if leading:
            yield "fit", name, partial(fit, subject, name, subject.drawn[name])
    if leading:
        yield from _of_method(subject, name)


def _shares_parameters(subject: Subject, name: str) -> bool:
    table = subject.view.table("coefficients")
    return bool(((table["fit"] == name) & (table["kind"] == "shared")).any())


def _of_method(subject: Subject, name: str) -> Iterator[Planned]:
    picture = subject.drawn[name]
    if subject.view.fits[name].solver in STEPWISE:
        yield "steps", name, partial(solvers.trace, picture)
    yield "alternatives", name, partial(rivals.alternatives, subject, picture)
    yield "posterior", name, partial(parameters.posterior, picture)
    yield "kernel", name, partial(parameters.lags, subject, name, picture)
    yield "directions", name, partial(parameters.directions, subject, picture)


def _safe(name: str) -> str:
    """Part of a file name, which no other name shares even on a disk that ignores case."""
    if re.fullmatch(r"[a-z0-9_]{1,40}", name):
        return name
    return f"{_readable(name)}.{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def _readable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "name"
