"""Rows that are not simply an array in memory."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import fastsampler as fs

from ..data import BATCH, Data, Pair, noise, with_ids
from ..peers import numpy_rows, pytorch
from ..workload import OURS, Batches, Faster, Smaller, Workload
from .common import gathering, shuffled
from .stores import WRITERS


def _cut(pair: Pair, share: float) -> list[Pair]:
    """Two datasets in separate memory."""
    cut = int(share * len(pair[0]))
    return [(pair[0][part].copy(), pair[1][part].copy()) for part in (np.s_[:cut], np.s_[cut:])]


def subset(data: Data) -> Workload:
    pair = data.table(400_000)
    rows = np.flatnonzero(noise(len(pair[0])) < 128)
    contenders = {
        OURS: lambda: fs.Dataset(*pair)[rows].shuffle(seed=0).batch(BATCH),
        **numpy_rows.gathers(pair, BATCH, numpy_rows.permutation(rows)),
    }
    return Workload(contenders, [Faster(2)])


def concatenation(data: Data) -> Workload:
    # NumPy gets the arrays already joined, here and in the mix.
    pair = data.table()
    parts = [fs.Dataset(*part) for part in _cut(pair, 0.5)]
    ours = {OURS: lambda: fs.concat(parts).shuffle(seed=0).batch(BATCH)}
    return Workload({**gathering(pair), **ours}, [Faster(2)])


def mixture(data: Data) -> Workload:
    pair, share = data.table(), 0.7
    parts, steps = _cut(pair, share), len(pair[0]) // BATCH
    first, second = (len(labels) for _, labels in parts)

    def ours() -> Batches:
        sources = [fs.Dataset(*part).shuffle(seed=0).repeat() for part in parts]
        return fs.mix(sources, [share, 1 - share], seed=0).batch(BATCH).steps_per_epoch(steps)

    def order(rng: np.random.Generator) -> np.ndarray:
        from_first = rng.random(steps * BATCH) < share
        rows = np.empty(len(from_first), np.int64)
        for chosen, start, length in ((from_first, 0, first), (~from_first, first, second)):
            places = np.flatnonzero(chosen)
            rows[places] = np.resize(rng.permutation(length), len(places)) + start
        return rows

    contenders = {OURS: ours, **numpy_rows.gathers(pair, BATCH, order)}
    return Workload(contenders, [Faster(2)], same="shapes")


def token_windows(length: int, stride: int, data: Data) -> Workload:
    tokens = data.mapped(noise(data.rows(200_000) * stride + length, dtype=np.uint16))
    contenders = {
        OURS: lambda: fs.Dataset(tokens).windows(length, stride=stride).shuffle(seed=0).batch(32),
        **numpy_rows.gathers([sliding_window_view(tokens, length)[::stride]], 32),
    }
    return Workload(contenders, [Faster(2)])


def memory_map(data: Data) -> Workload:
    # The limit has room for the order and a few batches, and none for the file's 154 MB.
    return Workload(gathering(with_ids(data.mapped(data.cifar[0]))), [Faster(1), Smaller(4)])


def items(data: Data) -> Workload:
    rows = pytorch.Items(*with_ids(data.mnist[0]))
    rng = np.random.default_rng(0)
    contenders = {
        OURS: lambda: fs.Dataset.from_items(rows).shuffle(seed=0).batch(BATCH),
        "numpy": lambda: numpy_rows.stacked(
            lambda: map(rows.__getitem__, rng.permutation(len(rows)).tolist()), BATCH
        ),
        "torch DataLoader": lambda: pytorch.loader(rows),
    }
    return Workload(contenders, [Faster(2, "torch DataLoader"), Faster(1)])


def on_disk(library: str, rows: int, data: Data) -> Workload:
    array = data.mnist[0][:rows]
    store = partial(WRITERS[library], array)

    def by_hand() -> Batches:
        source = store(data.new_folder())
        batches = numpy_rows.indices(numpy_rows.permutation(len(array)), BATCH)
        return numpy_rows.mapped(batches, lambda rows: source[np.sort(rows)])

    contenders = {
        OURS: lambda: shuffled(store(data.new_folder())),
        f"{library} sorted read": by_hand,
    }
    return Workload(contenders, [Faster(1, library)], needs=library)


WORKLOADS = {
    "source subset": subset,
    "source concat": concatenation,
    "source mix": mixture,
    "source token windows of 257": partial(token_windows, 257, 256),
    "source memory map": memory_map,
    "source from_items": items,
    "source h5py, 3 MB": partial(on_disk, "h5py", 4096),
    "source h5py, 47 MB": partial(on_disk, "h5py", 60_000),
    "source zarr, 3 MB": partial(on_disk, "zarr", 4096),
    "source zarr, 13 MB": partial(on_disk, "zarr", 16_384),
}
