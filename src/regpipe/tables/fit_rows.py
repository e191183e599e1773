"""The table rows of one fit to one batch of groups, each worked out when first asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from regpipe.diagnostics.checks import Checks
from regpipe.diagnostics.proposal import proposed
from regpipe.distributions import chi2_tail
from regpipe.errors import listing
from regpipe.fitting.fit import Fit, noted
from regpipe.fitting.proposed import Averaged
from regpipe.fitting.request import Refused, Request, fit_groups
from regpipe.inference.estimates import estimates, own_quantities
from regpipe.inference.intervals import Inference, Intervals, may_be_unbounded
from regpipe.inference.prediction import Predictor, extrapolated
from regpipe.qr import norms
from regpipe.rows import NUMBER, join, pick, predictor_key, spread
from regpipe.tables.inverse_rows import inverse_rows
from regpipe.types import Array, Columns, Indices, Rows, Texts, Unknowns

_WITH_CHI2 = ("given", "poisson", "binomial")
_LOST = (
    "The search for a profile limit did not converge, so that limit is given as infinite. Write "
    "the `model` about a point among the data, or set `intervals: bootstrap`."
)


def fitted(
    request: Request, groups: Indices, known_r: Array | None = None, leverage: Array | None = None
) -> Iterator["FitRows | Refused"]:
    """Fits these groups, batch by batch. A `Ladder` may know R and the leverage."""
    for found in fit_groups(request, groups, known_r):
        if isinstance(found, Refused):
            yield found
            continue
        derived = request.definition.derived if request.definition else {}
        inference = Inference([fit for _, fit in found], derived)
        for place, (members, fit) in enumerate(found):
            if (proposal := request.proposal) and proposal.own and fit.curve is fit.trend:
                fit = replace(fit, curve=Averaged(fit.curve, proposal.own.curve, proposal.others))
            checks = Checks(fit, None if fit.task.growth else leverage)
            yield FitRows(request, members, checks, inference, place)


def _identity(request: Request) -> dict[str, Any]:
    model = request.spec.model or ""
    model = model[request.measurements.response] if isinstance(model, dict) else model
    text = model if isinstance(model, str) else f"[{', '.join(model)}]"
    return {"fit": request.name, "model": text, "method": request.spec.method}


def refused_statistics(request: Request, refused: Refused) -> Rows:
    n = np.asarray(request.measurements.sizes)[refused.groups]
    failure = {"status": "failed", "message": refused.message, "n": n}
    return spread(refused.groups, _identity(request) | failure)


@dataclass(frozen=True)
class FitRows:
    request: Request
    groups: Indices
    checks: Checks
    inference: Inference
    place: int  # of this batch among those of the inference

    @property
    def fit(self) -> Fit:
        return self.checks.residuals.fit

    @property
    def intervals(self) -> Intervals:
        return self.inference.intervals[self.place]

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.fit)

    def named(self, rows: Rows) -> Rows:
        """These rows under the fit's name, less those of the members that failed."""
        rows = rows | {"fit": np.full(len(rows[NUMBER]), self.request.name, dtype=object)}
        usable = self.fit.usable
        return rows if usable.all() else pick(rows, np.isin(rows[NUMBER], self.groups[usable]))

    def coefficients(self) -> Rows:
        fit, parts = self.fit, self._parameters()
        weighting = fit.task.growth if fit.data.y_error is not None else None
        growth = weighting.extras(fit.growth_scale) if weighting else {}
        for name, extra in {**fit.extras, **growth}.items():
            known = {column: value for column, value in vars(extra).items() if value is not None}
            parts.append(spread(self.groups, {"parameter": name} | known))
        return self.named(join(parts))

    def _parameters(self) -> list[Rows]:
        definition, spec = self.request.definition, self.request.spec
        if definition is None:
            return []
        names = [*definition.parameters, *definition.derived]
        kinds = {"fixed": spec.fixed, "shared": spec.shared, "derived": spec.derived}
        kind = [next((k for k in kinds if name in kinds[k]), "fitted") for name in names]
        free = [name not in spec.fixed for name in names]
        columns: dict[str, Any] = {"parameter": [names], "kind": [kind]}
        for column in ("estimate", "std_error", "lower", "upper", "p_value", "interval"):
            values = getattr(self.intervals, column)
            blank = "" if column == "interval" else np.nan
            columns[column] = np.full((len(values), len(names)), blank, dtype=values.dtype)
            columns[column][:, free] = values
        for name, value in spec.fixed.items():
            columns["estimate"][:, names.index(name)] = value
        return [spread(self.groups, columns, len(names))]

    def estimates(self) -> Rows:
        """For `tables.across`: a row for each group, whose cells hold all its own values."""
        definition, fit = self.request.definition, self.fit.whole
        if definition is None or fit.parametric is None or not self.request.measurements.grouped:
            return join([])
        names = np.array([*fit.parametric.model.parameters, *definition.derived], dtype=object)
        names = names[own_quantities(self.inference.walds[self.place])]
        if not len(names):
            return join([])
        found = estimates(self.inference, self.place, self._status[0] == "ok")
        rows = spread(self.groups, {"pooled": bool(self.request.spec.shared)}) | vars(found)
        return self.named(rows | {"parameter": np.broadcast_to(names, found.value.shape)})

    def covariances(self, most: int) -> Rows:
        """Of as many of the dataset's first groups as have room in `most` rows."""
        curve = self.fit.whole.parametric
        if curve is None or not (p := curve.beta.shape[1]):
            return join([])
        kept = self.groups < most // p**2
        if not kept.any():
            return join([])
        root = (curve.model.transform @ curve.covariance.root)[kept]
        # The errors are those that are reported, which may allow for more than the root does.
        root, error = root / norms(root.mT)[:, :, None], self.intervals.std_error[kept, :p]
        product = error[:, :, None] * error[:, None, :]
        correlation = np.clip(root @ root.mT, -1, 1)
        correlation[~(np.isfinite(error)[:, :, None] & np.isfinite(error)[:, None, :])] = np.nan
        correlation[:, range(p), range(p)] = np.where(np.isnan(error), np.nan, 1)
        names = np.array(curve.model.parameters, dtype=object)
        columns = {
            "parameter": [names.repeat(p)],
            "other": [np.tile(names, p)],
            "covariance": np.where(product == 0, 0, correlation * product).reshape(-1, p * p),
            "correlation": correlation.reshape(-1, p * p),
        }
        return self.named(spread(self.groups[kept], columns, p * p))

    def statistics(self) -> Rows:
        fit, measures = self.fit, self._closeness() | self._likelihood()
        columns: dict[str, Any] = {k: np.where(fit.usable, v, np.nan) for k, v in measures.items()}
        if fit.parametric is not None:
            solution = fit.parametric.solution
            columns |= {"solver": solution.solver, "iterations": solution.iterations}
        status, message = self._status
        described = {"status": status, "message": message, "n": fit.data.n}
        described |= {"method": fit.task.spec.method, "noise": fit.noise_kind}
        return spread(self.groups, _identity(self.request) | columns | described)

    def _closeness(self) -> dict[str, Array | float]:
        fit, rss, y = self.fit, self.checks.residuals.rss, self.fit.data.y
        about_mean = y - y.mean(axis=1, keepdims=True)
        return {
            "parameters": curve.beta.shape[1]
            if (curve := fit.whole.parametric)
            else fit.complexity,
            "dof": fit.data.n - fit.complexity,
            "rss": rss,
            "r2": np.where(
                np.ptp(y, axis=1) > 0, 1 - rss / np.vecdot(about_mean, about_mean), np.nan
            ),
            "train_rmse": np.sqrt(rss / fit.data.n),
        }

    def _likelihood(self) -> dict[str, Array | float]:
        fit, residuals, likelihood = self.fit, self.checks.residuals, self.fit.likelihood
        found: dict[str, Array | float] = {}
        if fit.log_evidence is not None:
            found["log_evidence"] = fit.log_evidence
        # Where the size of the noise is fitted, the squares have no scale; a textbook gives them.
        textbook = fit.task.method.least_squares and fit.noise_kind != "even"
        if fit.parametric and likelihood.criterion and (fit.noise_kind in _WITH_CHI2 or textbook):
            found["chi2"] = residuals.deviance
            if likelihood.known_scale:
                ample = likelihood.deviance_is_chi2(fit.fitted)
                tested = np.where(ample, residuals.deviance, residuals.squares)
                found["chi2_p"] = chi2_tail(tested, residuals.dof)
        if fit.loglik is not None:
            # With no scatter to set the scale, the likelihood would measure only rounding.
            loglik = np.where(residuals.exact & (likelihood.count > 0), np.nan, fit.loglik)
            count = fit.complexity + likelihood.count
            bic = np.log(fit.data.n) * count - 2 * loglik
            found |= {"loglik": loglik, "aic": 2 * count - 2 * loglik, "bic": bic}
        return found

    @cached_property
    def _status(self) -> tuple[Texts, Texts]:
        status = np.full(len(self.groups), "ok", dtype=object)
        message = np.full(len(self.groups), "", dtype=object)
        for word, notes in (("doubtful", self._doubts()), ("failed", self.fit.failures)):
            status[list(notes)], message[list(notes)] = word, list(notes.values())
        return status, message

    def _doubts(self) -> dict[int, str]:
        whole = self.fit.whole
        if not (whole.parametric and may_be_unbounded(whole)):
            return dict(self.fit.doubts)
        names = np.array(whole.parametric.model.parameters, dtype=object)
        unbounded = self.intervals.unbounded[:, : len(names)]

        def message(i: int) -> str:
            return (
                f"The data leave {listing(names[unbounded[i]])} undetermined: values without "
                "limit fit about as well. Add `bounds`, simplify the `model`, or measure a wider "
                "range."
            )

        lost = self.intervals.lost.any(axis=1) & ~unbounded.any(axis=1)
        return noted([(unbounded.any(axis=1), message), (lost, _LOST)], self.fit.doubts)

    def findings(self) -> Rows:
        found = self.checks.findings
        if proposal := self.request.proposal:
            rejected = np.any([one.raised & one.rejects for one in self.checks.decisive], axis=0)
            found = [*found, proposed(self.fit, proposal, rejected)]
        return self.named(join(finding.rows(self.groups) for finding in found))

    def predictions(self, x: Columns) -> Rows:
        columns: dict[str, Any] = {predictor_key(name): column for name, column in x.items()}
        unmeasured = extrapolated(self.fit.data, x) | self.predictor.in_gap(x)
        columns |= self.predictor(x)._asdict() | {"extrapolated": unmeasured}
        return self.named(spread(self.groups, columns, next(iter(x.values())).shape[1]))

    def inverse(self, unknowns: Unknowns | None) -> Rows:
        return self.named(
            inverse_rows(self.predictor, unknowns, self.groups) if unknowns else join([])
        )
