"""The last job, which fails if a file was refused or a fit failed.

Were the report's job to fail instead, Snakemake would delete the report that says why.
"""

import sys
from pathlib import Path

from regpipe.store.documents import read_document, write_document


def main(summary: str, passed: str) -> None:
    if read_document(Path(summary))["failed"]:
        sys.exit("A file was refused or a fit failed. The report says which.")
    write_document(Path(passed), True)


if __name__ == "__main__":
    main(*sys.argv[1:])
