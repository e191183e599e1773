"""The job that puts the report, the tables and the figures before the user.

It also runs after a crash, and then reports on all that was finished.
"""

import tempfile
from pathlib import Path
from typing import Any

from regpipe.config.schema import Study
from regpipe.report.inputs import Section
from regpipe.report.render import render
from regpipe.report.summary import summary_lines
from regpipe.steps.jobs import Job, result_of
from regpipe.store import results
from regpipe.store.documents import write_document
from regpipe.store.output import REPORT, TABLE_FILES, Output
from regpipe.store.tables import write_table


def run(job: Job) -> None:
    finished = all(result_of(name).exists() for name in job.needs)
    sections = [_section(name) for name in job.needs]
    with tempfile.TemporaryDirectory(".tmp", f"{job.name}.", job.result.parent) as scratch:
        Output(Path()).publish(_stage(job.task, sections, Path(scratch)))
    summary = {"lines": summary_lines(sections), "failed": any(map(_has_failed, sections))}
    write_document(job.result if finished else job.unfinished, summary)


def _stage(task: dict[str, Any], sections: list[Section], scratch: Path) -> dict[str, Path]:
    """Writes each file into `scratch`, and says where it belongs. The report comes last."""
    staged: dict[str, Path] = {}

    def place(name: str) -> Path:
        return staged.setdefault(name, scratch / str(len(staged)))

    responses = [response for section in sections for response in section.responses]
    for response in responses:
        folder = task["figure_folders"][response.conclusion.dataset]
        for figure in response.figures:
            for name, contents in figure.files.items():
                place(f"figures/{folder}/{name}").write_bytes(contents)
    for table, name in TABLE_FILES.items():
        write_table(place(name), table, [one.conclusion.tables[table] for one in responses])
    page = render(Study.model_validate(task["study"]), sections, task["provenance"])
    place(REPORT).write_text(page, encoding="utf-8", errors="replace")
    return staged


def _section(conclusion: str) -> Section:
    if result_of(conclusion).exists():
        return results.load(result_of(conclusion), Section)
    from regpipe.steps.conclude import salvaged

    return salvaged(conclusion)


def _has_failed(section: Section) -> bool:
    fits = (response.conclusion.tables["fits"] for response in section.responses)
    return bool(section.refusal) or any((table["status"] == "failed").any() for table in fits)
