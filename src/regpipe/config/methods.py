"""The table of methods: where each is written, and which fit keys it takes."""

from dataclasses import dataclass

_MODEL = ("model", "start", "bounds", "fixed", "search", "derived")
_SQUARES = (
    *_MODEL,
    "solver",
    "shared",
    "intervals",
    "standard_errors",
    "learning_rate",
    "tolerance",
    "max_iterations",
    "precondition",
    "batch_size",
)
_ROBUST = (*_MODEL, "solver", "intervals", "max_iterations")


@dataclass(frozen=True)
class Method:
    title: str  # in words, to follow "fitted by"
    function: str  # "module.function" in regpipe.methods, imported on first use
    keys: tuple[str, ...] = ()  # the fit keys that apply, besides `method`
    needs: str = ""  # a dataset key without which the method has no meaning
    robust: bool = False  # outliers are expected, and do not count against the fit
    correlated: bool = False  # neighbouring errors are not independent
    bayesian: bool = False  # its intervals are a posterior's, with a weak prior by default
    slow: bool = False  # worth a job of its own

    @property
    def smoother(self) -> bool:
        return "model" not in self.keys


METHODS = {
    "ols": Method("ordinary least squares", "least_squares.least_squares", _SQUARES),
    "wls": Method(
        "weighted least squares", "least_squares.least_squares", _SQUARES, needs="y_error"
    ),
    "gls": Method(
        "generalised least squares",
        "least_squares.least_squares",
        _SQUARES,
        needs="covariance",
        correlated=True,
    ),
    "percentage": Method("percentage least squares", "least_squares.percentage", _SQUARES),
    "odr": Method("orthogonal distance regression", "odr.odr", _SQUARES, needs="x_error"),
    "gp": Method(
        "least squares with Gaussian-process errors",
        "gp.gp",
        (*_MODEL, "kernel", "nugget", "likelihood"),
        correlated=True,
        slow=True,
    ),
    "bayes": Method(
        "Bayesian linear regression",
        "bayes.bayes",
        ("model", "fixed", "derived", "prior"),
        bayesian=True,
    ),
    "lad": Method("least absolute deviations", "quantile.quantile", _ROBUST, robust=True),
    "quantile": Method(
        "quantile regression", "quantile.quantile", (*_ROBUST, "quantile"), robust=True
    ),
    "huber": Method("Huber's robust regression", "huber.huber", _ROBUST, robust=True),
    "local": Method("local linear regression", "smoothing.local"),
    "spline": Method("a penalised cubic spline", "smoothing.spline"),
    "metric": Method("kernel regression under a learned distance", "smoothing.metric", slow=True),
}
