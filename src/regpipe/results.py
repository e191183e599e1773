"""What each step hands to the next: from the data, through the fits, to the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from regpipe.sketches import Sketches
from regpipe.types import Array, Flags, Indices, Measurements, Rows, Texts

if TYPE_CHECKING:
    from pandas import DataFrame
else:  # `store` reads these annotations, and a job that only fits does not pay for pandas
    DataFrame = Any

KEYS = ("dataset", "response", "group")

# The columns of each table in tables/, after KEYS. In `predictions` the predictors follow `fit`.
TABLES = {
    "correlations": ("predictor", "n", "pearson", "pearson_p", "spearman", "spearman_p", "summary"),
    "coefficients": (
        *("fit", "parameter", "estimate", "std_error", "lower", "upper", "p_value"),
        "kind",  # fitted, shared, fixed, derived, noise (gp_length) or tuning (a bandwidth)
        "interval",  # wald, profile, bootstrap, credible, or empty
    ),
    "fits": (
        *("fit", "model", "method", "solver", "status", "message", "n", "parameters", "rss", "r2"),
        *("chi2", "chi2_p", "loglik", "aic", "bic", "iterations", "train_rmse", "cv_rmse"),
        *("fresh_rmse", "verdict", "selected"),
        "reason",  # the verdict's grounds, as a sentence
        "dof",  # n less the parameters
        "log_evidence",
        "gap_error",  # standard error of (fresh_rmse, or else cv_rmse) - train_rmse
        "curve_shift",  # how far the curve moves when refitted, as a root mean square
        "noise",  # even, given, proportional, growing, poisson or binomial
    ),
    "findings": ("fit", "check", "level", "statistic", "p_value", "message", "remedy"),
    "predictions": (
        *("fit", "estimate", "lower", "upper", "prediction_lower", "prediction_upper"),
        "extrapolated",
    ),
    "inverse": ("fit", "sample", "n", "y", "estimate", "lower", "upper", "extrapolated", "message"),
    "contrasts": (
        *("fit", "parameter", "reference", "difference", "lower", "upper"),
        *("ratio", "ratio_lower", "ratio_upper", "p_value", "p_adjusted"),
    ),
    "population": ("fit", "parameter", "groups", "mean", "std_error", "lower", "upper", "spread"),
    "covariances": ("fit", "parameter", "other", "covariance", "correlation"),
}

TEXTS = {
    *KEYS,
    "sample",
    *("fit", "predictor", "summary", "parameter", "kind", "interval", "model", "method", "solver"),
    *("status", "message", "verdict", "reason", "check", "level", "remedy", "noise"),
    *("reference", "other"),
}
FLAGS = {"selected", "extrapolated"}


@dataclass(frozen=True)
class LoadedData:
    """The responses of one dataset, or why it could not be read."""

    responses: tuple[Measurements, ...]
    refusal: str = ""


@dataclass(frozen=True)
class Band:
    """A fitted curve along one predictor. Limits are NaN where there are none."""

    level: str  # the levels of the other predictors, or empty
    x: Array
    estimate: Array
    lower: Array
    upper: Array
    prediction_lower: Array
    prediction_upper: Array


@dataclass(frozen=True)
class Summand:
    """One term of a fitted sum."""

    label: str
    values: Array  # (m,)
    raised: bool = False  # the background is added to it
    is_background: bool = False


@dataclass(frozen=True)
class SolverPath:
    """Where an iterative solver stood, from its start."""

    steps: Array  # (k,)
    cost: Array  # (k,)
    beta: Array  # (k, p)


@dataclass(frozen=True)
class ExactMinimum:
    """What a solver named in the config aimed at."""

    beta: Array  # (p,)
    cost: float
    condition: float  # the condition number of the Jacobian there


@dataclass(frozen=True)
class JointRegion:
    """The joint confidence regions of two parameters, on a grid."""

    pair: tuple[str, str]
    x: Array  # (j,): values of the first
    y: Array  # (k,): values of the second
    level: Array  # (k, j): the confidence level of the region through each point


@dataclass(frozen=True)
class Densities:
    """Each parameter's probability density before and after the data. All are (p, k)."""

    x: Array
    prior: Array
    posterior: Array


@dataclass(frozen=True)
class Correlogram:
    """The correlation of two points' errors by their distance. All are (k,)."""

    lag: Array
    fitted: Array  # the kernel's
    observed: Array  # the residuals' own


@dataclass(frozen=True)
class LearnedDistance:
    """The metric that a smoother learned between its d numeric predictors."""

    relevance: Array  # (d,): each predictor's share
    directions: Array  # (d, d): a row for each axis, scaled by its weight, the heaviest first


@dataclass(frozen=True)
class Picture:
    """All that is drawn of one fit to one group. Of very many points it holds an even sample.

    There are n points, p `parameters`, and m places along `bands[0].x`.
    """

    group: str
    badness: float  # the worst groups, with the highest, are drawn first
    parameters: tuple[str, ...]
    x: Mapping[str, Array]  # (n,) by predictor
    y: Array
    y_error: Array | None
    x_error: Mapping[str, Array]
    lines: Array
    fitted: Array
    residuals: Array  # whitened, in standard deviations
    bands: tuple[Band, ...]  # none unless the curves can run along one predictor
    credible: bool = False  # the bands are a posterior's, not confidence bands
    confidence: float = 0.95  # the level of the bands
    quantile: float | None = None  # of y, if the curve follows one in place of the mean

    flagged: Flags | None = None  # (n,): outlying or influential
    limits: Array | None = None  # (n,): as in `Dataset`
    samples: Array | None = None  # (n,): likewise
    scatter: Array | None = None  # (n,): the fitted standard deviation, if not even or given
    robust_weights: Array | None = None  # (n,): under 1 where a robust fit discounts a point

    truth: Array | None = None  # (m,): the curve that generated the data
    refits: Array | None = None  # (k, m): the curve refitted on fresh or resampled data
    alternatives: Mapping[str, Array] | None = None  # (k,) by model, along `reach`
    reach: Array | None = None  # (k,): x, over the points and beyond them
    trends: tuple[Band, ...] = ()  # as `bands`, of the mean model without the correlated errors
    summands: tuple[Summand, ...] = ()

    true_beta: Array | None = None  # (p,): where a linear model equals the truth
    correlation: Array | None = None  # (p, p): between the parameters
    independent_errors: Array | None = None  # (p,): standard errors, were the points independent

    path: SolverPath | None = None
    minimum: ExactMinimum | None = None
    region: JointRegion | None = None
    densities: Densities | None = None
    correlogram: Correlogram | None = None
    distance: LearnedDistance | None = None


@dataclass(frozen=True)
class Evidence:
    """What the verdicts weigh of one fit to a batch of groups. Arrays have a value for each."""

    groups: Indices
    losses: Array  # (groups, 2, k): squared and absolute held-out errors
    units: Array  # the points, or the samples if those are what the curve is known by
    complexity: Array  # the parameters, with those of the noise other than its scale
    deviance: Array
    tested: Flags  # a check could have found its shape wrong
    exact: Flags  # the curve passes through every point
    absorbed: Array  # the noise that the parameters take up, if the scatter is uneven; else NaN
    known_scale: Flags
    precedence: Array  # as a likelihood's
    warnings: Array
    form: Texts  # the same for fits of one model
    criterion: Texts  # the same for fits whose deviances compare, or empty
    rejection: Texts  # why it is underfit whatever its rivals do, or empty
    excess: Texts  # why it is overfit, likewise


@dataclass(frozen=True)
class Assessment:
    """One fit to some of the groups of one response, before it is compared with its rivals."""

    response: str
    fit: str
    tables: Mapping[str, Rows]  # some of TABLES, and `estimates`, from which groups are compared
    evidence: tuple[Evidence, ...]  # of each batch that was fitted
    equation: str  # the right-hand side of the model as MathML; empty for a smoother
    pictures: tuple[Picture, ...]
    scheme: str = ""  # of validation, by name
    sketches: tuple[Sketches, ...] = ()  # of every group that was fitted, if there are groups


@dataclass(frozen=True)
class Conclusion:
    """Everything known of one response of one dataset."""

    dataset: str
    response: str
    tables: Mapping[str, DataFrame]  # every one of TABLES
    equations: Mapping[str, str]  # by fit
    pictures: Mapping[str, tuple[Picture, ...]]  # by fit, worst group first; none if it failed
    validation: str  # how the fits met data that they had not seen, as a sentence
    sketches: Mapping[str, tuple[Sketches, ...]] = field(default_factory=dict)  # by fit
    unfitted: tuple[Sketches, ...] = ()  # the points alone, of each group in which a fit failed
