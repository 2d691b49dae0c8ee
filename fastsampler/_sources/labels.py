"""Working with a class label for each row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsampler._base.conversion import as_array
from fastsampler._base.specs import Array, Indices


def classes(labels: Any, name: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row's class as a number from 0, and the size of each class."""
    array = as_array(labels, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and _is_one_hot(array):
        array = array.argmax(axis=1)
    if array.ndim != 1:
        raise ValueError(
            f"{name} must be one label a row, or one-hot rows, got other values of shape "
            f"{array.shape}"
        )
    if array.dtype == object:
        array = _numbered(array.tolist(), name)
    _, numbers, counts = np.unique(array, return_inverse=True, return_counts=True)
    return numbers, counts


def group_numbers(groups: Any, length: int) -> Indices:
    """Each row's group, numbered as they first appear, so that their names cannot matter."""
    numbers, sizes = classes(groups, "groups")
    if len(numbers) != length:
        raise ValueError(f"groups must have {length} labels, one a row, got {len(numbers)}")
    firsts = np.full(len(sizes), length)
    np.minimum.at(firsts, numbers, np.arange(length))
    return firsts.argsort().argsort().astype(np.int64)[numbers]


def _is_one_hot(array: Array) -> bool:
    if array.dtype.kind not in "biuf":
        return False
    return bool(np.count_nonzero(array) == len(array) and (array == 1).any(axis=1).all())


def _numbered(labels: list[Any], name: str) -> Array:
    """By equality: sorting objects, as NumPy does, goes wrong in silence once one is NaN."""
    numbers: dict[Any, int] = {}
    try:
        numbered = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
        if any(label is None or label != label for label in numbers):
            raise TypeError("got None or NaN. Give those rows a label of their own")
        sorted(numbers)  # 1 beside "1" is a mistake
    except TypeError as error:
        raise TypeError(f"{name} must be labels of one type, none missing: {error}") from None
    return numbered


def balanced_weights(labels: Any) -> NDArray[np.float64]:
    """Weights for `Dataset.resample` that make every class equally likely. They add up to 1.

    `labels` has a label or a one-hot row for each row. NaN is a class of its own among numbers, and
    an error among objects.

    >>> import fastsampler as fs
    >>> fs.balanced_weights(["cat", "cat", "dog"]).tolist()
    [0.25, 0.25, 0.5]
    """
    numbers, counts = classes(labels, "labels")
    return (1.0 / (counts * len(counts)))[numbers]
