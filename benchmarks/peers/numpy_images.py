"""Vectorised NumPy augmentation. Padding and transposing are done once, outside the timing."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import recipes
from ..data import Pair
from ..workload import Batches, Epochs, mapped
from . import numpy_rows


def normalise(batch: np.ndarray) -> np.ndarray:
    scale, shift = _terms(batch.shape[1])
    batch = batch.astype(np.float32, order="C", copy=False)
    batch *= scale
    batch += shift
    return batch


@cache
def _terms(channels: int) -> list[np.ndarray]:
    return [part[:, None, None] for part in recipes.scale_and_shift(channels)]


def normalised(pair: Pair, size: int) -> Batches:
    return mapped(numpy_rows.take(pair, size), lambda batch: (normalise(batch[0]), batch[1]))


def crop_flip(pair: Pair, size: int, order: numpy_rows.Order = numpy_rows.permutation) -> Batches:
    (images, labels), planes = pair, np.moveaxis(recipes.padded(pair[0]), 3, 1).copy()
    windows = sliding_window_view(planes, images.shape[1:3], axis=(2, 3))
    rng = np.random.default_rng(1)

    def gather(rows: np.ndarray) -> Pair:
        top, left = (rng.integers(places, size=len(rows)) for places in windows.shape[2:4])
        batch, flipped = windows[rows, :, top, left], rng.random(len(rows)) < 0.5
        batch[flipped] = batch[flipped][..., ::-1]
        return normalise(batch), labels[rows]

    return mapped(numpy_rows.indices(len(images), size, order), gather)


def mixup(batches: Batches) -> Batches:
    """Mixup or CutMix of a batch's two halves, in place. It is spared a draw for each pair."""
    one_hot, rng = np.eye(recipes.CLASSES, dtype=np.float32), np.random.default_rng(2)

    def mixed(batch: Pair) -> Pair:
        images, targets, own = batch[0], one_hot[batch[1]], rng.random()
        blended, half = [images, targets], len(images) // 2
        if rng.random() < 0.5:
            reach = int(images.shape[2] * (1 - own) ** 0.5 / 2)
            y, x = (slice(max(at - reach, 0), at + reach) for at in rng.integers(images.shape[2:]))
            boxes = images[: 2 * half, :, y, x]
            boxes[:] = np.roll(boxes, half, 0)
            blended, own = [targets], 1 - boxes[0].size / images[0].size
        for field in blended:
            moved = field[half : 2 * half] - field[:half]
            moved *= np.float32(1 - own)
            field[:half] += moved
            field[half : 2 * half] -= moved
        return images, targets

    return mapped(batches, mixed)


def copy_in_fill_out(pair: Pair, size: int) -> Batches:
    """The floor for float32 output: copy the input in order, and fill two batches by turns."""
    copies = numpy_rows.copies(pair[:1], size)
    outputs = [np.ones((size, *pair[0].shape[1:]), np.float32) for _ in range(2)]

    def epoch() -> Iterator[np.ndarray]:
        for step, (rows,) in enumerate(copies):
            batch = outputs[step % 2][: len(rows)]
            batch.view(np.uint8).fill(0)
            yield batch

    return Epochs(epoch)
