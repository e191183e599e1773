"""The job that correlates a dataset, judges its fits against each other, and draws them."""

from typing import Any

from regpipe.config.schema import DatasetSpec
from regpipe.figures.draw import draw
from regpipe.report.inputs import ResponseSection, Section, summarise
from regpipe.results import Assessment, LoadedData
from regpipe.steps.jobs import Job, result_of
from regpipe.store import results
from regpipe.tables.conclude import conclude


def run(job: Job) -> None:
    data, *shards = map(result_of, job.needs)
    assessments = [each for shard in shards for each in results.load(shard, list[Assessment])]
    results.save(job.result, concluded(job.task, results.load(data, LoadedData), assessments))


def concluded(task: dict[str, Any], data: LoadedData, assessments: list[Assessment]) -> Section:
    spec = DatasetSpec.model_validate(task["spec"])
    responses = []
    for measured in data.responses:
        conclusion = conclude(measured, spec, assessments)
        figures = draw(measured, conclusion, task["formats"])
        responses.append(ResponseSection(conclusion, figures, summarise(measured)))
    return Section(task["dataset"], data.refusal, tuple(responses))
