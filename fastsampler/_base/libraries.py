"""The containers of other libraries: telling them apart, and reading their columns.

None is imported to tell. If a library was never imported, nothing is of its classes.
"""

import functools
import importlib
import sys
from typing import Any

import numpy as np

from fastsampler._base.casting import with_missing
from fastsampler._base.specs import Array

_COLUMNS = (
    "pandas.Series",
    "pandas.Index",
    "pandas.api.extensions.ExtensionArray",
    "polars.Series",
    "pyarrow.Array",
    "pyarrow.ChunkedArray",
    "datasets.Column",
)
_FRAMES = ("pandas.DataFrame", "polars.DataFrame", "pyarrow.Table", "pyarrow.RecordBatch")


@functools.lru_cache(1024)
def _is_subclass(kind: type, classes: tuple[str, ...]) -> bool:
    names = [each.rpartition(".") for each in classes]
    return issubclass(kind, tuple([getattr(sys.modules.get(m), name, ()) for m, _, name in names]))


def is_instance(value: object, *classes: str) -> bool:
    """`isinstance` for classes given by name, such as "torch.Tensor"."""
    return _is_subclass(type(value), classes)  # type: ignore[arg-type]


def imported(module: str, package: str, purpose: str) -> Any:
    """An optional dependency, at its first use."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {package}. Run pip install {package}.") from error


def is_column(value: object) -> bool:
    return is_instance(value, *_COLUMNS)


def is_frame(value: object) -> bool:
    """Whether it is a table of named columns."""
    return is_instance(value, *_FRAMES)


def column_names(value: Any) -> tuple[Any, ...] | None:
    """Of a frame, or of a pandas Series that is a row of one."""
    if not is_instance(value, "pandas.Series", *_FRAMES):
        return None
    if is_instance(value, "pyarrow.Table", "pyarrow.RecordBatch"):
        return tuple(value.column_names)
    if is_instance(value, "pandas.Series"):
        return tuple(value.index) if value.index.inferred_type == "string" else None
    return tuple(value.columns)


def columns_of(frame: Any) -> list[Any]:
    if is_instance(frame, "pandas.DataFrame"):
        return [column for _, column in frame.items()]
    return list(frame.get_columns() if is_instance(frame, "polars.DataFrame") else frame.columns)


def read_column(column: Any, name: str) -> Array:
    """All its values, by position. What has no NumPy type comes as Python objects.

    Each library's own conversion turns integers into floats if one is missing, rounding them. So
    the values that are present are read apart from the marks.
    """
    if is_instance(column, "polars.Series"):
        return _polars_column(column, name)
    if is_instance(column, "pyarrow.Array", "pyarrow.ChunkedArray"):
        return _arrow_column(column, name)
    if is_instance(column, "datasets.Column"):
        return as_objects(list(column[:]))
    if is_instance(column.dtype, "pandas.ArrowDtype"):
        return _arrow_column(sys.modules["pyarrow"].array(column), name)
    if not isinstance(column.dtype, np.dtype) and (missing := np.asarray(column.isna())).any():
        present = np.asarray(column[~missing])
        if present.dtype != object:
            return with_missing(present, missing, name)
    return np.asarray(column)


def read_list_column(column: Any, name: str) -> tuple[Array, Array] | None:
    """All the values and each row's length, of an Arrow or polars column of lists."""
    if is_instance(getattr(column, "dtype", None), "pandas.ArrowDtype"):
        column = sys.modules["pyarrow"].array(column)
    if is_instance(column, "pyarrow.ChunkedArray"):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if is_instance(column, "pyarrow.ListArray", "pyarrow.LargeListArray"):
        if column.null_count or is_instance(column, "pyarrow.MapArray"):
            return None
        return _arrow_column(column.flatten(), name), column.value_lengths().to_numpy()
    if is_instance(column, "polars.Series") and column.dtype.base_type().__name__ == "List":
        if column.null_count():
            return None
        lengths = column.list.len()
        return _polars_column(column.filter(lengths > 0).explode(), name), lengths.to_numpy()
    return None


def as_objects(values: list[Any]) -> Array:
    """One object for each value, whatever it is."""
    return np.fromiter(values, object, len(values))


def _polars_column(column: Any, name: str) -> Array:
    kind = column.dtype.base_type().__name__
    if kind in ("List", "Array") and len(column) and not column.null_count():
        lengths = (column.list if kind == "List" else column.arr).len()
        if lengths.min() == lengths.max() > 0:
            return _in_rows(_polars_column(column.explode(), name), len(column))
    if column.dtype.is_nested() or kind in ("Int128", "UInt128", "Decimal", "Null"):
        return as_objects(column.to_list())
    return with_missing(column.drop_nulls().to_numpy(), column.is_null().to_numpy(), name)


def _arrow_column(column: Any, name: str) -> Array:
    arrow = sys.modules["pyarrow"]
    if isinstance(column, arrow.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, arrow.DictionaryArray):
        column = column.dictionary_decode()
    if isinstance(column, arrow.FixedShapeTensorArray) and not column.null_count:
        return column.to_numpy_ndarray()  # type: ignore[no-any-return]
    lists = arrow.ListArray, arrow.LargeListArray, arrow.FixedSizeListArray
    is_list = isinstance(column, lists) and not isinstance(column, arrow.MapArray)
    if is_list and len(column) and not column.null_count:
        fixed = isinstance(column, arrow.FixedSizeListArray)
        if fixed or np.ptp(column.value_lengths().to_numpy()) == 0:
            return _in_rows(_arrow_column(column.flatten(), name), len(column))
    if column.type.num_fields or isinstance(column, arrow.ExtensionArray | arrow.NullArray):
        return as_objects(column.to_pylist())
    present = column.drop_null().to_numpy(zero_copy_only=False)
    return with_missing(present, column.is_null().to_numpy(zero_copy_only=False), name)


def _in_rows(values: Array, count: int) -> Array:
    return values.reshape(count, len(values) // count, *values.shape[1:])
