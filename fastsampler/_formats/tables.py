"""The rows of `Dataset.from_table`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastsampler._base.libraries import is_instance
from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import Indices
from fastsampler._base.trees import Tree
from fastsampler._formats import arrow_schema, hugging_face
from fastsampler._formats.arrow_fields import ArrowField, MissingValueError
from fastsampler._formats.arrow_schema import Options, Part
from fastsampler._sources import concat, containers, records
from fastsampler._sources.arrays import ArraySource
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.ragged import RaggedSource
from fastsampler._sources.source import Source, Sources
from fastsampler._sources.table import Table

MAX_RECORD_BYTES = 1 << 30  # since records are a copy
ROWS_AT_ONCE = 1 << 13


def table_rows(table: Any, options: Options) -> Table:
    if is_instance(table, "datasets.Dataset"):
        return _hugging_face_rows(table, options)
    if is_instance(table, "pandas.DataFrame"):
        arrow_schema.check_distinct(list(table.columns), "the columns of table")
        names = arrow_schema.chosen_columns(options.columns, table.columns, list(table.columns))
        return _rows({name: _from_pandas(table[name], name) for name in names}, {}, options, True)
    if is_instance(table, "polars.DataFrame"):
        names = arrow_schema.chosen_columns(options.columns, table.columns, table.columns)
        return _rows({name: table[name].to_arrow() for name in names}, {}, options, True)
    if not is_instance(table, "pyarrow.Table", "pyarrow.RecordBatch"):
        allowed = "a pandas or polars DataFrame, an Arrow table or a Hugging Face Dataset"
        cure = (
            ' Choose a split: table["train"].' if is_instance(table, "datasets.DatasetDict") else ""
        )
        raise TypeError(f"table must be {allowed}, got a {type(table).__name__}.{cure}")
    return _arrow_rows(table, hugging_face.features_of(table.schema), options)


def data_columns(schema: Any) -> list[str]:
    """All but those in which pandas keeps its index."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in schema.names if name not in index]


def _arrow_rows(table: Any, features: hugging_face.Features, options: Options) -> Table:
    types = arrow_schema.types_by_name(table.schema, "table")
    names = arrow_schema.chosen_columns(options.columns, types, data_columns(table.schema))
    columns = {name: table[name] for name in names}
    # Arrow does not say which buffers are mapped from a file, but those cannot be written to.
    firsts = [_chunks(column)[0].buffers()[-1] for column in columns.values()]
    return _rows(columns, features, options, all(b is None or b.is_mutable for b in firsts))


def _hugging_face_rows(dataset: Any, options: Options) -> Table:
    if dataset.format["type"] == "custom":
        raise ValueError(
            "table must have no transform, which from_table would not apply, got one with "
            "set_transform or with_transform. Use Dataset.from_items, or with_format(None)."
        )
    if options.columns is None and not dataset.format["output_all_columns"]:
        options = options._replace(columns=dataset.format["columns"])
    stored, features = dataset.data.table, hugging_face.features_of(dataset.features.arrow_schema)
    if dataset._indices is None:
        return _arrow_rows(stored, features, options)
    # `shuffle`, `select` and `filter` leave the table as it is, and list the rows that they show.
    shown: Indices = dataset._indices.column(0).to_numpy().astype(np.int64)
    try:
        return _arrow_rows(stored, features, options).showing(shown)
    except MissingValueError:  # perhaps only in rows that were filtered out
        return _arrow_rows(dataset.with_format("arrow")[:], features, options)


def _from_pandas(series: Any, name: Any) -> Any:
    if is_instance(getattr(series.dtype, "categories", None), "pandas.IntervalIndex"):
        series = series.cat.rename_categories(str)  # as from pandas.cut
    try:
        return pa.array(series)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        # Arrow has no complex numbers, and does not take a matrix in each cell.
        is_numeric = series.dtype.kind == "c" or all(isinstance(x, np.ndarray) for x in series)
        if is_numeric:
            return containers.as_source(series, f"column {name!r}")
        raise TypeError(
            f"column {name!r} must have values of one type that Arrow can hold: {error}. "
            "Convert it, or leave it out with `columns`."
        ) from None


def _rows(
    columns: dict[Any, Any], features: hugging_face.Features, options: Options, in_memory: bool
) -> Table:
    options = arrow_schema.checked(options, columns)

    def sources_of(key: Any, column: Any) -> Any:
        if isinstance(column, Source):
            return column
        chunks = _chunks(column)
        part = Part("table", {str(key): column.type}, features, lambda _: iter(chunks))
        fields = arrow_schema.fields_of(str(key), key, [part], options)
        return fields.map(lambda field: _source(field, chunks, features)).nested()

    sources: Sources = Tree.of({key: sources_of(key, column) for key, column in columns.items()})
    return Table.whole(_as_records(sources) if in_memory else sources)


def _chunks(column: Any) -> list[Any]:
    if not isinstance(column, pa.ChunkedArray):
        return [column]
    return [chunk for chunk in column.chunks if len(chunk)] or [pa.nulls(0, column.type)]


def _source(field: ArrowField, chunks: Sequence[Any], features: hugging_face.Features) -> Source:
    parts: list[Source] = [
        RaggedSource(rows) if isinstance(rows, Ragged) else ArraySource([HeldArray(rows)])
        for rows in (field.read(chunk, features) for chunk in chunks)
    ]
    return field.finished(concat.joined_field(field.name, parts))


def _as_records(sources: Sources) -> Sources:
    """With a copy of the columns of single numbers, row by row, from which rows come quicker."""
    leaves, length = sources.leaves, sources.leaves[0].length
    plain = {at: s.spec for at, s in enumerate(leaves) if s.in_place and not s.spec.shape}
    dtypes = {at: np.dtype(spec.dtype) for at, spec in plain.items()}
    numbers = records.worth_joining(dtypes)
    record_bytes = sum(dtypes[at].itemsize for at in numbers)
    if not 0 < length * record_bytes <= MAX_RECORD_BYTES:
        return sources
    joined, readers = (
        np.empty((length, record_bytes), np.uint8),
        [leaves[at].open() for at in numbers],
    )
    for start in range(0, length, ROWS_AT_ONCE):
        rows = np.arange(start, min(start + ROWS_AT_ONCE, length))
        records.joined([reader.take(rows) for reader in readers], joined[start : rows[-1] + 1])
    views = records.views(joined, [dtypes[at] for at in numbers])
    made = {at: ArraySource([HeldArray(view)]) for at, view in zip(numbers, views, strict=True)}
    for at, source in made.items():
        source.categories = leaves[at].categories
    return sources.replaced(made)
