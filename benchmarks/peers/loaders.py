"""The loaders of other frameworks. Each is given its rows in its own form, outside the timing.

tf.data has every step that allows it moved after `batch`. It and mlx-data prefetch on every core.
"""

from collections.abc import Callable
from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np

import fastsampler as fs

from .. import recipes
from ..data import Pair
from ..machine import CORES
from ..workload import Batches, Epochs, mapped
from . import Lazy, numpy_rows
from .numpy_images import normalise

tf, mlx, grain = map(Lazy, ("tensorflow", "mlx.data", "grain"))
tokenizers, transformers, datasets, trl = map(
    Lazy, ("tokenizers", "transformers", "datasets", "trl")
)


def tf_gather(pair: Pair, size: int) -> Batches:
    """Shuffle indices and gather whole batches, which beats slicing single rows."""
    x, y = map(tf.constant, pair)
    indices = tf.data.Dataset.range(len(y)).shuffle(len(y), seed=0).batch(size)
    batches = indices.map(lambda rows: (tf.gather(x, rows), tf.gather(y, rows)), tf.data.AUTOTUNE)
    return batches.prefetch(tf.data.AUTOTUNE)


def tf_crop_flip(pair: Pair, size: int) -> Batches:
    images, padded, labels = pair[0], recipes.padded(pair[0]), pair[1]
    scale, shift = recipes.scale_and_shift(3)

    def finish(batch: Any, labels: Any) -> tuple[Any, Any]:
        batch = tf.cast(tf.image.random_flip_left_right(batch), tf.float32) * scale + shift
        return tf.transpose(batch, (0, 3, 1, 2)), labels

    rows = tf.data.Dataset.from_tensor_slices((padded, labels)).shuffle(len(images), seed=0)
    # On a batch, the crop would draw once for all of its images.
    crops = rows.map(lambda x, y: (tf.image.random_crop(x, images.shape[1:]), y), tf.data.AUTOTUNE)
    return crops.batch(size).map(finish, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


def tf_budgeted(sequences: fs.Ragged, max_tokens: int) -> Batches:
    ragged = tf.RaggedTensor.from_row_splits(sequences.values.astype(np.int64), sequences.offsets)
    bounds = np.unique(np.geomspace(2, sequences.lengths.max() + 1, 64).round().astype(int))
    sizes = [*(max_tokens // (bounds - 1)).tolist(), 1]
    rows = tf.data.Dataset.from_tensor_slices(ragged).map(tf.identity).cache()
    batches = rows.shuffle(len(sequences)).bucket_by_sequence_length(
        lambda row: tf.shape(row)[0], bounds.tolist(), sizes
    )
    return batches.map(lambda tokens: (tokens, tokens != 0)).prefetch(tf.data.AUTOTUNE)


def mlx_gather(pair: Pair, size: int) -> Batches:
    return _mlx_labelled(*pair, lambda rows: rows.batch(size))


def mlx_crop_flip(pair: Pair, size: int) -> Batches:
    padded = recipes.padded(pair[0]), pair[1]
    return _mlx_augmented(padded, size, lambda rows: rows.image_random_crop("x", 32, 32))


def mlx_resized_crop(pair: Pair, size: int) -> Batches:
    box = "x", (0.08, 1.0), (3 / 4, 4 / 3)
    return _mlx_augmented(
        pair, size, lambda rows: rows.image_random_area_crop(*box).image_resize("x", 224, 224)
    )


def mlx_padded(sequences: fs.Ragged, size: int) -> Batches:
    rows = [{"x": row.astype(np.int64)} for row in sequences]
    return mapped(_mlx_shuffled(rows, lambda x: x.batch(size)), lambda b: (b["x"], b["x"] != 0))


def _mlx_augmented(pair: Pair, size: int, cropped: Callable[[Any], Any]) -> Batches:
    def batched(rows: Any) -> Any:
        batches = cropped(rows).image_random_h_flip("x", 0.5).batch(size)
        return batches.key_transform("x", lambda batch: normalise(batch.transpose(0, 3, 1, 2)))

    return _mlx_labelled(*pair, batched)


def _mlx_labelled(x: np.ndarray, y: np.ndarray, batched: Callable[[Any], Any]) -> Batches:
    rows = [{"x": x[i], "y": int(y[i])} for i in range(len(x))]
    return mapped(_mlx_shuffled(rows, batched), itemgetter("x", "y"))


def _mlx_shuffled(rows: list[dict[str, Any]], batched: Callable[[Any], Any]) -> Batches:
    buffer = mlx.buffer_from_vector(rows)
    return Epochs(lambda: batched(buffer.shuffle()).ordered_prefetch(4 * CORES, CORES))


def grain_gather(pair: Pair, size: int) -> Batches:
    """Batch the indices and gather once, which beats stacking single rows."""
    (x, y), source, seeds = pair, grain.MapDataset.range(len(pair[0])), count()
    indices = Epochs(
        lambda: _grain_read(source.shuffle(next(seeds)).batch(size, batch_fn=np.array))
    )
    return mapped(indices, lambda rows: (x.take(rows, 0), y[rows]))


def grain_packed(documents: fs.Ragged, size: int, width: int) -> Batches:
    rows = [row[at : at + width] for row in documents for at in range(0, len(row), width)]
    source, seeds = grain.MapDataset.source([{"x": row.astype(np.int64)} for row in rows]), count()
    return Epochs(
        lambda: grain.experimental.BestFitPackIterDataset(
            _grain_read(source.shuffle(next(seeds))),
            length_struct={"x": width},
            num_packing_bins=256,
        ).batch(size)
    )


def _grain_read(source: Any) -> Any:
    """Without reader threads, which only slow data that is in memory."""
    return source.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))


def transformers_padded(sequences: fs.Ragged, size: int) -> Batches:
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"[PAD]": 0}, unk_token="[PAD]"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]")
    collate = transformers.DataCollatorWithPadding(tokenizer, return_tensors="np")
    rows = [{"input_ids": row} for row in sequences.tolist()]
    indices = numpy_rows.indices(len(rows), size)
    return mapped(indices, lambda chosen: dict(collate([rows[at] for at in chosen.tolist()])))


def trl_packed(documents: fs.Ragged, size: int, width: int) -> Batches:
    """Packed once, outside the timing. Only the reading is timed, with no segments or positions."""
    datasets.disable_progress_bars()
    table = datasets.Dataset.from_dict({"input_ids": [row.astype(np.int64) for row in documents]})
    rows = trl.pack_dataset(table, width, "bfd_split").with_format("numpy", columns=["input_ids"])

    def read(chosen: np.ndarray) -> np.ndarray:
        tokens = np.zeros((len(chosen), width), np.int64)
        for out, row in zip(tokens, rows[chosen]["input_ids"], strict=True):
            out[: len(row)] = row
        return tokens

    return mapped(numpy_rows.indices(len(rows), size), read)
