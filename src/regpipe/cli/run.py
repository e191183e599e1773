"""`regpipe run`: Snakemake in this process, so that signals and the exit code are its own."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path

import regpipe
from regpipe.cli.profiles import SHIPPED, profile_files
from regpipe.config.load import DEFAULT_CONFIG
from regpipe.config.source import ConfigFile, read_text
from regpipe.errors import InputError
from regpipe.steps import CONFIG_VARIABLE

_TAKE_A_FILE = ("--configfiles", "--profile", "--workflow-profile", "--report-metadata")
_PREAMBLE = ("Assuming unrestricted", "Creating specified")  # logged before a run takes the screen


def run(arguments: list[str]) -> None:
    """Snakemake's own parser reads the options, so that no spelling of one is overlooked."""
    from snakemake.cli import args_to_api, get_argument_parser
    from snakemake.logging import logger

    config, arguments = split_config(arguments)
    typed = get_argument_parser().parse_args(arguments)
    if typed.snakefile:
        raise InputError("`regpipe run` has its own Snakefile. Use `snakemake` for another.")
    names = [typed.profile] if isinstance(typed.profile, str) else typed.profile or []
    profiles = profile_files([*names, typed.workflow_profile or "none"])
    templates = [*profiles.values(), *filter(None, [getattr(typed, "report_metadata", None)])]
    _refuse_studies(map(Path, templates), [config or DEFAULT_CONFIG, *typed.configfile])

    parser = get_argument_parser([str(SHIPPED / "default"), *profiles])
    # A profile's options are added at the end, where `--` would make targets of them.
    options = parser.parse_args([*takewhile(lambda one: one != "--", arguments)])
    options.targets = typed.targets
    configs = [*filter(None, [config]), *typed.configfile] or options.configfile
    if len(configs) > 1:
        raise InputError("Give one config file. Put any target before `--configfile`.")
    if configs:
        os.environ[CONFIG_VARIABLE] = str(Path(configs[0]).absolute())
    options.configfile, options.snakefile = [], Path(regpipe.SNAKEFILE)
    logger.addFilter(lambda record: not str(record.msg).startswith(_PREAMBLE))
    sys.exit(0 if args_to_api(options, parser) else 1)


def split_config(arguments: list[str]) -> tuple[str | None, list[str]]:
    """The config, before or among Snakemake's options, and those options."""
    if arguments and not arguments[0].startswith("-"):
        return arguments[0], arguments[1:]
    for index, (before, argument) in enumerate(pairwise(arguments)):
        if before == "--configfile":
            return argument, arguments[:index] + arguments[index + 2 :]
        is_value = "=" in argument or any(option.startswith(before) for option in _TAKE_A_FILE)
        if argument.endswith((".yaml", ".yml")) and not is_value:
            return argument, arguments[: index + 1] + arguments[index + 2 :]
    return None, arguments


def _refuse_studies(templates: Iterable[Path], configs: list[str | Path]) -> None:
    """Snakemake runs the Python that a profile holds, so a study must never be taken for one."""
    for path in templates:
        source = ConfigFile(path, read_text(path))
        with suppress(InputError):
            source.parse()
        is_study = isinstance(source.keys, dict) and "datasets" in source.keys
        if is_study or path.resolve() in [Path(config).resolve() for config in configs]:
            raise InputError(f"{path} is a study's config. Run it with `regpipe run {path}`.")
