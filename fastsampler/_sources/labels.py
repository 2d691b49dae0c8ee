"""Working with a class label for each row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsampler._base.conversion import as_array


def classes(labels: Any, name: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row's class as a number from 0, and the size of each class."""
    array = as_array(labels, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one label a row, got shape {array.shape}")
    try:
        _, numbers, counts = np.unique(array, return_inverse=True, return_counts=True)
    except TypeError as error:
        raise TypeError(f"{name} must be labels of one type, none missing: {error}") from None
    return numbers, counts


def balanced_weights(labels: Any) -> NDArray[np.float64]:
    """Weights for `Dataset.resample` that give each class equal mass. They add up to 1.

    >>> balanced_weights(["cat", "cat", "dog"]).tolist()
    [0.25, 0.25, 0.5]
    """
    numbers, counts = classes(labels, "labels")
    return (1.0 / (counts * len(counts)))[numbers]
