"""What a config may hold. YAML's scalars arrive as text, and the schema converts them."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag

from regpipe.config.methods import METHODS
from regpipe.limits import DEGREE, GENERATED_ROWS

MOST_SHARDS = 1_000

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_PERCENT = re.compile(rf"\s*({_NUMBER.pattern})\s*%\s*")
_MOMENT = r"^(\d{4}-\d\d-\d\d([ T]\d\d:\d\d\S*)?|\d+:\d\d(:[\d.]+)?)$"  # ISO, or a clock time
_WHOLE_POWER = re.compile(r"\d{1,15}(\.\d{1,15})?[eE]\+?\d{1,2}")


def _as_list(value: Any) -> Any:
    if hasattr(value, "tolist"):  # an array or a column, from Python
        value = value.tolist()
    return value if isinstance(value, list | tuple | range) else [value]


def _codes(value: Any) -> Any:
    return None if value is None else _as_list(value)


def _as_labels(value: Any) -> Any:
    """From Python, a label may also be a truth value or a date."""
    parts = [] if value is None else _as_list(value)
    return [part if isinstance(part, dict | list) else str(part) for part in parts]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else None


def _whole(value: Any) -> Any:
    return float(value) if isinstance(value, str) and _WHOLE_POWER.fullmatch(value) else value


def _points_or_file(value: Any) -> Any:
    is_file = isinstance(value, str) and not (_NUMBER.fullmatch(value) or re.match(_MOMENT, value))
    return value if is_file or value is None else _as_list(value)


def _form(value: Any) -> str:
    return "pairs" if isinstance(value, Mapping | BaseModel) else "list"


def _no_floor(value: Any) -> Any:
    return None if str(value).lower() in ("-inf", "-.inf", "none") else value


def _no_ceiling(value: Any) -> Any:
    return None if str(value).lower().lstrip("+") in ("inf", ".inf", "none") else value


# An editor's YAML reader takes 0.5 for a number, so the JSON Schema must allow one as text.
Text = Annotated[str, Field(json_schema_extra={"type": ["string", "number"]})]
Names = Annotated[
    tuple[str, ...], BeforeValidator(_as_list, json_schema_input_type=str | int | list[str | int])
]
Labels = Annotated[
    tuple[str, ...],
    BeforeValidator(_as_labels, json_schema_input_type=str | float | list[str | float]),
]
Numbers = Annotated[
    tuple[float, ...], BeforeValidator(_as_list, json_schema_input_type=float | list[float])
]
Moment = Annotated[str, Field(pattern=_MOMENT)]
Points = Annotated[
    tuple[float, ...] | tuple[Moment, ...] | str | None,
    BeforeValidator(
        _points_or_file, json_schema_input_type=float | list[float] | list[Moment] | str | None
    ),
]
Bounds = tuple[
    Annotated[float | None, BeforeValidator(_no_floor)],
    Annotated[float | None, BeforeValidator(_no_ceiling)],
]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(gt=0), BeforeValidator(_whole)]
Kernel = Literal["exponential", "gaussian", "matern32"]
Format = Literal["svg", "pdf", "png"]


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class PriorSpec(Spec):
    """A normal prior on one parameter."""

    mean: float = Field(default=0.0, description="The prior's mean.")
    sd: Positive = Field(description="The prior's standard deviation.")


class FitSpec(Spec):
    """One model, and how to fit it."""

    model: str | tuple[Text, ...] | dict[str, Text] | None = Field(
        default=None,
        description="auto, constant, line, poly(k), linear, a name, a list of terms or a formula; "
        "or for a joint fit, a formula by response.",
    )
    method: str = Field(
        default="",
        description="A textbook method. By default the noise is taken from the keys and the data.",
        json_schema_extra={"enum": ["", *METHODS]},
    )
    solver: Literal["auto", "direct", "lm", "newton", "gd", "sgd"] = Field(
        default="auto", description="How the minimum is found."
    )
    start: dict[str, float] = Field(default={}, description="Starting values, by parameter.")
    bounds: dict[str, Bounds] = Field(
        default={}, description="[low, high] by parameter; null for none."
    )
    fixed: dict[str, float] = Field(
        default={}, description="Values that are not fitted, by parameter."
    )
    search: bool = Field(
        default=True, description="Look for the global minimum, or only refine `start`."
    )
    shared: Names = Field(default=(), description="The parameters common to all groups.")
    let: dict[str, Text] = Field(
        default={}, description="Constants and named parts, for `model` and `derived`."
    )
    derived: dict[str, Text] = Field(
        default={},
        description="Expressions of the parameters, `let`, each other and residual_sd, by name.",
    )
    intervals: Literal["wald", "profile", "bootstrap"] | None = Field(
        default=None, description="How the parameters' intervals are found."
    )
    standard_errors: Literal["classical", "hc3"] = Field(
        default="classical", description="hc3 allows for uneven scatter."
    )
    kernel: Kernel = Field(
        default="matern32", description="For gp: how the errors' correlation decays."
    )
    nugget: bool = Field(
        default=True, description="For gp: add independent noise to the correlated part."
    )
    likelihood: Literal["reml", "ml"] = Field(
        default="reml", description="For gp: restricted or plain."
    )
    quantile: Fraction = Field(default=0.5, description="For quantile: which one, between 0 and 1.")
    prior: dict[str, PriorSpec] = Field(
        default={}, description="Earlier measurements, as normal priors by parameter."
    )
    learning_rate: Positive | None = Field(
        default=None, description="For gd and sgd: multiplies the mean gradient."
    )
    tolerance: Positive | None = Field(
        default=None, description="For gd and sgd: stop when no parameter changes by this fraction."
    )
    max_iterations: Count | None = Field(
        default=None, description="The most steps that a solver takes."
    )
    precondition: bool | None = Field(
        default=None, description="For gd and sgd: descend in rescaled parameters."
    )
    batch_size: Count | None = Field(default=None, description="For sgd: the rows in each step.")

    @property
    def joint(self) -> bool:
        return isinstance(self.model, dict)


class DefaultFit(FitSpec):
    """One whose method the user left open. `method` is the textbook's for the dataset's keys."""


class CommonError(Spec):
    """One error that all points share."""

    common: Text = Field(description="Its standard deviation: a number, 2% or an expression.")


ErrorPart = Text | CommonError
# Not any sequence: an array from Python is a bar for each point, and no list of parts.
Errors = ErrorPart | Annotated[tuple[ErrorPart, ...], Field(min_length=1), BeforeValidator(_listed)]


def share_in(text: str) -> float | None:
    """0.03 for 3%, and None for text that is no percentage."""
    match = _PERCENT.fullmatch(text)
    return float(Decimal(match[1]) / 100) if match and math.isfinite(float(match[1])) else None


def parts_of(errors: Errors | dict[str, Errors] | None) -> tuple[ErrorPart, ...]:
    if isinstance(errors, dict):
        return tuple(part for own in errors.values() for part in parts_of(own))
    return errors if isinstance(errors, tuple) else () if errors is None else (errors,)


class CorrelationSpec(Spec):
    """Correlation between the errors of neighbouring points."""

    kernel: Kernel = Field(default="exponential", description="How the correlation decays.")
    length: Positive = Field(description="Its length, in the predictors' units.")


class GenerateSpec(Spec):
    """Simulated data. The response is named y."""

    truth: Text = Field(description="The true response, as an expression of the predictors.")
    ranges: dict[str, tuple[float, float]] = Field(description="[low, high] by predictor.")
    n: Annotated[int, Field(gt=0, le=GENERATED_ROWS), BeforeValidator(_whole)] = Field(
        description="The number of points."
    )
    noise: Text | None = Field(
        default=None,
        description="The standard deviation: a number, 5% or an expression; or poisson.",
    )
    spacing: Literal["even", "random"] | None = Field(
        default=None, description="How the points are laid."
    )
    correlation: CorrelationSpec | None = Field(
        default=None, description="Makes the noise correlated."
    )
    outliers: float = Field(
        default=0.0, ge=0, lt=1, description="The fraction of points thrown far off."
    )
    limits: Bounds | None = Field(
        default=None,
        description="[low, high], beyond which a reading is only a limit; null for none.",
    )
    replicates: Count = Field(default=1, description="How many times each point is read.")
    sample_noise: Text | None = Field(
        default=None, description="The standard deviation of the error that replicates share."
    )

    @property
    def rows(self) -> int:
        return self.n * self.replicates


class WideSpec(Spec):
    """Readings side by side. A1..H12 stands for those two columns and all between."""

    replicates: Names = Field(default=(), description="Columns that are replicates of y.")
    groups: Annotated[
        Annotated[Names, Tag("list")] | Annotated[dict[str, Names], Tag("pairs")],
        Discriminator(_form),
    ] = Field(default=(), description="Columns that are each a group, or each group's by name.")

    @property
    def entries(self) -> list[tuple[str | None, str]]:
        """Each column or range after its group, which is None where each column is its own."""
        named = self.groups if isinstance(self.groups, dict) else {None: self.groups}
        pairs = [("", self.replicates), *named.items()]
        return [(group, entry) for group, entries in pairs for entry in entries]


class UnknownsSpec(Spec):
    """A table of readings whose x is wanted."""

    file: str = Field(description="The file that holds the readings.")
    by: Text | None = Field(
        default=None, description="The column of names. Rows of one name are replicates."
    )
    sheet: Text | None = Field(default=None, description="The sheet of a workbook.")


class DatasetSpec(Spec):
    """A table of measurements, and the fits to it."""

    file: str | None = Field(
        default=None,
        description="Delimited text, xlsx, ods or Parquet. A glob makes each file a group.",
    )
    sheet: Text | None = Field(default=None, description="The sheet of a workbook.")
    table: Count | Literal["all"] | None = Field(
        default=None, description="Which table, from 1, where several in the file have the columns."
    )
    separator: str | None = Field(
        default=None, description="What separates the columns of a text file."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    encoding: str | None = Field(default=None, description="The encoding of a text file.")
    date_format: str | None = Field(
        default=None, description="How dates are written, as in %d/%m/%Y."
    )
    timezone: str | None = Field(
        default=None, description="The zone of local clock times, as in Europe/Berlin."
    )
    missing: Annotated[
        tuple[str, ...] | None,
        BeforeValidator(_codes, json_schema_input_type=float | str | list[float | str] | None),
    ] = Field(default=None, description="Codes that mean no value, as in [-999]; [] for none.")
    columns: dict[str, Text] = Field(
        default={}, description="New columns from expressions; `row` counts the rows from 1."
    )
    generate: GenerateSpec | None = Field(
        default=None, description="Simulated data, in place of a file."
    )
    x: Names = Field(default=(), description="The predictor column, or a list.")
    y: Annotated[
        Annotated[Names, Tag("list")] | Annotated[WideSpec, Tag("pairs")], Discriminator(_form)
    ] = Field(
        default=(),
        description="The response: a column, an expression, a list, or columns side by side.",
    )
    noise: Literal["auto", "even", "proportional", "growing", "poisson"] = Field(
        default="auto",
        description="How y scatters: by default evenly, unless the data show growth.",
    )
    out_of: Text | None = Field(
        default=None, description="y counts successes out of this many: a column or a number."
    )
    replicate_of: Text | None = Field(
        default=None, description="A column whose labels mark repeated readings of one sample."
    )
    y_error: Errors | dict[str, Errors] | None = Field(
        default=None,
        description="One standard deviation of y: a number, 3%, a column, an expression, "
        "{common: ...}, or a list of these; by response if they differ.",
        union_mode="left_to_right",
    )
    x_error: Errors | dict[str, Errors] | None = Field(
        default=None,
        description="The same of x; by name with several predictors.",
        union_mode="left_to_right",  # so that `common` is not taken for a predictor's name
    )
    errors: Literal["absolute", "relative"] = Field(
        default="absolute", description="Whether the error bars are believed, or are only weights."
    )
    covariance: str | None = Field(
        default=None, description="A file with the n x n covariance of y."
    )
    categorical: Names = Field(default=(), description="The predictors that hold levels.")
    where: str | None = Field(
        default=None, description="Keeps the rows for which this condition holds."
    )
    group_by: Names = Field(
        default=(), description="The columns whose labels split the rows into groups."
    )
    select: Literal["together", "each"] = Field(
        default="together", description="Whether the groups choose one model, or each its own."
    )
    reference: Labels = Field(
        default=(),
        description="The group with which the others are compared: its label, or a list of parts.",
    )
    fresh: str | None = Field(default=None, description="A second measurement, in the same layout.")
    max_degree: Annotated[int, Field(ge=0, le=DEGREE)] | None = Field(
        default=None, description="Adds the fits poly0 to polyN."
    )
    predict: Points = Field(default=None, description="Where to predict: x values, or a file.")
    invert: Annotated[
        Annotated[Numbers, Tag("list")] | Annotated[UnknownsSpec, Tag("pairs")],
        Discriminator(_form),
    ] = Field(default=(), description="Measured y values whose x is wanted, or a file of them.")
    labels: dict[str, Text] = Field(default={}, description="Axis labels, by column.")
    axes: dict[str, Literal["log", "linear"]] = Field(
        default={},
        description="The kind of axis, by column. By default a dilution series is logarithmic.",
    )
    fits: dict[str, FitSpec] = Field(default={}, description="The fits, by name.")

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.x or tuple(self.generate.ranges if self.generate else ())

    @property
    def responses(self) -> tuple[str, ...]:
        if isinstance(self.y, WideSpec):
            return ("response" if "y" in (*self.x, *self.group_by) else "y",)
        return self.y or ("y",)

    @property
    def x_error_parts(self) -> tuple[ErrorPart, ...]:
        return parts_of(self.x_error)

    def for_response(self, response: str) -> "DatasetSpec":
        """With this response's `y_error` alone."""
        if not isinstance(self.y_error, dict):
            return self
        return self.model_copy(update={"y_error": self.y_error.get(response)})

    @property
    def has_own_y_error(self) -> bool:
        """Whether some part of it is independent from point to point."""
        return any(isinstance(part, str) for part in parts_of(self.y_error))

    @property
    def has_own_x_error(self) -> bool:
        return any(isinstance(part, str) for part in self.x_error_parts)

    @property
    def has_common_errors(self) -> bool:
        parts = (*parts_of(self.y_error), *self.x_error_parts)
        return any(isinstance(part, CommonError) for part in parts)

    @property
    def correlated(self) -> bool:
        """Whether the keys say that points share errors."""
        return (
            self.covariance is not None or self.replicate_of is not None or self.has_common_errors
        )

    @property
    def may_have_groups(self) -> bool:
        wide = isinstance(self.y, WideSpec) and self.y.groups
        return bool(self.group_by or wide) or any(mark in (self.file or "") for mark in "*?[")


class Settings(Spec):
    """The top-level keys on which numbers depend."""

    seed: int = Field(
        default=1, description="Every random draw derives from this and the dataset's name."
    )
    confidence: Fraction = Field(default=0.95, description="The level of every interval and band.")


class Study(Settings):
    """A regpipe config."""

    title: Text = Field(default="Regression report", description="The heading of the report.")
    output: Text | None = Field(
        default=None,
        description="The output folder: reports for config.yaml, reports/NAME for NAME.yaml.",
    )
    figure_formats: Annotated[
        tuple[Format, ...], BeforeValidator(_as_list, json_schema_input_type=Format | list[Format])
    ] = Field(
        default=("svg",), description="The formats in which figures are saved; svg always is."
    )
    shards: Annotated[int, Field(gt=0, le=MOST_SHARDS)] | None = Field(
        default=None,
        description="How many jobs share a grouped dataset; by default set from its size.",
    )
    datasets: dict[str, DatasetSpec] = Field(description="The datasets, by name.")
