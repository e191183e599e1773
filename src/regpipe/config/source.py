"""A config file as plain keys, with the line on which each stands."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from regpipe.config.problems import Keys, Mistake
from regpipe.errors import InputError

MOST_BYTES = 1_000_000
MOST_VALUES = 200_000  # a few nested aliases can stand for billions

_NOTHING = ("", "~", "null", "Null", "NULL")
_QUOTE = "Text that holds ': ' or starts with one of ` * & % @ ! , [ { needs quotes around it."


@dataclass
class ConfigFile:
    """Every scalar stays text, so that the schema, not YAML, says what 1e-3, no and 010 mean."""

    path: Path
    text: str = ""
    keys: Any = None
    lines: dict[Keys, int] = field(default_factory=dict)
    problems: list[Mistake] = field(default_factory=list)
    _values: int = 0

    def describe(self, problem: Mistake) -> str:
        line = self.line_of(problem)
        return (
            f"{self.path.name}, line {line}: {problem}" if line else f"{self.path.name}: {problem}"
        )

    def line_of(self, problem: Mistake) -> int:
        """The line of the problem's key, or of the nearest that holds it; 0 if there is none."""
        ancestors = (problem.keys[:depth] for depth in range(len(problem.keys), 0, -1))
        return next((self.lines[keys] for keys in ancestors if keys in self.lines), 0)

    def override(self, overrides: Mapping[str, Any]) -> None:
        if overrides and isinstance(self.keys, dict):
            self.keys = _merged(self.keys, overrides)
            settings = ", ".join(f"{key}={value}" for key, value in overrides.items())
            self.text = f"{self.text.rstrip()}\n\n# Set on the command line: {settings}\n"

    def parse(self) -> None:
        name = self.path.name
        try:
            root = yaml.compose(self.text, Loader=yaml.BaseLoader)
            self.keys = {} if root is None else self._value(root, ())
        except yaml.MarkedYAMLError as error:
            marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
            lines = " or ".join(dict.fromkeys(str(mark.line + 1) for mark in marks))
            raise InputError(
                f"{name}, line {lines}: This is not valid YAML: {error.problem}. "
                f"Indent with spaces, and close every bracket and quote. {_QUOTE}"
            ) from None
        except yaml.reader.ReaderError as error:
            line = self.text.count("\n", 0, error.position) + 1
            raise InputError(f"{name}, line {line}: Remove the control character.") from None
        except (RecursionError, ValueError, OverflowError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{name} nests too deeply, or has a bad \\ escape.") from None

    def _value(self, node: yaml.Node, keys: Keys) -> Any:
        self._values += 1
        if self._values > MOST_VALUES:
            raise InputError(f"{self.path.name} stands for more than {MOST_VALUES:,} values.")
        if node.tag.removeprefix("tag:yaml.org,2002:") not in ("str", "seq", "map"):
            self.problems.append(Mistake(keys, f"A config takes no YAML tags. {_QUOTE}"))
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        if isinstance(node, yaml.ScalarNode):
            if "\0" in node.value:
                self.problems.append(Mistake(keys, "Remove the null character."))
                return ""
            return None if node.style is None and node.value in _NOTHING else node.value
        return [self._value(item, keys) for item in node.value]

    def _mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.problems.append(Mistake(keys, f"A key must be plain text. {_QUOTE}"))
            elif key.value == "<<" and key.style is None:
                inherited = self._inherited(value, keys) | inherited
            else:
                here = (*keys, key.value)
                if key.value in own:
                    message = f"This key is already given on line {self.lines[here]}. Keep one."
                    self.problems.append(Mistake(here, message))
                self.lines[here] = key.start_mark.line + 1
                own[key.value] = self._value(value, here)
        return inherited | own

    def _inherited(self, node: yaml.Node, keys: Keys) -> dict[str, Any]:
        """What YAML's merge key, `<<: *anchor`, brings in."""
        lines, inherited = dict(self.lines), {}
        for part in reversed(node.value) if isinstance(node, yaml.SequenceNode) else [node]:
            if isinstance(part, yaml.MappingNode):
                inherited.update(self._value(part, keys))
            else:
                self.problems.append(Mistake(keys, "`<<` takes an alias of `key: value` pairs."))
        self.lines.update(lines)
        return inherited


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path.name} is over {MOST_BYTES:,} bytes: too long for a config.")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(f"There is no {path}. `regpipe init DATA_FILE` writes a config.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _merged(keys: Any, overrides: Any) -> Any:
    if not (isinstance(keys, dict) and isinstance(overrides, Mapping)):
        return overrides
    return keys | {key: _merged(keys.get(key), value) for key, value in overrides.items()}
