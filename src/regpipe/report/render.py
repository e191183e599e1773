"""The report: one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from regpipe.config.schema import Study
from regpipe.report.chapter import Chapter
from regpipe.report.inputs import Provenance, Section
from regpipe.report.prose import general_methods
from regpipe.report.templating import asset, environment

_MOST_BYTES = 9_000_000  # the figures and the tables of groups together
_GROUP_BYTES = (1_000_000, 6_000_000)  # the least and the most for all tables of groups


@dataclass(frozen=True)
class Refusal:
    title: str
    anchor: str
    reason: str
    needs_attention: bool = True


def render(study: Study, sections: Sequence[Section], provenance: Provenance) -> str:
    budget = _group_budget(sections)
    entries: list[Chapter | Refusal] = []
    for section in sections:
        if section.refusal:
            entries.append(Refusal(section.dataset, f"d{len(entries) + 1}", section.refusal))
        for response in section.responses:
            spec, anchor = study.datasets[section.dataset], f"d{len(entries) + 1}"
            entries.append(Chapter(response, spec, anchor, study.confidence, budget))
    chapters = [entry for entry in entries if isinstance(entry, Chapter)]
    script = asset("report.js") + asset("groups.js")
    return (
        environment()
        .get_template("report.html")
        .render(
            study=study,
            datasets=len(sections),
            fits=sum(len(chapter.view.fits) for chapter in chapters),
            entries=entries,
            chapters=chapters,
            methods=general_methods(study, provenance.versions),
            provenance=provenance,
            style=asset("parts.css") + asset("report.css"),
            script=script,
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def _group_budget(sections: Sequence[Section]) -> int:
    responses = [response for section in sections for response in section.responses]
    drawn = sum(len(figure.svg) for response in responses for figure in response.figures)
    least, most = _GROUP_BYTES
    grouped = sum(response.summary.grouped for response in responses)
    return min(most, max(least, _MOST_BYTES - drawn)) // max(1, grouped)
