"""Which figures a response gets. Drawing is slow, so the extras go where they say something."""

from collections.abc import Callable, Iterator
from functools import partial

from regpipe.figures import groups, parameters, rivals, solvers
from regpipe.figures.complexity import errors
from regpipe.figures.data import data
from regpipe.figures.fit import fit, squares
from regpipe.figures.subject import Drawing, Subject
from regpipe.figures.view import STEPWISE

Planned = tuple[str, str, Callable[[], Drawing]]  # kind, fit, and how to draw it

_FEW_FITS = 4


def plan(subject: Subject) -> Iterator[Planned]:
    yield "data", "", partial(data, subject)
    yield "errors", "", partial(errors, subject)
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
        yield "fit", name, partial(fit, subject, picture)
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
        yield "fit", name, partial(fit, subject, subject.drawn[name])
        yield from _of_method(subject, name)


def _of_method(subject: Subject, name: str) -> Iterator[Planned]:
    picture = subject.drawn[name]
    if subject.view.fits[name].solver in STEPWISE:
        yield "steps", name, partial(solvers.trace, picture)
    yield "posterior", name, partial(parameters.posterior, picture)
    yield "kernel", name, partial(parameters.lags, picture)
    yield "directions", name, partial(parameters.directions, subject, picture)
