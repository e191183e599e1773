"""Runs one job, in the output folder: `python -m regpipe.steps JOB`."""

import gc
import importlib
import os
import sys

from regpipe.errors import InputError
from regpipe.steps.jobs import read_job

# Threads change the order of sums, and with it the last digits of the tables.
BLAS_THREADS = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def main(name: str) -> None:
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    job = read_job(name)
    try:
        importlib.import_module(f"regpipe.steps.{job.step}").run(job)
    except (InputError, OSError) as error:
        print(f"{job.title} failed: {error}", flush=True)
        raise
    # All is written and closed, and taking the libraries down again costs as much as a fit.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
