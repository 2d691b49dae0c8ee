"""The one way from a user's container to a NumPy array.

It keeps every value, missing mark and column, or else raises an error that names the cure.
"""

import contextlib
import itertools
import reprlib
import sys
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsampler._base import casting, libraries
from fastsampler._base.libraries import is_instance
from fastsampler._base.specs import Array
from fastsampler._base.trees import Path, Tree, field_name

FrameColumns = dict[Path, tuple[Any, ...]]

_TEXT, _SEQUENCES = (str, bytes), (list, tuple, deque)
_PYTHON_NUMBERS = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}


class UnequalRowsError(ValueError):
    """What `as_array` raises for rows that may still make a Ragged."""

    def __str__(self) -> str:
        return f"{self.args[0]} must have rows of one shape, got ragged ones"


def as_array(value: Any, name: str) -> Array:
    """The value as an array, sharing its memory where that can be."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, _SEQUENCES):
        return _from_list(value, name)
    if is_instance(value, "torch.Tensor"):
        try:
            return value.numpy(force=True)  # type: ignore[no-any-return]
        except TypeError as error:
            raise TypeError(
                f"{name} must be a tensor that NumPy can hold, got {value.dtype}"
            ) from error
    if is_instance(value, "scipy.sparse.sparray", "scipy.sparse.spmatrix"):
        raise TypeError(f"{name} must be dense here, got a sparse matrix. Call its toarray().")
    if is_instance(value, "numpy.ma.MaskedArray"):
        missing = np.ma.getmaskarray(value)
        return casting.with_missing(np.asarray(value)[~missing], missing, name)
    if is_instance(value, "pyarrow.Scalar"):
        return _from_column(sys.modules["pyarrow"].array([value]), name)[0, ...]
    if libraries.is_frame(value):
        return _from_frame(value, name)
    return _from_column(value, name) if libraries.is_column(value) else np.asarray(value)


def as_stream_field(value: Any, name: str = "a field") -> Array:
    """As `as_array`, for rows that come one after another: strings may differ in length."""
    if isinstance(value, _TEXT):
        return np.array(value, object)
    array = as_array(value, name)
    return array.astype(object) if array.dtype.kind in "UST" else casting.in_native_order(array)


def _from_column(column: Any, name: str) -> Array:
    array = libraries.read_column(column, name)
    if array.dtype == object and array.size and not isinstance(array.flat[0], str | bytes):
        # Objects that are all numbers, or all vectors of one length, have a better form.
        with contextlib.suppress(TypeError, ValueError):
            better = _from_list(array.tolist(), name, one_kind=False)
            if better.dtype.kind in casting.NUMBERS:
                return better
    return array


def _from_frame(frame: Any, name: str) -> Array:
    if is_instance(frame, "pandas.DataFrame") and len(dtypes := set(frame.dtypes)) == 1:
        (dtype,) = dtypes
        if isinstance(dtype, np.dtype) and not dtype.hasobject:
            return frame.to_numpy()  # type: ignore[no-any-return]
    names = libraries.column_names(frame) or ()
    pairs = zip(names, libraries.columns_of(frame), strict=True)
    columns = [_from_column(column, f"column {key!r} of {name}") for key, column in pairs]
    if not columns or not frame.shape[0]:
        return np.empty(frame.shape)
    odd = [at for at, c in enumerate(columns) if c.ndim > 1 or c.dtype.kind not in casting.NUMBERS]
    if odd:
        shown = range(len(names)) if len(names) <= 6 else odd[:6]
        raise TypeError(
            f"{name} must be a DataFrame whose columns share a numeric type, got "
            f"{', '.join(f'{names[at]!r}: {columns[at].dtype}' for at in shown)}. "
            "Convert the columns, or pass them as separate fields."
        )
    if (alike := casting.in_one_dtype(columns)) is None:
        floats = [casting.cast_exactly(column, np.dtype(float)) for column in columns]
        key = next(key for key, cast in zip(names, floats, strict=True) if cast is None)
        raise ValueError(
            f"{name} must have columns that one dtype can hold, got integers in "
            f"{key!r} that would be rounded. Pass it as a separate field."
        )
    return np.stack(alike, axis=1)


def _from_list(values: Sequence[Any], name: str, one_kind: bool = True) -> Array:
    """Left to itself, NumPy casts the items of a list to one type at any cost."""
    shape, kinds = [len(values)], set(map(type, values))
    while kinds and all(issubclass(kind, _SEQUENCES) for kind in kinds):
        if len(lengths := set(map(len, values))) > 1:
            raise UnequalRowsError(name)
        shape.append(lengths.pop())
        values = list(itertools.chain.from_iterable(values))
        kinds = set(map(type, values))
    if len(kinds) == 1 and (dtype := _PYTHON_NUMBERS.get(next(iter(kinds)))):
        with contextlib.suppress(OverflowError):
            return np.fromiter(values, dtype, len(values)).reshape(shape)
    if not kinds:
        array = np.empty(0)
    elif all(issubclass(kind, str | bytes) for kind in kinds):
        array = _from_strings(list(values), kinds)
    elif all(issubclass(kind, int | float | complex | np.number | np.bool_) for kind in kinds):
        array = _from_numbers(values, kinds, name)
    elif any(_is_container(kind) for kind in kinds):
        array = _from_arrays(values, name, one_kind)
    else:
        array = libraries.as_objects(list(values))
    return array.reshape(*shape, *array.shape[1:])


def _is_container(kind: type) -> bool:
    if issubclass(kind, str | bytes):
        return False
    protocols = "__array__", "__array_interface__", "as_py"
    return issubclass(kind, Sequence) or any(hasattr(kind, protocol) for protocol in protocols)


def _from_strings(values: list[Any], kinds: set[type]) -> Array:
    """Fixed-width text, unless that would change a value or be mostly padding."""
    objects, lengths = libraries.as_objects(values), list(map(len, values))
    one_type = len({issubclass(kind, str) for kind in kinds}) == 1
    if one_type and max(lengths) * len(values) <= 4 * sum(lengths) + 32 * len(values):
        text = np.array(values)
        if np.char.str_len(text).tolist() == lengths:  # it drops zeros at the end
            return text
    return objects


def _from_numbers(values: Sequence[Any], kinds: set[type], name: str) -> Array:
    if any(issubclass(kind, np.timedelta64) for kind in kinds):  # which passes for an integer
        return _from_arrays(values, name, one_kind=False)
    array = np.array(values)
    if array.dtype.kind not in "fc":
        return array
    if all(issubclass(kind, int | np.integer | np.bool_) for kind in kinds):
        whole = list(map(int, values))
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(whole) and max(whole) <= np.iinfo(dtype).max:
                return np.array(whole, dtype)
    for at in np.flatnonzero(abs(array.real) >= np.float64(2**53)).tolist():
        if isinstance(values[at], int | np.integer) and int(values[at]) != int(array[at].real):
            raise _rounded(name, values[at])
    return array


def _from_arrays(values: Sequence[Any], name: str, one_kind: bool) -> Array:
    arrays = list(values)
    if set(map(type, values)) != {np.ndarray}:
        known: FrameColumns = {}
        for names in filter(None, map(libraries.column_names, values)):
            merge_columns(known, {(): names})
        arrays = [
            np.array(v, object) if isinstance(v, _TEXT) else as_array(v, name) for v in values
        ]
    if len({array.shape for array in arrays}) > 1:
        raise UnequalRowsError(name)
    kinds = {dtype.kind for dtype in {array.dtype for array in arrays}}
    if one_kind and len(kinds) > 1 and arrays[0].ndim:
        raise ValueError(
            f"{name} must be a list of arrays of one kind, got kinds {sorted(kinds)}. "
            "Use a tuple or a dict for several fields."
        )
    if (alike := casting.in_one_dtype(arrays)) is not None:
        return np.array(alike) if "O" not in kinds else np.stack(alike)
    if not arrays[0].ndim and not kinds <= set(casting.NUMBERS):
        return libraries.as_objects(list(values))
    raise _rounded(name, f"arrays of {sorted({str(array.dtype) for array in arrays})}")


def _rounded(name: str, given: object) -> ValueError:
    return ValueError(
        f"{name} must be numbers that one dtype can hold, got {given}, which would "
        "be rounded. Pass an array with the dtype that you mean."
    )


def frame_columns(tree: Tree[Any]) -> FrameColumns:
    """The column names of each field that is a frame."""
    if not any([type(leaf) is not np.ndarray and libraries.is_frame(leaf) for leaf in tree.leaves]):
        return {}
    fields = zip(tree.paths(), tree.leaves, strict=True)
    return {at: libraries.column_names(f) or () for at, f in fields if libraries.is_frame(f)}


def merge_columns(known: FrameColumns, more: FrameColumns) -> None:
    """Frames are read by position, so other columns, or another order, would be misread."""
    for path, columns in more.items():
        if columns != (first := known.setdefault(path, columns)):
            pairs = enumerate(itertools.zip_longest(first, columns))
            at, (one, other) = next(pair for pair in pairs if pair[1][0] != pair[1][1])
            raise ValueError(
                f"{field_name(path)} must have the same columns in one order, got "
                f"{reprlib.repr(one)} and {reprlib.repr(other)} as column {at}. "
                "Select the same columns from each, or call to_numpy() if names do not matter."
            )
