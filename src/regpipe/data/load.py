"""The ways in. The file readers are imported only when a file is read."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from regpipe.config.schema import DatasetSpec
from regpipe.data.covariance import checked_covariance
from regpipe.data.names import numbered
from regpipe.data.prepare.query import Query, expected_names
from regpipe.data.prepare.select import new_predictors, select
from regpipe.data.read.frames import FrameReader
from regpipe.data.reference import with_reference
from regpipe.data.simulate.generate import generate
from regpipe.data.simulate.recipe import Recipe
from regpipe.data.table import ColumnRequest, TableReader
from regpipe.errors import InputError
from regpipe.types import Columns, Measurements


def load(name: str, spec: DatasetSpec, folder: Path, seed: int) -> list[Measurements]:
    """A dataset's measurements, one set for each response. Paths are relative to `folder`."""
    if spec.generate is not None:
        recipe = Recipe(spec)
        query, table = recipe.query, generate(name, recipe, seed)
    else:
        source = _open(spec.file, spec, folder)
        query = Query(spec, source.columns, source.name).checked()
        table = source.read(query.wanted)
    fresh = None if spec.fresh is None else _open(spec.fresh, spec, folder).read(query.wanted)
    if fresh is not None and (fresh.files is None) != (table.files is None):
        raise InputError("fresh: If one of `file` and `fresh` is a glob, both must be.")
    covariance = None
    if spec.covariance is not None:
        from regpipe.data.read.files import read_matrix

        covariance = checked_covariance(read_matrix(spec.covariance, spec, folder), spec.covariance)
    return [_completed(m, spec, folder) for m in select(name, table, query, covariance, fresh)]


def from_frame(
    frame: Any, spec: DatasetSpec, name: str = "data", *, covariance: Any = None, fresh: Any = None
) -> list[Measurements]:
    """As `load`, for a DataFrame or a mapping of columns, an array and a second frame."""
    source = FrameReader(frame, spec)
    query = Query(spec, source.columns, source.name).checked()
    table = source.read(query.wanted)
    if covariance is not None:
        covariance = checked_covariance(covariance, None)
    if fresh is not None:
        fresh = FrameReader(fresh, spec, "The fresh table").read(query.wanted)
    return [_completed(m, spec, Path()) for m in select(name, table, query, covariance, fresh)]


def predictors_of(frame: Any, measurements: Measurements) -> Columns:
    """A frame's predictors, (1, m) each, with the level codes and origins of the measurements."""
    return _predictors(FrameReader(frame, DatasetSpec()), measurements)


def columns_of(spec: DatasetSpec, folder: Path) -> tuple[str, ...]:
    """The columns of a dataset's source, from its header alone."""
    return tuple(_query(spec, folder).columns)


def check_columns(spec: DatasetSpec, folder: Path) -> list[tuple[str, str]]:
    """Every column that the dataset names and its source lacks, as a key and a message."""
    try:
        return _query(spec, folder).problems
    except InputError as error:
        return [("file", str(error))]


def describe(path: Path) -> dict[str, str]:
    """Each column of a file that can be named, with its kind: number, date or text."""
    from regpipe.data.read.files import column_kinds

    return column_kinds(path)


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


def _completed(measured: Measurements, spec: DatasetSpec, folder: Path) -> Measurements:
    return with_reference(_with_predict(measured, spec, folder), spec.reference)


def _with_predict(measured: Measurements, spec: DatasetSpec, folder: Path) -> Measurements:
    if not spec.predict:
        return measured
    if isinstance(spec.predict, str):
        # This file has a layout of its own, so only the keys that say how cells are typed apply.
        own = DatasetSpec(x=spec.predictors, decimal=spec.decimal, date_format=spec.date_format)
        at = _predictors(_open(spec.predict, own, folder), measured)
    else:
        listed = {spec.predictors[0]: spec.predict}
        at = _predictors(FrameReader(listed, DatasetSpec(), "The list under `predict`"), measured)
    return replace(measured, predict_at=at)
