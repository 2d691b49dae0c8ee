"""Sources that fetch their rows when asked: h5py, zarr, and anything else with a shape."""

import contextlib
import importlib
import os
from numbers import Integral
from typing import Any

import numpy as np

from fastsampler._base import casting, conversion
from fastsampler._base.libraries import is_frame, is_instance
from fastsampler._base.ragged import offsets_of
from fastsampler._base.specs import Array, FieldSpec, Indices
from fastsampler._base.trees import Tree
from fastsampler._sources.arrays import ForeignSource
from fastsampler._sources.locks import ReaderLock
from fastsampler._sources.readers import PythonReader, Reader
from fastsampler._sources.source import SliceReader

PICK_BYTES = 1 << 15  # h5py reads about this much in the time that it takes to pick one row


class StoredSource(ForeignSource):
    """Something that takes an index array. It is asked for each row once, in ascending order."""

    on_disk = True

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.batch_type = "ndarray"
        if isinstance(dtype := getattr(data, "dtype", None), np.dtype):
            self.spec = FieldSpec(casting.native_order(dtype), self.spec.shape)
        self.takes_slices = is_instance(data, "h5py.Dataset", "zarr.Array")
        self.thread_safe = is_instance(data, "zarr.Array")
        self.chunk_rows = _chunk_rows(data)
        self.chunked = self.chunk_rows not in (None, 1) and self.length > 0

    def __reduce__(self) -> tuple[Any, ...]:
        if is_instance(self.data, "h5py.Dataset"):
            return _reopened, _h5py_address(self.data)
        return StoredSource, (self.data,)

    def chunk_bounds(self) -> Indices | None:
        if isinstance(self.chunk_rows, int):
            return np.append(np.arange(0, self.length, self.chunk_rows), self.length)
        return None if self.chunk_rows is None else np.unique(offsets_of(self.chunk_rows))

    def where(self, row: int) -> str:
        return f"row {row} of {_name_of(self.data) or self.describe()}"

    def open(self) -> Reader:
        return PythonReader(_StoreReader(self))

    def open_slices(self) -> SliceReader:
        return _StoreReader(self).between


def _chunk_rows(data: Any) -> int | tuple[int, ...] | None:
    """The rows of every chunk; or of each, as dask and xarray give them."""
    chunks = getattr(data, "chunks", None)
    first = chunks[0] if isinstance(chunks, tuple | list) and chunks else None
    if isinstance(first, Integral) and int(first) > 0:
        return int(first)
    return first if isinstance(first, tuple) and sum(first) == data.shape[0] else None


def _name_of(data: Any) -> str:
    if is_instance(data, "h5py.Dataset") and data.id.valid:
        return f"{data.name!r} in {data.file.filename}"
    return str(getattr(data, "store_path", "")) if is_instance(data, "zarr.Array") else ""


def _h5py_address(data: Any) -> tuple[Any, ...]:
    """h5py refuses to pickle, so another process opens the file for itself."""
    check_open(data)
    file = data.file
    if file.driver in ("core", "fileobj") or not os.path.isfile(file.filename):
        raise TypeError(
            f"an h5py dataset must be in a file on disk to go to another process, got {file!r}"
        )
    if file.mode != "r":
        file.flush()
    return os.path.abspath(file.filename), data.name, data.shape, data.dtype


def _reopened(path: str, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> StoredSource:
    h5py = importlib.import_module("h5py")
    try:
        file = h5py.File(path, "r")
    except BlockingIOError:  # the process that sent it has it open for writing
        file = h5py.File(path, "r", locking=False)
    if (data := file.get(name)) is None or (data.shape, data.dtype) != (shape, dtype):
        raise ValueError(f"{path} must still hold {name!r}, {dtype} of shape {shape}, got {data}")
    return StoredSource(data)


class _StoreReader:
    first: FieldSpec | None = None  # of the first batch, which the others must keep to

    def __init__(self, source: StoredSource) -> None:
        self.source, self.lock, self.name = source, ReaderLock.of(source.data), source.describe()
        # A slice is cheaper than picks, as long as few of its rows are wasted.
        self.rows_per_pick = PICK_BYTES // max(source.row_bytes, 1) if source.takes_slices else 0
        if isinstance(source.chunk_rows, int):
            self.rows_per_pick = min(self.rows_per_pick, source.chunk_rows)
        self.columns: conversion.FrameColumns = {}

    def __call__(self, rows: Indices) -> Array:
        wanted = np.sort(rows)
        first, last = (int(wanted[0]), int(wanted[-1])) if len(rows) else (0, 0)
        key: slice | Indices
        if last - first < len(rows) * self.rows_per_pick:
            key, count, places = slice(first, last + 1), last + 1 - first, rows - first
        else:
            key = np.unique(wanted) if np.count_nonzero(wanted[1:] == wanted[:-1]) else wanted
            count, places = len(key), key.searchsorted(rows)
        batch = casting.in_native_order(self._counted(key, count).take(places, 0))
        return self._like_the_first(batch) if count else batch

    def between(self, start: int, stop: int, _: object) -> Array:
        if not self.source.takes_slices:
            return self(np.arange(start, stop))  # which copies: the store may reuse its array
        rows = self._counted(slice(start, stop), stop - start)
        return self._like_the_first(casting.in_native_order(rows))

    def _counted(self, key: slice | Indices, count: int) -> Array:
        found = self._fetch(key)
        if found.shape[:1] != (count,):
            raise ValueError(
                f"{self.name} must give {count} rows for as many indices, got shape {found.shape}"
            )
        return found

    def _fetch(self, key: slice | Indices) -> Array:
        data = self.source.data
        try:
            with contextlib.nullcontext() if self.source.thread_safe else self.lock.held():
                found = data[key]
        except Exception as error:
            check_open(data)
            if not (name := _name_of(data)):
                raise
            first, last = (key.start, key.stop - 1) if isinstance(key, slice) else key[[0, -1]]
            kind = OSError if isinstance(error, OSError) else ValueError
            raise kind(f"cannot read rows {first}..{last} of {name}: {error}") from error
        if is_frame(found):
            conversion.merge_columns(self.columns, conversion.frame_columns(Tree.of(found)))
        if self.source.spec.dtype is None:
            return conversion.as_stream_field(found, self.name)
        return conversion.as_array(found, self.name)

    def _like_the_first(self, batch: Array) -> Array:
        if self.first is None:
            declared = self.source.spec.dtype
            # Some stores declare the type in which they keep values, and give them scaled.
            fits = declared is not None and np.can_cast(batch.dtype, declared)
            self.first = FieldSpec(declared if fits else batch.dtype, batch.shape[1:])
        dtype, shape = self.first
        cast = casting.cast_exactly(batch, batch.dtype if dtype is None else dtype)
        if cast is None or batch.shape[1:] != shape:
            raise ValueError(
                f"{self.name} must give rows of one type, got {dtype} of shape {shape} and then "
                f"{batch.dtype} of shape {batch.shape[1:]}. Have it give one dtype that holds "
                "all its values, which is a float type if some are missing."
            )
        return cast


def check_open(data: Any) -> None:
    if is_instance(data, "h5py.Dataset") and not data.id.valid:
        raise ValueError(
            "an h5py dataset must be in an open file, got one whose file was closed. Loop inside "
            "the `with` block, or read it into memory there with dataset[:]."
        )
