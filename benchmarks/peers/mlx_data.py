"""mlx-data, prefetching on every core."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np

from .. import recipes
from ..data import BATCH
from ..machine import CORES
from ..workload import Batches, Epochs
from . import numpy_images


def gather(x: np.ndarray, y: np.ndarray) -> Batches:
    return _prefetched(x, y, lambda rows: rows.batch(BATCH))


def pad_crop_flip(images: np.ndarray, labels: np.ndarray) -> Batches:
    _, height, width, channels = images.shape
    border = (recipes.PADDING, recipes.PADDING)
    normalise = numpy_images.normalise(channels)
    return _prefetched(
        np.pad(images, [(0, 0), border, border, (0, 0)]),
        labels,
        lambda rows: (
            rows.image_random_crop("x", width, height)
            .image_random_h_flip("x", 0.5)
            .batch(BATCH)
            .key_transform("x", lambda batch: normalise(batch.transpose(0, 3, 1, 2)))
        ),
    )


def resized_crop_flip(images: np.ndarray, labels: np.ndarray, side: int, size: int) -> Batches:
    normalise = numpy_images.normalise(3)
    return _prefetched(
        images,
        labels,
        lambda rows: (
            rows.image_random_area_crop("x", (0.08, 1.0), (3 / 4, 4 / 3))
            .image_resize("x", side, side)
            .image_random_h_flip("x", 0.5)
            .batch(size)
            .key_transform("x", lambda batch: normalise(batch.transpose(0, 3, 1, 2)))
        ),
    )


def _prefetched(x: np.ndarray, y: np.ndarray, batched: Callable[[Any], Any]) -> Batches:
    import mlx.data

    rows = mlx.data.buffer_from_vector([{"x": x[i], "y": int(y[i])} for i in range(len(x))])
    fields = itemgetter("x", "y")
    return Epochs(lambda: map(fields, batched(rows.shuffle()).ordered_prefetch(4 * CORES, CORES)))
