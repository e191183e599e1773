"""The curves of several groups in one panel, and the small picture of a fit."""

from dataclasses import replace

import numpy as np

from regpipe.figures.fit import band_name, mark_outliers, placing, points_and_curves
from regpipe.figures.panel import Panel, even_sample
from regpipe.figures.scales import Scale, scale_of
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import COLOURS, GREY, MARKERS, SLATE, dot, swatch, text_width
from regpipe.figures.subject import Drawing, Series, Subject, error_bars, has_curves, scatter
from regpipe.results import Band, Picture
from regpipe.types import Array, Indices

THUMBNAIL_ZOOM = 0.75  # it is laid out larger and shown smaller, which shrinks its type too
_THUMBNAIL_WIDTH, _THUMBNAIL_HEIGHT = 3.05, 1.4
_THUMBNAIL_POINTS = 100
_THUMBNAIL_PLACES = 24  # along each of several curves
_MOST_UNFITTED = 2_000  # points of a group


def can_overlay(subject: Subject, name: str) -> bool:
    few = 1 < len(subject.measurements.groups) <= len(COLOURS)
    return few and all(len(one.bands) == 1 for one in subject.pictures[name])


def overlay(subject: Subject, name: str) -> Drawing:
    groups = _groups(subject, name)
    across, up = _scales(subject, [picture for _, picture in groups])
    spread = scale_of("residual (σ)", *(one.residuals for _, one in groups), [-2.5, 2.5])
    main, below = Panel(replace(across, label=""), up), Panel(across, spread)
    sheet = Sheet((2.7, [main]), (0.9, [below]))
    below.level_line(0)
    for series, picture in groups:
        look = dot(series.colour, series.marker, 5) | {"linestyle": "-" if picture.bands else ""}
        main.key(series.name, **look)
    for series, picture in groups:
        x = picture.x[subject.along]
        _draw_group(subject, main, series, picture)
        scatter(below, x, picture.residuals, [series], picture.limits)
    for _, picture in groups:
        mark_outliers(main, picture.x[subject.along], picture.y, picture)
        mark_outliers(below, picture.x[subject.along], picture.residuals, picture)
    caption = "Each group’s points and fit. Below, the residuals in standard deviations."
    if any(len(one.y) < subject.size_of(one.group) for _, one in groups):
        caption += " An even sample of the points is drawn."
    return sheet, caption


def thumbnail(subject: Subject, name: str) -> Drawing:
    pictures, first = subject.pictures[name], subject.drawn[name]
    if can_overlay(subject, name):
        groups = _groups(subject, name)
        sheet, panel = _small(subject, *_scales(subject, [one for _, one in groups]))
        for series, picture in groups:
            few = _thinned(subject, picture, _THUMBNAIL_POINTS // len(groups))
            _draw_group(subject, panel, series, replace(few, bands=_coarse(few), trends=()))
        return sheet, f"The fit {name} to each group."
    if len(pictures) > 1 and has_curves(first):
        sheet, panel = _small(subject, *_scales(subject, list(pictures)))
        for band in (band for picture in pictures for band in _coarse(picture)):
            panel.curve(band.x, band.estimate, color=GREY, linewidth=0.9)
        return sheet, f"The fit {name} to the {len(pictures)} groups that it fits worst."
    sheet, panel = _small(subject, *placing(subject, first)[1:])
    points_and_curves(subject, panel, _thinned(subject, first, _THUMBNAIL_POINTS), brief=True)
    what = "The points and the fit" if has_curves(first) else "Observed against fitted values of"
    return sheet, f"{what} {name}{f', in group {first.group}' * bool(first.group)}."


def _small(subject: Subject, across: Scale, up: Scale) -> tuple[Sheet, Panel]:
    """A label that would not fit on a line gives way to the name of its column."""
    columns = {label: name for name, label in subject.measurements.labels.items()}

    def short(scale: Scale, room: float) -> Scale:
        name = min(columns.get(scale.label, scale.label), scale.label, key=len)
        return replace(scale, label=name if text_width(scale.label) > room else scale.label)

    panel = Panel(short(across, 2.4), short(up, _THUMBNAIL_HEIGHT + 0.1))
    sheet = Sheet((_THUMBNAIL_HEIGHT, [panel]), width=_THUMBNAIL_WIDTH)
    panel.legend = {}  # not the sheet's, which stays empty
    return sheet, panel


def _groups(subject: Subject, name: str) -> list[tuple[Series, Picture]]:
    """In the order of the data, so that a group has the same colour in every fit."""
    fitted, found = {one.group: one for one in subject.pictures[name]}, []
    for index, group in enumerate(subject.measurements.groups):
        label = group if group in fitted else f"{group} (no fit)"
        if subject.size_of(group):
            series = Series(label, slice(None), COLOURS[index], MARKERS[index])
            found.append((series, fitted.get(group) or _unfitted(subject, index)))
    return found


def _unfitted(subject: Subject, index: int) -> Picture:
    measurements = subject.measurements
    rows = measurements.starts[index] + even_sample(measurements.sizes[index], _MOST_UNFITTED)
    data, none = measurements.gather(rows), np.full(len(rows), np.nan)
    return Picture(
        *(measurements.groups[index], 0.0, (), data.x, data.y, data.y_error, data.x_error),
        lines=data.lines.astype(float),
        fitted=none,
        residuals=none,
        bands=(),
        limits=data.limits,
    )


def _scales(subject: Subject, pictures: list[Picture]) -> tuple[Scale, Scale]:
    x = np.concatenate([one.x[subject.along] for one in pictures])
    y = np.concatenate([one.y for one in pictures])
    bars = np.concatenate([0 * one.y if one.y_error is None else one.y_error for one in pictures])
    return subject.x_scale(subject.along, x), subject.y_scale(y, bars)


def _draw_group(subject: Subject, panel: Panel, series: Series, picture: Picture) -> None:
    x, x_error = picture.x[subject.along], picture.x_error.get(subject.along)
    error_bars(panel, x, picture.y, x_error, picture.y_error, picture.limits)
    scatter(panel, x, picture.y, [series], picture.limits, picture.samples)
    for band in picture.trends or picture.bands:
        panel.curve(band.x, band.estimate, color=series.colour, linewidth=1.3)
        if panel.shade(band.x, band.lower, band.upper, series.colour, 0.16):
            panel.key(band_name(picture), **swatch(SLATE, 0.2))


def _coarse(picture: Picture) -> tuple[Band, ...]:
    def some(band: Band) -> Band:
        places = np.r_[0, 1 + even_sample(len(band.x) - 1, _THUMBNAIL_PLACES)]
        return replace(band, **{k: v[places] for k, v in vars(band).items() if k != "level"})

    return tuple(map(some, picture.trends or picture.bands))


def _thinned(subject: Subject, picture: Picture, most: int) -> Picture:
    """Bare points, evenly along the axis, with those that are flagged."""
    place = picture.x[subject.along] if has_curves(picture) else picture.fitted
    rows: Indices = np.argsort(place, kind="stable")[even_sample(len(place), most)]
    if picture.flagged is not None:
        rows = np.union1d(rows, np.flatnonzero(picture.flagged)[:most])

    def some(values: Array | None) -> Array | None:
        return None if values is None else values[rows]

    return replace(
        picture,
        x={name: column[rows] for name, column in picture.x.items()},
        x_error={name: column[rows] for name, column in picture.x_error.items()},
        y=picture.y[rows],
        fitted=picture.fitted[rows],
        y_error=some(picture.y_error) if len(rows) < _THUMBNAIL_POINTS / 2 else None,
        limits=some(picture.limits),
        samples=None,
    )
