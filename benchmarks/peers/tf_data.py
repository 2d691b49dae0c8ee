"""tf.data, with every step that allows it moved after `batch`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .. import recipes
from ..data import BATCH
from ..workload import Batches


def indices(rows: int, buffer_size: int, size: int = BATCH) -> Any:
    import tensorflow as tf

    return tf.data.Dataset.range(rows).shuffle(buffer_size, seed=0).batch(size)


def gather(x: np.ndarray, y: np.ndarray, size: int = BATCH, normalise: bool = False) -> Batches:
    """Shuffle indices and gather whole batches, which beats slicing single rows."""
    import tensorflow as tf

    features, labels = tf.constant(x), tf.constant(y)

    def batch(rows: Any) -> tuple[Any, Any]:
        chosen = tf.gather(features, rows)
        return _normalised(chosen, 1) if normalise else chosen, tf.gather(labels, rows)

    batches = indices(len(x), len(x), size).map(batch, num_parallel_calls=tf.data.AUTOTUNE)
    return batches.prefetch(tf.data.AUTOTUNE)


def from_generator(make_rows: Callable[[], Iterable[Any]], buffer_size: int) -> Batches:
    import tensorflow as tf

    first = next(iter(make_rows()))
    signature = tuple(tf.TensorSpec(field.shape, field.dtype) for field in first)
    rows = tf.data.Dataset.from_generator(make_rows, output_signature=signature)
    return rows.shuffle(buffer_size, seed=0).batch(BATCH)


def pad_crop_flip(images: np.ndarray, labels: np.ndarray) -> Batches:
    import tensorflow as tf

    border = (recipes.PADDING, recipes.PADDING)
    return _augmented(
        np.pad(images, [(0, 0), border, border, (0, 0)]),
        labels,
        lambda image: tf.image.random_crop(image, images.shape[1:]),
        lambda batch: _normalised(batch, 3),
    )


def classic(images: np.ndarray, labels: np.ndarray) -> Batches:
    import tensorflow as tf

    # On a batch, these ops would draw once for all of its images.
    def each_image(image: Any) -> Any:
        image = tf.image.random_crop(image, (recipes.CLASSIC_CROP, recipes.CLASSIC_CROP, 3))
        image = tf.image.convert_image_dtype(image, tf.float32)
        image = tf.clip_by_value(tf.image.random_brightness(image, recipes.BRIGHTNESS), 0, 1)
        return tf.clip_by_value(tf.image.random_contrast(image, *recipes.CONTRAST), 0, 1)

    return _augmented(images, labels, each_image, tf.image.per_image_standardization)


def _augmented(
    images: np.ndarray,
    labels: np.ndarray,
    each_image: Callable[[Any], Any],
    each_batch: Callable[[Any], Any],
) -> Batches:
    import tensorflow as tf

    def finish(batch: Any, labels: Any) -> tuple[Any, Any]:
        batch = each_batch(tf.image.random_flip_left_right(batch))
        return tf.transpose(batch, (0, 3, 1, 2)), labels

    return (
        tf.data.Dataset.from_tensor_slices((images, labels))
        .shuffle(len(images), seed=0)
        .map(lambda image, label: (each_image(image), label), num_parallel_calls=tf.data.AUTOTUNE)
        .batch(BATCH)
        .map(finish, num_parallel_calls=tf.data.AUTOTUNE)
        .prefetch(tf.data.AUTOTUNE)
    )


def _normalised(batch: Any, channels: int) -> Any:
    import tensorflow as tf

    scale, shift = recipes.scale_and_shift(channels)
    return tf.cast(batch, tf.float32) * scale.squeeze() + shift.squeeze()
