"""A fit as a notebook shows it: its equation, table, findings and figure."""

import hashlib
from collections.abc import Mapping

import numpy as np
import pandas as pd

from regpipe.config.schema import FitSpec
from regpipe.figures.fit import fit as draw_fit
from regpipe.figures.subject import Subject
from regpipe.figures.svg import svg as to_svg
from regpipe.figures.view import View
from regpipe.report import across, attention, noise, prose, units
from regpipe.report.equation import equation, left_side, meaning, symbols_of
from regpipe.report.render import template
from regpipe.results import Picture
from regpipe.types import Measurements


def fit_html(
    measurements: Measurements,
    tables: Mapping[str, pd.DataFrame],
    formula: str,
    picture: Picture | None,
    confidence: float,
    spec: FitSpec | None = None,
) -> str:
    view, grouped = View(tables), measurements.grouped
    fit = next(iter(view.fits.values()))
    svg = ""
    with np.errstate(all="ignore"):
        if picture and (drawing := draw_fit(Subject(measurements, view, {}), fit.fit, picture)):
            svg = to_svg(drawing[0].finish()).decode()
    notices, found = attention.troubles(view.table("fits"), grouped), view.table("findings")
    known = noise.units_of(fit.noise, measurements)
    known |= units.of_parameters(measurements, fit.model, spec)
    return template("notebook.html").render(
        fit=fit,
        fitted_by=prose.fitted_by(view, fit.fit, measurements.rows),
        noise=noise.in_brief(view.table("fits"), view, measurements),
        known=known,
        unit=units.of_column(measurements, measurements.response),
        confidence=confidence,
        reading=measurements.reading,
        grouped=grouped,
        equation=equation(left_side(measurements), formula),
        meaning=meaning(fit.model, measurements),
        coefficients=view.table("coefficients").dropna(subset="estimate"),
        symbols=symbols_of(fit.model, view.parameters(fit.fit)),
        notices=notices + attention.findings(found, grouped) + attention.untested(found, fit.fit),
        view=view,
        comparisons=across.comparisons(view, fit.fit, measurements, known, confidence),
        picture=picture,
        svg=svg,
        prefix="f" + hashlib.sha256(svg.encode()).hexdigest()[:8],
    )
