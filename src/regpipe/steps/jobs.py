"""A job, as the Snakefile plans it and as `python -m regpipe.steps` reads it back."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from regpipe.store.documents import StoreError, read_document, write_document


@dataclass(frozen=True)
class Job:
    """Its name ends in a digest of all that its result depends on, so a result is never stale.

    Paths are relative to the output folder, in which every job runs.
    """

    ANY_PROGRESS: ClassVar = "results/*.progress.tmp"

    name: str  # STEP-DATASET-DIGEST, in characters that are safe in a path and a shell
    title: str  # for the terminal, likewise safe
    task: dict[str, Any]  # all that the job knows of the config; `Plan` gives each step its keys
    needs: list[str] = field(default_factory=list)
    mem_mb: int = 1_000
    minutes: int = 10
    threads: int = 1
    small: bool = False  # of data so few that starting the job may cost more than running it
    files: list[str] = field(default_factory=list)  # data that Snakemake watches, in a module

    @property
    def step(self) -> str:
        return self.name.partition("-")[0]

    @property
    def result(self) -> Path:
        return result_of(self.name)

    @property
    def inputs(self) -> list[Path]:
        return [result_of(name) for name in self.needs]

    @property
    def log(self) -> Path:
        return Path("logs", f"{self.name}.log")

    @property
    def unfinished(self) -> Path:
        """Stands in for the result of a report that lacks some datasets."""
        return Path("results", f"{self.name}.unfinished.json")

    @property
    def passed(self) -> Path:
        """Beside the result of a report in which nothing failed."""
        return Path("results", f"{self.name}.passed.json")

    @property
    def progress(self) -> Path:
        """Holds the fraction of its work that a running job has done."""
        return Path(self.ANY_PROGRESS.replace("*", self.name))

    @property
    def digests(self) -> Path:
        """Of the `files`, whose contents the job's name cannot vouch for."""
        return Path("results", f"{self.name}.digests.json")

    def digests_read(self, output: Path = Path()) -> dict[str, str]:
        with suppress(StoreError):
            return read_document(output / self.digests) if self.files else {}
        return {}

    def write(self, output: Path) -> None:
        """Leaves a snapshot that is right alone, so that a finished study is not written to."""
        with suppress(StoreError, TypeError):
            if read_job(self.name, output) == self:
                return
        write_document(output / _snapshot_of(self.name), asdict(self))


def result_of(name: str) -> Path:
    return Path("results", f"{name}.json")


def read_job(name: str, output: Path = Path()) -> Job:
    return Job(**read_document(output / _snapshot_of(name)))


def read_jobs(last: str, output: Path = Path()) -> dict[str, Job]:
    """A job and all that lead to it, each after those it needs."""
    job, jobs = read_job(last, output), {}
    for name in job.needs:
        if name not in jobs:
            jobs.update(read_jobs(name, output))
    return jobs | {last: job}


def _snapshot_of(name: str) -> Path:
    return Path("results", f"{name}.job.json")
