"""The Python calls. They take the keys of the config, and run the code of the workflow."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regpipe.config.check import dataset_from_keys, enumerated
from regpipe.config.fits import fits_of, uses_default_fits
from regpipe.config.problems import validate
from regpipe.config.schema import DatasetSpec, FitSpec, Settings
from regpipe.data.load import from_frame, predictors_of, unknowns_of
from regpipe.errors import InputError, suggest
from regpipe.fitting.request import Refused, Request
from regpipe.models.equation import equation
from regpipe.proposal.requests import joint_requests, proposed_requests
from regpipe.results import Assessment
from regpipe.rows import join
from regpipe.selection.choice import judge
from regpipe.tables.across import contrast_rows, population_rows
from regpipe.tables.assess import assessors, merged
from regpipe.tables.fit_rows import FitRows, fitted, refused_statistics
from regpipe.tables.frames import table
from regpipe.tables.marks import Marks
from regpipe.tables.pictures import pictures
from regpipe.types import Measurements, Rows, Unknowns

ONLY_FIT = "fit"
NEEDS_RIVALS_OR_REFITS = [
    *("cv_rmse", "fresh_rmse", "gap_error", "curve_shift", "verdict", "selected", "reason")
]


class FitResult:
    """One fit, for every response and group. Each table is worked out when first asked for."""

    def __init__(self, requests: list[Request], spec: DatasetSpec) -> None:
        self._spec = spec
        self._batches = [(request, list(self._run(request))) for request in requests]

    @staticmethod
    def _run(request: Request) -> Iterable[FitRows | Refused]:
        for batch in fitted(request, np.arange(len(request.measurements.groups))):
            if isinstance(batch, Refused) and (request.refusal or not request.measurements.grouped):
                raise InputError(batch.message)
            yield batch

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """As coefficients.csv."""
        return self._table("coefficients", FitRows.coefficients)

    @cached_property
    def statistics(self) -> pd.DataFrame:
        """As fits.csv, less what needs refits or rival models."""
        return self._table("fits", FitRows.statistics).drop(columns=NEEDS_RIVALS_OR_REFITS)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """As findings.csv."""
        return self._table("findings", FitRows.findings)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """As contrasts.csv."""
        return self._across("contrasts", contrast_rows)

    @cached_property
    def population(self) -> pd.DataFrame:
        """As population.csv. No verdict is given here, so no group is left out as odd."""
        return self._across("population", lambda rows, _, level: population_rows(rows, level))

    @cached_property
    def covariances(self) -> pd.DataFrame:
        """As covariances.csv, with no limit on its size."""
        return self._table("covariances", lambda batch: batch.covariances(sys.maxsize))

    @np.errstate(all="ignore")
    def _across(self, name: str, rows: Callable[[Rows, Measurements, float], Rows]) -> pd.DataFrame:
        frames = []
        for request, batches in self._batches:
            found = join(batch.estimates() for batch in batches if isinstance(batch, FitRows))
            measured = request.measurements
            frames.append(table(name, rows(found, measured, request.task.confidence), measured))
        return _stacked(frames)

    def predict(self, new: Any = None) -> pd.DataFrame:
        """As predictions.csv, at a DataFrame of predictors or else at the `predict` key."""
        if new is None and self._spec.predict is None:
            raise InputError("Say where to predict: pass a DataFrame of the predictors.")

        def rows(batch: FitRows) -> Rows:
            measured = batch.request.measurements
            at = measured.predict_at if new is None else predictors_of(new, measured)
            return batch.predictions(at)

        return self._table("predictions", rows)

    def invert(self, y: Any = None, by: str | None = None) -> pd.DataFrame:
        """As inverse.csv, for values of y, a DataFrame of readings, or else the `invert` key.

        Rows with one name in the column `by` are replicates.
        """
        spec, framed = self._spec, isinstance(y, pd.DataFrame | Mapping)
        if by is not None and not framed:
            raise InputError("`by` names a column, so pass the readings as a DataFrame.")
        if y is not None:
            given = {"file": "<given>"} if framed else np.ravel(y).tolist()
            spec = dataset_from_keys(spec.model_dump(exclude_unset=True) | {"invert": given})
        if not spec.invert:
            raise InputError("Say what to invert: pass the measured values of y.")

        def unknowns(measured: Measurements) -> Unknowns | None:
            if framed:
                return unknowns_of(y, by, spec, measured)
            listed = spec.invert
            return Unknowns.listed(listed) if isinstance(listed, tuple) else measured.unknowns

        found = {
            request.measurements.response: unknowns(request.measurements)
            for request, _ in self._batches
        }
        return self._table("inverse", lambda b: b.inverse(found[b.request.measurements.response]))

    @np.errstate(all="ignore")
    def _table(self, name: str, rows: Callable[[FitRows], Rows]) -> pd.DataFrame:
        frames = []
        for request, batches in self._batches:
            found = [rows(batch) for batch in batches if isinstance(batch, FitRows)]
            if name == "fits":
                found += [refused_statistics(request, b) for b in batches if isinstance(b, Refused)]
            frames.append(table(name, join(found), request.measurements))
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
            "contrasts": self.contrasts,
            "population": self.population,
        }
        pages = []
        for request, batches in self._batches:
            measured = request.measurements
            usable = [b for b in batches if isinstance(b, FitRows) and b.fit.usable.any()]
            drawn = [
                pictures(Marks(batch), np.flatnonzero(batch.fit.usable)[:1], batch.checks.warnings)[
                    0
                ]
                for batch in usable[:1]
            ]
            own = {
                name: rows[rows["response"] == measured.response] for name, rows in tables.items()
            }
            formula = equation(request.definition) if request.definition else ""
            pages.append(
                fit_html(
                    measured,
                    own,
                    formula,
                    drawn[0] if drawn else None,
                    request.task.confidence,
                    request.spec,
                )
            )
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
    fits = fits_of(spec)
    linked = joint_requests(measured, fits, settings).values()
    every = linked or [proposed_requests(one, fits, settings) for one in measured]
    return FitResult([requests[ONLY_FIT] for requests in every], spec)


@np.errstate(all="ignore")
def compare(frame: Any, /, **keys: Any) -> pd.DataFrame:
    """Fit, validate and judge several models, with the config's dataset keys. As fits.csv."""
    measured, spec, settings = _prepare(frame, keys)
    linked, frames = joint_requests(measured, fits_of(spec), settings), []
    every: dict[str, list[Assessment]] = {one.response: [] for one in measured}
    for measurements, found in zip(measured, every.values(), strict=True):
        for one in assessors(measurements, spec, settings, list(fits_of(spec)), linked):
            if one.request.refusal and not uses_default_fits(spec):
                raise InputError(f"The fit '{one.request.name}': {one.request.refusal}")
            parts = [part for groups in one.parts() for part in one.assess(groups, False)]
            found.append(merged(parts or [one.nothing]))
    for measurements, found in zip(measured, every.values(), strict=True):
        rows, _ = judge(found, spec, len(measurements.groups), every)
        frames.append(table("fits", rows, measurements))
    return _stacked(frames)


def _prepare(frame: Any, keys: dict[str, Any]) -> tuple[list[Measurements], DatasetSpec, Settings]:
    for key in ("file", "table", "generate"):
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
