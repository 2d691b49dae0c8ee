"""Choosing the source for each kind of container that users pass."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from fastsampler._base import checks, libraries
from fastsampler._base.conversion import UnequalRowsError, as_array, frame_columns
from fastsampler._base.libraries import is_instance
from fastsampler._base.ragged import Ragged, as_ragged, of_list_column
from fastsampler._base.trees import Tree, field_name
from fastsampler._sources import arrays
from fastsampler._sources.items import ItemSource
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.ragged import RaggedSource
from fastsampler._sources.source import Source
from fastsampler._sources.sparse import sparse_source
from fastsampler._sources.stores import StoredSource, check_open
from fastsampler._sources.table import Table


def as_table(data: object) -> Table:
    """The rows of a container, or of several in tuples and dicts."""
    fields = Tree.of(data)
    if not fields.leaves:
        raise ValueError(f"Dataset needs at least one array, got {data!r}")
    names = list(map(field_name, fields.paths()))
    sources = tuple(map(as_source, fields.leaves, names, strict=True))
    for name, source in zip(names, sources, strict=True):
        if source.length != sources[0].length:
            raise ValueError(
                f"arrays must have the same number of rows, got {sources[0].length} in {names[0]} "
                f"and {source.length} in {name}"
            )
    return Table.whole(Tree(fields.structure, sources), frame_columns(fields))


def items_table(
    items: Any, collate: Callable[[list[Any]], Any] | None, ragged: tuple[Any, ...]
) -> Table:
    """The rows of `Dataset.from_items`."""
    if not (hasattr(items, "__len__") and hasattr(items, "__getitem__")):
        raise TypeError(checks.refusal("items", "something with len and items[i]", items))
    if is_instance(items, "pandas.Series", "pandas.DataFrame"):
        raise TypeError(
            "items must be indexed by position, got a pandas object, which goes by label. "
            "Pass it to Dataset itself."
        )
    if libraries.is_frame(items):
        raise TypeError(
            f"items must give a row for items[i], got a {type(items).__name__}, which is a table "
            "of columns. Use Dataset.from_table."
        )
    if collate is not None and ragged:
        raise ValueError(
            f"ragged must be empty with a `collate`, which makes the batch, got {ragged}"
        )
    if collate is None and not ragged:
        if type(items) is getattr(sys.modules.get("torch.utils.data"), "TensorDataset", None):
            return as_table(tuple(items.tensors))  # the same rows, without the Python
        if libraries.is_column(items) or isinstance(items, Ragged):
            return as_table(items)  # whose type is known from all rows, and not from the first
    return Table.whole(Tree.of(ItemSource(items, collate, ragged)))


def as_source(data: Any, name: str) -> Source:
    if type(data) is np.ndarray and data.ndim:
        return arrays.ArraySource([HeldArray(data)])
    if isinstance(data, range):
        if data and max(abs(data[0]), abs(data[-1])) > checks.MAX_ROWS:
            raise ValueError(checks.refusal(name, "a range within -2**62..2**62", data))
        return arrays.RangeSource(data)
    if is_instance(data, "pyarrow.Table", "pyarrow.RecordBatch", "datasets.Dataset"):
        raise TypeError(
            f"{name} must be an array, got a {type(data).__name__} of named columns. "
            "Use Dataset.from_table."
        )
    if isinstance(data, Ragged):
        return RaggedSource(data)
    if isinstance(data, list) or libraries.is_column(data):
        return _listed_source(data, name)
    if libraries.is_frame(data):
        return arrays.ArraySource([HeldArray(as_array(data, name))])
    if is_instance(data, "scipy.sparse.sparray", "scipy.sparse.spmatrix"):
        return sparse_source(data)
    check_open(data)
    if not len(getattr(data, "shape", None) or ()):
        raise TypeError(
            checks.refusal(name, "an array, a list, or have a shape with rows", data)
            + ". Dataset.from_items takes anything with len and items[i], and Stream any iterable."
        )
    if is_instance(data, "torch.Tensor"):
        if str(data.layout) != "torch.strided":
            raise TypeError(f"{name} must be a dense tensor or a SciPy matrix, got {data.layout}")
        try:
            data = data.detach().resolve_conj().resolve_neg().numpy()
        except TypeError:  # on another device, or of a dtype that NumPy lacks
            return arrays.ForeignSource(data.detach())
    if is_instance(data, "numpy.ma.MaskedArray") or hasattr(data, "__cuda_array_interface__"):
        return arrays.ForeignSource(data)
    if isinstance(data, np.ndarray):
        return arrays.ArraySource([HeldArray(data)])
    if not hasattr(data, "__getitem__"):
        raise TypeError(checks.refusal(name, "indexable by an array of rows", data))
    return StoredSource(data)


def _listed_source(rows: Any, name: str) -> Source:
    """Of a list or a column, whose rows may turn out to differ in shape."""
    if (ragged := of_list_column(rows, name)) and np.ptp(ragged.lengths):
        return RaggedSource(ragged)
    try:
        array = as_array(rows, name)
    except UnequalRowsError:
        return RaggedSource(as_ragged(rows, name))
    if array.dtype == object and array.size and isinstance(array.flat[0], list | np.ndarray):
        with contextlib.suppress(TypeError, ValueError):  # a missing row, say, leaves them objects
            if np.ptp((ragged := as_ragged(array, name)).shapes, axis=0).any():
                return RaggedSource(ragged)
    return arrays.ArraySource([HeldArray(array)], listed=True)
