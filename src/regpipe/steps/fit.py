"""The job that fits and validates some models, on one shard of a dataset's groups."""

from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from regpipe.config.fits import fits_of
from regpipe.config.schema import DatasetSpec, Settings
from regpipe.proposal.requests import joint_requests
from regpipe.results import LoadedData
from regpipe.steps.jobs import Job, result_of
from regpipe.store import results
from regpipe.tables.assess import assess

SECONDS_BETWEEN_UPDATES = 1


def run(job: Job) -> None:
    task = job.task
    spec, settings = DatasetSpec.model_validate(task["spec"]), Settings(**task["settings"])
    responses, assessments = results.load(result_of(job.needs[0]), LoadedData).responses, []
    linked = joint_requests(responses, fits_of(spec), settings)
    for measured in responses:
        share = task["fits"], task["shard"], task["shards"]
        assessments += assess(measured, spec, settings, *share, progress(job), linked)
    with suppress(OSError):  # on Windows, also while the bar reads it
        job.progress.unlink()
    results.save(job.result, assessments)


def progress(job: Job) -> Callable[[int, int], None]:
    """Tells the progress bar through a file, since the job may run on another machine."""
    last = monotonic()

    def show(done: int, total: int) -> None:
        nonlocal last
        if monotonic() - last >= SECONDS_BETWEEN_UPDATES:
            last = monotonic()
            job.progress.write_text(str(done / total), encoding="ascii")

    return show
