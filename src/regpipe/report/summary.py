"""The few lines with which a run ends."""

from collections.abc import Iterator, Sequence

from regpipe.errors import listing
from regpipe.figures.view import View, method_title
from regpipe.report import noise
from regpipe.report.attention import attention
from regpipe.report.inputs import ResponseSection, Section
from regpipe.report.prose import selection_counts
from regpipe.types import Measurements


def summary_lines(sections: Sequence[Section]) -> list[str]:
    lines = []
    for section in sections:
        if section.refusal:
            first, *rest = section.refusal.splitlines()
            lines += [f"{section.dataset}: refused. {first}", *(f"  {line}" for line in rest)]
        for response in section.responses:
            several = len(section.responses) > 1 or section.refusal
            title = section.dataset + (f" ({response.conclusion.response})" if several else "")
            lines += _response_lines(title, response)
    # A name from a file must not steer the terminal.
    return ["".join(c if c.isprintable() else " " for c in line) for line in lines]


def _response_lines(title: str, response: ResponseSection) -> Iterator[str]:
    view, data = View(response.conclusion.tables), response.summary
    notices = attention(view, data.grouped)
    checks = dict.fromkeys(one.check.replace("_", " ") for one in notices if one.level == "warning")
    checks.pop("ambiguous", None)
    taken = noise.taken(view.foremost, data.rows)
    remarks = [f"noise: {taken}"] * bool(taken) + [f"warnings: {listing(checks)}"] * bool(checks)
    if any(notice.check == "ambiguous" for notice in notices):
        remarks.append("the data cannot tell it from a rival")
    yield f"{title}: " + "; ".join([_outcome(view, data), *remarks])
    for notice in notices:
        if notice.level in ("failed", "doubtful"):
            yield f"  {listing(notice.fits)}: {notice.level}. {notice.message}"


def _outcome(view: View, data: Measurements) -> str:
    if view.leading is None:
        return "no fit succeeded"
    if not view.selections:
        return "no candidate is adequate"
    if data.grouped:
        return f"selected {selection_counts(view)} of {len(data.groups):,} groups"
    fit = view.fits[view.leading]
    return f"selected {view.leading} ({fit.model or method_title(fit.method)})"
