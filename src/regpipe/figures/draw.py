"""Draws the figures of one response. That is slow, so the extras go where they say something."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from regpipe.figures import groups, parameters, rivals, solvers
from regpipe.figures.data import data
from regpipe.figures.export import export, house_style
from regpipe.figures.fit import fit, squares
from regpipe.figures.growth import growth
from regpipe.figures.subject import Drawing, Subject
from regpipe.figures.view import STEPWISE, Figure, View
from regpipe.results import Conclusion
from regpipe.types import Measurements

Planned = tuple[str, str, Callable[[], Drawing]]  # kind, fit, and how to draw it
_FEW_FITS = 4


def draw(
    measurements: Measurements, conclusion: Conclusion, formats: Iterable[str] = ()
) -> tuple[Figure, ...]:
    """Each figure as SVG, and in the other `formats`."""
    extensions = dict.fromkeys(["svg", *formats])
    subject = Subject(measurements, View(conclusion.tables), conclusion.pictures)
    figures = []
    with house_style():
        for kind, name, make in _plan(subject):
            stem = "-".join([*map(_safe, filter(None, [conclusion.response, name])), kind])
            try:
                if (drawing := make()) is None:
                    continue
                sheet, caption = drawing
                box = sheet.finish()
                files = {f"{stem}.{one}": export(sheet.figure, box, one) for one in extensions}
            except Exception as error:  # the numbers stand without it, and so do the other figures
                caption, files = f"The figure “{kind}” could not be drawn ({error!r}).", {}
            figures.append(Figure(kind, name, caption, files))
    return tuple(figures)


def _plan(subject: Subject) -> Iterator[Planned]:
    yield "data", "", partial(data, subject)
    yield "scatter", "", partial(growth, subject)
    yield "errors", "", partial(rivals.errors, subject)
    if subject.measurements.grouped:
        for name in subject.drawn:
            yield from _of_groups(subject, name)
        return
    yield "curves", "", partial(rivals.curves, subject)
    yield "refits", "", partial(rivals.refits, subject)
    yield "quantiles", "", partial(rivals.fan, subject)
    for names in subject.view.solver_comparisons:
        yield "solvers", names[0], partial(solvers.convergence, subject, names)
    for name, picture in subject.drawn.items():
        yield "fit", name, partial(fit, subject, name, picture)
        yield from _of_method(subject, name)
        if name == subject.view.leading:
            yield "r2", name, partial(squares, subject, name)
            yield "contour", name, partial(parameters.contour, picture)
            if len(picture.parameters) > 2 or picture.region is None:
                yield "correlation", name, partial(parameters.correlation, picture)


def _of_groups(subject: Subject, name: str) -> Iterator[Planned]:
    shared = (subject.view.table("coefficients", name)["kind"] == "shared").any()
    leading = name == subject.view.leading
    full = leading or shared or len(subject.drawn) <= _FEW_FITS
    if full:
        yield "groups", name, partial(groups.across_groups, subject, name)
    yield "worst", name, partial(groups.worst, subject, name, 6 if full else 2)
    if leading:
        yield "fit", name, partial(fit, subject, name, subject.drawn[name])
        yield from _of_method(subject, name)


def _of_method(subject: Subject, name: str) -> Iterator[Planned]:
    picture = subject.drawn[name]
    if subject.view.fits[name].solver in STEPWISE:
        yield "steps", name, partial(solvers.trace, picture)
    yield "alternatives", name, partial(rivals.alternatives, subject, picture)
    yield "posterior", name, partial(parameters.posterior, picture)
    yield "kernel", name, partial(parameters.lags, picture)
    yield "directions", name, partial(parameters.directions, subject, picture)


def _safe(name: str) -> str:
    """Part of a file name, which no other name shares even on a disk that ignores case."""
    if re.fullmatch(r"[a-z0-9_]{1,40}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "name"
    return f"{readable}.{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
