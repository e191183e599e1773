"""The files that a name or a glob stands for. Light enough for the Snakefile to import."""

import glob
from pathlib import Path


def is_glob(file: str, folder: Path) -> bool:
    """A file that exists is itself, even with brackets in its name."""
    return any(mark in file for mark in "*?[") and not (folder / file).is_file()


def matching_files(pattern: str, folder: Path) -> list[str]:
    """In sorted order, without hidden files and the lock files of an open spreadsheet."""
    found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (absolute patterns)
    return sorted(
        file for file in found if (folder / file).is_file() and not Path(file).name.startswith("~$")
    )
