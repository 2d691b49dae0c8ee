"""Turning what users hand over into NumPy arrays, without a silent change of meaning."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsampler import _structure
from fastsampler._structure import Tree


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` for an optional library: if it was never imported, nothing is of its types."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def as_array(value: Any, name: str) -> NDArray[Any]:
    """The value as an array, sharing its memory where it has any."""
    if is_instance(value, "torch", "Tensor"):
        return value.numpy(force=True)  # type: ignore[no-any-return]
    if is_instance(value, "numpy.ma", "MaskedArray"):
        raise TypeError(f"{name} must not be a masked array here. Pass its filled() and its mask.")
    if is_instance(value, "pandas", "DataFrame"):
        return _frame_as_array(value, name)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"{name} must have rows of one shape, got ragged ones. Use a tuple or a dict for "
            "several fields, and Dataset.from_items with `collate` for rows that differ."
        ) from error
    if array.dtype.kind in "US" and isinstance(value, list):
        as_given = np.array(value, object)  # NumPy would turn [1, "a"] into ["1", "a"]
        if (as_given != array).any():
            return as_given
    return array


def _frame_as_array(frame: Any, name: str) -> NDArray[Any]:
    array: NDArray[Any] = frame.to_numpy()
    if array.dtype == object:
        raise TypeError(
            f"{name} must be a DataFrame whose columns share a numeric type, got "
            f"{', '.join(f'{column!r}: {dtype}' for column, dtype in frame.dtypes.items())}. "
            "Convert the columns, or pass them as separate fields."
        )
    return array


def as_stream_field(value: Any) -> NDArray[Any]:
    """As `as_array`, for rows that come one after another: strings may differ in length."""
    if isinstance(value, (str, bytes)):
        return np.array(value, object)
    array = as_array(value, "a field")
    if array.dtype.kind in "UST":
        return array.astype(object)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_chunk(chunk: Tree) -> tuple[Tree, int]:
    """A block of rows as arrays, and how many rows it has."""
    chunk = _structure.map_leaves(as_stream_field, chunk)
    lengths = {field.shape[:1] for field in _structure.leaves(chunk)}
    if len(lengths) != 1 or () in lengths:
        shapes = _structure.sketch(chunk, lambda field: f"shape {field.shape}")
        raise ValueError(f"a chunk must be arrays with one number of rows, got {shapes}")
    return chunk, lengths.pop()[0]
