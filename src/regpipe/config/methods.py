"""The table of methods. Each is a preset: a likelihood or a smoother, and the keys it takes."""

from dataclasses import dataclass

_MODEL = (
    *("model", "let", "start", "bounds", "fixed", "search", "derived", "shared", "prior"),
    *("intervals", "standard_errors"),
    *("solver", "learning_rate", "tolerance", "max_iterations", "precondition", "batch_size"),
)


@dataclass(frozen=True)
class Method:
    title: str  # in words, to follow "fitted by"
    # "module:name", imported on first use so that reading a config needs no numpy. It takes a
    # `Dataset` and the fit's keys, and gives a `Likelihood`; a smoother's gives a `Fit`.
    source: str
    keys: tuple[str, ...] = _MODEL  # the fit keys that apply, besides `method`
    needs: str = ""  # a dataset key without which the method has no meaning
    automatic: bool = False  # it takes the noise from the dataset, as naming no method does
    least_squares: bool = False  # under weights that are known beforehand
    errors_in_x: bool = False  # each point's true x is fitted too
    bayesian: bool = False  # every parameter has a prior, and the intervals are credible ones
    robust: bool = False  # its loss resists outliers, and is no log-likelihood of the data
    kinked: bool = False  # its loss has no derivative at the minimum
    correlated: bool = False  # neighbouring errors are not independent
    with_covariance: bool = False  # it uses one, or shows what ignoring one costs
    one_predictor: bool = False
    slow: bool = False  # worth a job of its own

    @property
    def weighs_by_readings(self) -> bool:
        """Whether it takes error bars as they stand at the readings, as the textbook does."""
        return (self.least_squares or self.errors_in_x) and not self.automatic

    @property
    def smoother(self) -> bool:
        return "model" not in self.keys


_GAUSSIAN = "regpipe.objective.likelihoods.gaussian"
_STATED = "regpipe.objective.likelihoods.stated:stated"
_QUANTILE = "regpipe.objective.likelihoods.robust:Quantile.of"
_SMOOTHING = "regpipe.fitting.smoothing"

AUTOMATIC = "ml"

METHODS = {
    AUTOMATIC: Method(
        "maximum likelihood",
        "regpipe.objective.likelihoods.choice:for_data",
        automatic=True,
        errors_in_x=True,
        with_covariance=True,
    ),
    "ols": Method(
        "ordinary least squares", f"{_GAUSSIAN}:even", least_squares=True, with_covariance=True
    ),
    "wls": Method(
        "weighted least squares",
        f"{_GAUSSIAN}:weighted",
        needs="y_error",
        least_squares=True,
        with_covariance=True,
    ),
    "gls": Method(
        "generalised least squares",
        _STATED,
        needs="covariance",
        least_squares=True,
        correlated=True,
        with_covariance=True,
    ),
    "percentage": Method(
        "percentage least squares", f"{_GAUSSIAN}:Percentage.of", least_squares=True
    ),
    "odr": Method(
        "orthogonal distance regression",
        "regpipe.objective.likelihoods.errors_in_x:with_errors_in_x",
        needs="x_error",
        errors_in_x=True,
        with_covariance=True,
    ),
    "gp": Method(
        "least squares with Gaussian-process errors",
        "regpipe.gp.likelihood:GaussianProcess.of",
        (*_MODEL, "kernel", "nugget", "likelihood"),
        correlated=True,
        with_covariance=True,
        slow=True,
    ),
    "bayes": Method("Bayesian regression", _STATED, bayesian=True, with_covariance=True),
    "lad": Method("least absolute deviations", _QUANTILE, robust=True, kinked=True),
    "quantile": Method(
        "quantile regression", _QUANTILE, (*_MODEL, "quantile"), robust=True, kinked=True
    ),
    "huber": Method(
        "Huber's robust regression", "regpipe.objective.likelihoods.robust:Huber.of", robust=True
    ),
    "local": Method("local linear regression", f"{_SMOOTHING}:local", ()),
    "spline": Method("a penalised cubic spline", f"{_SMOOTHING}:spline", (), one_predictor=True),
    "metric": Method(
        "kernel regression under a learned distance", f"{_SMOOTHING}:metric", (), slow=True
    ),
}
