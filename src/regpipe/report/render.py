"""The report: one HTML file that needs no network."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from regpipe.config.schema import Study
from regpipe.errors import listing
from regpipe.report import across, groups, numbers, prose, solvers, tables
from regpipe.report.chapter import Chapter
from regpipe.report.inputs import Section

_MOST_BYTES = 9_200_000  # the figures and the groups together, which leaves the page under 10 MB
_LEAST_FOR_GROUPS = 1_000_000
_SCRIPTS = ("packed.js", "sketch.js", "panel.js", "plates.js", "groups.js")  # for groups
_TAG = re.compile(r'<[^>]*(?: id="|href="#|url\(#)[^>]*>')  # that may give or use an id
_REFERENCE = re.compile(r'( id="|href="#|url\(#)')


def render(study: Study, sections: Sequence[Section], provenance: Mapping[str, Any]) -> str:
    """`provenance` has the `config_text`, `digests` by file and `versions` by program."""
    entries: list[Chapter | dict[str, Any]] = []
    for section in sections:
        if section.refusal:
            refusal = {"title": section.dataset, "reason": section.refusal, "needs_attention": True}
            entries.append(refusal | {"anchor": f"d{len(entries) + 1}"})
        for response in section.responses:
            spec = study.datasets[section.dataset]
            entries.append(Chapter(response, spec, f"d{len(entries) + 1}"))
    chapters = [entry for entry in entries if isinstance(entry, Chapter)]
    grouped = any(chapter.grouped for chapter in chapters)
    script = Markup().join(map(_asset, ["report.js", *_SCRIPTS * grouped]))
    return template("report.html").render(
        study=study,
        datasets=len(sections),
        entries=entries,
        chapters=chapters,
        room=_room_for_groups(sections, chapters),
        provenance=provenance,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _room_for_groups(sections: Sequence[Section], chapters: Sequence[Chapter]) -> dict[str, int]:
    """In bytes, by anchor. Each has a share by its groups, and a few are not starved by many."""
    responses = [response for section in sections for response in section.responses]
    drawn = sum(len(figure.svg) for response in responses for figure in response.figures)
    shares = {one.anchor: len(one.summary.groups) + 100 for one in chapters if one.grouped}
    room = max(_LEAST_FOR_GROUPS, _MOST_BYTES - drawn)
    return {anchor: room * share // sum(shares.values()) for anchor, share in shares.items()}


@cache
def template(name: str) -> Template:
    """Everything is escaped unless it is Markup."""
    made = Environment(
        loader=PackageLoader("regpipe.report"),
        bytecode_cache=_compiled_templates(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"inline": _inline, "code": _code, "spoken": prose.spoken, "listing": listing}
    made.filters |= {"counted": numbers.counted, "thousands": numbers.count}
    made.globals |= {"asset": _asset, "numbers": numbers, "prose": prose, "solvers": solvers}
    made.globals |= {"tables": tables, "groups": groups, "across": across}
    return made.get_template(name)


def _compiled_templates() -> FileSystemBytecodeCache | None:
    """In a temporary folder of the user's own. Compiling takes longer than a small report."""
    with suppress(OSError, RuntimeError):
        return FileSystemBytecodeCache()
    return None


def _asset(name: str) -> Markup:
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
