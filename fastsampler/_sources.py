"""Choosing the source for what a user passes, and the sources that are read from Python."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsampler import _arrays, _checks, _core, _fields, _structure
from fastsampler._structure import Tree
from fastsampler._turns import Turn

Indices = NDArray[np.int64]

PICK_BYTES = 1 << 15  # h5py reads about this much in the time that it takes to pick one row


class PythonSource(_core.Source):
    """`dtype` is None where batches are not NumPy arrays of a known type."""

    length: int
    dtype: np.dtype[Any] | None = None
    row_shape: tuple[int, ...] = ()
    nested = False  # whether its batches may be tuples or dicts
    thread_safe = True

    def read(self, rows: Indices) -> Any:
        raise NotImplementedError


class ObjectSource(PythonSource):
    """An array of Python objects, which NumPy counts references for."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array, self.pins = array.view(np.ndarray), _arrays.pin(array)
        self.length, self.dtype, self.row_shape = len(array), array.dtype, array.shape[1:]

    def arguments(self) -> tuple[Any, ...]:
        return (self.array,)

    def read(self, rows: Indices) -> Any:
        return np.ascontiguousarray(self.array[rows])


class SwappedSource(PythonSource):
    """Records or text in the other byte order. The core turns plain numbers itself."""

    def __init__(self, inner: Any) -> None:
        self.inner, self.length, self.row_shape = inner, inner.length, inner.row_shape
        self.dtype = inner.dtype.newbyteorder("=")

    def arguments(self) -> tuple[Any, ...]:
        return (self.inner,)

    def read(self, rows: Indices) -> Any:
        return _fields.in_native_order(_core.take_rows(self.inner, rows))


class OwnTypeSource(PythonSource):
    """Something that NumPy cannot hold: a CUDA tensor, a sparse matrix, a masked array."""

    def __init__(self, data: Any) -> None:
        self.data, self.length, self.row_shape = data, data.shape[0], tuple(data.shape[1:])

    def arguments(self) -> tuple[Any, ...]:
        return (self.data,)

    def read(self, rows: Indices) -> Any:
        return self.data[rows]


class StoredSource(PythonSource):
    """Something with a shape that takes an index array. It is asked for each once, ascending."""

    thread_safe = False

    def __init__(self, data: Any) -> None:
        self.data, self.length, self.row_shape = data, int(data.shape[0]), tuple(data.shape[1:])
        if isinstance(dtype := getattr(data, "dtype", None), np.dtype):
            self.dtype = dtype if dtype.isnative else dtype.newbyteorder("=")
        self.turn = Turn.at(data)
        # h5py and zarr take slices, which are cheaper than picks as long as few rows are wasted.
        self.rows_per_pick = 0
        if _fields.is_instance(data, "h5py", "Dataset") or _fields.is_instance(
            data, "zarr", "Array"
        ):
            rows_per_chunk = data.chunks[0] if data.chunks else PICK_BYTES
            self.rows_per_pick = max(1, min(PICK_BYTES // max(row_bytes(self), 1), rows_per_chunk))

    def arguments(self) -> tuple[Any, ...]:
        return (self.data,)

    def read(self, rows: Indices) -> Any:
        wanted = np.sort(rows)
        first, last = (int(wanted[0]), int(wanted[-1])) if len(rows) else (0, 0)
        if last - first < len(rows) * self.rows_per_pick:
            found, places = self._fetch(slice(first, last + 1), last + 1 - first), rows - first
        else:
            if np.count_nonzero(wanted[1:] == wanted[:-1]):
                wanted = np.unique(wanted)
            found, places = self._fetch(wanted, len(wanted)), wanted.searchsorted(rows)
        return _fields.in_native_order(found.take(places, 0))

    def _fetch(self, key: Any, count: int) -> NDArray[Any]:
        with self.turn.taken():
            found = np.asarray(self.data[key])
        if found.shape[:1] != (count,):
            raise ValueError(
                f"{describe(self)} must give {count} rows for as many indices, "
                f"got shape {found.shape}"
            )
        return found


class ItemSource(PythonSource):
    """Anything with `len` and `items[i]`."""

    nested, thread_safe = True, False

    def __init__(self, items: Any, collate: Callable[[list[Any]], Any] | None) -> None:
        self.items, self.collate, self.length = items, collate, len(items)
        self.pool, self.turn = _core.Pool(), Turn.at(items)

    def arguments(self) -> tuple[Any, ...]:
        return self.items, self.collate

    def item(self, row: int) -> Any:
        with self.turn.taken():
            return self.items[row]

    def read(self, rows: Indices) -> Any:
        items = self.items
        each = (items[row] for row in rows.tolist())
        with self.turn.taken():
            if self.collate is not None:
                return self.collate(list(each))
            return _core.stack_rows(each, len(rows), self.pool)


def _array_source(array: NDArray[Any]) -> Any:
    source: Any = ObjectSource(array) if array.dtype.hasobject else _core.ArraySource(array)
    return source if source.dtype.isnative else SwappedSource(source)


def as_source(data: Any, name: str) -> Any:
    if type(data) is np.ndarray and data.ndim:
        return _array_source(data)
    if isinstance(data, range):
        if data and max(abs(data[0]), abs(data[-1])) > _checks.MOST_ROWS:
            raise ValueError(_checks.refusal(name, "a range within -2**62..2**62", data))
        return _core.RangeSource(data)
    if _fields.is_instance(data, "scipy.sparse", "sparray") or _fields.is_instance(
        data, "scipy.sparse", "spmatrix"
    ):
        return OwnTypeSource(data.tocsr())
    if not isinstance(data, list) and not len(getattr(data, "shape", ())):
        raise TypeError(
            _checks.refusal(name, "an array, a list, or have a shape with rows", data)
            + ". Dataset.from_items takes anything with len and items[i], and Stream any iterable."
        )
    if _fields.is_instance(data, "torch", "Tensor"):
        if str(data.layout) != "torch.strided":
            raise TypeError(f"{name} must be a dense tensor or a SciPy matrix, got {data.layout}")
        try:
            data = data.detach().resolve_conj().resolve_neg().numpy()
        except TypeError:  # on another device, or of a dtype that NumPy lacks
            return OwnTypeSource(data.detach())
    if _fields.is_instance(data, "numpy.ma", "MaskedArray"):
        return OwnTypeSource(data)
    if isinstance(data, np.ndarray | list) or _fields.is_pandas(data):
        return _array_source(_fields.as_array(data, name))
    if hasattr(data, "__cuda_array_interface__"):
        return OwnTypeSource(data)
    if not hasattr(data, "__getitem__"):
        raise TypeError(_checks.refusal(name, "indexable by an array of rows", data))
    return StoredSource(data)


def is_nested(source: Tree) -> bool:
    """Whether the structure of the batches shows only once they are made."""
    return isinstance(source, _core.AppendedSource | _core.StreamedSource) or getattr(
        source, "nested", False
    )


def with_field(source: Tree, name: str, extra: _core.Source) -> Tree:
    if is_nested(source):
        return _core.AppendedSource(source, name, extra)
    return _structure.with_field(source, name, extra)


def leaf_sources(source: Tree) -> list[Any]:
    if isinstance(source, _core.AppendedSource):
        return [*leaf_sources(source.inner), source.extra]
    return _structure.leaves(source)


def refuse_collate(source: Tree, action: str) -> None:
    if any(getattr(leaf, "collate", None) is not None for leaf in leaf_sources(source)):
        raise ValueError(
            f"{action} needs rows that it can stack itself, got items with a `collate`. "
            "Arrange the items first, or leave `collate` out and use `map`."
        )


def row_bytes(source: Tree) -> int:
    """The size of a row, with a cautious guess for fields that are not known yet."""
    return sum(
        16384
        if getattr(leaf, "dtype", None) is None
        else leaf.dtype.itemsize * math.prod(leaf.row_shape)
        for leaf in leaf_sources(source)
    )


def each_row(source: Tree, rows: Indices) -> Iterator[Tree]:
    """Single rows. Items come as they are: `collate` has no inverse."""

    def rows_of(leaf: Any) -> Iterable[Any]:
        if isinstance(leaf, _core.AppendedSource):
            pairs = zip(each_row(leaf.inner, rows), rows_of(leaf.extra), strict=True)
            return (_structure.with_field(row, leaf.name, extra) for row, extra in pairs)
        if isinstance(leaf, ItemSource):
            return (leaf.item(row) for row in rows.tolist())
        return _structure.each_row(_core.take_rows(leaf, rows))

    return _structure.each_row(source, rows_of)


_dtype_name = functools.lru_cache(str)


def describe(source: Any) -> str:
    if is_nested(source):
        return "items"
    kind = type(source.data).__name__ if source.dtype is None else _dtype_name(source.dtype)
    return f"{kind}{[source.length, *source.row_shape]}"
