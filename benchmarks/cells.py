"""The experiments that the audit simulates, generated from the table of methods."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from benchmarks.verdicts import stacked
from regpipe.config.methods import METHODS

SIZES, ORIGINS = (8, 30, 300), ("zero", "offset")
X_OFFSET, Y_OFFSET = 1e6, 1e8
QUANTILE = 0.75
NEW_POINTS = 40  # drawn at each place in each trial


@dataclass(frozen=True)
class Law:
    """Each curve lies between 5 and 105 over x from 0 to 10."""

    curve: Callable
    model: str = ""  # {x} is x less its offset; with no model, the law is for smoothers alone
    truth: Callable | None = None  # the parameters, from the offsets of x and y and the unit of y
    rival: str = ""  # has more terms, which the data do not need


LAWS = {
    "line": Law(
        lambda x: 5 + 10 * x,
        "line",
        lambda x0, y0, unit: {"b0": y0 + unit * (5 - 10 * x0), "b1": unit * 10},
        rival="poly(2)",
    ),
    "decay": Law(
        lambda x: 5 + 100 * np.exp(-x / 3),
        "c + A*exp(-{x}/tau)",
        lambda x0, y0, unit: {"c": y0 + unit * 5, "A": unit * 100, "tau": 3},
        rival="poly(3)",
    ),
    # Far from y = 0, the valley of its cost is long and curved.
    "root": Law(
        lambda x: 5 + 10 * x,
        "a*(x - b)",
        lambda x0, y0, unit: {"a": unit * 10, "b": x0 - (y0 / unit + 5) / 10},
        rival="poly(2)",
    ),
    "peak": Law(lambda x: 10 + 2 * x + 40 * np.exp(-(((x - 5) / 1.5) ** 2))),  # in the gap
}


def misfit(x):
    """Added to a law, it makes its model plainly wrong: by six times the even noise."""
    return 12 * (1 + np.sin(np.pi * x / 5))


LAYOUTS = {
    "spaced": lambda n: np.linspace(0, 10, n),
    "logarithmic": lambda n: np.geomspace(0.01, 10, n),
    "replicated": lambda n: np.linspace(0, 10, min(n // 2, 10)).repeat(max(2, n // 10)),
    "gapped": lambda n: np.r_[np.linspace(0, 3, n // 2), np.linspace(7, 10, n - n // 2)],
}


class Draw(NamedTuple):
    """One batch of experiments. `new` has a leading axis of repeats."""

    columns: dict  # each broadcasts to (trials, n)
    curve: np.ndarray  # the truth at the places
    new: np.ndarray
    keys: dict


@dataclass(frozen=True)
class Scene:
    """What a noise is drawn around."""

    curve: Callable
    x: np.ndarray
    places: np.ndarray
    trials: int
    level: float  # the quantile of the noise that lies on the curve
    rng: np.random.Generator

    def normal(self, *shape):
        return self.rng.normal(size=shape) - ndtri(self.level)

    def student(self, *shape):
        return self.rng.standard_t(4, shape) - stdtrit(4, self.level)

    def independent(self, read, **columns):
        """`read` takes x and the leading shape, and gives readings."""
        new = read(self.places, NEW_POINTS, self.trials)
        return Draw({"y": read(self.x, self.trials)} | columns, self.curve(self.places), new, {})

    def scattered(self, sd, errors=None, **columns):
        """`sd` takes x and the curve."""

        def read(x, *shape):
            return self.curve(x) + sd(x, self.curve(x)) * (errors or self.normal)(*shape, len(x))

        return self.independent(read, **columns)

    def correlated(self, covariance):
        zero = np.zeros(len(covariance))
        return self.rng.multivariate_normal(zero, covariance, self.trials, method="eigh")


def even(scene):
    return scene.scattered(lambda x, curve: 2)


def heavy_tails(scene):
    return scene.scattered(lambda x, curve: 2, scene.student)


def bars(scene):
    return scene.scattered(lambda x, curve: 1 + 0.3 * x, s=1 + 0.3 * scene.x)


def share(of_curve, floor=0.0):
    return lambda scene: scene.scattered(lambda x, curve: np.hypot(floor, of_curve * curve))


def counts(scene):
    return scene.independent(lambda x, *shape: scene.rng.poisson(scene.curve(x), (*shape, len(x))))


def successes(scene, out_of=50):
    def read(x, *shape):
        return scene.rng.binomial(out_of, scene.curve(x), (*shape, len(x)))

    drawn = scene.independent(read)
    return drawn._replace(new=drawn.new / out_of, keys={"out_of": out_of})


def limits(scene):
    """About a fifth of the readings lie below the limit."""
    drawn = even(scene)
    y, limit = drawn.columns["y"], np.quantile(scene.curve(scene.x), 0.2)
    return drawn._replace(columns={"y": np.where(y < limit, f"<{limit}", y.astype(str))})


def samples(scene):
    """The readings at one x are of one sample. A new point is of a new sample."""
    drawn, sample = scene.scattered(lambda x, curve: 1), np.unique_inverse(scene.x).inverse_indices
    y = drawn.columns["y"] + 2 * scene.normal(scene.trials, sample.max() + 1)[:, sample]
    new = drawn.new + 2 * scene.normal(*drawn.new.shape)
    return drawn._replace(columns={"y": y, "sample": sample}, new=new)


def common(scene):
    drawn, shift = even(scene), 3 * scene.normal(scene.trials, 1)
    return drawn._replace(columns={"y": drawn.columns["y"] + shift}, new=drawn.new + shift)


def _exponential(x, length):
    return np.exp(-np.abs(x[:, None] - x) / length)


def covariance(scene):
    """A new point is of another experiment, so its error is independent of the data's."""
    matrix = 3 * _exponential(scene.x, 1) + np.eye(len(scene.x))
    y = scene.curve(scene.x) + scene.correlated(matrix)
    return even(scene)._replace(columns={"y": y}, keys={"covariance": matrix})


def drift(scene):
    """The drift is part of the curve that is predicted, and of a new point."""
    drawn, n = scene.scattered(lambda x, curve: 1), len(scene.x)
    path = scene.correlated(3 * _exponential(np.r_[scene.x, scene.places], 0.5))
    y, there = drawn.columns["y"] + path[:, :n], path[:, n:]
    return Draw({"y": y}, drawn.curve + there, drawn.new + there, {})


def errors_in_x(scene):
    """A new point is read at an x that is known exactly."""
    drawn, x = even(scene), scene.x + 0.1 * scene.normal(scene.trials, len(scene.x))
    return drawn._replace(columns=drawn.columns | {"x": x})


@dataclass(frozen=True)
class Noise:
    draw: Callable
    keys: dict = field(default_factory=dict)
    exact: bool = False  # a linear model's intervals are exact under it
    additive: bool = True  # it does not depend on the response, which may thus have an offset
    unit: float = 1  # of y


NOISES = {
    "even": Noise(even, exact=True),
    "bars": Noise(bars, {"y_error": "s"}, exact=True),
    "following": Noise(share(0.05, 0.5), {"y_error": [0.5, "5%"]}, additive=False),
    "proportional": Noise(share(0.05), {"noise": "proportional"}, additive=False),
    "growing": Noise(share(0.05, 0.3), {"noise": "growing"}, additive=False),
    "found": Noise(share(0.05, 0.3), additive=False),
    "poisson": Noise(counts, {"noise": "poisson"}, additive=False),
    "binomial": Noise(successes, additive=False, unit=1 / 120),
    "limits": Noise(limits),
    "replicate_of": Noise(samples, {"replicate_of": "sample"}),
    "common": Noise(common, {"y_error": [2, {"common": 3}]}, exact=True),
    "covariance": Noise(covariance, exact=True),
    "x_error": Noise(errors_in_x, {"x_error": 0.1, "y_error": 2}),
    "tails": Noise(heavy_tails),
    "drift": Noise(drift, {"kernel": "exponential"}),
}


def noises_of(method):
    """Those that a preset is meant for."""
    if method.automatic:
        return [name for name in NOISES if name not in ("tails", "drift")]
    if method.needs:
        return ["bars" if method.needs == "y_error" else method.needs]
    if method.correlated:
        return ["even", "drift"]
    if method.bayesian:
        return ["even", "bars", "covariance"]
    if method.robust or method.smoother:
        return ["even", "bars", "found", *["tails"] * method.robust]
    # Least squares that cannot be set beside a covariance takes its weights from y.
    return ["proportional" if method.least_squares and not method.with_covariance else "even"]


# Each kind of interval besides the default: its keys, and the methods and noises to try it on.
INTERVALS = {
    "hc3": ({"standard_errors": "hc3"}, [("ols", "even"), ("ols", "found")]),
    "bootstrap": ({"intervals": "bootstrap"}, [("ols", "even"), ("wls", "bars")]),
    "profile": ({"intervals": "profile"}, [("ols", "even"), ("ml", "poisson")]),
}


class Cell(NamedTuple):
    method: str
    noise: str
    interval: str
    law: str
    n: int
    layout: str
    origin: str

    def __str__(self):
        return " ".join(map(str, self))

    @property
    def preset(self):
        return METHODS[self.method]

    @property
    def exact(self):
        preset = self.preset
        textbook = preset.automatic or preset.least_squares or preset.bayesian
        linear = self.law == "line" and self.interval in ("default", "profile")
        return textbook and linear and NOISES[self.noise].exact

    @property
    def offsets(self):
        far = self.origin == "offset"
        return far * X_OFFSET, far * NOISES[self.noise].additive * Y_OFFSET

    @property
    def truth(self):
        law, unit = LAWS[self.law], NOISES[self.noise].unit
        return {} if self.preset.smoother else law.truth(*self.offsets, unit)

    @property
    def level(self):
        return QUANTILE if "quantile" in self.preset.keys else 0.5

    @property
    def x(self):
        """Less its offset."""
        if self.noise == "replicate_of" and self.layout != "replicated":
            return LAYOUTS[self.layout](self.n // 2).repeat(2)
        return LAYOUTS[self.layout](self.n)

    @property
    def places(self):
        """Where to predict: the ends, where the points are dense, and evenly between."""
        return np.unique(np.r_[np.quantile(self.x, [0, 0.25, 0.75, 1]), 1:10:2])

    def fit_keys(self, model):
        keys = {} if self.preset.automatic else {"method": self.method}
        if not self.preset.smoother:
            keys["model"] = model.format(x=f"(x - {X_OFFSET})" if self.offsets[0] else "x")
        if self.level != 0.5:
            keys["quantile"] = self.level
        keys |= {k: v for k, v in NOISES[self.noise].keys.items() if k in self.preset.keys}
        return keys | (INTERVALS[self.interval][0] if self.interval in INTERVALS else {})

    def draw(self, trials, rng, wrong=False):
        """A table with a group for each trial, its dataset keys, and the `Draw`."""
        noise, (x0, y0) = NOISES[self.noise], self.offsets

        def curve(x):
            return y0 + noise.unit * (LAWS[self.law].curve(x) + wrong * misfit(x))

        drawn = noise.draw(Scene(curve, self.x, self.places, trials, self.level, rng))
        columns = drawn.columns | {"x": x0 + drawn.columns.get("x", self.x)}
        keys = {k: v for k, v in noise.keys.items() if k not in self.preset.keys} | drawn.keys
        return stacked(**columns), {"x": "x", "y": "y", "group_by": "trial"} | keys, drawn


def subjects():
    """Each method, noise and kind of interval that go together."""
    plain = [(name, noise, "default") for name in METHODS for noise in noises_of(METHODS[name])]
    return plain + [(*pair, kind) for kind, (_, pairs) in INTERVALS.items() for pair in pairs]


def laws_of(method, noise, interval):
    if METHODS[method].smoother:
        return ["line", "decay", "peak"]
    # The root is slow to fit, and tries the profile and not the noise.
    profiled = noise == "even" and (METHODS[method].automatic or interval == "profile")
    return ["line", "decay", *["root"] * profiled]


def every_cell():
    return [
        Cell(*subject, *design)
        for subject in subjects()
        for design in product(laws_of(*subject), SIZES, LAYOUTS, ORIGINS)
    ]


def balanced_cells():
    """Twelve for each subject, in which any two factors meet at all of their levels."""
    cells = []
    for i, subject in enumerate(subjects()):
        laws = laws_of(*subject)
        for (j, n), (k, layout) in product(enumerate(SIZES), enumerate(LAYOUTS)):
            law, origin = laws[(i + j + k) % len(laws)], ORIGINS[(j + k // 2) % 2]
            cells.append(Cell(*subject, law, n, layout, origin))
    return cells
