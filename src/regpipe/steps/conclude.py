"""The job that correlates a dataset, judges its fits against each other, and draws them."""

import tempfile
from pathlib import Path
from typing import Any

from regpipe.analysis.conclude import conclude
from regpipe.config.schema import DatasetSpec
from regpipe.figures.draw import draw
from regpipe.report.inputs import ResponseSection, Section, summarise
from regpipe.steps.jobs import Job, result_of
from regpipe.store import results


def run(job: Job) -> None:
    results.save(job.result, concluded(job, job.needs[1:]))


def concluded(job: Job, fit_jobs: list[str]) -> dict[str, Any]:
    """The dataset's section of the report, and the contents of its figures by file name."""
    spec = DatasetSpec.model_validate(job.task["spec"])
    data = results.load(result_of(job.needs[0]))
    assessments = [each for name in fit_jobs for each in results.load(result_of(name))]
    responses = []
    with tempfile.TemporaryDirectory(".tmp", f"{job.name}.", job.result.parent) as scratch:
        for measured in data["responses"]:
            own = [each for each in assessments if each.response == measured.response]
            conclusion = conclude(measured, spec, own)
            figures = draw(measured, conclusion, Path(scratch), job.task["formats"])
            responses.append(ResponseSection(conclusion, tuple(figures), summarise(measured)))
        files = {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}
    section = Section(job.task["dataset"], data["refusal"], tuple(responses))
    return {"section": section, "figures": files}
