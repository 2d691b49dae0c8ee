"""Tables, and stores that are read a chunk at a time. Their files are in the page cache."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import fastsampler as fs

from .. import memory
from ..data import Data, noise
from ..peers import Lazy, numpy_rows
from ..targets import Target, faster, near_floor, under_megabytes
from ..workload import Batches, Epochs, Workload, mapped

pa, pq, zarr, h5py = map(Lazy, ("pyarrow", "pyarrow.parquet", "zarr", "h5py"))

BUFFERED_CHUNKS = 10


class Store(NamedTuple):
    rows: fs.Dataset
    chunk_rows: int
    chunks: int
    # The columns of one chunk, through the store's own library.
    read: Callable[[int], list[np.ndarray]]


def _columns(data: Data, rows: int = 1_000_000) -> list[np.ndarray]:
    return [column.copy() for column in noise(20, data.rows(rows), dtype=np.float32)]


def _arrow(columns: list[np.ndarray]) -> Any:
    return pa.table({f"column {number}": column for number, column in enumerate(columns)})


def _parquet(data: Data) -> Store:
    path, group_rows = data.new_folder() / "table.parquet", 40 if data.quick else 50_000
    pq.write_table(_arrow(_columns(data, 5_000_000)), path, group_rows)
    file = pq.ParquetFile(path, pre_buffer=False)

    def read(number: int) -> list[np.ndarray]:
        return [column.to_numpy() for column in file.read_row_group(number, use_threads=False)]

    return Store(fs.Dataset.from_parquet(path), group_rows, file.num_row_groups, read)


def _chunked(write: Callable[..., Any], data: Data) -> Store:
    size = 40 if data.quick else 1024
    chunks = -(-data.rows(204_800) // size)
    # With few distinct values, so that the codec has work to do.
    values = noise(chunks * size, 256).astype(np.float32) / 16
    array = write(data.new_folder() / "rows", data=values, chunks=(size, 256))
    return Store(fs.Dataset(array), size, chunks, lambda at: [array[at * size : (at + 1) * size]])


def _write_zarr(path: Any, **array: Any) -> Any:
    return zarr.create_array(path, **array)


def _write_hdf5(path: Any, **array: Any) -> Any:
    with h5py.File(path, "w") as file:
        file.create_dataset("rows", compression="lzf", **array)
    return h5py.File(path)["rows"]


def _store(name: str, data: Callable, library: str, target: Target, size: int = 128) -> Workload:
    def ours(store: Store, size: int) -> fs.Sampler:
        return store.rows.shuffle_chunks(BUFFERED_CHUNKS * store.chunk_rows, seed=0).batch(size)

    def by_hand(store: Store, size: int) -> Batches:
        return numpy_rows.block_shuffle(store.read, store.chunks, BUFFERED_CHUNKS, size)

    def in_order(store: Store, _: int) -> Batches:
        return mapped(range(store.chunks), store.read)

    peers = {f"{library} by hand": by_hand}
    return Workload(name, data, ours, peers, [target], floor=in_order, size=size, needs=library)


def _gigabyte(data: Data) -> fs.Dataset:
    """A zarr array in rows of 1 KB, written a chunk at a time."""
    block, rows = noise(1024, 256).astype(np.float32), data.rows(1_024_000)
    array = zarr.create_array(data.new_folder(), shape=(rows, 256), chunks=block.shape, dtype="f4")
    for start in range(0, rows, len(block)):
        array[start : start + len(block)] = block[: rows - start]
    return fs.Dataset(array)


def _capped(rows: fs.Dataset, size: int) -> Batches:
    """With a buffer of 64 MB, in a process that may take only 256 MB more."""
    sampler = rows.shuffle_chunks(61 * 1024, seed=0).batch(size).prefetch()
    return Epochs(lambda: memory.capped(sampler, megabytes=256))


WORKLOADS = [
    Workload(
        "table of 20 columns",
        _columns,
        lambda columns, size: fs.Dataset.from_table(_arrow(columns)).shuffle(seed=0).batch(size),
        numpy_rows.gathers(),
        [faster(2)],
        floor=numpy_rows.sequential_copy,
        size=1024,
        needs="pyarrow",
    ),
    _store("store Parquet", _parquet, "pyarrow", faster(1.1, "pyarrow"), size=1024),
    _store("store zarr, zstd", partial(_chunked, _write_zarr), "zarr", near_floor(15)),
    _store("store HDF5, lzf", partial(_chunked, _write_hdf5), "h5py", near_floor(15)),
    Workload(
        "store beyond memory",
        _gigabyte,
        _capped,
        {},
        [under_megabytes(128)],
        same="shapes",
        needs="zarr",
    ),
]
