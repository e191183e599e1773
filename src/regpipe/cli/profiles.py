"""Snakemake's profiles: the user's own, and regpipe's defaults, which give way to them."""

import argparse
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import regpipe
from regpipe.errors import InputError

SHIPPED = Path(regpipe.SNAKEFILE).with_name("profiles")


def profile_files(names: Sequence[str]) -> dict[str, Path]:
    """Each profile's file, by a name that Snakemake finds. regpipe's own are sought last."""
    files = {}
    for name in (name for name in names if name != "none"):
        for place in (name, str(Path("profiles", name)), str(SHIPPED / name)):
            if file := _file_of(place):
                files[place] = file
                break
        else:
            raise InputError(f"There is no profile '{name}'. Give the path of its folder.")
    return files


def _file_of(profile: str) -> Path | None:
    from snakemake.cli import get_profile_dir

    if Path(profile).is_file():
        return Path(profile)
    found = get_profile_dir(profile)
    return Path(found[1]) if found else None


def unless_chosen(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that the user's profiles leave open, for profiles/default.

    Snakemake ranks that above any `--profile`, and reads it before it tells anyone its options.
    """
    from snakemake.profiles import ProfileConfigFileParser

    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--profile", action="append")
    parser.add_argument("--jobs", "-j", nargs="?")
    given, _ = parser.parse_known_args()
    chosen = {"jobs"} if given.jobs else set()
    names = given.profile or [os.environ.get("SNAKEMAKE_PROFILE") or "none"]
    for path in profile_files(names).values():
        if not path.samefile(SHIPPED / "default" / "config.yaml"):
            with path.open(encoding="utf-8") as file:
                chosen |= set(ProfileConfigFileParser().parse(file))
    if "jobs" in chosen:  # locally it means cores, and on a cluster `cores` would cap all jobs
        chosen.add("cores")
    return {key: value for key, value in defaults.items() if key not in chosen}
