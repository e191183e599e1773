"""The measurements themselves, before any fit."""

import numpy as np

from regpipe.figures.panel import DENSITY_POINTS, Panel
from regpipe.figures.sheet import Sheet, columns_for
from regpipe.figures.subject import Drawing, Subject, error_bars, scatter, split

_MOST_PANELS = 12


def data(subject: Subject) -> Drawing:
    measurements = subject.measurements
    rows = measurements.rows
    if not rows.n:
        return None
    x, y = {name: column[0] for name, column in rows.x.items()}, rows.y[0]
    y_error = None if rows.y_error is None else rows.y_error[0]
    x_error = {name: column[0] for name, column in rows.x_error.items()}
    names = list(x)[:_MOST_PANELS]
    columns = columns_for(len(names))
    up, titles = subject.y_scale(y, y_error), _correlations(subject, columns)
    scales = {name: subject.x_scale(name, x[name], x_error.get(name)) for name in names}
    panels = [Panel(across, up, titles.get(name, "")) for name, across in scales.items()]
    sheet = Sheet.grid(panels, {1: 2.4, 2: 2.0, 3: 1.4}[columns])
    series = subject.series(x)
    limits = None if rows.limits is None else rows.limits[0]
    samples = None if rows.samples is None else rows.samples[0].astype(float)
    if measurements.grouped:
        codes = np.repeat(np.arange(len(measurements.groups)), measurements.sizes)
        series = series if series[0].name or rows.levels else split([codes], [measurements.groups])
        samples = None if samples is None else samples * len(measurements.groups) + codes
    for name, panel in zip(names, panels, strict=True):
        if not panel.x.names:
            error_bars(panel, x[name], y, x_error.get(name), y_error, limits)
        scatter(panel, x[name], y, series, limits, samples)
    caption = f"The {rows.n:,} points" + (" of all groups." if measurements.grouped else ".")
    if rows.n > DENSITY_POINTS and not series[0].name:
        caption += " Darker cells hold more of them."
    if titles:
        caption += " r is Pearson’s correlation and ρ is Spearman’s."
    if len(x) > len(names):
        caption += f" The first {len(names)} of {len(x)} predictors are shown."
    return sheet, caption


def _correlations(subject: Subject, columns: int) -> dict[str, str]:
    if subject.measurements.grouped:
        return {}
    pattern = "r {:.2f}, ρ {:.2f}" if columns == 3 else "r = {:.3f},  ρ = {:.3f}"
    table = subject.view.table("correlations")
    rows = zip(
        *(table[name].tolist() for name in ("predictor", "pearson", "spearman")), strict=True
    )
    return {
        predictor: pattern.format(pearson, spearman).replace("-", "−")
        for predictor, pearson, spearman in rows
        if not np.isnan(pearson)
    }
