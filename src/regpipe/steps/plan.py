"""The jobs of a study. Start-up costs more than most fits, so there are as few as can be."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from regpipe.config.fits import fits_of
from regpipe.config.load import Config
from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec, FitSpec, Settings
from regpipe.steps import sizes
from regpipe.steps.jobs import ConcludeTask, DatasetTask, DataTask, FitTask, Job, ReportTask
from regpipe.steps.sources import code_digests, files_of, versions
from regpipe.store.digests import DigestCache, digest_of

_PLAIN = re.compile(r"[A-Za-z0-9_]([A-Za-z0-9_.-]{0,78}[A-Za-z0-9_])?")


class Plan:
    def __init__(self, config: Config, cache: DigestCache) -> None:
        self.config, self.cache, self.study = config, cache, config.study
        self.versions = versions()
        self.computing_code, self.all_code = code_digests(self.versions)
        self.digests: dict[str, str] = {}
        self.jobs: dict[str, Job] = {}
        self.conclusions = {
            name: self._dataset(name, spec) for name, spec in self.study.datasets.items()
        }
        self.report = self._report()

    def _dataset(self, name: str, spec: DatasetSpec) -> Job:
        files = files_of(spec, self.config.folder)
        size = sizes.megabytes(spec, files.values())
        data = self._data(name, spec, files, size)
        task = DatasetTask(dataset=name, spec=_keys(spec))
        fits = list(self._fits(task, spec, data, size))
        return self._add(
            "conclude",
            f"Correlating, judging and drawing {_readable(name)}",
            ConcludeTask(**task, formats=list(self.study.figure_formats)),
            [data, *fits],
            self.all_code,
            **sizes.resources(size),
        )

    def _data(self, name: str, spec: DatasetSpec, files: dict[str, Path], size: float) -> Job:
        digests = {file: self.cache.digest(path) for file, path in files.items()}
        self.digests |= digests
        task = DataTask(
            dataset=name,
            spec=_keys(spec, without={"fits", "max_degree"}),
            seed=self.study.seed if spec.generate else 0,
            digests=digests,
            folder=str(self.config.folder),
        )
        title = f"{'Generating' if spec.generate else 'Reading'} {_readable(name)}"
        resources = sizes.reading_resources(size)
        return self._add("data", title, task, [], self.computing_code, **resources)

    def _fits(self, task: DatasetTask, spec: DatasetSpec, data: Job, size: float) -> Iterator[Job]:
        settings = self.study.model_dump(include=set(Settings.model_fields))
        fits = fits_of(spec)
        for names in _fits_by_job(fits, spec):
            slow, shards = _is_slow(fits[names[0]], spec), 1
            if spec.may_have_groups and not fits[names[0]].shared:
                shards = self.study.shards or sizes.shard_count(size, slow)
            what = _readable(names[0]) if len(names) == 1 else f"{len(names)} models"
            for shard in range(shards):
                part = f", shard {shard + 1} of {shards}" if shards > 1 else ""
                yield self._add(
                    "fit",
                    f"Fitting and validating {what} on {_readable(task['dataset'])}{part}",
                    FitTask(**task, settings=settings, fits=names, shard=shard, shards=shards),
                    [data],
                    self.computing_code,
                    **sizes.resources(size, slow, shards),
                )

    def _report(self) -> Job:
        task = ReportTask(
            study=self.study.model_dump(mode="json", exclude_unset=True),
            figure_folders=folder_names(self.study.datasets),
            config_text=self.config.source.text,
            digests=self.digests,
            versions=self.versions,
        )
        needs = list(self.conclusions.values())
        return self._add("report", "Writing the report and tables", task, needs, self.all_code)

    def _add(
        self,
        step: str,
        title: str,
        task: Mapping[str, Any],
        needs: list[Job],
        code: str,
        **sized: Any,
    ) -> Job:
        names = [job.name for job in needs]
        # The folder is left out, so that a study can be moved with its results.
        digest = digest_of(code, names, {**task, "folder": None})[:16]
        name = f"{step}-{_readable(task.get('dataset', 'study'))}-{digest}"
        self.jobs[name] = Job(name, title, task, names, **sized)
        return self.jobs[name]


def folder_names(names: Iterable[str]) -> dict[str, str]:
    """A plain name is its own folder's, unless another differs from it only in letter case."""
    names = list(names)
    alike = Counter(name.casefold() for name in names)
    return {
        name: name
        if _PLAIN.fullmatch(name) and alike[name.casefold()] == 1
        else f"{_readable(name)}~{digest_of(name)[:8]}"
        for name in names
    }


def _fits_by_job(fits: dict[str, FitSpec], spec: DatasetSpec) -> list[list[str]]:
    """The names of the fits in each job: the cheap ones together, every other alone."""
    alone = [name for name, fit in fits.items() if _is_slow(fit, spec) or fit.shared]
    together = [name for name in fits if name not in alone]
    return [[name] for name in alone] + ([together] if together else [])


def _is_slow(fit: FitSpec, spec: DatasetSpec) -> bool:
    return METHODS[fit.method].slow or (fit.intervals == "bootstrap" and spec.may_have_groups)


def _keys(spec: DatasetSpec, without: set[str] | None = None) -> dict[str, Any]:
    """Only the keys that were given, since some defaults depend on which those are."""
    return spec.model_dump(mode="json", exclude_unset=True, exclude=without)


def _readable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "unnamed"
