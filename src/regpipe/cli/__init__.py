"""The `regpipe` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import regpipe
from regpipe.cli.models import described, markdown
from regpipe.cli.starter import write_starter
from regpipe.errors import InputError
from regpipe.steps import tolerate_any_text

CONFIG_HELP = "the study's YAML file (default: config.yaml)"


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    tolerate_any_text(sys.stdout)
    try:
        if arguments[:1] == ["run"] and arguments[1:] not in (["-h"], ["--help"]):
            from regpipe.cli.run import run

            run(arguments[1:])  # argparse would take Snakemake's options for its own
        else:
            options = _parser().parse_args(arguments)
            print(options.command(options))
    except InputError as error:
        sys.exit(f"regpipe: {error}")


def _parser() -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(prog="regpipe", description=regpipe.__doc__)
    parser.add_argument("--version", action="version", version=f"regpipe {version('regpipe')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("run", help="analyse a study and write its report")
    command.add_argument("config", nargs="?", help=CONFIG_HELP)
    command.add_argument(
        "options",
        nargs="*",
        help="for Snakemake: -n, --verbose, --cores 1, --config seed=3, --profile slurm",
    )

    command = commands.add_parser("init", help="write a config.yaml for a data file")
    command.add_argument("data_file", type=Path)
    command.set_defaults(command=lambda options: write_starter(options.data_file))

    command = commands.add_parser("check", help="list every problem of a config and its data")
    command.add_argument("config", nargs="?", type=Path, default="config.yaml", help=CONFIG_HELP)
    command.set_defaults(command=lambda options: check(options.config))

    command = commands.add_parser("models", help="list the named models")
    command.add_argument("name", nargs="?", help="show only this one")
    command.add_argument("--markdown", action="store_true", help="print the manual's tables")
    command.set_defaults(
        command=lambda given: markdown() if given.markdown else described(given.name)
    )

    command = commands.add_parser("schema", help="print the config's JSON Schema, for editors")
    command.set_defaults(command=lambda _: schema())
    return parser


def check(path: Path) -> str:
    from regpipe.config.fits import fits_of
    from regpipe.config.load import load_config, output_folder
    from regpipe.steps.preflight import data_problems
    from regpipe.store.output import Output

    config = load_config(path)
    datasets = config.study.datasets
    found = [problem for name in datasets for problem in data_problems(config, name)]
    if config.problems or found:
        raise config.refusal(found)
    Output(output_folder(path, config.study.output)).refuse_obstacles()
    lines = [f"{name}: {', '.join(fits_of(spec))}" for name, spec in datasets.items()]
    return "\n".join([f"{path} and its data are ready to run, with these fits.", *lines])


def schema() -> str:
    from regpipe.config.schema import Study

    return json.dumps(Study.model_json_schema(), indent=2)
