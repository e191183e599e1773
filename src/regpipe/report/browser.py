"""The data from which the page shows any group, cut to the room that the report has for them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regpipe.figures.view import View
from regpipe.report import plates, states
from regpipe.report.inputs import ResponseSection
from regpipe.report.numbers import percent
from regpipe.report.packing import packed, packed_texts, script_json
from regpipe.report.sheets import Packed, Units, correlation_sheet, fit_sheet
from regpipe.sketches import CURVES, Sketches

_MOST_POINTS = (1000, 200, 100, 50)  # of a picture: the most for which there is room
_SAMPLE = 400  # groups, from which the size of all is foreseen
_MOST_RIVAL_PICTURES = 5_000
_FEWEST = 100  # groups that are listed, whatever room there is


class Contents(NamedTuple):
    json: str
    cuts: list[str]  # where that is not everything, what it holds


@dataclass(frozen=True)
class Browser:
    """Of one grouped response. The first sheet has the fit that speaks for each group."""

    section: ResponseSection
    view: View
    overview: pd.DataFrame
    units: Units
    confidence: float

    def contents(self, room: int) -> Contents:
        """In `room` bytes. Pictures of rivals go first, then their sheets, points and groups."""
        kept, most = states.worst_first(self.overview), self._most_points(room)
        while (size := _size(first := self._first(kept, most))) > room and len(kept) > _FEWEST:
            kept = kept.head(max(_FEWEST, int(0.97 * len(kept) * room / size) // 100 * 100))
        sheets, rivals = self._rivals(kept.index, most, room - size)
        listed, pictured = len(sheets), sum("sketches" in sheet for sheet in sheets)
        shown, total = len(kept), len(self.overview)
        cuts = {
            f"only the {shown:,} worst of {total:,} groups": shown < total,
            f"only {listed} of the {rivals} other fits": listed < rivals,
            f"no pictures of {listed - pictured} of the other fits": pictured < listed,
        }
        first["sheets"][1:1] = sheets
        return Contents(script_json(first), [cut for cut, made in cuts.items() if made])

    def _most_points(self, room: int) -> int:
        sizes, step = self.section.summary.sizes, -(-len(self.overview) // _SAMPLE)
        sample = self.overview.iloc[::step]
        for most, fewer in pairwise(_MOST_POINTS):
            if max(sizes) > fewer and step * _size(self._first(sample, most)) <= room:
                return most
        return _MOST_POINTS[-1]

    def _first(self, groups: pd.DataFrame, most: int) -> Packed:
        data, fits = self.section.summary, groups["fit"].unique()
        title = "The selected fits" if len(fits) > 1 else f"Fit: {fits[0]}"
        sheets = [
            {"title": title, "fit": self._only_fit} | fit_sheet(self.view, groups, self.units)
        ]
        sheets[0]["sketches"] = self._sketches(groups, most)
        if len(self.view.table("correlations")):
            sheets.append({"title": "Correlations"} | correlation_sheet(self.view, groups.index))
        places = self.overview.index.get_indexer(groups.index)
        return {
            "name": f"{data.dataset}-{data.response}",
            "total": len(self.overview),
            "level": percent(self.confidence),
            "response": data.labels.get(data.response, data.response),
            "groups": packed_texts(groups.index),
            "plates": None if self._wells is None else plates.plate_map(self._wells, places),
            "sheets": sheets,
        }

    def _rivals(self, groups: pd.Index, most: int, room: int) -> tuple[list[Packed], int]:
        """The sheets of the other fits for which there is room, and how many fits there are."""
        names = dict.fromkeys([*self.view.selections, *self.view.fits])
        rivals = [name for name in names if name != self._only_fit]
        listed = []
        for name in rivals:
            fits = states.of_fit(self.view, name, groups)
            sheet = {"title": f"Fit: {name}", "fit": name} | fit_sheet(self.view, fits, self.units)
            if _size(sheet) > room:
                break
            room -= _size(sheet)
            listed.append((sheet, fits))
        # Pictures of fits that lost are not worth a large report.
        for sheet, fits in listed if len(groups) * len(listed) <= _MOST_RIVAL_PICTURES else ():
            if (room := room - _size(sketches := self._sketches(fits, most))) < 0:
                break
            sheet["sketches"] = sketches
        return [sheet for sheet, _ in listed], len(rivals)

    @cached_property
    def _only_fit(self) -> str | None:
        """The one that speaks for every group, which then needs no other sheet."""
        fits = self.overview["fit"].unique()
        return str(fits[0]) if len(fits) == 1 else None

    @cached_property
    def _wells(self) -> pd.DataFrame | None:
        return plates.wells(self.overview.index)

    def _sketches(self, fits: pd.DataFrame, most: int) -> list[Packed]:
        """The picture of each row, of the fit that it names, or of its points if that failed."""
        labels, batches = pd.Index(self.section.summary.groups), []
        conclusion, failed = self.section.conclusion, fits["status"] == "failed"
        sources = [((fits["fit"] == k) & ~failed, own) for k, own in conclusion.sketches.items()]
        for drawn, own in [*sources, (failed, conclusion.unfitted)]:
            rows = np.full(len(labels), -1)
            places = np.flatnonzero(drawn)
            rows[labels.get_indexer(fits.index[places])] = places
            for batch in own:
                if (wanted := rows[batch.groups] >= 0).any():
                    kept = batch.take(wanted).thinned(most)
                    batches.append(self._packed(kept) | {"rows": packed(rows[kept.groups], "u4")})
        return batches

    def _packed(self, batch: Sketches) -> Packed:
        """Differences from the last place, and of limits from their curve, are mostly tiny."""
        curves = batch.curves.copy()
        curves[CURVES.index("lower") :] -= curves[CURVES.index("estimate")]
        points, curves = (np.diff(one, prepend=np.int16(0)) for one in (batch.points, curves))
        return {
            "along": self.section.summary.labels.get(batch.along, batch.along),
            "log": batch.log,
            "credible": batch.credible,
            "levels": batch.levels,
            "drawing": {
                "ends": packed(batch.ends, "f8"),
                # With the offset, a small difference of either sign has zero for its second byte.
                "points": packed(points + 128, "i2"),
                "curves": packed(curves + 128, "i2"),
            },
        }


def _size(value: Any) -> int:
    return len(script_json(value))
