"""The first config for a data file."""

import json
import re
from pathlib import Path

from regpipe.errors import InputError

TEMPLATE = """\
# Analyse this study with `regpipe run`. `regpipe check` lists any problems first.
title: {name}

datasets:
  {name}:
    file: {file}
    # The columns of the file:
{columns}
    x: {x}  # the predictor: a column, or a list
    y: {y}  # the response: a column, an expression of columns, or a list
{categorical}    # y_error: 0.1  # one standard deviation: a number, a column or an expression
    # where: x > 0  # keeps the rows for which this holds
    # group_by: sample  # analyses each group of rows on its own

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


def write_starter(data_file: Path) -> str:
    """Writes the config, and returns what to tell the user."""
    from regpipe.data.load import describe

    kinds, config = describe(data_file), Path("config.yaml")
    x, y = _choose(kinds, data_file)
    text = TEMPLATE.format(
        name=_quoted(data_file.stem.strip() or "data"),
        file=_quoted(data_file.as_posix()),
        columns="\n".join(f"    #   {_quoted(name)} ({kind})" for name, kind in kinds.items()),
        x=_quoted(x),
        y=_quoted(y),
        categorical=f"    categorical: {_quoted(x)}\n" if kinds[x] == "text" else "",
    )
    try:
        with config.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{config} exists already, and is left as it is. Move it first.") from None
    except OSError as error:
        raise InputError(f"{config} cannot be written: {error.strerror}.") from None
    return f"Wrote {config}, with x = {x} and y = {y}. Look it over, then run `regpipe run`."


def _choose(kinds: dict[str, str], data_file: Path) -> tuple[str, str]:
    """The first date or number as the predictor, and the next number as the response."""
    for kind in ("date", "number", "text"):
        for x in (name for name in kinds if kinds[name] == kind):
            for y in (name for name in kinds if kinds[name] == "number" and name != x):
                return x, y
    raise InputError(f"{data_file} needs a column of numbers, and another to explain it by.")


def _quoted(text: str) -> str:
    if re.fullmatch(r"\w[\w./-]*", text) and text.lower() != "null":
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
