"""Readings drawn about the truth: Gaussian, Poisson or binomial, and their shared errors."""

import numpy as np

from regpipe.data.prepare.response import RESPONSE, solved_for
from regpipe.data.simulate.recipe import MOST_COUNTS, SAMPLE, Recipe, values_of
from regpipe.types import Array, Columns, Indices

OUTLIER_SIZES = (6.0, 15.0)  # standard deviations, up or down


class Draws:
    """So many sets of readings at the recorded x, of the table's rows with these line numbers.

    What points share is drawn once for each set, and holds however often y is drawn.
    """

    def __init__(
        self, recipe: Recipe, x: Columns, lines: Indices, rng: np.random.Generator, count: int
    ) -> None:
        self.recipe, self.x, self.rng, self.shape = recipe, x, rng, (count, len(lines))
        keys, query = recipe.keys, recipe.query
        samples = (lines - 1) // keys.replicates
        self.columns = dict(x)
        if keys.replicates > 1:
            self.columns[SAMPLE] = samples.astype(np.float64) + 1
        self._of_y = [(part, rng.standard_normal((count, 1))) for part in query.y_error.common]
        self._of_x = [
            (name, part, rng.standard_normal((count, 1)))
            for name, parts in query.x_error.items()
            for part in parts.common
        ]
        self._of_samples: Array | None = None
        if keys.sample_noise is not None:
            self._of_samples = rng.standard_normal((count, samples.max() + 1))[:, samples]

    def shifted(self, x: Columns) -> dict[str, Array]:
        """The predictors, moved by their common errors."""
        moved = dict(x)
        for name, part, deviates in self._of_x:
            true = self._at_truth(values_of(self.recipe.truth, self.x))
            moved[name] = moved[name] + deviates * _finite(values_of(part, true))
        return moved

    def y(self, true_x: Columns) -> Array:
        """(count, n) readings of the truth at these x, before any limit applies."""
        recipe = self.recipe
        mean = truth = values_of(recipe.truth, true_x)
        at = {**self.columns, **true_x, "y": truth}
        with np.errstate(over="ignore", invalid="ignore"):
            if self._of_samples is not None:
                mean = truth + self._of_samples * values_of(recipe.sample_noise, at)
            if recipe.poisson or recipe.binomial:
                return self._counts(self._with_common(mean, truth))
            readings = self._deviates()
            readings *= values_of(recipe.noise, at)
            readings += mean
            return self._with_common(readings, truth)

    def _at_truth(self, truth: Array) -> Columns:
        return self.recipe.with_response({**self.columns, "y": truth})

    def _with_common(self, y: Array, truth: Array) -> Array:
        """The errors are those of the response, which may be an expression of y."""
        if not self._of_y:
            return y
        true, response = self._at_truth(truth), self.recipe.response
        shift = sum(deviates * values_of(part, true) for part, deviates in self._of_y)
        moved = values_of(response, {**self.columns, "y": y}) + shift
        inverse = solved_for("y", response)
        assert inverse is not None
        return values_of(inverse, {**self.columns, RESPONSE.name: moved})

    def _counts(self, mean: Array) -> Array:
        out_of, usable = self.recipe.query.out_of, np.clip(_finite(mean), 0, MOST_COUNTS)
        if out_of is None:
            counts = self.rng.poisson(usable, self.shape)
        else:
            trials = np.rint(values_of(out_of, self.x)).astype(np.int64)
            counts = self.rng.binomial(trials, np.minimum(usable, 1), self.shape)
        return np.where(np.isfinite(mean), counts, np.nan)

    def _deviates(self) -> Array:
        keys, rng = self.recipe.keys, self.rng
        noise = self._normal()
        if outliers := round(keys.outliers * self.shape[1]):
            rows = np.argpartition(rng.random(self.shape), outliers - 1, axis=1)[:, :outliers]
            sizes = rng.uniform(*OUTLIER_SIZES, rows.shape) * rng.choice([-1, 1], rows.shape)
            np.put_along_axis(noise, rows, sizes, axis=1)
        return noise

    def _normal(self) -> Array:
        """Correlation goes by the distance between the recorded x."""
        keys = self.recipe.keys
        if keys.correlation is None:
            return self.rng.standard_normal(self.shape)
        from regpipe.data.simulate.correlated import correlated_noise

        (low, high), *others = keys.ranges.values()
        on_grid = not others and self.recipe.spacing == "even"
        step = (high - low) / max(keys.n - 1, 1) if on_grid else None
        points = np.stack(list(self.x.values()))
        return correlated_noise(keys.correlation, points, step, self.rng, self.shape[0])


def censored(recipe: Recipe, y: Array) -> tuple[Array, Array | None]:
    """The readings, with a limit for each that lies beyond one; and the side on which it does."""
    if recipe.keys.limits is None:
        return y, None
    shown = np.clip(y, *recipe.keys.limits)
    return shown, (y > shown) - 1.0 * (y < shown)


def _finite(values: Array) -> Array:
    return np.nan_to_num(values, posinf=0, neginf=0)
