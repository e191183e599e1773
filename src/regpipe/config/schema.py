"""What a config may hold."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from regpipe import limits


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[
    tuple[str, ...], BeforeValidator(_as_list, json_schema_input_type=str | int | list[str | int])
]
Numbers = Annotated[
    tuple[float, ...], BeforeValidator(_as_list, json_schema_input_type=float | list[float])
]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Kernel = Literal["exponential", "gaussian", "matern32"]


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class PriorSpec(Spec):
    mean: float = 0.0
    sd: Positive


class FitSpec(Spec):
    model: str | tuple[str, ...] | None = None
    method: str = ""
    solver: Literal["auto", "direct", "lm", "newton", "gd", "sgd"] = "auto"
    start: dict[str, float] = {}
    bounds: dict[str, tuple[float | None, float | None]] = {}
    fixed: dict[str, float] = {}
    search: bool = True
    shared: Names = ()
    derived: dict[str, str] = {}
    intervals: Literal["wald", "profile", "bootstrap"] | None = None
    standard_errors: Literal["classical", "hc3"] = "classical"
    kernel: Kernel = "matern32"
    nugget: bool = True
    likelihood: Literal["reml", "ml"] = "reml"
    quantile: Fraction = 0.5
    prior: dict[str, PriorSpec] = {}
    learning_rate: Positive | None = None
    tolerance: Positive | None = None
    max_iterations: Annotated[int, Field(gt=0)] | None = None
    precondition: bool | None = None
    batch_size: Annotated[int, Field(gt=0)] | None = None


class CorrelationSpec(Spec):
    kernel: Kernel = "exponential"
    length: Positive


class GenerateSpec(Spec):
    truth: str
    ranges: dict[str, tuple[float, float]]
    n: Annotated[int, Field(gt=0, le=limits.GENERATED_ROWS)]
    noise: str
    spacing: Literal["even", "random"] | None = None
    correlation: CorrelationSpec | None = None
    outliers: Annotated[float, Field(ge=0, lt=1)] = 0.0


class DatasetSpec(Spec):
    file: str | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    date_format: str | None = None
    generate: GenerateSpec | None = None
    x: Names = ()
    y: Names = ()
    y_error: str | None = None
    x_error: str | dict[str, str] | None = None
    errors: Literal["absolute", "relative"] = "absolute"
    covariance: str | None = None
    categorical: Names = ()
    where: str | None = None
    group_by: Names = ()
    fresh: str | None = None
    max_degree: Annotated[int, Field(ge=0, le=limits.DEGREE)] | None = None
    predict: tuple[float, ...] | str | None = None
    invert: Numbers = ()
    labels: dict[str, str] = {}
    fits: dict[str, FitSpec] = {}

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.x or tuple(self.generate.ranges if self.generate else ())

    @property
    def responses(self) -> tuple[str, ...]:
        return self.y or ("y",)


class Settings(Spec):
    """The top-level keys on which numbers depend."""

    seed: int = 1
    confidence: Fraction = 0.95


class Study(Settings):
    title: str = "Regression report"
    output: str | None = None
    figure_formats: tuple[Literal["svg", "pdf", "png"], ...] = ("svg",)
    datasets: dict[str, DatasetSpec]
