"""Turns keys into a checked spec, or lists every problem at once."""

from collections.abc import Mapping, Sequence
from typing import Any

from regpipe.config.combinations import dataset_problems, source_problems
from regpipe.config.problems import Mistake, follows_from, validate
from regpipe.config.schema import DatasetSpec, Study
from regpipe.errors import InputError


def dataset_from_keys(keys: Mapping[str, Any]) -> DatasetSpec:
    """A dataset given from Python, which needs neither `file` nor `generate`."""
    dataset, refused = validate(DatasetSpec, keys)
    found = dataset_problems(dataset) if dataset else ()
    problems = refused + [problem for problem in found if not follows_from(problem, refused)]
    if dataset is None or problems:
        raise InputError(enumerated([str(problem) for problem in problems]))
    return dataset


def study_from_keys(keys: Any) -> tuple[Study | None, list[Mistake]]:
    """The study less its keys at fault, or None if nothing of it is left, and the problems."""
    study, refused = validate(Study, keys)
    if study is None:
        return None, refused
    found = []
    if not study.datasets and not refused:
        found.append(Mistake(("datasets",), "Name at least one dataset."))
    for name, dataset in study.datasets.items():
        if not name.strip():
            found.append(Mistake(("datasets", name), "A dataset needs a name."))
        for problem in (*source_problems(dataset), *dataset_problems(dataset)):
            found.append(problem.under("datasets", name))
    return study, refused + [problem for problem in found if not follows_from(problem, refused)]


def enumerated(problems: Sequence[str]) -> str:
    if len(problems) == 1:
        return problems[0]
    return "\n".join([f"There are {len(problems)} problems:", *(f"- {p}" for p in problems)])
