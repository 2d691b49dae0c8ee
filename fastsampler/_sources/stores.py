"""Sources that fetch their rows when asked: h5py, zarr, and anything else with a shape."""

from typing import Any

import numpy as np

from fastsampler._base import casting, conversion
from fastsampler._base.libraries import is_frame, is_instance
from fastsampler._base.specs import Array, FieldSpec, Indices
from fastsampler._base.trees import Tree
from fastsampler._sources.arrays import ForeignSource
from fastsampler._sources.locks import ReaderLock
from fastsampler._sources.readers import PythonReader, Reader

PICK_BYTES = 1 << 15  # h5py reads about this much in the time that it takes to pick one row


class StoredSource(ForeignSource):
    """Something that takes an index array. It is asked for each row once, in ascending order."""

    thread_safe = False

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.batch_type = "ndarray"
        if isinstance(dtype := getattr(data, "dtype", None), np.dtype):
            self.spec = FieldSpec(casting.native_order(dtype), self.spec.shape)
        self.takes_slices = is_instance(data, "h5py.Dataset", "zarr.Array")

    def chunk_bounds(self) -> range | None:
        chunks = self.data.chunks if self.takes_slices else None
        return range(0, self.length, chunks[0]) if chunks else None

    def open(self) -> Reader:
        # A slice is cheaper than picks, as long as few of its rows are wasted.
        rows_per_pick = PICK_BYTES // max(self.spec.row_bytes, 1) if self.takes_slices else 0
        if chunks := self.chunk_bounds():
            rows_per_pick = min(rows_per_pick, chunks.step)
        return PythonReader(_StoreReader(self, rows_per_pick))


class _StoreReader:
    first: FieldSpec | None = None  # of the first batch, which the others must keep to

    def __init__(self, source: StoredSource, rows_per_pick: int) -> None:
        self.source, self.rows_per_pick = source, rows_per_pick
        self.lock, self.name = ReaderLock.of(source.data), source.describe()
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
        found = self._fetch(key)
        if found.shape[:1] != (count,):
            raise ValueError(
                f"{self.name} must give {count} rows for as many indices, got shape {found.shape}"
            )
        batch = casting.in_native_order(found.take(places, 0))
        return self._like_the_first(batch) if count else batch

    def _fetch(self, key: slice | Indices) -> Array:
        try:
            with self.lock.held():
                found = self.source.data[key]
        except Exception:
            check_open(self.source.data)
            raise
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
