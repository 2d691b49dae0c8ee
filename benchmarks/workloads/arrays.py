"""Indices, arrays in memory, and what is made of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import fastsampler as fs

from ..data import Data, Pair, noise, probabilities, random_half
from ..peers import loaders, numpy_rows, pytorch
from ..peers.numpy_rows import gathers, indices
from ..targets import faster, under_megabytes
from ..workload import Batches, Build, Workload, mapped, then

BUFFER, CHUNK, WINDOW = 10_000, 1000, 257


def shuffled(arrays: Sequence[Any], size: int) -> fs.Sampler:
    return fs.Dataset(*arrays).shuffle(seed=0).batch(size)


def gather(name: str, data: Callable[[Data], Any], ours: Build = shuffled, **more: Any) -> Workload:
    """A row for a plain gather, unless `more` says otherwise."""
    row = Workload(name, data, ours, gathers(), [faster(2, or_floor=True)])
    return replace(row, **{"floor": numpy_rows.sequential_copy, **more})


def _parts(pair: Pair) -> list[fs.Dataset]:
    """Two datasets in separate memory."""
    cut = int(numpy_rows.MIX_SHARE * len(pair[0]))
    halves = np.s_[:cut], np.s_[cut:]
    return [fs.Dataset(pair[0][half].copy(), pair[1][half].copy()) for half in halves]


def mix(pair: Pair, size: int) -> fs.Sampler:
    sources = [part.shuffle(seed=0).repeat() for part in _parts(pair)]
    rows = fs.mix(sources, [numpy_rows.MIX_SHARE, 1 - numpy_rows.MIX_SHARE], seed=0)
    return rows.batch(size).steps_per_epoch(max(len(pair[0]) // size, 1))


def whole_batches(pair: Pair) -> Pair:
    """An endless mix has no short batch, so its peer must have none."""
    rows = len(pair[0]) // Workload.size * Workload.size
    return pair[0][:rows], pair[1][:rows]


def _permuted(rows: int, size: int) -> fs.Sampler:
    return fs.Dataset.range(rows).shuffle(seed=0).batch(size)


def _numpy_dicts(pair: Pair, size: int) -> Batches:
    x, y = pair
    return mapped(indices(len(x), size), lambda rows: {"x": x.take(rows, 0), "y": y[rows]})


def _windows(tokens: np.ndarray, size: int) -> fs.Sampler:
    return fs.Dataset(tokens).windows(WINDOW, stride=WINDOW - 1).shuffle(seed=0).batch(size)


def _numpy_windows(tokens: np.ndarray, size: int) -> Batches:
    return numpy_rows.index([sliding_window_view(tokens, WINDOW)[:: WINDOW - 1]], size)


def _chunk_stream(pair: Pair, size: int) -> fs.Sampler:
    chunks = [[x[at : at + CHUNK] for at in range(0, len(x), CHUNK)] for x in pair]
    stream = fs.Stream.from_chunks(lambda: zip(*chunks, strict=True))
    # Without a len, ranks cannot share a short last batch.
    return stream.shuffle(BUFFER, seed=0).batch(size, remainder="drop")


_TORCH = {**pytorch.index_selects(), "torch DataLoader": pytorch.tensor_loader}
_LOADERS = {
    "tf.data": loaders.tf_gather,
    "grain": loaders.grain_gather,
    "mlx-data": loaders.mlx_gather,
}
_IMAGENET_ROWS = partial(Data.rows, count=1_281_167)

WORKLOADS = [
    Workload(
        "indices shuffled",
        _IMAGENET_ROWS,
        _permuted,
        {"numpy": indices, "torch randperm": pytorch.randperm},
        [faster(4), under_megabytes(1)],
    ),
    Workload(
        "indices through a buffer",
        _IMAGENET_ROWS,
        lambda rows, size: fs.Dataset.range(rows).shuffle(BUFFER, seed=0).batch(size),
        {"numpy": indices},
        [faster(5)],
    ),
    Workload(
        "indices as_batch_sampler",
        _IMAGENET_ROWS,
        then(_permuted, fs.Sampler.as_batch_sampler),
        {"numpy": then(indices, lambda batches: mapped(batches, np.ndarray.tolist))},
        [faster(1)],
    ),
    gather("16 floats, batch 32", Data.floats, peers=gathers() | _TORCH, size=32),
    gather("54 floats, batch 500", lambda d: d.floats(581_012, 54), targets=[faster(2)], size=500),
    gather("mnist uint8", Data.mnist, peers=gathers() | _TORCH | _LOADERS),
    gather(
        "mnist to_torch",
        Data.mnist,
        then(shuffled, fs.Sampler.to_torch),
        peers=_TORCH,
        targets=[faster(2, "torch", or_floor=True)],
        needs="torch",
    ),
    gather("cifar uint8", Data.cifar, peers=gathers() | pytorch.index_selects()),
    gather(
        "dict rows",
        Data.floats,
        lambda pair, size: shuffled([{"x": pair[0], "y": pair[1]}], size),
        peers={"numpy take": _numpy_dicts},
    ),
    Workload(
        "subset",
        lambda data: data.floats(400_000),
        lambda pair, size: fs.Dataset(*pair)[random_half(len(pair[0]))].shuffle(seed=0).batch(size),
        gathers(lambda rng, rows: rng.permutation(random_half(rows))),
        [faster(2)],
    ),
    gather("concat", Data.floats, lambda x, size: fs.concat(_parts(x)).shuffle(seed=0).batch(size)),
    Workload(
        "mix of two arrays",
        lambda data: whole_batches(data.floats()),
        mix,
        gathers(numpy_rows.mixed),
        [faster(2.5)],
        same="shapes",
    ),
    gather(
        "weighted draws",
        Data.floats,
        lambda x, size: fs.Dataset(*x).resample(probabilities(len(x[0])), seed=0).batch(size),
        peers=gathers(numpy_rows.weighted),
        same="shapes",
    ),
    Workload(
        "windows of 257 mapped tokens",
        lambda data: data.mapped(noise(data.rows(200_000) * (WINDOW - 1) + 1, dtype=np.uint16)),
        _windows,
        {"numpy indexing": _numpy_windows},
        [faster(2)],
        size=32,
    ),
    Workload(
        "stream of chunks",
        Data.floats,
        _chunk_stream,
        {},
        [faster(1 / 3, "a Dataset")],
        baselines={"a Dataset": lambda x, size: fs.Dataset(*x).shuffle(BUFFER, seed=0).batch(size)},
        refuses=["zip"],  # whose members have a len or are endless
    ),
]
