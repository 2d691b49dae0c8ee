"""Sources made of other sources without a copy: several end to end, and windows of one."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fastsampler import _arrays, _core, _fields, _sources, _structure
from fastsampler._sources import Indices, PythonSource
from fastsampler._structure import Tree


def joined(trees: Sequence[Tree], lengths: Sequence[int]) -> Tree:
    """The sources of several datasets, end to end."""
    if len(trees) == 1:
        return trees[0]
    if any(_sources.is_nested(tree) for tree in trees):
        return JoinedSource(trees, lengths)
    _check_structures(trees)
    names = iter(_structure.field_names(trees[0]))
    return _structure.map_leaves(lambda *parts: _joined_field(next(names), parts, lengths), *trees)


def _check_structures(trees: Sequence[Tree]) -> None:
    for tree in trees[1:]:
        if _structure.outline(tree) != _structure.outline(trees[0]):
            raise ValueError(
                "datasets must have one structure, got "
                f"{_structure.sketch(trees[0])} and {_structure.sketch(tree)}"
            )


def _check_types(name: str, types: Sequence[tuple[Any, tuple[int, ...]]]) -> None:
    # Strings of different widths join without loss.
    kinds = [
        (d.kind if isinstance(d, np.dtype) and d.kind in "US" else str(d), shape)
        for d, shape in types
    ]
    for kind, (dtype, shape) in zip(kinds, types, strict=True):
        if kind != kinds[0]:
            raise ValueError(
                f"{name} must have one dtype and row shape in all datasets, got "
                f"{types[0][0]} of shape {types[0][1]} and {dtype} of shape {shape}"
            )


def _joined_field(name: str, parts: Sequence[Any], lengths: Sequence[int]) -> _core.Source:
    if not any(_sources.is_nested(part) for part in parts):
        _check_types(name, [(part.dtype, part.row_shape) for part in parts])
    if all(isinstance(part, _core.RangeSource) for part in parts):
        return _core.RangeSource(*[values for part in parts for values in part.ranges])
    if all(isinstance(part, _core.ArraySource) for part in parts):
        arrays = [array for part in parts for array in part.arrays if len(array)]
        if len({_arrays.row_layout(array) for array in arrays}) == 1:
            return _core.ArraySource(*arrays)
    return JoinedSource(parts, lengths)


class JoinedSource(PythonSource):
    """Parts that no single native loop can read."""

    def __init__(self, parts: Sequence[Tree], lengths: Sequence[int]) -> None:
        self.parts, self.lengths, self.length = parts, lengths, sum(lengths)
        self.starts = np.array([0, *itertools.accumulate(lengths)])
        leaves = [leaf for part in parts for leaf in _sources.leaf_sources(part)]
        self.thread_safe = all(getattr(leaf, "thread_safe", True) for leaf in leaves)
        self.nested = any(_sources.is_nested(part) for part in parts)
        if not self.nested:
            self.row_shape = parts[0].row_shape
            if parts[0].dtype is not None:
                self.dtype = np.result_type(*[part.dtype for part in parts])
        for part in parts:
            _sources.refuse_collate(part, "joining datasets")

    def arguments(self) -> tuple[Any, ...]:
        return self.parts, self.lengths

    def read(self, rows: Indices) -> Any:
        owners = self.starts.searchsorted(rows, "right") - 1
        grouped = owners.argsort(kind="stable")
        bounds = owners[grouped].searchsorted(np.arange(len(self.starts))).tolist()
        pieces = [
            _core.take_rows(self.parts[number], rows[grouped[start:stop]] - self.starts[number])
            for number, (start, stop) in enumerate(itertools.pairwise(bounds))
            if start < stop
        ] or [_core.take_rows(self.parts[0], rows)]
        back = np.empty_like(grouped)
        back[grouped] = np.arange(len(rows))
        if self.dtype is not None:
            return np.concatenate(pieces, dtype=self.dtype).take(back, axis=0)
        if self.nested:
            pieces = [_structure.map_leaves(_fields.as_stream_field, piece) for piece in pieces]
        return _structure.indexed(stacked(pieces), back)


def stacked(batches: Sequence[Tree]) -> Tree:
    """Batches of one structure and type, end to end."""
    _check_structures(batches)
    return _structure.map_leaves(_stacked_field, *batches)


def _stacked_field(*fields: Any) -> Any:
    _check_types("a field", [(field.dtype, tuple(field.shape[1:])) for field in fields])
    if _fields.is_instance(fields[0], "torch", "Tensor"):
        return sys.modules["torch"].cat(fields)
    if _fields.is_instance(fields[0], "numpy.ma", "MaskedArray"):
        return sys.modules["numpy.ma"].concatenate(fields)
    if hasattr(fields[0], "tocsr"):
        return sys.modules["scipy.sparse"].vstack(fields, format="csr")
    return np.concatenate(fields)


def windowed(source: Any, length: int, step: int) -> _core.Source:
    """Row r becomes the rows r, r + step, ... of `source`, `length` of them."""
    if isinstance(source, _sources.SwappedSource):
        return _sources.SwappedSource(windowed(source.inner, length, step))
    if isinstance(source, _core.ArraySource) and len(source.arrays) == 1 and step > 0:
        (array,) = source.arrays
        stride, *inner = array.strides
        shape = (len(array) - (length - 1) * step, length, *array.shape[1:])
        # as_strided keeps only dtypes that the array interface can spell.
        cells = array.view(f"V{array.itemsize}")
        return _core.ArraySource(
            as_strided(cells, shape, (stride, stride * step, *inner)).view(array.dtype)
        )
    if (
        isinstance(source, _core.ArraySource)
        and step == 1
        and all(a.flags.c_contiguous for a in source.arrays)
    ):
        return _core.SpanningSource(source, length)
    if hasattr(getattr(source, "data", None), "tocsr"):
        raise TypeError("windows need rows that can gain an axis, got a sparse matrix")
    _sources.refuse_collate(source, "windows")
    return WindowSource(source, length, step)


class WindowSource(PythonSource):
    """Windows of a source that has no strides to play with."""

    def __init__(self, inner: Any, window: int, step: int) -> None:
        self.inner, self.window, self.step = inner, window, step
        first = _sources.leaf_sources(inner)[0]
        self.length = first.length - max(0, (window - 1) * step)
        self.nested = _sources.is_nested(inner)
        self.thread_safe = getattr(first, "thread_safe", True)
        if not self.nested:
            self.dtype, self.row_shape = inner.dtype, (window, *inner.row_shape)

    def arguments(self) -> tuple[Any, ...]:
        return self.inner, self.window, self.step

    def read(self, rows: Indices) -> Any:
        flat = _core.take_rows(self.inner, rows[:, None] + np.arange(self.window) * self.step)
        return _structure.map_leaves(
            lambda field: field.reshape(len(rows), self.window, *field.shape[1:]), flat
        )
