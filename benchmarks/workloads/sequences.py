"""Rows of different lengths: padded, under a budget, packed, and sparse. Tokens become int64."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastsampler as fs

from ..data import Data, noise
from ..peers import Lazy, loaders, numpy_sequences, pytorch
from ..peers.numpy_rows import indices
from ..targets import faster, under_megabytes, under_padding, under_seconds
from ..workload import Batches, Workload, mapped, then
from .arrays import shuffled

pa, pq, sparse = map(Lazy, ("pyarrow", "pyarrow.parquet", "scipy.sparse"))

MAX_TOKENS, WIDTH = 8192, 2048

Tokens = partial(Workload, same="tokens", size=32)


def _budgeted(rows: fs.Ragged, max_tokens: int) -> fs.Sampler:
    batches = fs.Dataset(rows).shuffle(seed=0).batch_by_length(max_tokens=max_tokens)
    return batches.pad_sequences(0, dtype="int64")


def _packed(rows: fs.Dataset, size: int) -> fs.Sampler:
    return rows.pack(WIDTH, fill=0, dtype="int64").shuffle(seed=0).batch(size)


def _planning(name: str, median: int, plan: Callable[[fs.Ragged], fs.Sampler]) -> Workload:
    """From a Ragged to the last batch of an epoch, in at most 24 bytes a row."""

    def without_values(data: Data) -> fs.Ragged:
        offsets = data.offsets(10_000_000, median, longest=MAX_TOKENS)
        return fs.Ragged(np.zeros((offsets[-1], 0), np.uint8), offsets)

    def ours(rows: fs.Ragged, _: int) -> Batches:
        return [plan(rows).epoch(0)[-1][-1]]

    targets = [under_seconds(1), under_megabytes(240)]
    return Workload(name, without_values, ours, {}, targets, per="call", cold=True)


def _documents_in_parquet(data: Data) -> Path:
    rows, path = data.documents(), data.new_folder() / "documents.parquet"
    column = pa.LargeListArray.from_arrays(rows.offsets, rows.values)
    pq.write_table(pa.table({"input_ids": column}), path, row_group_size=1000)
    return path


def _pyarrow_packed(path: Path, size: int) -> Batches:
    column = pq.ParquetFile(path).read(use_threads=False)["input_ids"].combine_chunks()
    documents = fs.Ragged(column.values.to_numpy(), column.offsets.to_numpy())
    return numpy_sequences.packed(documents, size, WIDTH)


def _sparse_matrix(data: Data) -> Any:
    indptr = data.offsets(50_000, median=290, longest=4000).astype(np.int32)
    columns = 5 * (np.arange(indptr[-1], dtype=np.int32) - np.repeat(indptr[:-1], np.diff(indptr)))
    values = noise(len(columns), dtype=np.float32) + 1
    return sparse.csr_array((values, columns, indptr), (len(indptr) - 1, 20_000))


def _alone(source: Any, size: int) -> fs.Sampler:
    return shuffled([source], size)


WORKLOADS = [
    Tokens(
        "text padded",
        Data.sentences,
        then(_alone, lambda batches: batches.pad_sequences(0, dtype="int64")),
        {
            "numpy": numpy_sequences.padded,
            "torch pad_sequence": pytorch.padded,
            "mlx-data": loaders.mlx_padded,
            "transformers collator": loaders.transformers_padded,
        },
        [faster(3)],
    ),
    Tokens(
        "text under a token budget",
        Data.sentences,
        _budgeted,
        {"numpy": numpy_sequences.budgeted, "tf.data": loaders.tf_budgeted},
        [faster(3), under_padding(3)],
        size=MAX_TOKENS,
    ),
    Tokens(
        "text packed",
        Data.documents,
        lambda rows, size: _packed(fs.Dataset(rows), size),
        {
            "numpy": partial(numpy_sequences.packed, width=WIDTH),
            "grain": partial(loaders.grain_packed, width=WIDTH),
            "trl": partial(loaders.trl_packed, width=WIDTH),
        },
        [faster(3), under_padding(0.1)],
    ),
    # Both sides read the file once and keep it, so reading and planning are timed too.
    Tokens(
        "text from Parquet into pack",
        _documents_in_parquet,
        lambda path, size: _packed(fs.Dataset.from_parquet(path), size),
        {"pyarrow and numpy": _pyarrow_packed},
        [faster(1.1, "pyarrow"), under_padding(0.1)],
        cold=True,
        needs="pyarrow",
    ),
    _planning("planning a budget, 1e7 rows", 60, lambda rows: _budgeted(rows, MAX_TOKENS)),
    _planning("planning a packing, 1e7 rows", 400, lambda rows: _packed(fs.Dataset(rows), 32)),
    Tokens(
        "sparse rows of 400 values",
        _sparse_matrix,
        _alone,
        {"scipy": lambda matrix, size: mapped(indices(matrix.shape[0], size), matrix.__getitem__)},
        [faster(1.7, "scipy")],
        size=128,
        needs="scipy",
    ),
]
