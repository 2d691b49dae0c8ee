"""Tables, and stores that are read a chunk at a time. Their files are in the page cache."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastsampler as fs

from ..data import BATCH, Data, noise
from ..peers import numpy_rows
from ..workload import OURS, Batches, Contenders, Epochs, Faster, Smaller, Workload, needing

CHUNK_ROWS, BUFFERED_CHUNKS = 1024, 10
TABLE_BATCH, GROUP_ROWS = 1024, 50_000


def in_h5py(array: np.ndarray, folder: Path, chunk_rows: int | None = None) -> Any:
    import h5py

    options = {"chunks": (chunk_rows, *array.shape[1:]), "compression": "lzf"} if chunk_rows else {}
    with h5py.File(folder / "rows.h5", "w") as file:
        file.create_dataset("rows", data=array, **options)
    return h5py.File(folder / "rows.h5")["rows"]


def in_zarr(array: np.ndarray, folder: Path, chunk_rows: int = 512) -> Any:
    import zarr

    return zarr.create_array(folder, data=array, chunks=(chunk_rows, *array.shape[1:]))


WRITERS = {"h5py": in_h5py, "zarr": in_zarr}


def _block_shuffle(
    read: Callable[[int], Sequence[np.ndarray]], chunks: int, size: int, buffered: int
) -> Batches:
    """By hand: read some random chunks, shuffle their rows together, and slice batches off them."""
    rng = np.random.default_rng(0)

    def epoch() -> Iterator[list[np.ndarray]]:
        order = rng.permutation(chunks).tolist()
        for first in range(0, chunks, buffered):
            columns = list(zip(*map(read, order[first : first + buffered]), strict=True))
            rows = rng.permutation(sum(map(len, columns[0])))
            block = [np.concatenate(column).take(rows, 0) for column in columns]
            for start in range(0, len(rows), size):
                yield [column[start : start + size] for column in block]

    return Epochs(epoch)


def _store_contenders(library: str, data: Data) -> Contenders:
    # With few distinct values, so that the codec has work to do.
    array = noise(data.rows(200 * CHUNK_ROWS), 256).astype(np.float32) / 16
    chunk_rows = 16 if data.quick else CHUNK_ROWS
    store, chunks = (
        WRITERS[library](array, data.new_folder(), chunk_rows),
        -(-len(array) // chunk_rows),
    )

    def read(number: int) -> list[np.ndarray]:
        return [store[number * chunk_rows : (number + 1) * chunk_rows]]

    buffer = BUFFERED_CHUNKS * chunk_rows
    return {
        OURS: lambda: fs.Dataset(store).shuffle_chunks(buffer, seed=0).batch(BATCH),
        f"{library} block shuffle": lambda: _block_shuffle(read, chunks, BATCH, BUFFERED_CHUNKS),
        "floor in order": lambda: Epochs(lambda: map(read, range(chunks))),
    }


def store(library: str, data: Data) -> Workload:
    return Workload(_store_contenders(library, data), [Faster(1 / 1.15, "floor")])


def prefetched(alone: Callable[[Data], Contenders], data: Data) -> Workload:
    one = alone(data)[OURS]
    contenders = {OURS: lambda: one().prefetch(), "baseline without prefetch": one}
    return Workload(contenders, [Faster(1, "baseline")])


class _Capped:
    """Batches of a process that the system refuses more than `megabytes` of further memory."""

    def __init__(self, batches: Batches, megabytes: int) -> None:
        self.batches, self.megabytes = batches, megabytes

    def __iter__(self) -> Iterator[Any]:
        import resource

        pages = int(Path("/proc/self/statm").read_text().split()[5])  # of data and stack
        cap = pages * os.sysconf("SC_PAGE_SIZE") + self.megabytes * 10**6
        before = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, before[1]))
        try:
            yield from self.batches
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, before)


def beyond_memory(ahead: bool, data: Data) -> Workload:
    """1 GB of rows of 1 KB, under a cap of 256 MB and with a buffer of 64 MB."""
    import zarr

    block, rows = noise(CHUNK_ROWS, 256).astype(np.float32), data.rows(1000 * CHUNK_ROWS)
    array = zarr.create_array(data.new_folder(), shape=(rows, 256), chunks=block.shape, dtype="f4")
    for start in range(0, rows, CHUNK_ROWS):
        array[start : start + CHUNK_ROWS] = block[: rows - start]
    sampler = fs.Dataset(array).shuffle_chunks(61 * CHUNK_ROWS, seed=0).batch(BATCH)
    contenders = {OURS: lambda: _Capped(sampler.prefetch() if ahead else sampler, 256)}
    return Workload(contenders, [Smaller(2 * 64)], same="shapes")


def _columns(data: Data) -> dict[str, np.ndarray]:
    values = noise(20, data.rows(100 * GROUP_ROWS), dtype=np.float32)
    return {f"column {number}": column for number, column in enumerate(values)}


def _parquet_contenders(data: Data) -> Contenders:
    import pyarrow as pa
    import pyarrow.parquet as pq

    path, group_rows = data.new_folder() / "table.parquet", 6 if data.quick else GROUP_ROWS
    pq.write_table(pa.table(_columns(data)), path, group_rows)
    file = pq.ParquetFile(path, pre_buffer=False)

    def read(number: int) -> list[np.ndarray]:
        return [column.to_numpy() for column in file.read_row_group(number, use_threads=False)]

    groups, buffer = file.num_row_groups, BUFFERED_CHUNKS * group_rows
    return {
        OURS: lambda: (
            fs.Dataset.from_parquet(path).shuffle_chunks(buffer, seed=0).batch(TABLE_BATCH)
        ),
        "pyarrow block shuffle": lambda: _block_shuffle(read, groups, TABLE_BATCH, BUFFERED_CHUNKS),
        "floor in order": lambda: Epochs(lambda: map(read, range(groups))),
    }


def parquet(data: Data) -> Workload:
    return Workload(_parquet_contenders(data), [Faster(1.1, "pyarrow")])


def table(data: Data) -> Workload:
    import pyarrow as pa

    columns = {name: column[:1_000_000].copy() for name, column in _columns(data).items()}
    contenders = {
        OURS: lambda: fs.Dataset.from_table(pa.table(columns)).shuffle(seed=0).batch(TABLE_BATCH),
        **numpy_rows.gathers(list(columns.values()), TABLE_BATCH),
    }
    return Workload(contenders, [Faster(2)])


WORKLOADS = {
    "table of 20 columns": needing("pyarrow", table),
    "store parquet": needing("pyarrow", parquet),
    "store parquet, prefetch": needing("pyarrow", partial(prefetched, _parquet_contenders)),
    **{f"store {name}": needing(name, partial(store, name)) for name in WRITERS},
    **{
        f"store {name}, prefetch": needing(
            name, partial(prefetched, partial(_store_contenders, name))
        )
        for name in WRITERS
    },
    "store beyond memory": needing("zarr", partial(beyond_memory, False)),
    "store beyond memory, prefetch": needing("zarr", partial(beyond_memory, True)),
}
