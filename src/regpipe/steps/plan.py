"""The jobs of a study. Start-up costs more than most fits, so there are as few as can be."""

import json
import platform
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

import regpipe
from regpipe.config.check import study_from_keys
from regpipe.config.fits import fits_of
from regpipe.config.load import Config
from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec, FitSpec, Settings, Study
from regpipe.config.source import ConfigFile
from regpipe.errors import InputError
from regpipe.steps import sizes
from regpipe.steps.jobs import Job
from regpipe.store.digests import DigestCache, digest_of, file_digest
from regpipe.store.documents import FORMAT

_PROGRAMS = ("regpipe", "snakemake", "numpy", "scipy", "pandas", "pyarrow", "matplotlib")
_PLAIN = re.compile(r"[A-Za-z0-9_]([A-Za-z0-9_.-]{0,78}[A-Za-z0-9_])?")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # on Windows


class Plan:
    """Without a `cache`, as for a module, no job's name depends on a file's contents or size."""

    def __init__(self, config: Config, cache: DigestCache | None) -> None:
        self.config, self.cache, study = config, cache, config.study
        versions = {"python": platform.python_version()} | {one: version(one) for one in _PROGRAMS}
        self.code = _code_digests(versions)
        self.digests: dict[str, str] = {}  # by file, named as in the config
        self.jobs: dict[str, Job] = {}
        self.conclusions = {name: self._dataset(name, one) for name, one in study.datasets.items()}
        made_of = {"config_text": config.source.text, "digests": self.digests, "versions": versions}
        task = {
            "study": study.model_dump(mode="json", exclude_unset=True),
            "figure_folders": folder_names(study.datasets),
            "provenance": made_of,
            "is_module": cache is None,
        }
        small = all(job.small for job in self.jobs.values())
        self._add(
            "report", "Writing the report and tables", task, self.conclusions.values(), small=small
        )

    def _dataset(self, name: str, spec: DatasetSpec) -> Job:
        study, files = self.config.study, sizes.files_of(spec, self.config.folder)
        size = sizes.megabytes(spec, files.values())
        digests = {file: self.cache.digest(p) if self.cache else "" for file, p in files.items()}
        self.digests |= digests
        watched = [] if self.cache else [Path(file).as_posix() for file in files]
        reading = {
            "dataset": name,
            "spec": _keys(spec, without={"fits", "max_degree"}),
            "seed": study.seed if spec.generate else 0,
            "digests": digests,
            "folder": str(self.config.folder),
        }
        title = f"{'Generating' if spec.generate else 'Reading'} {_readable(name)}"
        # Only reading has use for threads: fits keep to one, so that rounding never varies.
        threads, sized = 1 if size < 50 else 4, sizes.resources(size)
        own = {"threads": threads, "files": watched}
        data = self._add("data", title, reading, [], **own, **sized)
        needs = [data, *self._fits(name, spec, data, size)]
        task = {
            "dataset": name,
            "spec": _keys(spec),
            "formats": list(study.figure_formats),
            "confidence": study.confidence,
        }
        title = f"Correlating, judging and drawing {_readable(name)}"
        return self._add("conclude", title, task, needs, **sized)

    def _fits(self, name: str, spec: DatasetSpec, data: Job, size: float) -> Iterator[Job]:
        study, fits = self.config.study, fits_of(spec)
        settings = study.model_dump(include=set(Settings.model_fields))
        common = {"dataset": name, "spec": _keys(spec), "settings": settings}
        for names in _fits_by_job(fits, spec):
            slow, shards = _is_slow(fits[names[0]], spec), 1
            if spec.may_have_groups and not fits[names[0]].shared:
                shards = study.shards or (sizes.shard_count(size, slow) if self.cache else 1)
            what = _readable(names[0]) if len(names) == 1 else f"{len(names)} models"
            for shard in range(shards):
                part = f", shard {shard + 1} of {shards}" if shards > 1 else ""
                title = f"Fitting and validating {what} on {_readable(name)}{part}"
                task = common | {"fits": names, "shard": shard, "shards": shards}
                yield self._add("fit", title, task, [data], **sizes.resources(size, slow, shards))

    def _add(
        self, step: str, title: str, task: dict[str, Any], needs: Iterable[Job], **sized: Any
    ) -> Job:
        names = [job.name for job in needs]
        # The folder is left out, so that a study can be moved with its results.
        digest = digest_of(self.code[step], names, {**task, "folder": None})[:16]
        name = f"{step}-{_readable(task.get('dataset', 'study'))}-{digest}"
        self.jobs[name] = Job(name, title, task, names, **sized)
        return self.jobs[name]


def module_config(keys: Mapping[str, Any], folder: Path) -> tuple[Config, Path]:
    """The study that a `module` was given, and its output folder as the rules name it."""
    plain = json.loads(json.dumps(keys, default=str))
    text = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)
    source = ConfigFile(folder / "The module's config", text)
    source.parse()
    source.lines.clear()  # they are not the lines of any file
    study, problems = study_from_keys(source.keys)
    output = Path(str(keys.get("output") or "reports")).expanduser()
    if "{" in str(output):
        raise InputError("Snakemake takes braces in a module's `output` for a wildcard. Rename it.")
    return Config(source, study or Study(datasets={}), (*source.problems, *problems)), output


def _code_digests(libraries: dict[str, str]) -> dict[str, str]:
    """A digest of the code on which each step depends: restyling a figure refits nothing."""
    package = Path(regpipe.__file__).parent
    files = {
        path.relative_to(package).as_posix(): file_digest(path)
        for path in sorted(package.rglob("*"))
        if path.suffix in (".py", ".html", ".j2", ".css", ".js")
    }
    computing = [item for item in files.items() if not item[0].startswith(("figures/", "report/"))]
    some, every = digest_of(FORMAT, libraries, computing), digest_of(FORMAT, libraries, files)
    return {"data": some, "fit": some, "conclude": every, "report": every}


def folder_names(names: Iterable[str]) -> dict[str, str]:
    """A plain name is its own folder's, unless another differs from it only in letter case."""
    names = list(names)
    alike = Counter(name.casefold() for name in names)
    return {
        name: name
        if _PLAIN.fullmatch(name) and not _DEVICE.fullmatch(name) and alike[name.casefold()] == 1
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
