"""What can still be reported of a dataset whose jobs did not all finish."""

from regpipe.config.schema import DatasetSpec, Settings
from regpipe.fitting.request import Refused
from regpipe.report.inputs import Section
from regpipe.results import Assessment, LoadedData
from regpipe.steps.conclude import concluded
from regpipe.steps.jobs import Job, read_jobs
from regpipe.store import results
from regpipe.tables.assess import assessors, merged


def salvaged(conclusion: str) -> Section:
    """In place of this job's result: the finished fits and the rest as failed, or a refusal."""
    data, *fits, last = read_jobs(conclusion).values()
    waiting = [job for job in (data, *fits) if not job.result.exists()]
    if not waiting or not any(job.result.exists() for job in fits) or data in waiting:
        refusal = _why_stopped(waiting[0] if waiting else last)
        return Section(last.task["dataset"], refusal, ())
    loaded = results.load(data.result, LoadedData)
    assessments: list[Assessment] = []
    for job in fits:
        if job in waiting:
            assessments += _failed(job, loaded)
        else:
            assessments += results.load(job.result, list[Assessment])
    return concluded(last.task, loaded, assessments)


def _failed(job: Job, data: LoadedData) -> list[Assessment]:
    task, message = job.task, _why_stopped(job)
    spec, settings = DatasetSpec.model_validate(task["spec"]), Settings(**task["settings"])
    assessments = []
    for measured in data.responses:
        for one in assessors(measured, spec, settings, task["fits"]):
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
