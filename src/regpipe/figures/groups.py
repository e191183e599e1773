"""One fit across many groups."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from regpipe.errors import listing
from regpipe.figures.fit import band_name, placing, points_and_curves
from regpipe.figures.labels import name_points
from regpipe.figures.panel import Panel, even_sample
from regpipe.figures.scales import Scale, named_scale, scale_of
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import BLUE, GREY, RED, SLATE, dot, ring
from regpipe.figures.subject import Drawing, Subject, group_title
from regpipe.types import Array, Flags, Indices, Texts

_NAMED_GROUPS = 24
_MOST_LABELS = 4  # of each sort, in a panel of many groups
_EXTREME = 3.5  # robust standard deviations from the median
_MOST_PARAMETERS = 8
_MOST_INTERVALS = 150
_DOUBTFUL: dict[str, Any] = ring(RED, "s", 5) | {"clip_on": False, "zorder": 5}
_OFF_SCALE: dict[str, Any] = ring(SLATE, "D", 4.5) | {"clip_on": False}
_WHOLE_DOT: dict[str, Any] = dot(SLATE, size=5) | {"clip_on": False}


class _Estimates(NamedTuple):
    """Columns of `coefficients`, with each group's place on the axis."""

    group: Texts
    place: Array
    estimate: Array
    lower: Array
    upper: Array
    doubtful: Flags

    def take(self, rows: Flags | Indices) -> "_Estimates":
        return _Estimates(*(cast(Any, column)[rows] for column in self))


def worst(subject: Subject, name: str, most: int) -> Drawing:
    pictures = subject.pictures[name][:most]
    panels = [Panel(*placing(subject, one)[1:], group_title(one)) for one in pictures]
    sheet = Sheet.grid(panels, 1.5 if len(panels) in (2, 4) else 1.25)
    for panel, picture in zip(sheet.panels, pictures, strict=True):
        points_and_curves(subject, panel, picture)
    if len(pictures) == len(subject.measurements.groups):
        return sheet, "Every group, the worst fit first."
    return sheet, f"The {len(pictures)} groups that fit worst, the worst first."


def across_groups(subject: Subject, name: str) -> Drawing:
    labels = subject.measurements.groups
    table, parts = _estimates(subject, name)
    if not parts:
        return None
    shown, few = parts[:_MOST_PARAMETERS], len(labels) <= _NAMED_GROUPS
    scales = [_value_scale(parameter, part) for parameter, part in shown]
    if few:
        up = named_scale("group", labels, downward=True)
        sheet = Sheet.grid([Panel(one, up) for one in scales], max(1.2, 0.2 * len(labels)))
    else:
        across = replace(
            named_scale("group", labels), low=-0.02 * len(labels), high=1.02 * len(labels) - 1
        )
        bare = replace(across, label="", names=("",))
        sides = [bare] * (len(scales) - 1) + [across]
        panels = [Panel(side, _with_headroom(up)) for side, up in zip(sides, scales, strict=True)]
        sheet = Sheet(*((1.2, [panel]) for panel in panels))
    for panel, (_, part) in zip(sheet.panels, shown, strict=True):
        (_down_the_page if few else _across_the_page)(panel, part)
    panel.key("estimate", **dot())
    panel.key(f"{band_name(subject.drawn[name])} interval", color=BLUE)
    if table.doubtful.any():
        panel.key("doubtful or unsuited fit", **_DOUBTFUL)
    caption = "Each parameter across the groups."
    if not few:
        caption += " Doubtful and extreme ones are named where there is room."
        if doubtful := dict.fromkeys(table.group[table.doubtful]):
            names = listing((f"“{group}”" for group in doubtful), most=_MOST_LABELS)
            caption += f" Doubtful or unsuited: {names}."
    if len(labels) > _MOST_INTERVALS:
        caption += f" Intervals are drawn for {_MOST_INTERVALS} evenly spaced groups."
    if any(
        part.estimate.min() < scale.low or part.estimate.max() > scale.high
        for scale, (_, part) in zip(scales, shown, strict=True)
    ):
        caption += " Estimates far from the rest are drawn at the edge."
    if len(shown) < len(parts):
        caption += f" The first {len(shown)} of {len(parts)} parameters are shown."
    return sheet, caption


def _estimates(subject: Subject, name: str) -> tuple[_Estimates, list[tuple[str, _Estimates]]]:
    """All that are drawn, and the same by parameter."""
    rows = subject.view.per_group(name)
    parameter, group = rows["parameter"].to_numpy(), rows["group"].to_numpy()
    place = pd.Index(subject.measurements.groups).get_indexer(group)
    estimate, lower, upper = (rows[column].to_numpy() for column in ("estimate", "lower", "upper"))
    table = _Estimates(group, 1.0 * place, estimate, lower, upper, ~subject.is_sound(name)[place])
    setting = rows["kind"].isin(["noise", "tuning"]).to_numpy() & np.isnan(lower)
    drawn = np.isfinite(estimate) & ~setting
    table, (codes, names) = table.take(drawn), pd.factorize(parameter[drawn])
    return table, [(one, table.take(codes == code)) for code, one in enumerate(names)]


def _value_scale(parameter: str, part: _Estimates) -> Scale:
    """An axis for the bulk of the groups, which one wild fit cannot flatten."""
    trusted = part if part.doubtful.all() else part.take(~part.doubtful)
    ends = np.concatenate([trusted.lower, trusted.upper])
    least, lower, upper, most = np.quantile(trusted.estimate, [0, 0.25, 0.75, 1])
    if most > 20 * least > 0 and upper > 4 * lower:  # such as the potencies of different drugs
        return scale_of(parameter, trusted.estimate, ends.clip(least / 3, most * 3), log=True)
    values = np.concatenate([trusted.estimate, ends])
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0.1, 0.9])
    near = (values >= low - 3 * (high - low)) & (values <= high + 3 * (high - low))
    return scale_of(parameter, values[near])


def _with_headroom(scale: Scale) -> Scale:
    """For the names of groups."""
    high = scale.at(1.2) if scale.log else scale.high + 0.2 * (scale.high - scale.low)
    return replace(scale, high=high)


def _down_the_page(panel: Panel, part: _Estimates) -> None:
    place, doubtful = part.place, part.doubtful
    value = np.clip(part.estimate, panel.x.low, panel.x.high)
    panel.segments((part.lower, part.upper), (place, place), color=BLUE, linewidth=1.5)
    panel.points(value[~doubtful], place[~doubtful], **_WHOLE_DOT)
    panel.points(value[doubtful], place[doubtful], **_DOUBTFUL)


def _across_the_page(panel: Panel, part: _Estimates) -> None:
    place, doubtful = part.place, part.doubtful
    value = np.clip(part.estimate, panel.y.low, panel.y.high)
    some = part.take(even_sample(len(place), _MOST_INTERVALS))
    x = some.place
    panel.segments((x, x), (some.lower, some.upper), color=BLUE, linewidth=0.6, zorder=3.5)
    panel.cloud(place[~doubtful], value[~doubtful], GREY if len(place) > len(x) else SLATE)
    far = (value != part.estimate) & ~doubtful
    if far.any():
        panel.points(place[far], value[far], "off the scale", **_OFF_SCALE)
    panel.points(place[doubtful], value[doubtful], **_DOUBTFUL)
    height = panel.y.fraction(value)
    away = np.abs(height - np.median(height))
    extreme = away > _EXTREME * 1.4826 * np.median(away)
    order = np.argsort(-away, kind="stable")
    # The few that are extreme come first, as only this panel can name them.
    for which, colour in ((extreme & ~doubtful, SLATE), (doubtful, RED)):
        own = order[which[order]][:_MOST_LABELS]
        name_points(panel, place[own], value[own], part.group[own], colour)
