"""The job that puts the report, the tables and the figures before the user.

It also runs after a crash, and then reports on all that was finished.
"""

import tempfile
from pathlib import Path
from typing import Any

from regpipe.config.schema import Study
from regpipe.report.inputs import Provenance, Section
from regpipe.report.render import render
from regpipe.report.summary import summary_lines
from regpipe.steps.jobs import Job, result_of
from regpipe.store import results
from regpipe.store.documents import write_document
from regpipe.store.output import REPORT, TABLE_FILES, Output
from regpipe.store.tables import write_table


def run(job: Job) -> None:
    finished = all(result_of(name).exists() for name in job.needs)
    datasets = [_dataset(name) for name in job.needs]
    sections = [dataset["section"] for dataset in datasets]
    with tempfile.TemporaryDirectory(".tmp", f"{job.name}.", job.result.parent) as scratch:
        Output(Path()).publish(_stage(job, datasets, Path(scratch)))
    outcome = {"lines": summary_lines(sections), "failed": any(map(_has_failed, sections))}
    write_document(job.result if finished else job.unfinished, outcome)


def _stage(job: Job, datasets: list[dict[str, Any]], scratch: Path) -> dict[str, Path]:
    """Writes each file into `scratch`, and says where it belongs. The report comes last."""
    staged: dict[str, Path] = {}

    def place(name: str) -> Path:
        return staged.setdefault(name, scratch / str(len(staged)))

    for dataset in datasets:
        folder = job.task["figure_folders"][dataset["section"].dataset]
        for name, contents in dataset["figures"].items():
            place(f"figures/{folder}/{name}").write_bytes(contents)
    sections = [dataset["section"] for dataset in datasets]
    conclusions = [response.conclusion for section in sections for response in section.responses]
    for table, name in TABLE_FILES.items():
        write_table(place(name), table, [conclusion.tables[table] for conclusion in conclusions])
    study, provenance = Study.model_validate(job.task["study"]), job.task["provenance"]
    page = render(study, sections, Provenance(**provenance))
    place(REPORT).write_text(page, encoding="utf-8", errors="replace")
    return staged


def _dataset(conclusion: str) -> dict[str, Any]:
    if result_of(conclusion).exists():
        return results.load(result_of(conclusion))
    from regpipe.steps.salvage import salvaged

    return salvaged(conclusion)


def _has_failed(section: Section) -> bool:
    fits = (response.conclusion.tables["fits"] for response in section.responses)
    return bool(section.refusal) or any((table["status"] == "failed").any() for table in fits)
