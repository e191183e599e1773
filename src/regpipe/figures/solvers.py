"""How the solvers got to their answers."""

import numpy as np

from regpipe.figures import marks
from regpipe.figures.scales import Scale, scale_of
from regpipe.figures.sheet import Panel, Sheet
from regpipe.figures.style import COLOURS, INK, SLATE, stroke
from regpipe.figures.subject import Drawing, Subject
from regpipe.results import Picture
from regpipe.types import Array

_MINIMUM = marks.TRUTH | {"color": SLATE, "linestyle": ":"}


def trace(picture: Picture) -> Drawing:
    details = picture.details
    if len(details.get("trace_steps", ())) < 2:
        return None
    steps, cost = details["trace_steps"], details["trace_cost"]
    beta = details["trace_beta"][:, : len(COLOURS)]
    true = details.get("true_beta", np.empty(0))[: len(COLOURS)]
    minimum = details.get("exact_cost", np.empty(0))
    across = scale_of("step", steps, whole=True)
    panels = [
        Panel(across, _cost_scale([cost], minimum), "Cost"),
        Panel(across, scale_of("", beta, true), "Coefficients"),
    ]
    sheet = Sheet((2.2, panels))
    left, right = sheet.plots
    marks.curve(left, steps, cost, color=INK)
    for index, (name, path) in enumerate(zip(picture.parameters, beta.T, strict=False)):
        marks.curve(right, steps, path, **stroke(index))
        sheet.key(name, **stroke(index))
    for index, value in enumerate(true):
        look = marks.ring(COLOURS[index], "D", 5) | {"clip_on": False}
        marks.points(right, np.array([across.high]), np.array([value]), look)
        sheet.key("true value", **marks.ring(INK, "D", 5))
    if minimum.size and minimum >= left.y.low:
        marks.level_line(left, float(minimum), **_MINIMUM)
        sheet.key("least cost", **_MINIMUM)
    return sheet, "The solver’s path: the cost, and the coefficients, by step."


def race(subject: Subject, names: list[str]) -> Drawing:
    """The cost by step of each solver that was given the same problem."""
    details = {name: subject.drawn[name].details for name in names if name in subject.drawn}
    paths = {name: one for name, one in details.items() if len(one.get("trace_steps", ())) > 1}
    if not paths:
        return None
    minima = np.array([one["exact_cost"] for one in details.values() if "exact_cost" in one])
    steps = np.concatenate([path["trace_steps"] for path in paths.values()]) + 1
    across = scale_of("step, counting the start as 1", steps, log=steps.max() > 30, whole=True)
    costs = _cost_scale([path["trace_cost"] for path in paths.values()], minima)
    sheet = Sheet((2.3, [Panel(across, costs)]))
    plot = sheet.plots[0]
    for index, (name, path) in enumerate(paths.items()):
        x, cost = path["trace_steps"] + 1, path["trace_cost"]
        marks.curve(plot, x, cost, **stroke(index))
        marks.points(plot, x[-1:], cost[-1:], marks.dot(stroke(index)["color"], size=6))
        sheet.key(name, **stroke(index))
    if minima.size and minima.min() >= costs.low:
        marks.level_line(plot, minima.min(), **_MINIMUM)
        sheet.key("least cost", **_MINIMUM)
    return sheet, "The solvers side by side: the cost by step, with a dot where each stopped."


def _cost_scale(paths: list[Array], minimum: Array) -> Scale:
    costs = np.concatenate([*paths, np.ravel(minimum)])
    costs = costs[np.isfinite(costs)]
    costs = costs[costs >= 1e-12 * costs.max()]  # below that lies only rounding
    return scale_of("cost", costs, log=bool(costs.max() > 20 * costs.min()))
