"""The rows of `Dataset.from_parquet`, which pyarrow reads a row group at a time."""

import contextlib
import functools
import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastsampler._base import checks
from fastsampler._base.folders import files_under
from fastsampler._base.ragged import Ragged, offsets_of
from fastsampler._base.specs import Indices
from fastsampler._base.trees import Tree
from fastsampler._formats import arrow_schema, hugging_face
from fastsampler._formats.arrow_fields import ArrowField
from fastsampler._formats.arrow_schema import Options, Part
from fastsampler._formats.tables import data_columns
from fastsampler._sources import cached, containers
from fastsampler._sources.pieces import end_to_end
from fastsampler._sources.readers import Reader
from fastsampler._sources.source import SliceReader, Source
from fastsampler._sources.table import Table

SUFFIXES, MAGIC = (".parquet", ".parq", ".pq"), b"PAR1"
_READ_ERRORS = pa.ArrowException, OSError, ValueError
FOOTERS_KEPT = 1 << 10  # one for each lane of `shuffle_chunks`


def parquet_rows(paths: Any, options: Options) -> Table:
    files = [ParquetFile(path, partition) for path, partition in _found(paths).items()]
    present = dict.fromkeys(name for file in files for name in file.types)
    usual = dict.fromkeys(name for file in files for name in file.data_columns)
    columns = arrow_schema.chosen_columns(options.columns, present, list(usual))
    options, groups = arrow_schema.checked(options, columns), RowGroups(files, columns)
    parts = [Part(file.path, file.types, file.features, file.arrays) for file in files]
    fields = {name: arrow_schema.fields_of(name, name, parts, options).nested() for name in columns}
    sources = Tree.of(fields).map(lambda field: field.finished(ParquetSource(groups, field)))
    return Table.whole(sources)


def _found(paths: Any) -> dict[str, dict[str, Any]]:
    """Each file in sorted order, with the values that folders such as `year=2024` give its rows."""
    allowed = "a file, a folder, a pattern or a list of them"
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    listed = list(listed) if np.iterable(listed) and not isinstance(listed, bytes) else [None]
    if not all(isinstance(path, str | os.PathLike) for path in listed):
        raise TypeError(checks.refusal("paths", allowed, paths))
    if not listed:
        raise ValueError(checks.refusal("paths", allowed, paths))
    found: dict[str, dict[str, Any]] = {}
    for given in map(os.path.expanduser, listed):
        matches = [given] if os.path.exists(given) else glob.glob(given, recursive=True)
        files: dict[str, dict[str, Any]] = {}
        for path in map(os.path.abspath, matches):
            files |= _in_folder(path) if os.path.isdir(path) else {path: {}}
        if not files:
            raise FileNotFoundError(
                f"paths must lead to Parquet files on disk, got none at {given}"
            )
        if repeated := files.keys() & found.keys():
            raise ValueError(f"paths must name each file once, got {min(repeated)} again")
        found |= files
    return dict(sorted(found.items(), key=lambda item: Path(item[0]).parts))


def _in_folder(folder: str) -> dict[str, dict[str, Any]]:
    if os.path.isdir(os.path.join(folder, "_delta_log")):
        raise ValueError(
            f"paths must be plain Parquet, got the Delta table {folder}, whose folder also holds "
            "deleted rows. Pass the files of its current version."
        )
    names = files_under(folder, lambda name: name[0] in "._" and "=" not in name)
    paths = [path for path in (os.path.join(folder, name) for name in names) if _is_parquet(path)]
    if not any("=" in os.path.dirname(name) for name in names):
        return {path: {} for path in paths}
    import pyarrow.dataset

    with _naming(folder):
        dataset = pyarrow.dataset.dataset(paths, partitioning="hive", partition_base_dir=folder)
    schema, found = dataset.partitioning.schema, {}
    for path, fragment in zip(paths, dataset.get_fragments(), strict=True):
        keys = pyarrow.dataset.get_partition_keys(fragment.partition_expression)
        found[path] = {key.name: pa.scalar(keys.get(key.name), key.type) for key in schema}
    return found


def _is_parquet(path: str) -> bool:
    if path.lower().endswith(SUFFIXES):
        return True
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


@contextlib.contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        raise _named(error, place) from error


def _named(error: Exception, place: str) -> Exception:
    is_the_systems = isinstance(error, MemoryError) or getattr(error, "errno", None)
    return (type(error) if is_the_systems else ValueError)(f"cannot read {place}: {error}")


@functools.lru_cache(FOOTERS_KEPT)
def _footer(path: str, *version: int) -> tuple[Any, tuple[int, ...], Any]:
    """The metadata, the rows of each group, and the schema. `version` changes with the file."""
    with pq.ParquetFile(path) as file:
        metadata = file.metadata
        sizes = tuple(metadata.row_group(at).num_rows for at in range(file.num_row_groups))
        return metadata, sizes, file.schema_arrow


class ParquetFile:
    """It is opened for each read. So there may be any number, in any number of processes."""

    def __init__(self, path: str, partition: dict[str, Any]) -> None:
        self.path = path
        with _naming(path):
            metadata, self.group_sizes, self.schema = self._footer()
        self.types = arrow_schema.types_by_name(self.schema, path)
        self.partition = {key: value for key, value in partition.items() if key not in self.types}
        self.types |= {key: value.type for key, value in self.partition.items()}
        self.data_columns = [*data_columns(self.schema), *self.partition]
        self.features = hugging_face.features_of(self.schema)
        self.column_sizes = _column_sizes(metadata, self.schema.names)

    def _footer(self) -> tuple[Any, tuple[int, ...], Any]:
        status = os.stat(self.path)
        return _footer(self.path, status.st_size, status.st_mtime_ns, status.st_ino)

    def arrays(self, column: str) -> Iterator[Any]:
        for group in np.flatnonzero(self.group_sizes).tolist():
            with _naming(f"row group {group} of {self.path}"):
                chunks = self.read(group, [column])[column].chunks
            yield from chunks

    def read(self, group: int, columns: Sequence[str]) -> Any:
        metadata, sizes, schema = self._footer()
        if sizes != self.group_sizes or (schema is not self.schema and schema != self.schema):
            raise ValueError("its rows or columns have changed since the Dataset was made")
        # No threads of pyarrow's own: `prefetch` says how many there are, and they survive a fork.
        with pa.OSFile(self.path) as handle:
            file = pq.ParquetFile(
                handle, metadata=metadata, pre_buffer=False, page_checksum_verification=True
            )
            stored = [name for name in columns if name not in self.partition]
            table = file.read_row_group(group, stored, use_threads=False)
        if stored and table.num_rows != sizes[group]:
            raise ValueError(f"it must have {sizes[group]} rows, got {table.num_rows}")
        read = dict(zip(table.column_names, table.columns, strict=True))
        for name in self.partition.keys() & columns:
            read[name] = pa.chunked_array([pa.repeat(self.partition[name], sizes[group])])
        return read


def _column_sizes(metadata: Any, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """For each column, the bytes and the values of an average row of the first row group."""
    sizes = dict.fromkeys(names, (0.0, 0.0))
    if metadata.num_row_groups and (group := metadata.row_group(0)).num_rows:
        for chunk in map(group.column, range(group.num_columns)):
            path = chunk.path_in_schema
            name = path if path in sizes else path.partition(".")[0]
            own = chunk.total_uncompressed_size / group.num_rows, chunk.num_values / group.num_rows
            sizes[name] = max(sizes.get(name, own), own)
    return sizes


class RowGroups:
    """Those of all files that have any rows, end to end."""

    def __init__(self, files: Sequence[ParquetFile], columns: Sequence[str]) -> None:
        self.files, self.columns = files, columns
        self.groups = [(f, at) for f in files for at, size in enumerate(f.group_sizes) if size]
        self.bounds = offsets_of([file.group_sizes[at] for file, at in self.groups])

    def read(
        self, start: int, stop: int, columns: Sequence[str]
    ) -> list[tuple[str, hugging_face.Features, dict[str, Any]]]:
        """For each group that has some of these rows: its name, its features, and their columns."""
        first, last = self.bounds.searchsorted((start, stop - 1), "right").tolist()
        parts = []
        for number in range(first - 1, last):
            (file, group), offset = self.groups[number], int(self.bounds[number])
            with _naming(place := f"row group {group} of {file.path}"):
                read = file.read(group, columns)
            if start > offset or stop < self.bounds[number + 1]:
                read = {key: x[max(start - offset, 0) : stop - offset] for key, x in read.items()}
            parts.append((place, file.features, read))
        return parts


class ParquetSource(Source):
    on_disk, chunked, picks_rows = True, True, False

    def __init__(self, groups: RowGroups, field: ArrowField) -> None:
        self.groups, self.field = groups, field
        self.length, self.spec = int(groups.bounds[-1]), field.spec

    @functools.cached_property
    def row_bytes(self) -> int:
        if not self.spec.is_ragged:
            return self.spec.row_bytes
        sizes = [file.column_sizes.get(self.field.column, (0, 0)) for file in self.groups.files]
        # Repeated values are stored once, so their number may say more than their size.
        item = np.dtype(self.spec.dtype).itemsize
        return int(max(max(stored, values * item) for stored, values in sizes)) + 8

    def chunk_bounds(self) -> Indices:
        return self.groups.bounds

    def where(self, row: int) -> str:
        number = int(self.groups.bounds.searchsorted(row, "right")) - 1
        file, group = self.groups.groups[number]
        in_file = row - int(self.groups.bounds[number]) + sum(file.group_sizes[:group])
        return f"{self.field.name}, row {in_file} of {file.path}"

    def open(self) -> Reader:
        if self.length:
            return cached.alone(self).open()
        dtype, shape = self.spec
        values = np.empty((0, *filter(None, shape)), dtype)
        no_rows = Ragged._of(values, np.zeros(1, np.int64)) if self.spec.is_ragged else values
        return containers.as_source(no_rows, self.field.name).open()

    def open_slices(self) -> SliceReader:
        # pyarrow sets itself up at its first conversion. Without the GIL, two threads that both
        # start on that wait for each other for ever.
        pa.array([0]).to_numpy(zero_copy_only=False)
        return self._between

    def _between(self, start: int, stop: int, shared: dict[Any, Any] | None) -> Any:
        if shared is None:
            parts = self.groups.read(start, stop, [self.field.column])
        elif (self.groups, start, stop) in shared:
            parts = shared[self.groups, start, stop]
        else:
            parts = self.groups.read(start, stop, self.groups.columns)
            shared[self.groups, start, stop] = parts
        pieces = []
        for place, features, columns in parts:
            try:
                pieces += [self.field.read(c, features) for c in columns[self.field.column].chunks]
            except _READ_ERRORS as error:
                raise _named(error, place) from error
        return end_to_end(pieces)
