"""What results depend on besides the config: the data files, regpipe's code and its libraries."""

import platform
from importlib.metadata import version
from pathlib import Path

import regpipe
from regpipe.config.schema import DatasetSpec
from regpipe.data.paths import is_glob, matching_files
from regpipe.store.digests import digest_of, file_digest
from regpipe.store.documents import FORMAT

PROGRAMS = ("regpipe", "snakemake", "numpy", "scipy", "pandas", "pyarrow", "matplotlib")


def files_of(spec: DatasetSpec, folder: Path) -> dict[str, Path]:
    """Every file that a dataset reads, or would read if it existed, by its name in the config."""
    files: dict[str, Path] = {}
    for given in (spec.file, spec.fresh, spec.covariance, spec.predict):
        if isinstance(given, str):
            matches = matching_files(given, folder) if is_glob(given, folder) else []
            files |= {name: folder / name for name in matches or [given]}
    return files


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PROGRAMS}


def code_digests(libraries: dict[str, str]) -> tuple[str, str]:
    """Digests of the code that computes, and of all of it: restyling a figure refits nothing."""
    package = Path(regpipe.__file__).parent
    files = {
        path.relative_to(package).as_posix(): file_digest(path)
        for path in sorted(package.rglob("*"))
        if path.suffix in (".py", ".html", ".j2", ".css", ".js")
    }
    computing = [item for item in files.items() if not item[0].startswith(("figures/", "report/"))]
    return digest_of(FORMAT, libraries, computing), digest_of(FORMAT, libraries, files)
