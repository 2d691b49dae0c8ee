"""Turning what users hand over into NumPy arrays, without a silent change of meaning."""

import sys
from typing import Any

import numpy as np

from fastsampler._base.specs import Array
from fastsampler._base.trees import Path, Tree, field_name

FrameColumns = dict[Path, list[Any]]

EXACT_IN_FLOAT64 = 2**53


def is_instance(value: object, *classes: str) -> bool:
    """`isinstance` for classes of optional libraries, such as "torch.Tensor", by name.

    If a library was never imported, nothing is of its classes.
    """
    names = [each.rpartition(".") for each in classes]
    return isinstance(value, tuple([getattr(sys.modules.get(m), name, ()) for m, _, name in names]))


def is_pandas(value: object) -> bool:
    return "pandas" in sys.modules and any(
        kind.__module__.partition(".")[0] == "pandas" for kind in type(value).__mro__
    )


def as_array(value: Any, name: str) -> Array:
    """The value as an array, sharing its memory where it has any."""
    if type(value) is np.ndarray:
        return value
    if is_instance(value, "torch.Tensor"):
        try:
            return value.numpy(force=True)  # type: ignore[no-any-return]
        except TypeError as error:
            raise TypeError(
                f"{name} must be a tensor that NumPy can hold, got {value.dtype}"
            ) from error
    if hasattr(value, "tocsr"):
        raise TypeError(f"{name} must be dense here, got a sparse matrix. Call its toarray().")
    if is_instance(value, "numpy.ma.MaskedArray"):
        raise TypeError(f"{name} must not be a masked array here. Pass its filled() and its mask.")
    if is_instance(value, "pandas.DataFrame"):
        return _frame_as_array(value, name)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"{name} must have rows of one shape, got ragged ones. Use a tuple or a dict for "
            "several fields, and Dataset.from_items with `collate` for rows that differ."
        ) from error
    return _unharmed(value, array, name) if isinstance(value, list) else array


def _unharmed(values: list[Any], array: Array, name: str) -> Array:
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


def _frame_as_array(frame: Any, name: str) -> Array:
    array: Array = frame.to_numpy()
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


def frame_columns(tree: Tree[Any]) -> FrameColumns:
    """The column names of each field that is a DataFrame."""
    if "pandas" not in sys.modules:
        return {}
    fields = zip(tree.paths(), tree.leaves, strict=True)
    return {path: list(f.columns) for path, f in fields if is_instance(f, "pandas.DataFrame")}


def merge_columns(known: FrameColumns, more: FrameColumns) -> None:
    """Frames are read by position, so the same columns in another order would be misread."""
    for path, columns in more.items():
        first = known.setdefault(path, columns)
        if columns != first and set(columns) == set(first):
            raise ValueError(
                f"{field_name(path)} must have its columns in one order, got {first} and {columns}"
            )


def as_stream_field(value: Any) -> Array:
    """As `as_array`, for rows that come one after another: strings may differ in length."""
    if isinstance(value, (str, bytes)):
        return np.array(value, object)
    array = as_array(value, "a field")
    if array.dtype.kind in "UST":
        return array.astype(object)
    return in_native_order(array)


def native_order(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def in_native_order(array: Array) -> Array:
    return array if array.dtype.isnative else array.astype(native_order(array.dtype))


def as_chunk(chunk: object) -> tuple[Any, int]:
    """A block of rows as arrays, and how many rows it has."""
    fields = Tree.of(chunk).map(as_stream_field)
    lengths = {field.shape[:1] for field in fields.leaves}
    if len(lengths) != 1 or () in lengths:
        shapes = fields.sketch(lambda field: f"shape {field.shape}")
        raise ValueError(f"a chunk must be arrays with one number of rows, got {shapes}")
    return fields.nested(), lengths.pop()[0]
