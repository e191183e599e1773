"""The Python calls. They take the keys of the config, and run the code of the workflow."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regpipe.analysis.assess import parts, tallies
from regpipe.analysis.fitting import Job, Refused, fit_groups
from regpipe.analysis.outcome import Outcome, refused_statistics
from regpipe.analysis.pictures import pictures
from regpipe.analysis.rows import join
from regpipe.analysis.tables import table
from regpipe.analysis.verdicts import Contest
from regpipe.config.check import dataset_from_keys, enumerated
from regpipe.config.fits import fits_of
from regpipe.config.problems import validate
from regpipe.config.schema import DatasetSpec, FitSpec, Settings
from regpipe.data.load import from_frame, predictors_of
from regpipe.errors import InputError, suggest
from regpipe.models.equation import equation
from regpipe.types import Measurements, Rows

ONLY_FIT = "fit"
NEEDS_RIVALS_OR_REFITS = [
    *("cv_rmse", "fresh_rmse", "gap_error", "curve_shift", "verdict", "selected", "reason")
]


class FitResult:
    """One fit, for every response and group. Each table is worked out when first asked for."""

    def __init__(self, jobs: list[Job], spec: DatasetSpec) -> None:
        self._spec = spec
        self._batches = [(job, list(self._run(job))) for job in jobs]

    @staticmethod
    def _run(job: Job) -> Iterable[Outcome | Refused]:
        for batch in fit_groups(job, np.arange(len(job.measurements.groups))):
            if isinstance(batch, Refused) and (job.refusal or not job.measurements.grouped):
                raise InputError(batch.message)
            yield batch if isinstance(batch, Refused) else Outcome(job, batch)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """As coefficients.csv."""
        return self._table("coefficients", Outcome.coefficient_rows)

    @cached_property
    def statistics(self) -> pd.DataFrame:
        """As fits.csv, less what needs refits or rival models."""
        return self._table("fits", Outcome.statistic_rows).drop(columns=NEEDS_RIVALS_OR_REFITS)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """As findings.csv."""
        return self._table("findings", Outcome.finding_rows)

    def predict(self, new: Any = None) -> pd.DataFrame:
        """As predictions.csv, at a DataFrame of predictors or else at the `predict` key."""
        if new is None and self._spec.predict is None:
            raise InputError("Say where to predict: pass a DataFrame of the predictors.")

        def rows(outcome: Outcome) -> Rows:
            measured = outcome.job.measurements
            at = measured.predict_at if new is None else predictors_of(new, measured)
            return outcome.prediction_rows(at)

        return self._table("predictions", rows)

    def invert(self, y: Any = None) -> pd.DataFrame:
        """As inverse.csv, for measured values of y or else for the `invert` key."""
        spec = self._spec
        if y is not None:
            keys = spec.model_dump(exclude_unset=True) | {"invert": np.ravel(y).tolist()}
            spec = dataset_from_keys(keys)
        if not spec.invert:
            raise InputError("Say what to invert: pass the measured values of y.")
        return self._table("inverse", lambda outcome: outcome.inverse_rows(spec.invert))

    @np.errstate(all="ignore")
    def _table(self, name: str, rows: Callable[[Outcome], Rows]) -> pd.DataFrame:
        frames = []
        for job, batches in self._batches:
            found = [rows(batch) for batch in batches if isinstance(batch, Outcome)]
            if name == "fits":
                found += [refused_statistics(job, b) for b in batches if isinstance(b, Refused)]
            frames.append(table(name, join(found), job.measurements))
        return _stacked(frames)

    def __repr__(self) -> str:
        shown = ["parameter", "estimate", "std_error", "lower", "upper"]
        keys = [key for key in ("response", "group") if self.statistics[key].nunique() > 1]
        statuses = self.statistics[["status", "message"]].drop_duplicates().head(5).to_numpy()
        lines = [f"status: {status}. {message}".rstrip(". ") for status, message in statuses]
        return "\n".join(
            [self.coefficients[keys + shown].to_string(index=False, max_rows=40), *lines]
        )

    @np.errstate(all="ignore")
    def _repr_html_(self) -> str:
        from regpipe.report.notebook import fit_html

        tables = {
            "coefficients": self.coefficients,
            "fits": self.statistics,
            "findings": self.findings,
        }
        pages = []
        for job, batches in self._batches:
            measured = job.measurements
            usable = [b for b in batches if isinstance(b, Outcome) and b.usable.any()]
            drawn = [
                pictures(outcome, np.flatnonzero(outcome.usable)[:1], outcome.warnings)[0]
                for outcome in usable[:1]
            ]
            own = {
                name: rows[rows["response"] == measured.response] for name, rows in tables.items()
            }
            formula = equation(job.definition) if job.definition else ""
            pages.append(fit_html(measured, own, formula, drawn[0] if drawn else None))
        return "".join(pages)


@np.errstate(all="ignore")
def fit(frame: Any, /, **keys: Any) -> FitResult:
    """Fit one model to a DataFrame, with the config's dataset and fit keys.

    `seed` and `confidence` may be given too. Bad input raises `InputError`.
    """
    for key in ("fits", "max_degree"):
        if key in keys:
            raise InputError(f"`{key}` asks for several fits. Use regpipe.compare for that.")
    known = [*DatasetSpec.model_fields, *FitSpec.model_fields, *Settings.model_fields]
    for key in keys:
        if key not in known:
            raise InputError(f"Unknown key '{key}'. {suggest(key, known)}")
    own = {key: keys.pop(key) for key in FitSpec.model_fields if key in keys}
    measured, spec, settings = _prepare(frame, keys | {"fits": {ONLY_FIT: own}})
    only = fits_of(spec)[ONLY_FIT]
    return FitResult([Job.of(ONLY_FIT, one, only, settings) for one in measured], spec)


@np.errstate(all="ignore")
def compare(frame: Any, /, **keys: Any) -> pd.DataFrame:
    """Fit, validate and judge several models, with the config's dataset keys. As fits.csv."""
    measured, spec, settings = _prepare(frame, keys)
    frames = []
    for measurements in measured:
        candidates = {}
        for tally in tallies(measurements, spec, settings, list(fits_of(spec))):
            if tally.job.refusal:
                raise InputError(f"The fit '{tally.job.name}': {tally.job.refusal}")
            for groups in parts(tally.job):
                tally.fit(groups, with_details=False)
            candidates[tally.job.name] = tally.candidate()
        rows, _ = Contest(candidates, len(measurements.groups)).judge()
        frames.append(table("fits", rows, measurements))
    return _stacked(frames)


def _prepare(frame: Any, keys: dict[str, Any]) -> tuple[list[Measurements], DatasetSpec, Settings]:
    for key in ("file", "generate"):
        if key in keys:
            raise InputError(f"`{key}` does not apply here: the data are the DataFrame.")
    given = {key: keys.pop(key) for key in Settings.model_fields if key in keys}
    settings, problems = validate(Settings, given)
    if settings is None or problems:
        raise InputError(enumerated([str(problem) for problem in problems]))
    # In Python these come as objects, where a config names files.
    objects = {
        key: keys[key]
        for key in ("covariance", "fresh")
        if keys.get(key) is not None and not isinstance(keys[key], str)
    }
    try:
        spec = dataset_from_keys(keys | dict.fromkeys(objects, "<given>"))
    except InputError as error:  # `fit` takes a fit's keys directly, and its user named no fit
        raise InputError(str(error).replace(f"fits.{ONLY_FIT}.", "")) from None
    return from_frame(frame, spec, **objects), spec, settings


def _stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)
