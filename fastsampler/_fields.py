"""Turning what users hand over into NumPy arrays, without a silent change of meaning."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsampler import _structure
from fastsampler._structure import Tree

FrameColumns = dict[_structure.Path, list[Any]]

EXACT_IN_FLOAT64 = 2**53


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` for an optional library: if it was never imported, nothing is of its types."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def is_pandas(value: object) -> bool:
    return "pandas" in sys.modules and any(
        kind.__module__.partition(".")[0] == "pandas" for kind in type(value).__mro__
    )


def as_array(value: Any, name: str) -> NDArray[Any]:
    """The value as an array, sharing its memory where it has any."""
    if type(value) is np.ndarray:
        return value
    if is_instance(value, "torch", "Tensor"):
        try:
            return value.numpy(force=True)  # type: ignore[no-any-return]
        except TypeError as error:
            raise TypeError(
                f"{name} must be a tensor that NumPy can hold, got {value.dtype}"
            ) from error
    if hasattr(value, "tocsr"):
        raise TypeError(f"{name} must be dense here, got a sparse matrix. Call its toarray().")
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
    return _unharmed(value, array, name) if isinstance(value, list) else array


def _unharmed(values: list[Any], array: NDArray[Any], name: str) -> NDArray[Any]:
    """NumPy casts the items of a list to one type, at any cost."""
    if array.ndim > 1 and hasattr(values[0], "dtype"):
        kinds = {as_array(item, name).dtype.kind for item in values}
        if len(kinds) > 1:
            raise ValueError(
                f"{name} must be a list of arrays of one kind, got kinds {sorted(kinds)}. "
                "Use a tuple or a dict for several fields."
            )
    elif array.dtype.kind in "US":
        as_given = np.array(values, object)
        return as_given if (as_given != array).any() else array
    elif array.dtype.kind == "f" and (large := abs(array) >= EXACT_IN_FLOAT64).any():
        for number in np.array(values, object)[large]:
            if isinstance(number, int) and number != float(number):
                raise ValueError(
                    f"{name} must be numbers that one dtype can hold, got {number}, which would "
                    "be rounded. Pass an array with the dtype that you mean."
                )
    return array


def _frame_as_array(frame: Any, name: str) -> NDArray[Any]:
    array: NDArray[Any] = frame.to_numpy()
    if array.dtype == object:
        raise TypeError(
            f"{name} must be a DataFrame whose columns share a numeric type, got "
            f"{', '.join(f'{column!r}: {dtype}' for column, dtype in frame.dtypes.items())}. "
            "Convert the columns, or pass them as separate fields."
        )
    for number, dtype in enumerate(frame.dtypes if array.dtype.kind == "f" else ()):
        if dtype.kind in "iu" and (abs(array[:, number]) >= EXACT_IN_FLOAT64).any():
            raise ValueError(
                f"{name} must have columns that one dtype can hold, got integers in "
                f"{frame.columns[number]!r} that would be rounded. Pass it as a separate field."
            )
    return array


def frame_columns(tree: Tree) -> FrameColumns:
    """The column names of each field that is a DataFrame."""
    if "pandas" not in sys.modules:
        return {}
    fields = zip(_structure.paths(tree), _structure.leaves(tree), strict=True)
    return {path: list(f.columns) for path, f in fields if is_instance(f, "pandas", "DataFrame")}


def merge_columns(known: FrameColumns, more: FrameColumns) -> None:
    """Frames are read by position, so the same columns in another order would be misread."""
    for path, columns in more.items():
        first = known.setdefault(path, columns)
        if columns != first and set(columns) == set(first):
            raise ValueError(
                f"{_structure.field_name(path)} must have its columns in one order, "
                f"got {first} and {columns}"
            )


def as_stream_field(value: Any) -> NDArray[Any]:
    """As `as_array`, for rows that come one after another: strings may differ in length."""
    if isinstance(value, (str, bytes)):
        return np.array(value, object)
    array = as_array(value, "a field")
    if array.dtype.kind in "UST":
        return array.astype(object)
    return in_native_order(array)


def in_native_order(array: NDArray[Any]) -> NDArray[Any]:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_chunk(chunk: Tree) -> tuple[Tree, int]:
    """A block of rows as arrays, and how many rows it has."""
    chunk = _structure.map_leaves(as_stream_field, chunk)
    lengths = {field.shape[:1] for field in _structure.leaves(chunk)}
    if len(lengths) != 1 or () in lengths:
        shapes = _structure.sketch(chunk, lambda field: f"shape {field.shape}")
        raise ValueError(f"a chunk must be arrays with one number of rows, got {shapes}")
    return chunk, lengths.pop()[0]
