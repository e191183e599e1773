"""The curves of several groups in one panel, and the small picture of a fit."""

from dataclasses import replace

import numpy as np

from regpipe.figures.fit import band_name, mark_outliers, placing, points_and_curves
from regpipe.figures.panel import Panel, even_sample
from regpipe.figures.scales import Scale, scale_of
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import COLOURS, MARKERS, SLATE, dot, swatch, text_width
from regpipe.figures.subject import Drawing, Series, Subject, error_bars, has_curves, scatter
from regpipe.results import Band, Picture
from regpipe.sketches import CONTROL, CURVES, POINTS, STEPS, Sketches, Steps
from regpipe.types import Array, Indices

THUMBNAIL_ZOOM = 0.75  # it is laid out larger and shown smaller, which shrinks its type too
_THUMBNAIL_WIDTH, _THUMBNAIL_HEIGHT = 3.05, 1.4
_THUMBNAIL_POINTS = 100
_THUMBNAIL_PLACES = 24  # along each of several curves
_THUMBNAIL_GROUPS = 30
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
        line = {"linestyle": "-" if picture.bands else "none"}
        main.key(series.name, **dot(series.colour, series.marker, 5) | line)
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
    if len(pictures) > 1 and has_curves(first) and subject.sketches.get(name):
        return _sample_of_curves(subject, name)
    sheet, panel = _small(subject, *placing(subject, first)[1:])
    points_and_curves(subject, panel, _thinned(subject, first, _THUMBNAIL_POINTS), brief=True)
    what = "The points and the fit" if has_curves(first) else "Observed against fitted values of"
    return sheet, f"{what} {name}{f', in group {first.group}' * bool(first.group)}."


def _sample_of_curves(subject: Subject, name: str) -> Drawing:
    batches = subject.sketches[name]
    fitted = np.sort(np.concatenate([batch.groups for batch in batches]))
    sound = fitted[subject.is_sound(name)[fitted]]
    pool = sound if len(sound) else fitted
    chosen = pool[even_sample(len(pool), _THUMBNAIL_GROUPS)]
    sample = [
        batch.take(kept) for batch in batches if (kept := np.isin(batch.groups, chosen)).any()
    ]
    x, y = (
        np.concatenate([_values(one, at, one.points[POINTS.index(axis)]).ravel() for one in sample])
        for at, axis in enumerate("xy")
    )
    sheet, panel = _small(subject, subject.x_scale(subject.along, x), subject.y_scale(y))
    for one in sample:
        places = _coarse_places(one.curves.shape[-1])
        x, y = (
            _values(one, at, one.curves[CURVES.index(axis)][..., places]).reshape(-1, len(places))
            for at, axis in enumerate(["x", "estimate"])
        )
        for curve in zip(x, y, strict=True):
            panel.curve(*curve, color=SLATE, alpha=0.45, linewidth=0.7)
    count = len(subject.measurements.groups)
    if len(chosen) == count:
        return sheet, f"The fit {name} to each group."
    which = "an even sample of " * (len(chosen) < len(pool))
    left_out = ", leaving out doubtful, failed and unsuited ones" * (0 < len(sound) < count)
    return sheet, f"The fit {name} to {which}{len(chosen)} of the {count:,} groups{left_out}."


def _values(sketches: Sketches, axis: int, steps: Steps) -> Array:
    """The values of x (axis 0) or y (1) at steps, (groups, ...). NaN where they were cut off."""
    low, high = sketches.ends[:, axis].T
    values = (low + (high - low) * (steps.T / STEPS)).T
    if sketches.log[axis]:
        values = np.where((steps == CONTROL) & (axis == 0), 0, 10**values)
    return np.where((steps > -STEPS) & (steps < 2 * STEPS), values, np.nan)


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
        places = _coarse_places(len(band.x))
        return replace(band, **{k: v[places] for k, v in vars(band).items() if k != "level"})

    return tuple(map(some, picture.trends or picture.bands))


def _coarse_places(count: int) -> Indices:
    """The second stays, since the first may be a zero control."""
    return np.r_[0, 1 + even_sample(count - 1, _THUMBNAIL_PLACES)]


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
