"""A fit as a notebook shows it: its equation, table, findings and figure."""

import hashlib
from collections.abc import Mapping

import pandas as pd

from regpipe.figures.export import export, house_style
from regpipe.figures.fit import fit as draw_fit
from regpipe.figures.subject import Subject
from regpipe.figures.view import View
from regpipe.report import attention
from regpipe.report import tables as shown
from regpipe.report.equation import equation as typeset
from regpipe.report.equation import symbols_of
from regpipe.report.prose import fitted_by
from regpipe.report.templating import asset, environment
from regpipe.results import Picture
from regpipe.types import Measurements


def fit_html(
    measurements: Measurements,
    tables: Mapping[str, pd.DataFrame],
    equation: str,
    picture: Picture | None,
) -> str:
    view, grouped = View(tables), measurements.grouped
    fit = next(iter(view.fits.values()))
    svg = _figure(measurements, view, picture) if picture else ""
    rows = view.table("coefficients").dropna(subset="estimate")
    notices = attention.troubles(view.table("fits"), grouped)
    return (
        environment()
        .get_template("notebook.html")
        .render(
            style=asset("parts.css"),
            equation=typeset(measurements.response, equation),
            fitted_by=fitted_by(fit),
            coefficients=shown.coefficients(rows, symbols_of(fit.model, view.parameters(fit.fit))),
            statistics=[] if grouped else shown.statistics(fit),
            notices=notices + attention.findings(view.table("findings"), grouped),
            svg=svg,
            group=picture.group if picture and grouped else "",
            prefix="f" + hashlib.sha256(svg.encode()).hexdigest()[:8],
        )
    )


def _figure(measurements: Measurements, view: View, picture: Picture) -> str:
    with house_style():
        drawing = draw_fit(Subject(measurements, view, {}), picture)
        return export(drawing[0].figure, drawing[0].finish(), "svg").decode() if drawing else ""
