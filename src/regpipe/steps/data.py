"""The job that reads or generates a dataset. A refusal is a result, and stops no other job."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from regpipe.config.schema import DatasetSpec
from regpipe.data.load import load
from regpipe.errors import InputError
from regpipe.results import LoadedData
from regpipe.steps.jobs import Job
from regpipe.steps.sizes import files_of
from regpipe.store import results
from regpipe.store.digests import file_digest
from regpipe.store.documents import write_document
from regpipe.types import Measurements


def run(job: Job) -> None:
    task = job.task
    spec, folder = DatasetSpec.model_validate(task["spec"]), Path(task["folder"])
    promised = _digests(spec, folder) if job.files else task["digests"]
    try:
        result = LoadedData(tuple(map(_compact, load(task["dataset"], spec, folder, task["seed"]))))
    except InputError as error:
        result = LoadedData((), refusal=str(error))
    if _digests(spec, folder) != promised:
        raise InputError("The data changed while the run was under way. Run again.")
    if job.files:
        write_document(job.digests, promised)
    results.save(job.result, result)


def _compact(measured: Measurements) -> Measurements:
    """Every later job holds the numbers of the lines, which would take as much room as y."""
    rows = measured.rows
    if rows.lines.max(initial=0) >= 2**31:
        return measured
    return replace(measured, rows=replace(rows, lines=rows.lines.astype(np.int32)))


def _digests(spec: DatasetSpec, folder: Path) -> dict[str, str]:
    return {name: file_digest(path) for name, path in files_of(spec, folder).items()}
