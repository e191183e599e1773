"""How generated data were made, in sentences."""

from collections.abc import Iterator

from regpipe.data.simulate.draws import OUTLIER_SIZES
from regpipe.data.simulate.recipe import Recipe


def describe(recipe: Recipe) -> tuple[str, ...]:
    keys = recipe.keys
    spaced = "evenly spaced" if recipe.spacing == "even" else "randomly placed"
    drawn = f"{keys.n:,} {spaced} points were drawn from y = {keys.truth}, {_noise(recipe)}."
    return (drawn, *_shared_errors(recipe), *_single_errors(recipe))


def _noise(recipe: Recipe) -> str:
    if recipe.binomial:
        return f"as the probability of success in each of {recipe.spec.out_of} trials"
    if recipe.poisson:
        return "as the mean of Poisson counts"
    return f"with Gaussian noise of standard deviation {recipe.keys.noise or '`y_error`'}"


def _shared_errors(recipe: Recipe) -> Iterator[str]:
    keys = recipe.keys
    if keys.replicates > 1:
        shared = f", which share an error of {keys.sample_noise}" if keys.sample_noise else ""
        yield f"Each point is a sample with {keys.replicates:,} readings{shared}."
    if correlation := keys.correlation:
        yield (
            f"The noise is correlated, with the {correlation.kernel} kernel "
            f"and a length of {correlation.length:g}."
        )
    if recipe.spec.has_common_errors:
        yield "Each common error was drawn once, for all the points."


def _single_errors(recipe: Recipe) -> Iterator[str]:
    keys = recipe.keys
    if outliers := round(keys.outliers * keys.rows):
        low, high = OUTLIER_SIZES
        yield (
            f"Outliers, {low:g} to {high:g} standard deviations from the truth, "
            f"replace {outliers:,} of the points."
        )
    if any(parts.own for parts in recipe.query.x_error.values()):
        yield "The recorded x have Gaussian errors of standard deviation `x_error`."
    for side, limit in zip(("below", "above"), keys.limits or (None, None), strict=True):
        if limit is not None:
            yield f"A reading {side} {limit:g} was recorded only as that limit."
