"""The table rows of one fit to one batch of groups, each worked out when first asked for."""

from functools import cached_property
from typing import Any

import numpy as np

from regpipe.analysis import parameters, patterns, points
from regpipe.analysis.finding import Finding
from regpipe.analysis.fitting import Fitted, Job, Refused
from regpipe.analysis.resampling import bootstrap
from regpipe.analysis.residuals import Residuals
from regpipe.analysis.rows import NUMBER, join, pick, predictor_key, spread
from regpipe.analysis.survey import Survey, survey
from regpipe.errors import listing
from regpipe.inference.distributions import chi2_tail
from regpipe.inference.fit import noted
from regpipe.inference.intervals import Intervals, intervals
from regpipe.inference.inversion import Inverter
from regpipe.inference.prediction import Predictor, extrapolated
from regpipe.models.linear import Linear
from regpipe.types import Array, Columns, Flags, Rows, Texts

FURTHER_CHECKS = (
    patterns.uneven_scatter,
    points.outlier,
    points.influence,
    points.heavy_tails,
    parameters.collinearity,
    parameters.better_than_start,
)


def _identity(job: Job) -> dict[str, Any]:
    model = job.spec.model or ""
    text = model if isinstance(model, str) else f"[{', '.join(model)}]"
    return {"fit": job.name, "model": text, "method": job.spec.method}


def refused_statistics(job: Job, refused: Refused) -> Rows:
    n = np.asarray(job.measurements.sizes)[refused.groups]
    failure = {"status": "failed", "message": refused.message, "n": n}
    return spread(refused.groups, _identity(job) | failure)


class Outcome:
    def __init__(self, job: Job, fitted: Fitted, leverage: Array | None = None) -> None:
        self.job, self.groups, self.fit, self.task = job, fitted.groups, fitted.fit, fitted.task
        self.residuals = Residuals(self.fit, job.spec, leverage)
        self.usable: Flags = np.ones(len(self.groups), bool)
        self.usable[list(self.fit.failures)] = False

    @cached_property
    def intervals(self) -> Intervals | None:
        if self.job.definition is None:
            return None
        return intervals(
            self.fit,
            self.job.spec,
            self.job.definition.derived,
            self.task.confidence,
            lambda member: bootstrap(self.fit, self.task, member),
        )

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.fit, self.task.confidence)

    @cached_property
    def survey(self) -> Survey:
        return survey(self.residuals)

    @cached_property
    def model_findings(self) -> list[Finding]:
        """The checks on which a verdict rests."""
        found = [
            patterns.lack_of_fit(self.residuals, self.survey),
            patterns.error_bars(self.residuals),
            patterns.autocorrelation(self.residuals),
            parameters.sharing(self.residuals),
        ]
        return [finding for finding in found if finding]

    @cached_property
    def findings(self) -> list[Finding]:
        others = [check(self.residuals) for check in FURTHER_CHECKS]
        return self.model_findings + [finding for finding in others if finding]

    @property
    def warnings(self) -> Array:
        return np.sum(
            [f.raised for f in self.findings if f.level == "warning"], axis=0, dtype=float
        )

    @cached_property
    def doubts(self) -> dict[int, str]:
        model = self.job.model
        if model is None or (isinstance(model, Linear) and self.job.spec.method != "odr"):
            return dict(self.fit.doubts)
        assert self.intervals is not None
        names = np.array(model.parameters, dtype=object)
        unbounded = self.intervals.unbounded[:, : len(names)]
        return noted(
            self.fit.doubts,
            unbounded.any(axis=1),
            lambda i: (
                f"The data leave {listing(names[unbounded[i]])} undetermined: values without "
                "limit fit about as well. Add `bounds`, simplify the `model`, or measure a wider "
                "range."
            ),
        )

    def named(self, rows: Rows) -> Rows:
        """These rows under the fit's name, less those of the members that failed."""
        rows = rows | {"fit": np.full(len(rows[NUMBER]), self.job.name, dtype=object)}
        return (
            rows
            if self.usable.all()
            else pick(rows, np.isin(rows[NUMBER], self.groups[self.usable]))
        )

    def coefficient_rows(self) -> Rows:
        extras = [
            spread(
                self.groups,
                {"parameter": name} | {k: v for k, v in vars(extra).items() if v is not None},
            )
            for name, extra in self.fit.extras.items()
        ]
        return self.named(join([*self._parameter_rows(), *extras]))

    def _parameter_rows(self) -> list[Rows]:
        found, definition, spec = self.intervals, self.job.definition, self.job.spec
        if found is None or definition is None:
            return []
        names = [*definition.parameters, *definition.derived]
        kinds = {"fixed": spec.fixed, "shared": spec.shared, "derived": spec.derived}
        kind = [next((k for k in kinds if name in kinds[k]), "fitted") for name in names]
        free = [name not in spec.fixed for name in names]
        columns: dict[str, Any] = {"parameter": [names], "kind": [kind]}
        for column in ("estimate", "std_error", "lower", "upper", "p_value", "interval"):
            values = getattr(found, column)
            blank = "" if column == "interval" else np.nan
            columns[column] = np.full((len(values), len(names)), blank, dtype=values.dtype)
            columns[column][:, free] = values
        for name, value in spec.fixed.items():
            columns["estimate"][:, names.index(name)] = value
        return [spread(self.groups, columns, len(names))]

    @cached_property
    def rss(self) -> Array:
        if self.fit.family == "ols" and self.job.spec.method == "ols":
            return self.residuals.squares
        gaps = self.fit.data.y - self.fit.fitted
        return np.vecdot(gaps, gaps)

    def statistic_rows(self) -> Rows:
        fit, n = self.fit, self.fit.data.n
        about_mean = fit.data.y - fit.data.y.mean(axis=1, keepdims=True)
        varies = np.ptp(fit.data.y, axis=1) > 0
        numbers = {
            "parameters": fit.complexity
            if fit.estimate is None
            else fit.estimate.reported.shape[1],
            "dof": n - fit.complexity,
            "rss": self.rss,
            "r2": np.where(varies, 1 - self.rss / np.vecdot(about_mean, about_mean), np.nan),
            "train_rmse": np.sqrt(self.rss / n),
            "log_evidence": fit.details.get("log_evidence", np.nan),
        }
        if fit.family not in ("", "ols"):
            numbers["chi2"] = self.residuals.squares
            if fit.noise_parameters == 0:
                numbers["chi2_p"] = chi2_tail(self.residuals.squares, self.residuals.dof)
        if fit.loglik is not None:
            count = fit.complexity + fit.noise_parameters
            # With no scatter to set the scale, the likelihood would measure only rounding.
            exact = (self.residuals.squares <= self.residuals.floor) & (fit.noise_parameters > 0)
            numbers["loglik"] = loglik = np.where(exact, np.nan, fit.loglik)
            numbers["aic"] = 2 * count - 2 * loglik
            numbers["bic"] = np.log(n) * count - 2 * loglik
        columns: dict[str, Any] = {k: np.where(self.usable, v, np.nan) for k, v in numbers.items()}
        if fit.estimate is not None:
            solution = fit.estimate.solution
            columns |= {"solver": solution.solver, "iterations": solution.iterations}
        status, message = self._status()
        described = {"status": status, "message": message, "n": n}
        return spread(self.groups, _identity(self.job) | columns | described)

    def _status(self) -> tuple[Texts, Texts]:
        status = np.full(len(self.groups), "ok", dtype=object)
        message = np.full(len(self.groups), "", dtype=object)
        for word, notes in (("doubtful", self.doubts), ("failed", self.fit.failures)):
            status[list(notes)], message[list(notes)] = word, list(notes.values())
        return status, message

    def finding_rows(self) -> Rows:
        return self.named(join(finding.rows(self.groups) for finding in self.findings))

    def prediction_rows(self, x: Columns) -> Rows:
        columns: dict[str, Any] = {predictor_key(name): column for name, column in x.items()}
        columns |= self.predictor(x)._asdict() | {"extrapolated": extrapolated(self.fit.data, x)}
        return self.named(spread(self.groups, columns, next(iter(x.values())).shape[1]))

    def inverse_rows(self, measured: tuple[float, ...]) -> Rows:
        invert, parts = Inverter(self.predictor), []
        central = self.job.spec.quantile == 0.5
        for y in measured:
            inverse = invert(y)
            solved = np.isfinite(inverse.estimate)
            count = solved.sum(axis=1)
            message = np.array([_inverse_message(k, central) for k in count], dtype=object)[:, None]
            columns = inverse._asdict() | {"y": y, "message": message}
            solved[:, 0] = True  # a y with no solution still gets its row
            parts.append(pick(spread(self.groups, columns, solved.shape[1]), solved.ravel()))
        return self.named(join(parts))


def _inverse_message(solutions: int, central: bool) -> str:
    if solutions == 0:
        return "There is no solution: the curve never takes this value."
    if solutions == 1:
        return "" if central else "A quantile away from the median gives no interval."
    return f"There are several solutions: the curve takes this value {solutions} times."
