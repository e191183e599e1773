"""Data drawn from a known truth, once for the fit and again for the fresh-data check."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from regpipe.config.schema import DatasetSpec, GenerateSpec
from regpipe.data.prepare.bars import in_quadrature
from regpipe.data.prepare.query import Query
from regpipe.data.table import RawTable, Values
from regpipe.errors import InputError, listing, suggest
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import Name, Node, names, substitute
from regpipe.expressions.parse import parse
from regpipe.seeds import stream
from regpipe.types import Array, Columns, Dataset

_OUTLIER_SIZES = (6.0, 15.0)  # standard deviations, up or down
_ATTEMPTS = 8


def generated_query(spec: DatasetSpec, recipe: GenerateSpec) -> Query:
    """The keys over the generated columns, with the recipe's own problems among theirs."""
    query = Query(spec, (*recipe.ranges, "y"), "The generated table")
    if set(spec.predictors) != set(recipe.ranges):
        message = "Generated data use every predictor under `ranges`. Leave `x` out."
        query.problems.append(("x", message))
    query.problems[:0] = [("generate", fault) for fault in _faults(recipe)]
    return query


def generate(name: str, recipe: GenerateSpec, query: Query, seed: int) -> RawTable:
    x = _points(recipe, seed, name)
    _check_truth(recipe, x)
    y = _draw(recipe, x, x, stream(seed, name, "noise"), 1)[0]
    columns = {**x, "y": y}
    for predictor, parts in query.x_error.items():
        if not parts.own:
            continue
        node = in_quadrature(parts.own)
        # The labels of a stream are part of its seed: another would change every dataset.
        deviates = stream(seed, name, "blur", predictor).standard_normal(recipe.n)
        # An error that is not a number is refused with its row when the rows are selected.
        error = np.nan_to_num(_values(node, {**x, "y": y}), posinf=0, neginf=0)
        columns[predictor] = x[predictor] + error * deviates
    values = {key: Values(column) for key, column in columns.items()}
    lines = np.arange(1, recipe.n + 1)
    reading = _description(query.spec, recipe)
    return RawTable(query.source, tuple(columns), lines, values, {}, reading=reading)


def truth_at(spec: DatasetSpec, x: Columns, response: str) -> Array:
    """The response without noise, in the shape of the columns of x."""
    recipe, query = _checked(spec)
    truth = _values(_expression(recipe, recipe.truth), x)
    return _values(query.responses[response], {**x, "y": truth})


def redraw(
    spec: DatasetSpec, data: Dataset, rng: np.random.Generator, count: int, response: str
) -> Dataset:
    """A batch of fresh measurements at the recorded x of the first member of `data`.

    A draw that the response or its error bar cannot take, such as a negative one under a
    logarithm, is drawn again. The rare point that keeps failing keeps its measured value.
    """
    recipe, query = _checked(spec)
    batch = data.map(lambda array: np.broadcast_to(array[:1], (count, data.n)))
    x = {name: column[0] for name, column in data.x.items()}
    y, y_error = batch.y, batch.y_error
    pending = np.ones(y.shape, dtype=bool)
    for _ in range(_ATTEMPTS):
        shifts = {key: e * rng.standard_normal(y.shape) for key, e in batch.x_error.items()}
        true_x = {
            key: column + shifts[key] if key in shifts else column for key, column in x.items()
        }
        columns = {**x, "y": _draw(recipe, true_x, x, rng, count)}
        drawn = _values(query.responses[response], columns)
        usable = pending & np.isfinite(drawn)
        if y_error is not None and query.y_error.own:
            error = _values(in_quadrature(query.y_error.own), {**columns, "": drawn})
            usable &= np.isfinite(error) & (error > 0)
            y_error = np.where(usable, error, y_error)
        y = np.where(usable, drawn, y)
        pending &= ~usable
        if not pending.any():
            break
    return replace(batch, y=y, y_error=y_error)


def _checked(spec: DatasetSpec) -> tuple[GenerateSpec, Query]:
    assert spec.generate is not None
    return spec.generate, generated_query(spec, spec.generate).checked()


def _faults(recipe: GenerateSpec) -> Iterator[str]:
    if "y" in recipe.ranges:
        yield "`y` is the response. Give the predictor another name."
    if any(high - low == np.inf for low, high in recipe.ranges.values()):
        yield "A range is too wide for a float. Give it in larger units."
    for key, known in (("truth", [*recipe.ranges]), ("noise", [*recipe.ranges, "y"])):
        with suppress(InputError):  # the config's own check reports what does not parse
            for name in names(_expression(recipe, getattr(recipe, key))):
                if name not in known:
                    yield f"The {key} uses '{name}', which has no range. {suggest(name, known)}"


def _expression(recipe: GenerateSpec, text: str) -> Node:
    """A lone predictor may be called x, whatever its name."""
    node = parse(text)
    return substitute(node, {"x": Name(*recipe.ranges)}) if len(recipe.ranges) == 1 else node


def _truth_and_noise(recipe: GenerateSpec, x: Columns) -> tuple[Array, Array]:
    """The true y, and the standard deviation about it."""
    truth = _values(_expression(recipe, recipe.truth), x)
    return truth, _values(_expression(recipe, recipe.noise), {**x, "y": truth})


def _values(node: Node, columns: Columns) -> Array:
    """An expression's values in the shape of the columns, even if it uses none of them."""
    shape = np.broadcast_shapes(*(column.shape for column in columns.values()))
    result = np.asarray(evaluate(node, columns), dtype=np.float64)
    return result if result.shape == shape else np.broadcast_to(result, shape).copy()


def _spacing(recipe: GenerateSpec) -> str:
    return recipe.spacing or ("even" if len(recipe.ranges) == 1 else "random")


def _points(recipe: GenerateSpec, seed: int, name: str) -> dict[str, Array]:
    """The first predictor rises. Even ones after it are shuffled, or all would be collinear."""
    x: dict[str, Array] = {}
    for predictor, (low, high) in recipe.ranges.items():
        rng = stream(seed, name, "points", predictor)
        if _spacing(recipe) == "even":
            column = np.linspace(low, high, recipe.n)
            x[predictor] = rng.permutation(column) if x else column
        else:
            column = rng.uniform(low, high, recipe.n)
            x[predictor] = column if x else np.sort(column)
    return x


def _check_truth(recipe: GenerateSpec, x: Columns) -> None:
    truth, noise = _truth_and_noise(recipe, x)
    for key, text, valid, rule in (
        ("truth", recipe.truth, np.isfinite(truth), "has no finite value"),
        ("noise", recipe.noise, np.isfinite(noise) & (noise >= 0), "is negative or not finite"),
    ):
        if not valid.all():
            row = np.argmin(valid)
            at = listing(f"{name} = {column[row]:g}" for name, column in x.items())
            raise InputError(
                f"generate: The {key}, {text}, {rule} at {at}. Change it or the `ranges`."
            )


def _draw(
    recipe: GenerateSpec, x: Columns, recorded: Columns, rng: np.random.Generator, count: int
) -> Array:
    """(count, n) values of y at x. Correlation goes by the distance between the recorded x."""
    truth, deviation = _truth_and_noise(recipe, x)
    n = truth.shape[-1]
    if recipe.correlation is None:
        noise = rng.standard_normal((count, n))
    else:
        from regpipe.data.simulate.correlated import correlated_noise

        (low, high), *others = recipe.ranges.values()
        on_grid = not others and _spacing(recipe) == "even"
        step = (high - low) / max(recipe.n - 1, 1) if on_grid else None
        points = np.stack(list(recorded.values()))
        noise = correlated_noise(recipe.correlation, points, step, rng, count)
    if outliers := round(recipe.outliers * n):
        rows = np.argpartition(rng.random((count, n)), outliers - 1, axis=1)[:, :outliers]
        sizes = rng.uniform(*_OUTLIER_SIZES, rows.shape) * rng.choice([-1, 1], rows.shape)
        np.put_along_axis(noise, rows, sizes, axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        noise *= deviation
        noise += truth
    return noise


def _description(spec: DatasetSpec, recipe: GenerateSpec) -> tuple[str, ...]:
    spaced = "evenly spaced" if _spacing(recipe) == "even" else "randomly placed"
    sentences = [
        f"{recipe.n:,} {spaced} points were drawn from y = {recipe.truth}, "
        f"with Gaussian noise of standard deviation {recipe.noise}."
    ]
    if correlation := recipe.correlation:
        sentences.append(
            f"The noise is correlated, with the {correlation.kernel} kernel "
            f"and a length of {correlation.length:g}."
        )
    if outliers := round(recipe.outliers * recipe.n):
        low, high = _OUTLIER_SIZES
        sentences.append(
            f"Outliers, {low:g} to {high:g} standard deviations from the truth, "
            f"replace {outliers:,} of the points."
        )
    if spec.x_error is not None:
        sentences.append("The recorded x have Gaussian errors of standard deviation `x_error`.")
    return tuple(sentences)
