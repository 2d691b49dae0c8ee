"""Taking in a block of rows that a Stream's function has yielded."""

from typing import Any

from fastsampler._base.conversion import (
    UnequalRowsError,
    as_stream_field,
    frame_columns,
    merge_columns,
)
from fastsampler._base.ragged import Ragged, as_ragged
from fastsampler._base.tree_walk import unflatten
from fastsampler._base.trees import Tree, field_name, ragged_cure
from fastsampler._sources.blocks import Schema
from fastsampler._sources.ownership import HeldArray


def as_chunk(chunk: object, schema: Schema) -> tuple[Any, int, list[HeldArray]]:
    """Its fields as arrays, how many rows it has, and what keeps them in place meanwhile."""
    given = Tree.of(chunk)
    ragged = schema.ragged_in(given)
    arrays = [_as_field(given, at, at in ragged) for at in range(len(given.leaves))]
    shapes = [(len(a), None) if isinstance(a, Ragged) else a.shape for a in arrays]
    lengths = {shape[:1] for shape in shapes}
    if len(lengths) != 1 or () in lengths:
        sketch = Tree(given.structure, tuple(shapes)).sketch(lambda shape: f"shape {shape}")
        raise ValueError(f"a chunk must be arrays with one number of rows, got {sketch}")
    if count := lengths.pop()[0]:
        merge_columns(schema.columns, frame_columns(given))
    held = {
        at: HeldArray(array)
        for at, array in enumerate(arrays)
        if at not in ragged and array.base is not None
    }
    for at, each in held.items():
        if each.storage is not None:  # nothing keeps a tensor in place over a chunk's many steps
            arrays[at] = each.array().copy()
    return unflatten(given.structure, arrays), count, list(held.values())


def _as_field(chunk: Tree[Any], number: int, ragged: bool) -> Any:
    if ragged:
        return as_ragged(chunk.leaves[number], field_name(chunk.paths()[number]))
    try:
        return as_stream_field(chunk.leaves[number])
    except UnequalRowsError as error:
        raise ValueError(f"{error}. {ragged_cure(chunk.paths()[number])}.") from None
