"""One fit across many groups."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regpipe.figures.fit import placing, points_and_curves
from regpipe.figures.panel import Panel, even_sample
from regpipe.figures.scales import Scale, named_scale, scale_of
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import BLUE, GREY, RED, SLATE, dot, ring
from regpipe.figures.subject import Drawing, Subject, group_title
from regpipe.figures.view import GROWTH

_NAMED_GROUPS = 24
_MOST_PARAMETERS = 8
_MOST_INTERVALS = 150
_DOUBTFUL: dict[str, Any] = ring(RED, "s", 5) | {"clip_on": False, "zorder": 5}
_WHOLE_DOT: dict[str, Any] = dot(SLATE, size=5) | {"clip_on": False}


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
    labels = pd.Index(subject.measurements.groups)
    sound = subject.view.sound(subject.view.table("fits", name))
    table = subject.view.per_group(name)
    table = table[np.isfinite(table["estimate"]) & ~table["parameter"].isin(GROWTH)]
    table = table.assign(
        place=labels.get_indexer(table["group"]).astype(float),
        doubtful=~table["group"].isin(sound["group"]),
    )
    parts = list(table.groupby("parameter", sort=False))
    if not parts:
        return None
    shown, few = parts[:_MOST_PARAMETERS], len(labels) <= _NAMED_GROUPS
    scales = [_value_scale(parameter, part) for parameter, part in shown]
    if few:
        up = named_scale("group", list(labels), downward=True)
        sheet = Sheet.grid([Panel(one, up) for one in scales], max(1.2, 0.2 * len(labels)))
    else:
        across = scale_of("group, in the order of the data", [1, len(labels)], whole=True)
        panels = [Panel(replace(across, label=""), one) for one in scales[:-1]]
        sheet = Sheet(*((1.15, [panel]) for panel in (*panels, Panel(across, scales[-1]))))
    for panel, (_, part) in zip(sheet.panels, shown, strict=True):
        (_by_name if few else _by_number)(panel, part)
    panel.key("estimate", **dot())
    panel.key("interval", color=BLUE)
    if table["doubtful"].any():
        panel.key("doubtful or unsuited fit", **_DOUBTFUL)
    caption = "Each parameter across the groups."
    if len(labels) > _MOST_INTERVALS:
        caption += f" Intervals are drawn for {_MOST_INTERVALS} evenly spaced groups."
    if any(
        not part["estimate"].between(scale.low, scale.high).all()
        for scale, (_, part) in zip(scales, shown, strict=True)
    ):
        caption += " Estimates far from the rest are drawn at the edge."
    if len(shown) < len(parts):
        caption += f" The first {len(shown)} of {len(parts)} parameters are shown."
    return sheet, caption


def _value_scale(parameter: str, part: pd.DataFrame) -> Scale:
    """An axis for the bulk of the groups, which one wild fit cannot flatten."""
    trusted = part if part["doubtful"].all() else part[~part["doubtful"]]
    values = trusted[["estimate", "lower", "upper"]].to_numpy().ravel()
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0.1, 0.9])
    near = (values >= low - 3 * (high - low)) & (values <= high + 3 * (high - low))
    return scale_of(parameter, values[near])


def _by_name(panel: Panel, part: pd.DataFrame) -> None:
    place, doubtful = part["place"].to_numpy(), part["doubtful"].to_numpy()
    value = np.clip(part["estimate"].to_numpy(), panel.x.low, panel.x.high)
    panel.segments((part["lower"], part["upper"]), (place, place), color=BLUE, linewidth=1.5)
    panel.points(value[~doubtful], place[~doubtful], **_WHOLE_DOT)
    panel.points(value[doubtful], place[doubtful], **_DOUBTFUL)


def _by_number(panel: Panel, part: pd.DataFrame) -> None:
    place, doubtful = part["place"].to_numpy() + 1, part["doubtful"].to_numpy()
    value = np.clip(part["estimate"].to_numpy(), panel.y.low, panel.y.high)
    some = part.iloc[even_sample(len(part), _MOST_INTERVALS)]
    x = some["place"] + 1
    panel.segments((x, x), (some["lower"], some["upper"]), color=BLUE, linewidth=0.6, zorder=3.5)
    panel.cloud(place[~doubtful], value[~doubtful], GREY if len(part) > len(some) else SLATE)
    far = (value != part["estimate"].to_numpy()) & ~doubtful
    panel.points(place[far], value[far], **_WHOLE_DOT)
    panel.points(place[doubtful], value[doubtful], **_DOUBTFUL)
