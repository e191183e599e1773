"""The jinja2 environment. Everything is escaped unless it is Markup."""

import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from regpipe.report import numbers
from regpipe.report.prose import spoken
from regpipe.report.tables import TONES

_TAG = re.compile(r"<[^>]+>")
_REFERENCE = re.compile(r'( id="|href="#|url\(#)')


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("regpipe.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"inline": _inline, "code": _code, "counted": numbers.counted}
    made.filters |= {"thousands": numbers.count, "percent": numbers.percent, "spoken": spoken}
    made.globals["tones"] = TONES
    return made


def asset(name: str) -> Markup:
    return Markup((files("regpipe.report") / "templates" / name).read_text(encoding="utf-8"))


def _inline(svg: str, prefix: str) -> Markup:
    """A figure whose ids no other figure on the page has."""
    return Markup(_TAG.sub(lambda tag: _REFERENCE.sub(rf"\g<1>{prefix}-", tag[0]), svg))


def _code(sentence: str) -> Markup:
    """A sentence, with the config keys that it quotes in backticks set as code."""
    parts = re.split(r"`([^`]+)`", sentence)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )
