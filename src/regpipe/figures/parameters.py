"""What is known of a fit's parameters, and the figures that belong to one method."""

from typing import Any, cast

import numpy as np
from contourpy import contour_generator

from regpipe.figures.panel import Panel
from regpipe.figures.scales import Scale, named_scale, scale_of
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import BLUE, GREY, RED, dot, ramp, swatch
from regpipe.figures.subject import Drawing, Subject
from regpipe.results import Picture
from regpipe.types import Array

_DIVERGING = ("#f3bd92", "#f8f9fa", "#94c5e3")
_REGIONS = {0.99: 0.12, 0.95: 0.2, 0.68: 0.3}  # the opacity of each confidence level
_PRIOR: dict[str, Any] = {"color": RED, "linestyle": "--", "clip_on": False}
_MOST_PARAMETERS = 12
_MOST_CORRELATED = 8


def correlation(picture: Picture) -> Drawing:
    matrix = picture.correlation
    if matrix is None or len(matrix) < 2 or np.isfinite(matrix).sum() < 4:
        return None
    names = picture.parameters[:_MOST_CORRELATED]
    panel = Panel(named_scale("", names), named_scale("", names, downward=True), framed=False)
    sheet = Sheet((max(1.1, 0.3 * len(names)), [panel]))
    _heat_map(panel, matrix[: len(names), : len(names)], 3)
    caption = "Correlation between the estimates. Near ±1, one parameter can make up for another."
    return sheet, caption + _first_of(len(names), len(matrix), "parameters")


def contour(picture: Picture) -> Drawing:
    region = picture.region
    if region is None or not np.isfinite(region.level).any():
        return None
    first, second = region.pair
    x, y, level = region.x, region.y, region.level
    panel = Panel(Scale(first, x[0], x[-1]), Scale(second, y[0], y[-1]))
    sheet = Sheet((1.9, [panel]))
    # Levels crowd towards 1, so their contours are traced on a scale that is nearly a distance.
    distance = np.sqrt(-np.log1p(-np.clip(np.nan_to_num(level, nan=1), 0, 1 - 1e-15)))
    contours = contour_generator(x, y, distance, fill_type="ChunkCombinedOffset")
    kind = "credible" if picture.credible else "confidence"
    opacity, at_border = 0.0, min(level[[0, -1]].min(), level[:, [0, -1]].min())
    for confidence, alpha in _REGIONS.items():
        if 0.95 < at_border < confidence:  # the grid would cut this one off, but not the next
            continue
        edge = np.sqrt(-np.log1p(-confidence))
        (corners,), (starts,) = cast(Any, contours.filled(-1, edge))
        if corners is not None:
            panel.fill(np.split(panel.places(*corners.T), starts[1:-1]), BLUE, alpha)
        opacity += alpha * (1 - opacity)
        panel.key(f"{confidence:.0%} {kind}", **swatch(BLUE, opacity))
    return sheet, f"Where the parameters “{first}” and “{second}” may lie together."


def posterior(picture: Picture) -> Drawing:
    densities = picture.densities
    if densities is None:
        return None
    names = picture.parameters[:_MOST_PARAMETERS]
    x, after, before = densities.x, densities.posterior, densities.prior
    up = Scale("", 0, 1.05, names=("",))
    panels = [Panel(scale_of(name, x[index]), up) for index, name in enumerate(names)]
    sheet = Sheet.grid(panels, 1.5 if len(names) < 4 else 1.0)
    for index, panel in enumerate(sheet.panels):
        peak = np.nanmax([before[index], after[index]])
        panel.shade(x[index], 0 * x[index], after[index] / peak, BLUE, 0.15)
        panel.curve(x[index], before[index] / peak, "prior", zorder=5, **_PRIOR)
        panel.curve(x[index], after[index] / peak, "posterior", color=BLUE)
    caption = (
        "Each parameter’s probability density before and after the data. "
        "A prior that lies flat along the axis has next to no say."
    )
    return sheet, caption + _first_of(len(names), len(x), "parameters")


def lags(subject: Subject, name: str, picture: Picture) -> Drawing:
    correlogram = picture.correlogram
    if correlogram is None:
        return None
    lag, fitted, seen = correlogram.lag, correlogram.fitted, correlogram.observed
    table = subject.view.table("coefficients")
    columns = (table[column].to_numpy() for column in ("fit", "group", "parameter", "estimate"))
    fits, groups, parameters, estimates = columns
    own = (fits == name) & (groups == picture.group) & ~np.isnan(estimates)
    rows = zip(parameters[own], estimates[own], strict=True)
    lengths = [row for row in rows if row[0].partition("[")[0] == "gp_length"]
    # With several predictors, distances are in the units of the first that has a length.
    parameter, length = next(iter(lengths), ("", np.inf))
    predictor = parameter[len("gp_length[") : -1] or subject.measurements.rows.numeric[0]
    across = scale_of(f"distance in {subject.label(predictor)}", lag, [0])
    panel = Panel(across, scale_of("correlation", fitted, seen, [0, 1]))
    sheet = Sheet((2.1, [panel]))
    panel.level_line(0)
    panel.curve(lag, fitted, "fitted kernel", color=BLUE)
    panel.points(lag, seen, "the residuals’ own", **dot(size=4.5))
    caption = "How alike the errors of two points are, by the distance between them."
    if length < across.high:
        panel.curve([length] * 2, [panel.y.low, panel.y.high], parameter, color=RED, linestyle=":")
    elif parameter:
        caption += f" {parameter} lies beyond the distances shown."
    if len(lengths) > 1:
        caption += " Each other predictor counts in proportion to its own length."
    return sheet, f"Group {picture.group}. " * bool(picture.group) + caption


def directions(subject: Subject, picture: Picture) -> Drawing:
    if picture.distance is None:
        return None
    relevance = picture.distance.relevance
    order = np.argsort(-relevance, kind="stable")[:_MOST_PARAMETERS]
    predictors = subject.measurements.rows.numeric
    up = named_scale("", [predictors[index] for index in order], downward=True)
    leading = picture.distance.directions[:3, order].T
    bars = Panel(Scale("share of the distance", 0, 1.05 * relevance.max() or 1), up, share=1.2)
    across = named_scale("direction", list("123")[: leading.shape[1]])
    table = Panel(across, up, framed=False)
    sheet = Sheet((max(1.1, 0.24 * len(order)), [bars, table]))
    for place, share in enumerate(relevance[order]):
        colour = BLUE if share > 1 / len(relevance) else GREY
        bars.rectangle((0, share), (place - 0.325, place + 0.325), colour)
    _heat_map(table, leading / (np.abs(leading).max() or 1), 2)
    caption = (
        "Which predictors matter: each one’s share of the learned distance, and its weight in the "
        "distance’s main directions, relative to the largest."
    )
    return sheet, caption + _first_of(len(order), len(relevance), "predictors")


def _heat_map(panel: Panel, values: Array, most_decimals: int) -> None:
    """Numbers from -1 to 1, each on its colour."""
    decimals = int(np.clip((panel.width / values.shape[1] - 0.32) // 0.1, 1, most_decimals))
    rows, columns = np.nonzero(np.isfinite(values))
    shown = values[rows, columns]
    half = np.divide(panel.box[2:], values.shape[::-1]) / 2 - 0.007  # white lines part the cells
    cell = half * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    colours = ramp(_DIVERGING, (shown + 1) / 2).astype(np.uint8)
    for middle, value, colour in zip(panel.places(columns, rows), shown, colours, strict=True):
        panel.fill([middle + cell], f"#{colour.tobytes().hex()}")
        panel.write(middle, f"{value:z.{decimals}f}".replace("-", "−"))


def _first_of(shown: int, count: int, things: str) -> str:
    return f" {shown} of the {count} {things} are shown." if shown < count else ""
