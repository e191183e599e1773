"""What the analysis hands to the figures and the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from regpipe.types import Array, Rows

if TYPE_CHECKING:  # a job that only fits does not pay for pandas
    import pandas as pd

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
    ),
    "findings": ("fit", "check", "level", "statistic", "p_value", "message", "remedy"),
    "predictions": (
        *("fit", "estimate", "lower", "upper", "prediction_lower", "prediction_upper"),
        "extrapolated",
    ),
    "inverse": ("fit", "y", "estimate", "lower", "upper", "extrapolated", "message"),
}

TEXTS = {
    *KEYS,
    *("fit", "predictor", "summary", "parameter", "kind", "interval", "model", "method", "solver"),
    *("status", "message", "verdict", "reason", "check", "level", "remedy"),
}
FLAGS = {"selected", "extrapolated"}


@dataclass(frozen=True)
class Band:
    """A fitted curve along the one numeric predictor. Limits are NaN where there are none."""

    level: str  # the levels of the categorical predictors, or empty
    x: Array
    estimate: Array
    lower: Array
    upper: Array
    prediction_lower: Array
    prediction_upper: Array


@dataclass(frozen=True)
class Picture:
    """All that is drawn of one fit to one group. Of very many points it holds an even sample.

    `details` has the entries that apply:

    - `truth` (m,): the true curve, along `bands[0].x`
    - `bundle` (k, m): the curve refitted on fresh or resampled data, likewise
    - `trend` (m,): a `gp` fit's mean model without the correlated part, likewise
    - `normal_quantiles` (n,): what the sorted `residuals` would be if they were Gaussian
    - `flagged` (n,): 1 for an outlying or influential point, else 0
    - `robust_weights` (n,): from 0 to 1; under 1 where a robust fit discounts a point
    - `trace_steps`, `trace_cost` (k,), `trace_beta` (k, p): the solver's path
    - `exact_beta` (p,), `exact_cost` (), `condition` (): the minimum that `gd` or `sgd` aimed at,
      and the condition number of the Jacobian there
    - `true_beta` (p,): the parameters at which a linear model equals the generating truth
    - `correlation` (p, p): between the parameters
    - `contour_pair` (2,): two parameters by number; `contour_x` (j,), `contour_y` (k,) and
      `contour_level` (k, j): the confidence level of the joint region through each grid point
    - `prior_mean`, `prior_sd` (p,); `density_x`, `prior_density`, `posterior_density` (p, k)
    - `lag`, `lag_fitted`, `lag_observed` (k,): a `gp` fit's correlation by distance, and the
      residuals' own; `independent_errors` (p,): the standard errors were the points independent
    - `relevance` (d,): each predictor's share of a learned distance; `directions` (d, d): its
      axes in standardised predictors, a row each, scaled by their weight, the heaviest first
    """

    group: str
    badness: float  # the worst groups, with the highest, are drawn first
    parameters: tuple[str, ...]  # the p of `details`
    x: Mapping[str, Array]  # (n,) by predictor
    y: Array
    y_error: Array | None
    x_error: Mapping[str, Array]
    lines: Array
    fitted: Array
    residuals: Array  # whitened, in standard deviations
    bands: tuple[Band, ...]  # none with several numeric predictors, or with none
    details: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Assessment:
    """One fit to some of the groups of one response, before it is compared with its rivals."""

    response: str
    fit: str
    tables: Mapping[str, Rows]
    held_out: Array  # (groups, 2, k): squared and absolute held-out errors, NaN-padded
    equation: str  # the right-hand side of the model as MathML; empty for a smoother
    pictures: tuple[Picture, ...]


@dataclass(frozen=True)
class Conclusion:
    """Everything known of one response of one dataset."""

    dataset: str
    response: str
    tables: Mapping[str, "pd.DataFrame"]  # every one of TABLES
    equations: Mapping[str, str]  # by fit
    pictures: Mapping[str, tuple[Picture, ...]]  # by fit, worst group first; none if it failed
    validation: str  # how the fits met data that they had not seen, as a sentence
