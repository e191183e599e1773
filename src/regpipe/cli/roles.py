"""A guess at what each column of a file is, from its name and its values."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regpipe.data.names import folded, shared_heading, without_unit
from regpipe.data.read.kinds import kind_of, rough_number

_TIME = r"t|times?|zeit|temps|date|days?|weeks?|years?|hours?|minutes?|seconds?|age|cycles?|elapsed"
_SETTING = r"conc\w*|dose|dilution|temp\w*|wavelength|wavenumber|freq\w*|ph|depth|angle|position"
_READING = r"response|signal|rate|od\d*|abs|absorbance|density|counts?|intensity|yield|value|mean"
_IDENTIFIER = (
    r"id|subj(ect)?|run|group|sample|batch|lot|plate|well|patient|animal|mouse|rat|chick|plant|"
    r"tree|seed|site|set|series|strain|treatment|condition|specimen|experiment|donor|participant"
)
_COUNTER = r"#|no|nr|index|row|rownames|obs|pt|point"
_ASIDE = r"rep|replicate|flag|fold|notes?|comments?|remarks?|units?"
_ERROR = r"s\.?[de]\.?|sem|std|st(d ?)?dev|std ?err(or)?|err(or)?|sigma|unc|uncertainty|±|\+/-"
_SOURCE = rf"ch|channel|kanal|sensor|probe|{_IDENTIFIER}"
_WELL = re.compile(r"[A-P]\d\d?")
_NUMBERED = re.compile(r"(.*?[^\d ._~#-])[ ._~#-]*\d\d?")
_LEVELS = 3  # values of x that a group needs, to be worth a curve of its own


def guess_roles(cells: Mapping[str, Sequence[str]]) -> dict[str, Any] | None:
    """A dataset's keys for these columns, or None if they hold no predictor and response."""
    return _Columns(cells).roles()


class _Columns:
    def __init__(self, cells: Mapping[str, Sequence[str]]) -> None:
        self.cells = pd.DataFrame(dict(cells), dtype=object)
        self.kinds = {name: kind_of(column) for name, column in cells.items()}
        self.numbers = pd.DataFrame(
            {name: list(map(rough_number, column)) for name, column in cells.items()}, dtype=float
        )
        self.varied = [name for name, column in cells.items() if len(set(column) - {""}) > 1]

    def roles(self) -> dict[str, Any] | None:
        measured = [name for name in self.kinds if self.kinds[name] != "text"]
        measured = self._preferred(measured, [n for n in measured if not self._is_label(n)], 2)
        measured = self._preferred(measured, [n for n in measured if not self._is_error(n)], 2)
        labels = [n for n in self.varied if n not in measured and self._is_identifier(n)]
        finest = sorted(labels, key=lambda name: -self.cells[name].nunique())[:1]
        # What is constant within each group, as a subject's weight is, makes no curve.
        measured = self._preferred(measured, [n for n in measured if self._varies(n, finest)], 2)
        wide, beside = self._wide(measured)
        x = max(beside, key=lambda name: self._predictor_score(name, beside, finest), default=None)
        readings = [name for name in beside if name != x and self.kinds[name] == "number"]
        if x is None or not (wide or readings):
            return self._by_level(measured)
        y = wide or max(readings, key=_response_score)
        several = [name for name in beside if re.fullmatch(r"x\d", _plain(name)) and name != y]
        keys = {"x": several if x in several and len(several) > 1 else x, "y": y}
        if groups := self._groups(labels, x):
            keys["group_by"] = groups
        return keys | ({} if wide or keys["x"] != x else self._errors(x, str(y)))

    @staticmethod
    def _preferred(names: list[str], better: list[str], least: int) -> list[str]:
        return better if len(better) >= least else names

    def _is_label(self, name: str) -> bool:
        """Whether its numbers name or count the rows."""
        if re.fullmatch(f"{_COUNTER}|{_ASIDE}", _plain(name)):
            return True
        whole = not (self.numbers[name].dropna() % 1).any()
        named = re.fullmatch(rf"(\w+ )?({_IDENTIFIER})( ?(id|no|nr|number))?", _plain(name))
        return bool(named and whole and self.kinds[name] == "number")

    def _is_identifier(self, name: str) -> bool:
        if re.fullmatch(f"{_COUNTER}|{_ASIDE}", _plain(name)):
            return False
        column = self.cells[name]
        labelled = (column != "").mean() > 0.8 or (column[0] and column[column != ""].is_unique)
        repeats = self._labels(name).nunique() * _LEVELS <= len(column)
        return bool(labelled and repeats) and (self.kinds[name] == "text" or self._is_label(name))

    def _labels(self, name: str) -> Any:
        return self.cells[name].where(self.cells[name] != "").ffill()

    def _grouped(self, values: Any, labels: Sequence[str]) -> Any:
        return values.groupby([self._labels(name) for name in labels] or np.zeros(len(values)))

    def _varies(self, name: str, labels: Sequence[str]) -> bool:
        return name in self.varied and self._grouped(self.cells[name], labels).nunique().max() > 1

    def _groups(self, labels: list[str], x: str) -> list[str]:
        """The identifiers that each split the rows further, and leave every group a curve."""
        chosen: list[str] = []
        count = 1
        for name in sorted(labels, key=lambda name: -self.cells[name].nunique()):
            levels = self._grouped(self.cells[x], [*chosen, name]).nunique()
            if len(levels) > count and levels.median() >= _LEVELS:
                chosen, count = [*chosen, name], len(levels)
        return [name for name in labels if name in chosen]

    def _predictor_score(self, name: str, names: list[str], labels: list[str]) -> float:
        """A predictor is set: it has the name of a setting, and runs in order or repeats."""
        if re.fullmatch(r"x\d?|y", plain := _plain(name)):
            return -10 if plain == "y" else 10
        values = self.numbers[name]
        steps = self._grouped(values, labels).diff().dropna()
        ordered = len(steps) > 1 and ((steps >= 0).all() or (steps <= 0).all())
        even = ordered and np.allclose(steps, steps.iloc[0], rtol=1e-3, atol=0)
        repeated = 2 * self.cells[name].nunique() <= len(values)
        named = 3 if _has_word(name, _TIME) else 1.5 * _has_word(name, _SETTING)
        named += 10 * (self.kinds[name] == "date") - 2 * _has_word(name, _READING)
        return named + ordered + 1.5 * (even or repeated) + 1.5 * (name == names[0])

    def _wide(self, measured: list[str]) -> tuple[dict[str, Any] | None, list[str]]:
        """`y` for wells or numbered columns side by side, and the columns beside them."""
        numeric = [name for name in measured if self.kinds[name] == "number"]
        wells = [name for name in self.kinds if _WELL.fullmatch(without_unit(name))]
        stems = defaultdict(list)
        for name in numeric:
            if match := _NUMBERED.fullmatch(name if "~" in name else without_unit(name)):
                stems[match[1]].append(name)
        sets = {stem: names for stem, names in stems.items() if self._are_replicates(stem, names)}
        used = wells if len(wells) > 2 else [name for names in sets.values() for name in names]
        beside = [name for name in measured if name not in used]
        if not used or not beside or "y" in map(_plain, beside):
            return None, measured
        if used is wells:
            return {"groups": self._span(wells)}, beside
        if len(sets) > 1:
            return {"groups": {stem: self._span(names) for stem, names in sets.items()}}, beside
        sources = re.fullmatch(_SOURCE, _plain(*sets)) and shared_heading(used[0]) == used[0]
        return {"groups" if sources else "replicates": self._span(used)}, beside

    def _are_replicates(self, stem: str, names: list[str]) -> bool:
        if len(names) < 2 or _plain(stem) == "x":
            return False
        sizes = self.numbers[names].abs().median()
        return bool(re.fullmatch(_SOURCE, _plain(stem)) or sizes.max() <= 3 * sizes.min())

    def _span(self, names: list[str]) -> str | list[str]:
        first = list(self.kinds).index(names[0])
        adjacent = list(self.kinds)[first : first + len(names)] == names
        return f"{names[0]}..{names[-1]}" if adjacent and len(names) > 3 else names

    def _is_error(self, name: str) -> bool:
        others = (other for other in self.kinds if other != name)
        return self._is_bar(name) and (
            bool(re.fullmatch(_ERROR, _plain(name))) or any(_is_error_of(name, o) for o in others)
        )

    def _is_bar(self, name: str) -> bool:
        return self.kinds[name] == "number" and not (self.numbers[name] < 0).any()

    def _errors(self, x: str, y: str) -> dict[str, str]:
        """By their names. A bare `sd` belongs to the column before it, or else to y."""
        names, keys = list(self.kinds), {}
        for before, name in zip(["", *names], names, strict=False):
            if name in (x, y) or not self._is_bar(name):
                continue
            bare = re.fullmatch(_ERROR, _plain(name))
            if _is_error_of(name, x) or (bare and before == x and names.index(x) < names.index(y)):
                keys["x_error"] = name
            elif _is_error_of(name, y) or (bare and before in (x, y)):
                keys.setdefault("y_error", name)
        return keys

    def _by_level(self, measured: list[str]) -> dict[str, Any] | None:
        """One column of numbers, explained by a column of text."""
        numbers = [name for name in measured if self.kinds[name] == "number"]
        texts = [name for name, kind in self.kinds.items() if kind == "text"]
        if not (numbers and texts):
            return None
        x = min(texts, key=lambda name: (name not in self.varied, self.cells[name].nunique()))
        return {"x": x, "y": numbers[0], "categorical": x}


def _plain(name: str) -> str:
    return folded(re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=\w\w)\.(?=\w)", " ", without_unit(name)))


def _has_word(name: str, words: str) -> bool:
    return any(re.fullmatch(words, word) for word in re.split(r"[ /]+", _plain(name))[:2])


def _response_score(name: str) -> int:
    return 3 * (_plain(name) == "y") + _has_word(name, _READING) - 2 * _has_word(name, _TIME)


def _is_error_of(name: str, other: str) -> bool:
    """As sy, y_err and sigma_y are of y, and rate_sd is of rate_mean."""
    stem = re.escape(re.sub(r"^(mean|avg) | (mean|avg)$", "", _plain(other)))
    forms = rf"({_ERROR}|delta|[sdeuδσ]) ?{stem}|{stem} ?({_ERROR})|{stem} [seu]"
    return bool(re.fullmatch(forms, _plain(name)))
