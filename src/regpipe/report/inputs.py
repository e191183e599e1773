"""What the report is made from."""

from collections.abc import Mapping
from dataclasses import dataclass

from regpipe.figures.view import Figure
from regpipe.results import Conclusion
from regpipe.types import Measurements


@dataclass(frozen=True)
class DataSummary:
    """All that the report needs of the measurements, so that it never loads their rows."""

    rows: int
    groups: int  # 0 without groups
    dropped: int
    excluded: int
    reading: tuple[str, ...]
    labels: Mapping[str, str]
    predictors: tuple[str, ...]
    ranges: Mapping[str, tuple[float, float]]  # of each numeric predictor
    origins: Mapping[str, tuple[str, str]]  # of each predictor that holds dates: start and unit

    @property
    def grouped(self) -> bool:
        return self.groups > 0


@dataclass(frozen=True)
class ResponseSection:
    conclusion: Conclusion
    figures: tuple[Figure, ...]
    summary: DataSummary


@dataclass(frozen=True)
class Section:
    """One dataset. `refusal` says why it, or some of its responses, could not be analysed."""

    dataset: str
    refusal: str
    responses: tuple[ResponseSection, ...]


@dataclass(frozen=True)
class Provenance:
    config_text: str
    digests: Mapping[str, str]  # SHA-256 by file, named as in the config
    versions: Mapping[str, str]  # by program or library


def summarise(measurements: Measurements) -> DataSummary:
    rows = measurements.rows
    return DataSummary(
        rows=rows.n,
        groups=len(measurements.groups) if measurements.grouped else 0,
        dropped=measurements.dropped,
        excluded=measurements.excluded,
        reading=measurements.reading,
        labels=dict(measurements.labels),
        predictors=tuple(rows.x),
        ranges={
            name: (float(rows.x[name].min()), float(rows.x[name].max()))
            for name in rows.numeric
            if rows.n
        },
        origins={name: origin for name, origin in measurements.origins.items() if name in rows.x},
    )
