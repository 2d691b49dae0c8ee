"""Sources that fetch their rows when asked: h5py, zarr, and anything else with a shape."""

import functools
from typing import Any

import numpy as np

from fastsampler._base.conversion import in_native_order, is_instance, native_order
from fastsampler._base.specs import Array, FieldSpec, Indices
from fastsampler._sources.arrays import ForeignSource
from fastsampler._sources.locks import ReaderLock
from fastsampler._sources.readers import PythonReader, Reader

PICK_BYTES = 1 << 15  # h5py reads about this much in the time that it takes to pick one row


class StoredSource(ForeignSource):
    """Something that takes an index array. It is asked for each row once, in ascending order."""

    thread_safe = False

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        if isinstance(dtype := getattr(data, "dtype", None), np.dtype):
            self.spec = FieldSpec(native_order(dtype), self.spec.shape)
        self.takes_slices = is_instance(data, "h5py.Dataset", "zarr.Array")

    def chunk_bounds(self) -> range | None:
        chunks = self.data.chunks if self.takes_slices else None
        return range(0, self.length, chunks[0]) if chunks else None

    def open(self) -> Reader:
        # A slice is cheaper than picks, as long as few of its rows are wasted.
        rows_per_pick = PICK_BYTES // max(self.spec.row_bytes, 1) if self.takes_slices else 0
        if chunks := self.chunk_bounds():
            rows_per_pick = min(rows_per_pick, chunks.step)
        return PythonReader(functools.partial(self._read, ReaderLock.of(self.data), rows_per_pick))

    def _read(self, lock: ReaderLock, rows_per_pick: int, rows: Indices) -> Array:
        wanted = np.sort(rows)
        first, last = (int(wanted[0]), int(wanted[-1])) if len(rows) else (0, 0)
        key: slice | Indices
        if last - first < len(rows) * rows_per_pick:
            key, count, places = slice(first, last + 1), last + 1 - first, rows - first
        else:
            key = np.unique(wanted) if np.count_nonzero(wanted[1:] == wanted[:-1]) else wanted
            count, places = len(key), key.searchsorted(rows)
        with lock.held():
            found = np.asarray(self.data[key])
        if found.shape[:1] != (count,):
            raise ValueError(
                f"{self.describe()} must give {count} rows for as many indices, "
                f"got shape {found.shape}"
            )
        return in_native_order(found.take(places, 0))
