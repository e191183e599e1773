"""Reads and checks a config file."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regpipe.config.check import enumerated, study_from_keys
from regpipe.config.problems import Mistake
from regpipe.config.schema import Study
from regpipe.config.source import ConfigFile, read_text
from regpipe.errors import InputError

DEFAULT_CONFIG = "config.yaml"


@dataclass(frozen=True)
class Config:
    source: ConfigFile
    study: Study  # less the keys at fault, if there are problems
    problems: tuple[Mistake, ...]

    @property
    def folder(self) -> Path:
        return self.source.path.parent

    def refusal(self, more: Iterable[Mistake] = ()) -> InputError:
        """One error for the config's own problems and these, in the order of the file."""
        problems = sorted(dict.fromkeys([*self.problems, *more]), key=self.source.line_of)
        return InputError(enumerated([self.source.describe(problem) for problem in problems]))


def load_config(path: Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """Raises only if the file cannot be read as YAML; any other problem is in the result."""
    source = ConfigFile(path.absolute(), read_text(path))
    source.parse()
    source.override(overrides or {})
    study, problems = study_from_keys(source.keys)
    return Config(source, study or Study(datasets={}), (*source.problems, *problems))


def output_folder(path: Path, output: str | None) -> Path:
    default = "reports" if path.stem == Path(DEFAULT_CONFIG).stem else f"reports/{path.stem}"
    return path.absolute().parent / Path(output or default).expanduser()


def intended_output(path: Path, overrides: Mapping[str, Any]) -> Path:
    """Where a refused config would have written, which its `output` line alone may still say."""
    output = None
    with suppress(InputError):
        text = read_text(path)
        for part in (*(line for line in text.splitlines() if line.startswith("output")), text):
            with suppress(InputError):
                source = ConfigFile(path, part)
                source.parse()
                output = source.keys.get("output") if isinstance(source.keys, dict) else output
    return output_folder(path, str(overrides.get("output") or output or ""))
