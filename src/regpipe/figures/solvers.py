"""How the solvers got to their answers."""

from collections.abc import Iterable

import numpy as np

from regpipe.figures.panel import Panel
from regpipe.figures.scales import Scale, scale_of
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import COLOURS, INK, SLATE, TRUTH, dot, ring, stroke
from regpipe.figures.subject import Drawing, Subject
from regpipe.results import Picture
from regpipe.types import Array

_MINIMUM = TRUTH | {"color": SLATE, "linestyle": ":"}


def trace(picture: Picture) -> Drawing:
    if picture.path is None or len(picture.path.steps) < 2:
        return None
    steps, cost, beta = picture.path.steps, picture.path.cost, picture.path.beta[:, : len(COLOURS)]
    true = np.empty(0) if picture.true_beta is None else picture.true_beta[: len(COLOURS)]
    minima = _least_costs([picture])
    across = scale_of("step", steps, whole=True)
    left = Panel(across, _cost_scale([cost], minima), "Cost")
    right = Panel(across, scale_of("", beta, true), "Coefficients")
    sheet = Sheet((2.2, [left, right]))
    left.curve(steps, cost, color=INK)
    for index, (name, path) in enumerate(zip(picture.parameters, beta.T, strict=False)):
        right.curve(steps, path, name, **stroke(index))
    for index, value in enumerate(true):
        look = ring(COLOURS[index], "D", 5)
        right.points(np.array([across.high]), np.array([value]), clip_on=False, **look)
        right.key("true value", **ring(INK, "D", 5))
    _mark_least_cost(left, minima)
    return sheet, "The solver’s path: the cost, and the coefficients, by step."


def convergence(subject: Subject, names: list[str]) -> Drawing:
    """The cost by step of each solver that was given the same problem."""
    drawn = {name: subject.drawn[name] for name in names if name in subject.drawn}
    paths = {name: one.path for name, one in drawn.items() if one.path and len(one.path.steps) > 1}
    if not paths:
        return None
    minima = _least_costs(drawn.values())
    steps = np.concatenate([path.steps for path in paths.values()]) + 1
    across = scale_of("step, counting the start as 1", steps, log=steps.max() > 30, whole=True)
    costs = _cost_scale([path.cost for path in paths.values()], minima)
    panel = Panel(across, costs)
    sheet = Sheet((2.3, [panel]))
    for index, (name, path) in enumerate(paths.items()):
        x, cost = path.steps + 1, path.cost
        panel.curve(x, cost, name, **stroke(index))
        panel.points(x[-1:], cost[-1:], **dot(stroke(index)["color"], size=6))
    _mark_least_cost(panel, minima)
    return sheet, "The solvers side by side: the cost by step, with a dot where each stopped."


def _least_costs(pictures: Iterable[Picture]) -> Array:
    return np.array([picture.minimum.cost for picture in pictures if picture.minimum])


def _mark_least_cost(panel: Panel, minima: Array) -> None:
    if minima.size and minima.min() >= panel.y.low:
        panel.level_line(minima.min(), "least cost", **_MINIMUM)


def _cost_scale(paths: list[Array], minima: Array) -> Scale:
    costs = np.concatenate([*paths, minima])
    costs = costs[np.isfinite(costs)]
    costs = costs[costs >= 1e-12 * costs.max()]  # below that lies only rounding
    return scale_of("cost", costs, log=bool(costs.max() > 20 * costs.min()))
