"""The ways in. The file readers are imported only when a file is read."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from regpipe.config.schema import DatasetSpec, UnknownsSpec
from regpipe.data.covariance import checked_covariance
from regpipe.data.names import matches, numbered
from regpipe.data.prepare.query import Query, expected_names
from regpipe.data.prepare.select import new_predictors, select
from regpipe.data.prepare.unknowns import read_unknowns
from regpipe.data.read.frames import FrameReader
from regpipe.data.read.keyed import KeyedReader
from regpipe.data.reference import with_reference
from regpipe.data.simulate.generate import generate
from regpipe.data.simulate.recipe import Recipe
from regpipe.data.table import ColumnRequest, TableReader
from regpipe.errors import InputError
from regpipe.expressions.nodes import names
from regpipe.expressions.parse import parse
from regpipe.types import Columns, Measurements, Unknowns


def load(name: str, spec: DatasetSpec, folder: Path, seed: int) -> list[Measurements]:
    """A dataset's measurements, one set for each response. Paths are relative to `folder`."""
    if spec.generate is not None:
        recipe = Recipe(spec)
        query, table = recipe.query, generate(name, recipe, seed)
    else:
        source = _open(spec.file, spec, folder)
        query = Query(spec, source.columns, source.name).checked()
        table = query.read(source)
    fresh = None if spec.fresh is None else query.read(_open(spec.fresh, spec, folder))
    if fresh is not None and (fresh.files is None) != (table.files is None):
        raise InputError("fresh: If one of `file` and `fresh` is a glob, both must be.")
    covariance = None
    if spec.covariance is not None:
        from regpipe.data.read.files import read_matrix

        covariance = checked_covariance(read_matrix(spec.covariance, spec, folder), spec.covariance)
    return [_with_requests(m, query, folder) for m in select(name, table, query, covariance, fresh)]


def from_frame(
    frame: Any, spec: DatasetSpec, name: str = "data", *, covariance: Any = None, fresh: Any = None
) -> list[Measurements]:
    """As `load`, for a DataFrame or a mapping of columns, an array and a second frame."""
    source = KeyedReader(FrameReader(frame, spec), spec)
    query = Query(spec, source.columns, source.name).checked()
    table = query.read(source)
    if covariance is not None:
        covariance = checked_covariance(covariance, None)
    if fresh is not None:
        fresh = query.read(KeyedReader(FrameReader(fresh, spec, "The fresh table"), spec))
    return [_with_requests(m, query, Path()) for m in select(name, table, query, covariance, fresh)]


def predictors_of(frame: Any, measurements: Measurements) -> Columns:
    """A frame's predictors, (1, m) each, with the level codes and origins of the measurements."""
    return _predictors(FrameReader(frame, DatasetSpec()), measurements)


def unknowns_of(frame: Any, by: str | None, spec: DatasetSpec, like: Measurements) -> Unknowns:
    """A frame's unknowns, to be read off the curves of these measurements."""
    stacked = like.rows.headings
    query = Query(spec, (*(name for name in like.columns if name not in stacked), *stacked), "")
    return read_unknowns(_keyed_unknowns(FrameReader(frame, spec), spec), by, query, like)


def columns_of(spec: DatasetSpec, folder: Path) -> tuple[str, ...]:
    """The columns of a dataset's source, from its header alone."""
    return tuple(_query(spec, folder).columns)


def check_columns(spec: DatasetSpec, folder: Path) -> list[tuple[str, str]]:
    """Every column that the dataset names and its source lacks, as a key and a message."""
    try:
        return _query(spec, folder).problems
    except InputError as error:
        return [("file", str(error))]


def _query(spec: DatasetSpec, folder: Path) -> Query:
    if spec.generate is not None:
        return Recipe(spec).query
    source = _open(spec.file, spec, folder)
    return Query(spec, source.columns, source.name)


def _open(file: str | None, spec: DatasetSpec, folder: Path) -> TableReader:
    from regpipe.data.read.files import open_source

    if file is None:
        raise InputError("A dataset needs `file` or `generate`.")
    return open_source(file, spec, folder, expected_names(spec))


def _predictors(source: TableReader, like: Measurements) -> Columns:
    numeric, levels = tuple(like.rows.numeric), tuple(like.rows.levels)
    if source.columns == numbered(1) and len(numeric) == 1 and not levels:
        # A bare list of values needs no heading.
        table = source.read(ColumnRequest(source.columns))
        return new_predictors(replace(table, values={numeric[0]: table.values["1"]}), like)
    return new_predictors(source.read(ColumnRequest(numeric, levels)), like)


def _with_requests(measured: Measurements, query: Query, folder: Path) -> Measurements:
    measured = with_reference(_with_predict(measured, query.spec, folder), query.spec.reference)
    return replace(measured, unknowns=_unknowns(measured, query, folder))


def _unknowns(like: Measurements, query: Query, folder: Path) -> Unknowns | None:
    spec, given = query.spec, query.spec.invert
    if not isinstance(given, UnknownsSpec):
        return Unknowns.listed(given) if given else None
    from regpipe.data.read.files import FileReader

    # This file has a layout of its own, and no column for x.
    own = DatasetSpec(decimal=spec.decimal, encoding=spec.encoding, sheet=given.sheet)
    hints = [name for name in expected_names(spec) if name not in spec.predictors]
    source = FileReader(given.file, own, folder, [*hints, *filter(None, [given.by])])
    return read_unknowns(_keyed_unknowns(source, spec), given.by, query, like)


def _keyed_unknowns(source: TableReader, spec: DatasetSpec) -> TableReader:
    """With the new columns that the response is made of, unless the table holds them ready."""
    columns = {
        name: text
        for name, text in spec.columns.items()
        if name not in spec.predictors
        and (not matches(name, source.columns) or name in names(parse(text)))
    }
    return KeyedReader(source, DatasetSpec(missing=spec.missing, columns=columns))


def _with_predict(measured: Measurements, spec: DatasetSpec, folder: Path) -> Measurements:
    if not spec.predict:
        return measured
    if isinstance(spec.predict, str):
        # This file has a layout of its own, so only the keys that say how cells are typed apply.
        typed = spec.model_dump(include={"decimal", "date_format", "timezone"})
        own = DatasetSpec(x=spec.predictors, **typed)
        at = _predictors(_open(spec.predict, own, folder), measured)
    else:
        listed = {spec.predictors[0]: spec.predict}
        at = _predictors(FrameReader(listed, DatasetSpec(), "The list under `predict`"), measured)
    return replace(measured, predict_at=at)
