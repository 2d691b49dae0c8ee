"""Choosing the source for each kind of container that users pass."""

from typing import Any

import numpy as np

from fastsampler._base import checks
from fastsampler._base.conversion import (
    as_array,
    frame_columns,
    is_instance,
    is_pandas,
)
from fastsampler._base.trees import Tree, field_name
from fastsampler._sources import arrays, stores
from fastsampler._sources.source import Source
from fastsampler._sources.table import Table


def as_table(data: object) -> Table:
    """The rows of a container, or of several in tuples and dicts."""
    fields = Tree.of(data)
    if not fields.leaves:
        raise ValueError(f"Dataset needs at least one array, got {data!r}")
    names = list(map(field_name, fields.paths()))
    sources = tuple(map(as_source, fields.leaves, names))
    for name, source in zip(names, sources, strict=True):
        if source.length != sources[0].length:
            raise ValueError(
                f"arrays must have the same number of rows, got {sources[0].length} in {names[0]} "
                f"and {source.length} in {name}"
            )
    return Table.whole(Tree(fields.structure, sources), frame_columns(fields))


def as_source(data: Any, name: str) -> Source:
    if type(data) is np.ndarray and data.ndim:
        return arrays.ArraySource(data)
    if isinstance(data, range):
        if data and max(abs(data[0]), abs(data[-1])) > checks.MAX_ROWS:
            raise ValueError(checks.refusal(name, "a range within -2**62..2**62", data))
        return arrays.RangeSource(data)
    if is_instance(data, "scipy.sparse.sparray", "scipy.sparse.spmatrix"):
        return arrays.SparseSource(data.tocsr())
    if not isinstance(data, list) and not len(getattr(data, "shape", ())):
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
    if isinstance(data, np.ndarray | list) or is_pandas(data):
        return arrays.ArraySource(as_array(data, name))
    if not hasattr(data, "__getitem__"):
        raise TypeError(checks.refusal(name, "indexable by an array of rows", data))
    return stores.StoredSource(data)
