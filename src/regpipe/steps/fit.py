"""The job that fits and validates some models, on one shard of a dataset's groups."""

from collections.abc import Callable
from time import monotonic

from regpipe.config.fits import fits_of
from regpipe.config.schema import DatasetSpec, Settings
from regpipe.proposal.requests import joint_requests
from regpipe.results import LoadedData
from regpipe.steps.jobs import Job, result_of
from regpipe.store import results
from regpipe.tables.assess import assess

SECONDS_BETWEEN_LINES = 5


def run(job: Job) -> None:
    task = job.task
    spec, settings = DatasetSpec.model_validate(task["spec"]), Settings(**task["settings"])
    responses, assessments = results.load(result_of(job.needs[0]), LoadedData).responses, []
    linked = joint_requests(responses, fits_of(spec), settings)
    for measured in responses:
        share = task["fits"], task["shard"], task["shards"]
        assessments += assess(measured, spec, settings, *share, progress(job.title), linked)
    results.save(job.result, assessments)


def progress(title: str) -> Callable[[int, int], None]:
    """Prints to standard output, since a job's errors go to its log."""
    last = monotonic()

    def show(done: int, total: int) -> None:
        nonlocal last
        if monotonic() - last >= SECONDS_BETWEEN_LINES and done < total:
            last = monotonic()
            print(f"{title}: {done / total:.0%}", flush=True)

    return show
