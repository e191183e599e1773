"""The output folder, in which regpipe overwrites and deletes only what it wrote itself.

A manifest names each file before it appears, so that no interruption leaves one unowned.
"""

import itertools
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from os.path import lexists
from pathlib import Path

from regpipe.errors import InputError, listing
from regpipe.store.digests import UNREADABLE, file_digest
from regpipe.store.documents import StoreError, read_document, write_document
from regpipe.store.locks import Lock

REPORT = "report.html"
# The names of results.TABLES, which cannot be imported without numpy.
TABLE_FILES = {
    name: f"tables/{name}.csv"
    for name in (
        *("correlations", "coefficients", "fits", "findings", "predictions", "inverse"),
        *("contrasts", "population", "covariances"),
    )
}
PRODUCTS = (REPORT, *TABLE_FILES.values())
KEPT = "A file that regpipe wrote was since edited, and is kept as {}."
JOB_FOLDERS = ("results", "logs")
_JOB_SUFFIXES = (".json", ".npz", ".log", ".tmp", ".parquet")  # the last, from format 1
# Held until the process ends. Each `use rule` reads a module anew, and must find its own lock.
_RUN_LOCKS: dict[Path, Lock] = {}


class Output:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.private = folder / ".regpipe"
        self._published = self.private / "published.json"
        self._jobs = self.private / "jobs.json"
        self._publishing = Lock(self.private / "publish.lock")

    def lock(self) -> None:
        """Keeps other runs out for as long as this process lives."""
        self.private.mkdir(parents=True, exist_ok=True)
        lock = _RUN_LOCKS.setdefault(self.private, Lock(self.private / "run.lock"))
        if not lock.acquire():
            raise InputError(
                f"Another run is writing to {self.folder}, and holds {lock.obstacle}. "
                "Wait for it, or set another `output`."
            )

    def published(self) -> dict[str, str]:
        """The digest of each file that regpipe put before the user, by its name in the folder."""
        with suppress(StoreError):
            files = read_document(self._published, any_format=True)
            return {name: digest for name, digest in files.items() if _is_inside(name)}
        return {}

    def refuse_obstacles(self, names: Iterable[str] = PRODUCTS) -> None:
        owned, names = self.published(), list(names)
        folders = {*JOB_FOLDERS, *(str(parent) for name in names for parent in Path(name).parents)}
        obstacles = [n for n in names if n not in owned and lexists(self.folder / n)]
        obstacles += [f for f in folders if lexists(path := self.folder / f) and not path.is_dir()]
        if obstacles:
            paths = listing(self.folder / name for name in sorted(obstacles))
            raise InputError(
                f"regpipe did not write {paths}, and will not overwrite it. "
                "Move it away, or set another `output` in the config."
            )

    def withdraw(self) -> list[Path]:
        """Takes back the report, tables and figures. Returns the edited ones, which are kept."""
        kept = []
        with self._publishing:
            self._refuse_open_files()
            for name, digest in reversed(self.published().items()):
                path = self.folder / name
                if file_digest(path) == digest:
                    path.unlink()
                elif lexists(path):
                    kept.append(path.rename(_aside(path)))
                for parent in Path(name).parents[:-1]:
                    with suppress(OSError):  # it holds other files
                        (self.folder / parent).rmdir()
            self._published.unlink(missing_ok=True)
        return kept

    def _refuse_open_files(self) -> None:
        """Windows lets no one rename or delete an open file. Finding out first spares the rest."""
        for name in self.published():
            try:
                (self.folder / name).replace(self.folder / name)
            except FileNotFoundError:
                continue
            except PermissionError:
                raise InputError(
                    f"{(self.folder / name).absolute()} cannot be replaced. "
                    "If it is open in another program, close it and run again."
                ) from None

    def publish(self, staged: Mapping[str, Path]) -> list[Path]:
        """Moves finished files into place, in the order given. Returns what `withdraw` kept."""
        with self._publishing:
            digests = {name: file_digest(path) for name, path in staged.items()}
            if UNREADABLE in digests.values():
                raise StoreError("A later run has taken over the output folder.")
            kept = self.withdraw()
            self.refuse_obstacles(staged)
            write_document(self._published, digests)
            for name, path in staged.items():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                path.replace(self.folder / name)
        return kept

    def keep_only(self, jobs: Collection[str]) -> None:
        """Deletes the results and logs of every other job, and all scratch files."""
        owned: list[str] = []
        with suppress(StoreError):
            owned = read_document(self._jobs, any_format=True)
        with self._publishing:
            for path in self.private.glob("*.tmp"):
                path.unlink(missing_ok=True)
            for folder in JOB_FOLDERS:
                (self.folder / folder).mkdir(exist_ok=True)
                _clear(self.folder / folder, set(owned), set(jobs))
            write_document(self._jobs, list(jobs))


def _clear(folder: Path, owned: set[str], wanted: set[str]) -> None:
    """Every file of a job is named after it, up to the first dot."""
    for path in folder.iterdir():
        job = path.name.partition(".")[0]
        if job not in owned or (job in wanted and path.suffix != ".tmp"):
            continue
        if path.suffix == ".tmp" and path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        elif path.suffix in _JOB_SUFFIXES:
            path.unlink(missing_ok=True)


def _aside(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.edited-{count}") for count in itertools.count(1))
    return next(name for name in names if not lexists(name))


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts
