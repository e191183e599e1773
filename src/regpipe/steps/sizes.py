"""A dataset's files, and how large its jobs are, judged from their sizes before any is read."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from regpipe import limits
from regpipe.config.schema import DatasetSpec, UnknownsSpec
from regpipe.data.paths import is_glob, matching_files

BYTES_PER_VALUE = 10
PACKED = (".xlsx", ".ods", ".parquet")  # these hold several times more than text of their size
SMALL = 10  # megabytes
SLOW = 16  # how much longer a slow fit takes, roughly
# (megabytes below which, shards). Each shard costs a second of start-up.
SHARDS = ((1, 1), (16, 2), (64, 4), (256, 8), (math.inf, 16))


def files_of(spec: DatasetSpec, folder: Path) -> dict[str, Path]:
    """Every file that a dataset reads, or would read if it existed, by its name in the config."""
    files: dict[str, Path] = {}
    unknowns = spec.invert.file if isinstance(spec.invert, UnknownsSpec) else None
    for given in (spec.file, spec.fresh, spec.covariance, spec.predict, unknowns):
        if isinstance(given, str):
            matches = matching_files(given, folder) if is_glob(given, folder) else []
            files |= {name: folder / name for name in matches or [given]}
    return files


def megabytes(spec: DatasetSpec, files: Iterable[Path]) -> float:
    """The size of the data, were they text."""
    size = 0
    if spec.generate is not None:
        size = spec.generate.rows * (len(spec.generate.ranges) + 1) * BYTES_PER_VALUE
    for path in files:
        with suppress(OSError, ValueError):
            size += path.stat().st_size * (4 if path.suffix.lower() in PACKED else 1)
    return size / 1e6


def shard_count(size: float, slow: bool) -> int:
    return next(count for below, count in SHARDS if size * (SLOW if slow else 1) < below)


def resources(size: float, slow: bool = False, shards: int = 1) -> dict[str, int]:
    """What a job first asks of a cluster. A retry doubles it."""
    rows = min(size * 1e6 / (2 * BYTES_PER_VALUE), limits.DENSE_ROWS)
    matrices = 4 * 8 * rows**2 / 1e6 if slow else 0
    return {
        "small": size < SMALL,
        "mem_mb": round(1_000 + 8 * size + matrices),
        "minutes": round(15 + size * (SLOW if slow else 1) / shards),
    }
