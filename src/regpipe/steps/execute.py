"""Running a job in this process."""

import gc
import os
from importlib import import_module
from pathlib import Path

from regpipe.errors import InputError
from regpipe.steps.jobs import read_job

# Threads change the order of sums, and with it the last digits of the tables.
_BLAS_THREADS = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def prepare_process() -> None:
    """Before numpy is imported."""
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    gc.set_threshold(100_000)  # imports make many objects and little garbage


def execute(result: Path) -> None:
    os.chdir(result.parents[1])
    job = read_job(result.stem)
    try:
        import_module(f"regpipe.steps.{job.step}").run(job)
    except (InputError, OSError) as error:
        print(f"\n{job.title} failed: {error}", flush=True)
        raise
