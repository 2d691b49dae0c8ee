"""The colour ops give the pixels of tf.image."""

import numpy as np
import pytest
import tensorflow as tf
from pictures import augmented, largest_difference, pictures

from fastsampler.image import RandomBrightness, RandomContrast, Standardize


def adjusted(adjust, images, amounts):
    floats = tf.image.convert_image_dtype(images, tf.float32)
    each = [adjust(image, amount) for image, amount in zip(floats, amounts, strict=True)]
    return tf.clip_by_value(each, 0, 1)


def probed(op, count):
    """What `op` makes of the upper of two levels, 0.25 and 0.75, in each place of a batch.

    Draws depend on the place and not on the pixels, so this tells what other images will get.
    """
    probe = np.tile(np.float32([0.25, 0.75]).reshape(1, 1, 2, 1), (count, 1, 1, 1))
    return augmented(probe, op)[:, 0, 1, 0]


def brightness(images):
    op = RandomBrightness(63 / 255)
    return op, adjusted(tf.image.adjust_brightness, images, probed(op, len(images)) - 0.75)


def contrast(images):
    op = RandomContrast(0.2, 1.8)
    return op, adjusted(tf.image.adjust_contrast, images, (probed(op, len(images)) - 0.5) * 4)


@pytest.mark.parametrize("reference", [brightness, contrast])
def test_colour_ops_are_those_of_tf_image_clipped(images, reference):
    op, theirs = reference(images)
    assert largest_difference(augmented(images, op, dtype=np.float32), theirs) < 2e-6


@pytest.mark.parametrize("reference", [brightness, contrast])
def test_colour_ops_on_bytes_round_to_the_nearest_level(reference):
    images = pictures("colour")
    op, theirs = reference(images)
    assert largest_difference(augmented(images, op).astype(np.float32), theirs * 255) < 0.501


def standardize_difference(images):
    theirs = tf.image.per_image_standardization(images)
    return largest_difference(augmented(images, Standardize()), theirs)


def test_standardize_is_per_image_standardization(images):
    assert standardize_difference(images) < 1e-5


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_standardize_makes_flat_images_zero(dtype):
    levels = np.arange(256).astype(dtype).reshape(-1, 1, 1, 1)
    assert standardize_difference(np.tile(levels, (1, 24, 24, 3))) == 0


@pytest.mark.parametrize(("dtype", "step"), [(np.uint8, 1), (np.float32, 1), (np.float32, 1 / 256)])
def test_standardize_floors_the_deviation_in_the_units_of_the_input(dtype, step):
    images = np.full((3, 24, 24, 3), np.reshape([0, 100, 254], (3, 1, 1, 1)) * step, dtype)
    images[:, 5, 5, 1] += step
    # The floor scales by 42, and float32 holds a mean near 254 only to within 8e-6.
    assert standardize_difference(images) < 1e-3
