"""The first config for a data file."""

import json
import re
from pathlib import Path
from typing import Any

from regpipe.errors import InputError

TEMPLATE = """\
# Analyse this study with `regpipe run`. `regpipe check` lists any problems first.
title: {name}

datasets:
  {name}:
    file: {file}
{keys}

    # Without `fits`, regpipe tries polynomials, proposes a formula, and selects the simplest.
    # In a formula, every name that is not under `x` is a parameter, and needs no start.
    # fits:
    #   line: {{model: line}}
    #   enzyme: {{model: michaelis_menten}}  # `regpipe models` lists the named ones
    #   robust: {{model: line, method: lad}}
    #   decay:
    #     model: A*exp(-x/tau) + c
    #     derived: {{half_life: tau*ln(2)}}
"""
_MEANINGS = {
    "x": "the predictor: a column, or a list",
    "y": "the response: a column, an expression of columns, or a list",
    "categorical": "the predictors that hold levels",
    "y_error": "one standard deviation: a number, a column or an expression",
    "x_error": "likewise, of x",
    "where": "keeps the rows for which this holds",
    "group_by": "analyses each group of rows on its own",
}
_EXAMPLES = {"y_error": "0.1", "where": "x > 0", "group_by": "sample"}
_OPTIONAL = ("x_error", "y_error", "group_by")  # guesses that are given up if the file refuses them
_LISTED_COLUMNS = 30


def write_starter(data_file: Path) -> str:
    """Writes the config, and returns what to tell the user."""
    starter, config = _Starter(data_file), Path("config.yaml")
    text = starter.text()
    try:
        with config.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{config} exists already, and is left as it is. Move it first.") from None
    except OSError as error:
        raise InputError(f"{config} cannot be written: {error.strerror}.") from None
    roles = ", ".join(f"{key} = {_flow(value)}" for key, value in starter.roles.items())
    lines = [f"Wrote {config}, with {roles}. Look it over, then run `regpipe run`."]
    for key, why in starter.reasons.items():
        lines.append(f"Check `{key}: {_flow(starter.settings[key])}`, which is a guess. {why}")
    return "\n".join(lines)


class _Starter:
    """Keys under which the file has been read whole, so that the config runs as it is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.kinds: dict[str, str] = {}
        self.roles: dict[str, Any] = {}
        self.settings: dict[str, Any] = {}  # guesses at what the file leaves open
        self.reasons: dict[str, str] = {}
        while True:
            try:
                self._read()
                return
            except InputError as error:
                if not self._amend(error):
                    raise InputError(f"{error} No config was written.") from None

    def _read(self) -> None:
        from regpipe.cli.roles import guess_roles
        from regpipe.config.check import dataset_from_keys
        from regpipe.config.schema import DatasetSpec
        from regpipe.data.load import load
        from regpipe.data.read.files import first_cells
        from regpipe.data.read.kinds import kind_of

        if not self.roles:
            cells = first_cells(self.path, DatasetSpec(**self.settings))
            self.kinds = {name: kind_of(column) for name, column in cells.items()}
            self.roles = guess_roles(cells) or {}
        if not self.roles:
            raise InputError(
                f"{self.path} needs a column of numbers, and another to explain it by."
            )
        keys = {"file": self.path.as_posix(), **self.settings, **self.roles}
        load("data", dataset_from_keys(keys), Path(), seed=1)

    def _amend(self, error: InputError) -> bool:
        """Take the refusal's own guess at a key, or else give up one of ours."""
        for key, value in getattr(error, "guess", {}).items():
            known = self.settings.get(key)
            if isinstance(value, list):
                value = list(dict.fromkeys([*(known or ()), *value])) or None
            elif known is not None:
                continue
            if value != known:
                self.settings[key] = value
                self.reasons.setdefault(key, str(error))
                return True
        return any(self.roles.pop(key, None) for key in _OPTIONAL)

    def text(self) -> str:
        columns = [f"{_quoted(name)} ({kind})" for name, kind in self.kinds.items()]
        if len(columns) > _LISTED_COLUMNS:
            columns[_LISTED_COLUMNS - 1 : -1] = ["..."]
        lines = [f"{key}: {_flow(v)}  # a guess: check it" for key, v in self.settings.items()]
        lines += ["# The columns of the file:", *(f"#   {column}" for column in columns)]
        for key, meaning in _MEANINGS.items():
            if key in self.roles:
                lines.append(f"{key}: {_flow(self.roles[key])}  # {meaning}")
            elif key in _EXAMPLES:
                lines.append(f"# {key}: {_EXAMPLES[key]}  # {meaning}")
        return TEMPLATE.format(
            name=_quoted(self.path.stem.strip() or "data"),
            file=_quoted(self.path.as_posix()),
            keys="\n".join(f"    {line}" for line in lines),
        )


def _flow(value: Any) -> str:
    """As YAML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_quoted(key)}: {_flow(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list):
        return _flow(value[0]) if len(value) == 1 else f"[{', '.join(map(_flow, value))}]"
    return _quoted(str(value))


def _quoted(text: str) -> str:
    if re.fullmatch(r"(-(?=\d))?\w[\w./-]*", text) and text.lower() != "null":
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
