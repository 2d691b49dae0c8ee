"""Rows of different lengths: padded, under a budget, packed, and sparse."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastsampler as fs

from ..data import BATCH, Data, noise
from ..peers import numpy_rows, numpy_sequences
from ..peers import sequence_libraries as libraries
from ..workload import OURS, Batches, Epochs, Faster, LessPadding, Smaller, Under, Workload
from .common import shuffled

SIZE, MAX_TOKENS, WIDTH = 32, 8192, 2048


def _sentences(data: Data) -> fs.Ragged:
    return data.sequences(200_000, median=60, longest=512)


def padded(data: Data) -> Workload:
    rows = _sentences(data)
    contenders = {
        OURS: lambda: shuffled(rows, size=SIZE).pad_sequences(0, dtype="int64"),
        "numpy": lambda: numpy_sequences.padded(rows, SIZE),
        "torch pad_sequence": lambda: libraries.torch_padded(rows, SIZE),
        "mlx-data": lambda: libraries.mlx_padded(rows, SIZE),
        "transformers collator": lambda: libraries.hugging_face_padded(rows, SIZE),
    }
    return Workload(contenders, [Faster(3)], same="tokens")


def budgeted(data: Data) -> Workload:
    rows = _sentences(data)

    def ours() -> Batches:
        batches = fs.Dataset(rows).shuffle(seed=0).batch_by_length(max_tokens=MAX_TOKENS)
        return batches.pad_sequences(0, dtype="int64")

    contenders = {
        OURS: ours,
        "numpy": lambda: numpy_sequences.budgeted(rows, MAX_TOKENS),
        "tf.data": lambda: libraries.tf_budgeted(rows, MAX_TOKENS),
    }
    return Workload(contenders, [Faster(3), LessPadding(3)], same="tokens")


def packed(data: Data) -> Workload:
    rows = data.sequences(20_000, median=400, longest=20_000)
    packs = fs.Dataset(rows).shuffle(seed=0).pack(WIDTH, fill=0, dtype="int64")
    contenders = {
        OURS: lambda: packs.batch(SIZE),
        "numpy": lambda: numpy_sequences.packed(rows, WIDTH, SIZE),
        "grain": lambda: libraries.grain_packed(rows, WIDTH, SIZE),
        "trl": lambda: libraries.trl_packed(rows, WIDTH, SIZE),
    }
    return Workload(contenders, [Faster(3), LessPadding(0.1)], same="tokens")


def planning(plan: Callable[[fs.Dataset], fs.Sampler], median: int, data: Data) -> Workload:
    """From a Dataset to the last batch of an epoch. Its values take no memory."""
    offsets = np.append(0, data.lengths(10_000_000, median, longest=MAX_TOKENS).cumsum())
    rows = fs.Dataset(fs.Ragged(np.zeros((offsets[-1], 0), np.uint8), offsets)).shuffle(seed=0)
    contenders = {OURS: lambda: Epochs(lambda: [plan(rows).epoch(0)[-1][-1]])}
    targets = [Under(1000), Smaller(max(24e-6 * len(rows), 1))]
    return Workload(contenders, targets, same="nothing", unit="ms/call")


def sparse(data: Data) -> Workload:
    lengths = data.lengths(50_000, median=290, longest=4000)
    indptr = np.append(0, lengths.cumsum()).astype(np.int32)
    columns = (np.arange(indptr[-1]) - np.repeat(indptr[:-1], lengths)).astype(np.int32) * 5
    values = noise(len(columns), dtype=np.float32) + 1

    def matrix() -> Any:
        import scipy.sparse

        return scipy.sparse.csr_array((values, columns, indptr), (len(lengths), 20_000))

    batches = numpy_rows.indices(numpy_rows.permutation(len(lengths)), BATCH)
    contenders = {
        OURS: lambda: shuffled(matrix()),
        "scipy": lambda: numpy_rows.mapped(batches, matrix().__getitem__),
    }
    return Workload(contenders, [Faster(1.7, "scipy")], same="tokens", needs="scipy")


WORKLOADS = {
    "sequences padded": padded,
    "sequences under a budget": budgeted,
    "sequences packed": packed,
    "sequences planning a budget, 1e7 rows": partial(
        planning, lambda rows: rows.batch_by_length(max_tokens=MAX_TOKENS).pad_sequences(0), 60
    ),
    "sequences planning a packing, 1e7 rows": partial(
        planning, lambda rows: rows.pack(WIDTH, fill=0).batch(SIZE), 400
    ),
    "sparse rows of 400 values": sparse,
}
