"""Stores and pictures for tests, written by the libraries that users write them with."""

import io
import threading

import numpy as np
import pytest


class ChunkedStore:
    """An array that counts how often each of its chunks is read, and on which threads."""

    def __init__(self, array, chunk_rows, damaged=None):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.chunks, self.damaged = (chunk_rows, *array.shape[1:]), damaged
        self.reads, self.threads = [], set()

    def __getitem__(self, rows):
        numbers = np.unique(rows // self.chunks[0]).tolist()
        if self.damaged in numbers:
            raise OSError(f"chunk {self.damaged} is damaged")
        self.reads += numbers
        self.threads.add(threading.get_ident())
        return self.array[rows]


def in_zarr(array, folder, chunk_rows):
    import zarr

    return zarr.create_array(
        folder / "rows.zarr", data=array, chunks=(chunk_rows, *array.shape[1:])
    )


def in_h5py(array, folder, chunk_rows):
    h5py = pytest.importorskip("h5py")

    with h5py.File(folder / "rows.h5", "w") as file:
        chunks = chunk_rows, *array.shape[1:]
        file.create_dataset("rows", data=array, chunks=chunks, compression="gzip")
    return h5py.File(folder / "rows.h5")["rows"]


def in_parquet(columns, path, group_rows=None, **options):
    """`group_rows` is one size for all row groups, or a list of each one's."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table(columns)
    path.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(path, table.schema, **options) as writer:
        if not isinstance(group_rows, list):
            writer.write_table(table, group_rows)
        else:
            for stop, size in zip(np.cumsum(group_rows), group_rows, strict=True):
                writer.write_table(table.slice(stop - size, size))
    return path


def encoded(pixels, kind="PNG", **options):
    from PIL import Image

    file = io.BytesIO()
    picture = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
    picture.save(file, kind, **options)
    return file.getvalue()


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)
