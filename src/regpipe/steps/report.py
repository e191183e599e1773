"""The job that puts the report, the tables and the figures before the user.

It also runs after a crash, and then reports on all that was finished.
"""

import os
import shutil
from pathlib import Path
from typing import Any

from regpipe.config.schema import Study
from regpipe.report.inputs import Section
from regpipe.report.render import render
from regpipe.report.summary import summary_lines
from regpipe.steps.jobs import Job, read_jobs, result_of
from regpipe.store import results
from regpipe.store.documents import write_document
from regpipe.store.output import KEPT, REPORT, TABLE_FILES, Output
from regpipe.store.tables import write_table


def run(job: Job) -> None:
    finished = all(result_of(name).exists() for name in job.needs)
    sections = [_section(name) for name in job.needs]
    for earlier in read_jobs(job.name).values():
        job.task["provenance"]["digests"] |= earlier.digests_read()
    # Not from `tempfile`: on Windows, what is moved out of its folders stays private to one user.
    scratch = job.result.with_suffix(f".{os.getpid()}.tmp")
    scratch.mkdir(exist_ok=True)
    try:
        kept = Output(Path()).publish(_stage(job.task, sections, scratch))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    lines = summary_lines(sections, Study.model_validate(job.task["study"]).confidence)
    summary = {"lines": lines, "failed": any(map(_has_failed, sections))}
    write_document(job.result if finished else job.unfinished, summary)
    for path in kept:
        print(KEPT.format(path.absolute()))
    if job.task["is_module"]:  # the end of the run then belongs to another workflow
        print(*lines, f"Report: {Path(REPORT).absolute()}", sep="\n")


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
