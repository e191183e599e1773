"""From the assessments of a response's fits to its table of verdicts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from regpipe.config.fits import fits_of
from regpipe.config.schema import DatasetSpec
from regpipe.diagnostics.finding import Finding
from regpipe.errors import listing
from regpipe.results import Assessment
from regpipe.rows import NUMBER, join
from regpipe.selection.joint import reconciled, unanimous
from regpipe.selection.rivals import SMOOTHER_SIZE, Assessed, Rivals
from regpipe.selection.together import in_each_group, pooled
from regpipe.selection.verdicts import Verdicts, decide
from regpipe.types import Flags, Rows

_UNTESTED = " Its shape was not tested: the points are too few."


def judge(
    assessments: Sequence[Assessment],
    spec: DatasetSpec,
    groups: int,
    responses: Mapping[str, Sequence[Assessment]] | None = None,
) -> tuple[Rows, Rows]:
    """The `fits` table with its verdicts, and the findings about the choice.

    A joint fit that was made needs the assessments of all the `responses`.
    """
    own, specs = assessments[0].response, fits_of(spec)
    if not responses or not any(specs[one.fit].joint and one.evidence for one in assessments):
        responses = {own: assessments}
    every = {name: Assessed(found, specs, groups) for name, found in responses.items()}
    by_response = {name: one.rivals() for name, one in every.items()}
    assessed, rivals = every[own], by_response[own]
    decided = _verdicts(by_response, every, spec.select == "together")
    verdicts, odd = decided[own]
    others = {name: found for name, (found, _) in decided.items()}
    verdicts = unanimous(verdicts, others, assessed.joint[:, None])
    untested = (verdicts.verdict == "adequate") & ~assessed.gathered(lambda e: e.tested, False)
    reason = np.where(untested, verdicts.reason + _UNTESTED, verdicts.reason)
    judged = vars(verdicts) | {"reason": reason}
    fits = [
        rows | {name: table[k, rows[NUMBER]] for name, table in judged.items()}
        for k, rows in enumerate(one.tables["fits"] for one in assessments)
    ]
    notes = _ambiguity(verdicts, rivals, assessed), _odd_groups(verdicts, odd, rivals)
    return join(fits), join(notes)


def _verdicts(
    rivals: Mapping[str, Rivals], assessed: Mapping[str, Assessed], together: bool
) -> dict[str, tuple[Verdicts, Flags]]:
    """By response. Also gives where a group does not follow the others."""
    first = next(iter(assessed.values()))
    none, shared = np.zeros(first.n.shape, bool), first.shared[:, None]

    def decided(change: Callable[[Rivals], Rivals]) -> dict[str, Verdicts]:
        changed = {name: change(one) for name, one in rivals.items()}
        return {name: decide(r) for name, r in reconciled(changed, first.joint[:, None]).items()}

    def unshared(one: Rivals) -> Rivals:
        scores = np.where(shared[:, None], np.nan, one.scores)
        return replace(one, competes=one.competes & ~shared, scores=scores)

    if first.groups == 1 or not (together or shared.any()):
        return {name: (found, none) for name, found in decided(lambda one: one).items()}
    common = decided(pooled)
    found = {name: in_each_group(common[name], rivals[name], assessed[name]) for name in rivals}
    # A shared fit is chosen for all groups or for none.
    for name, each in {} if together else decided(unshared).items():
        if not (common[name].selected & shared).any():
            found[name] = each.unless(shared, found[name][0]), none
    return found


def _ambiguity(verdicts: Verdicts, rivals: Rivals, assessed: Assessed) -> Rows:
    winner = verdicts.selected.argmax(axis=0), np.arange(assessed.groups)
    same_curve = np.abs(assessed.deviance / assessed.deviance[winner] - 1) < 1e-9
    others = (verdicts.verdict == "adequate") & rivals.competes & (rivals.size < SMOOTHER_SIZE)
    others &= (assessed.form != assessed.form[winner]) & ~same_curve & verdicts.selected.any(axis=0)
    finding = Finding.remark(
        "ambiguous",
        where=others.any(axis=0),
        message=lambda i: (
            f"These data cannot tell {listing(repr(n) for n in rivals.names[others[:, i]])} "
            f"apart from '{rivals.names[winner[0][i]]}'."
        ),
        remedy="Measure where the curves differ most, or let theory choose among the `fits`.",
        level="note",
    )
    return _rows(finding, verdicts.selected, rivals)


def _odd_groups(verdicts: Verdicts, odd: Flags, rivals: Rivals) -> Rows:
    finding = Finding.remark(
        "odd_group",
        where=odd.any(axis=0),
        message=lambda i: (
            "The fit that the groups chose does not suit this one. "
            + verdicts.reason[odd[:, i], i][0]
        ),
        remedy="Check this group's data, or let each group choose with `select: each`.",
    )
    return _rows(finding, odd, rivals)


def _rows(finding: Finding, about: Flags, rivals: Rivals) -> Rows:
    rows = finding.rows(np.arange(about.shape[1]))
    return rows | {"fit": rivals.names[about.argmax(axis=0)[rows[NUMBER]]]}
