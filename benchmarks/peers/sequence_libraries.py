"""Other libraries' ways with sequences. Each is given its rows in its own form, already int64."""

from itertools import count
from typing import Any

import numpy as np

import fastsampler as fs

from ..machine import CORES
from ..workload import Batches, Epochs
from . import numpy_rows


def _rows(sequences: fs.Ragged) -> list[np.ndarray]:
    return list(fs.Ragged(sequences.values.astype(np.int64), sequences.offsets))


def _shuffled(rows: list[Any], size: int) -> Batches:
    batches = numpy_rows.indices(numpy_rows.permutation(len(rows)), size)
    return numpy_rows.mapped(batches, lambda chosen: [rows[at] for at in chosen.tolist()])


def _with_mask(tokens: Any) -> tuple[Any, Any]:
    return tokens, tokens != 0


def torch_padded(sequences: fs.Ragged, size: int) -> Batches:
    import torch

    batches = _shuffled(list(map(torch.from_numpy, _rows(sequences))), size)
    pad = torch.nn.utils.rnn.pad_sequence
    return numpy_rows.mapped(batches, lambda rows: _with_mask(pad(rows, batch_first=True)))


def hugging_face_padded(sequences: fs.Ragged, size: int) -> Batches:
    from tokenizers import Tokenizer, models
    from transformers import DataCollatorWithPadding, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({"[PAD]": 0}, unk_token="[PAD]"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]")
    collate = DataCollatorWithPadding(tokenizer, return_tensors="np")
    batches = _shuffled([{"input_ids": row} for row in sequences.tolist()], size)
    return numpy_rows.mapped(batches, lambda rows: dict(collate(rows)))


def mlx_padded(sequences: fs.Ragged, size: int) -> Batches:
    import mlx.data

    rows = mlx.data.buffer_from_vector([{"x": row} for row in _rows(sequences)])
    batches = Epochs(lambda: rows.shuffle().batch(size).ordered_prefetch(4 * CORES, CORES))
    return numpy_rows.mapped(batches, lambda batch: _with_mask(batch["x"]))


def tf_budgeted(sequences: fs.Ragged, max_tokens: int) -> Batches:
    import tensorflow as tf

    ragged = tf.RaggedTensor.from_row_splits(sequences.values.astype(np.int64), sequences.offsets)
    bounds = np.unique(np.geomspace(2, sequences.lengths.max() + 1, 64).round().astype(int))
    sizes = [*(max_tokens // (bounds - 1)).tolist(), 1]
    rows = tf.data.Dataset.from_tensor_slices(ragged).map(tf.identity).cache()
    batches = rows.shuffle(len(sequences)).bucket_by_sequence_length(
        lambda row: tf.shape(row)[0], bounds.tolist(), sizes
    )
    return batches.map(_with_mask).prefetch(tf.data.AUTOTUNE)


def grain_packed(documents: fs.Ragged, width: int, size: int) -> Batches:
    import grain

    rows = [row[at : at + width] for row in _rows(documents) for at in range(0, len(row), width)]
    source, seeds = grain.MapDataset.source([{"x": row} for row in rows]), count()
    options = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    return Epochs(
        lambda: grain.experimental.BestFitPackIterDataset(
            source.shuffle(next(seeds)).to_iter_dataset(options),
            length_struct={"x": width},
            num_packing_bins=256,
        ).batch(size)
    )


def trl_packed(documents: fs.Ragged, width: int, size: int) -> Batches:
    """Packed once, outside the timing. Only the reading is timed, with no segments or positions."""
    import datasets
    import trl

    datasets.disable_progress_bars()
    table = datasets.Dataset.from_dict({"input_ids": _rows(documents)})
    rows = trl.pack_dataset(table, width, "bfd_split").with_format("numpy", columns=["input_ids"])

    def read(chosen: np.ndarray) -> np.ndarray:
        tokens = np.zeros((len(chosen), width), np.int64)
        for out, row in zip(tokens, rows[chosen]["input_ids"], strict=True):
            out[: len(row)] = row
        return tokens

    return numpy_rows.mapped(numpy_rows.indices(numpy_rows.permutation(len(rows)), size), read)
