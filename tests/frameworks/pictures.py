"""Images for the comparisons with other libraries."""

import numpy as np

import fastsampler as fs


def pictures(kind, count=64):
    """Channels last. The sides are unequal, and one is odd."""
    rng = np.random.default_rng(0)
    if kind == "float":
        return rng.random((count, 11, 14, 3), np.float32)
    return rng.integers(256, size=(count, 11, 14, 1 if kind == "grey" else 3), dtype=np.uint8)


def augmented(images, *ops, **options):
    return fs.Dataset(images).batch(len(images)).augment(*ops, seed=0, **options).next_batch()


def largest_difference(actual, expected):
    """Printed too: `pytest -rP` shows the figures."""
    expected = np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    difference = np.abs(actual.astype(np.float64) - expected).max()
    print(f"largest difference {difference:.2g}")
    return difference
