"""The job that correlates a dataset, judges its fits against each other, and draws them."""

from regpipe.config.fits import fits_of
from regpipe.config.schema import DatasetSpec, Settings
from regpipe.figures.draw import draw
from regpipe.fitting.request import Refused
from regpipe.proposal.requests import joint_requests
from regpipe.report.inputs import ResponseSection, Section, summarise
from regpipe.results import Assessment, LoadedData
from regpipe.steps.jobs import Job, read_job, read_jobs
from regpipe.store import results
from regpipe.tables.assess import assessors, merged
from regpipe.tables.conclude import conclude


def run(job: Job) -> None:
    results.save(job.result, _concluded(job, waiting=[]))


def salvaged(conclusion: str) -> Section:
    """In place of this job's result: the finished fits and the rest as failed, or a refusal."""
    data, *fits, last = read_jobs(conclusion).values()
    waiting = [job for job in (data, *fits) if not job.result.exists()]
    if not waiting or not any(job.result.exists() for job in fits) or data in waiting:
        return Section(last.task["dataset"], _why_stopped(waiting[0] if waiting else last), ())
    return _concluded(last, waiting)


def _concluded(job: Job, waiting: list[Job]) -> Section:
    task, spec = job.task, DatasetSpec.model_validate(job.task["spec"])
    reading, *fits = map(read_job, job.needs)
    data, assessments = results.load(reading.result, LoadedData), []
    for fit in fits:
        lost = fit in waiting
        assessments += _failed(fit, data) if lost else results.load(fit.result, list[Assessment])
    responses = []
    for measured in data.responses:
        conclusion = conclude(measured, spec, assessments, task["confidence"])
        figures = draw(measured, conclusion, task["formats"], named=spec.fits)
        responses.append(ResponseSection(conclusion, figures, summarise(measured)))
    return Section(task["dataset"], data.refusal, tuple(responses))


def _failed(job: Job, data: LoadedData) -> list[Assessment]:
    task, message = job.task, _why_stopped(job)
    spec, settings = DatasetSpec.model_validate(task["spec"]), Settings(**task["settings"])
    assessments, linked = [], joint_requests(data.responses, fits_of(spec), settings)
    for measured in data.responses:
        for one in assessors(measured, spec, settings, task["fits"], linked):
            parts = list(one.parts())[task["shard"] :: task["shards"]]
            refused = [one.refused(Refused(groups, message)) for groups in parts]
            assessments.append(merged([one.nothing, *refused]))
    return assessments


def _why_stopped(job: Job) -> str:
    lines = job.log.read_text(errors="replace").strip().splitlines() if job.log.exists() else []
    cause = "it was stopped, or ran out of memory"
    if lines:
        cause = f"{lines[-1][:300].rstrip('.')}; see {job.log}"
    return f"The job “{job.title}” did not finish ({cause}). Run the same command again to resume."
