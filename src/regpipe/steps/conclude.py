"""The job that correlates a dataset, judges its fits against each other, and draws them."""

import tempfile
from pathlib import Path
from typing import Any

from regpipe.tables.conclude import conclude
from regpipe.config.schema import DatasetSpec
from regpipe.figures.draw import draw
from regpipe.report.inputs import ResponseSection, Section, summarise
from regpipe.results import Assessment
from regpipe.steps.jobs import Job, result_of
from regpipe.store import results


def run(job: Job) -> None:
    data, *shards = (results.load(result_of(name)) for name in job.needs)
    results.save(job.result, concluded(job, data, [each for shard in shards for each in shard]))


def concluded(job: Job, data: dict[str, Any], assessments: list[Assessment]) -> dict[str, Any]:
    """The dataset's section of the report, and the contents of its figures by file name."""
    spec = DatasetSpec.model_validate(job.task["spec"])
    responses = []
    with tempfile.TemporaryDirectory(".tmp", f"{job.name}.", job.result.parent) as scratch:
        for measured in data["responses"]:
            conclusion = conclude(measured, spec, assessments)
            figures = draw(measured, conclusion, Path(scratch), job.task["formats"])
            responses.append(ResponseSection(conclusion, tuple(figures), summarise(measured)))
        files = {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}
    section = Section(job.task["dataset"], data["refusal"], tuple(responses))
    return {"section": section, "figures": files}
