"""Data drawn from a known truth, once for the fit and again for the fresh-data check."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import find
from regpipe.data.prepare.counts import share_error
from regpipe.data.prepare.limits import carried
from regpipe.data.prepare.response import RESPONSE, unsigned
from regpipe.data.simulate.description import describe
from regpipe.data.simulate.draws import Draws, censored
from regpipe.data.simulate.recipe import Recipe, values_of
from regpipe.data.table import Labels, Limits, RawTable, Values
from regpipe.expressions.nodes import Node
from regpipe.seeds import stream
from regpipe.types import Array, Columns, Dataset

_ATTEMPTS = 8


def generate(name: str, recipe: Recipe, seed: int) -> RawTable:
    query, lines = recipe.query.checked(), np.arange(1, recipe.keys.rows + 1)
    x = _points(recipe, seed, name)
    recipe.check_values(x)
    draws = Draws(recipe, x, lines, stream(seed, name, "noise"), 1)
    y, sides = censored(recipe, draws.y(x)[0])
    true = {**draws.columns, "y": y}
    columns = true | {key: column.ravel() for key, column in draws.shifted(x).items()}
    for predictor, parts in query.x_error.items():
        if parts.own:
            # The labels of a stream are part of its seed: another would change every dataset.
            deviates = stream(seed, name, "blur", predictor).standard_normal(len(lines))
            # An error that is not a number is refused with its row when the rows are selected.
            error = np.nan_to_num(_bars(parts.own, recipe.with_response(true)), posinf=0, neginf=0)
            columns[predictor] = columns[predictor] + error * deviates
    values = {key: Values(column) for key, column in columns.items()}
    if sides is not None:
        rows = np.flatnonzero(sides)
        values["y"] = Values(y, limits=Limits(rows, sides[rows], y[rows]))
    labels = {
        key: Labels.of(columns[query.columns[find(key, query.columns, query.source)]])
        for key in query.wanted.labels
    }
    return RawTable(
        query.source, tuple(query.columns), lines, values, labels, reading=describe(recipe)
    )


def truth_at(spec: DatasetSpec, x: Columns, response: str) -> Array:
    """The response without noise, in the shape of the columns of x. Of successes, their share."""
    recipe = Recipe(spec)
    node = recipe.query.checked().responses[response]
    return values_of(node, {**x, "y": values_of(recipe.truth, x)})


def redraw(
    spec: DatasetSpec, data: Dataset, rng: np.random.Generator, count: int, response: str
) -> Dataset:
    """A batch of fresh measurements at the recorded x of the first member of `data`.

    A draw that the response or its error bar cannot take, such as a negative one under a
    logarithm, is drawn again. The rare point that keeps failing keeps its measured value.
    """
    recipe = Recipe(spec)
    node = recipe.query.checked().responses[response]
    batch = data.map(lambda array: np.broadcast_to(array[:1], (count, data.n)))
    x = {name: column[0] for name, column in data.x.items()}
    draws = Draws(recipe, x, data.lines[0], rng, count)
    pending = np.ones(batch.y.shape, dtype=bool)
    for _ in range(_ATTEMPTS):
        true_x = draws.shifted(x)
        for key, error in batch.x_error.items():
            true_x[key] = true_x[key] + error * rng.standard_normal(error.shape)
        drawn = _readings(draws, draws.y(true_x), node, batch)
        usable = pending & np.logical_and.reduce([np.isfinite(v) for v in drawn.values()])
        merged: dict[str, Any] = {
            key: np.where(usable, new, 0 if (old := getattr(batch, key)) is None else old)
            for key, new in drawn.items()
        }
        batch = replace(batch, **merged)
        pending &= ~usable
        if not pending.any():
            break
    return batch if batch.limits is None or batch.limits.any() else replace(batch, limits=None)


def _readings(draws: Draws, raw: Array, response: Node, like: Dataset) -> dict[str, Array]:
    """The fields of a `Dataset` that change with y. Where one cannot be had it is NaN."""
    if like.trials is not None:
        return {"y": raw / like.trials, "y_error": share_error(raw / like.trials, like.trials)}
    raw, sides = censored(draws.recipe, raw)
    columns = {**draws.columns, "y": raw}
    y = values_of(response, columns)
    fields = {"y": y}
    if sides is not None:
        fields["limits"] = carried(sides, response, "y", columns)
    if like.stated.noise in ("poisson", "proportional"):
        fields["y_error"] = np.sqrt(y) if like.stated.noise == "poisson" else np.abs(y)
    elif parts := draws.recipe.query.y_error.own:
        bars = _bars(parts, {**columns, RESPONSE.name: y})
        zero_is_legal = bool(like.stated.of_curve) or like.covariance is not None
        fields["y_error"] = np.where((bars > 0) | (zero_is_legal & (bars == 0)), bars, np.nan)
    return fields


def _bars(parts: Sequence[Node], columns: Columns) -> Array:
    sizes = (values_of(unsigned(part, ("y", RESPONSE.name)), columns) for part in parts)
    return reduce(np.hypot, sizes)


def _points(recipe: Recipe, seed: int, name: str) -> dict[str, Array]:
    """The first predictor rises. Even ones after it are shuffled, or all would be collinear."""
    keys = recipe.keys
    x: dict[str, Array] = {}
    for predictor, (low, high) in keys.ranges.items():
        rng = stream(seed, name, "points", predictor)
        if recipe.spacing == "even":
            column = np.linspace(low, high, keys.n)
            x[predictor] = rng.permutation(column) if x else column
        else:
            column = rng.uniform(low, high, keys.n)
            x[predictor] = column if x else np.sort(column)
    if keys.replicates == 1:
        return x
    return {predictor: np.repeat(column, keys.replicates) for predictor, column in x.items()}
