"""Taking in a block of rows that a Stream's function has yielded."""

from typing import Any

from fastsampler._base.conversion import as_stream_field, frame_columns, merge_columns
from fastsampler._base.tree_walk import unflatten
from fastsampler._base.trees import Tree
from fastsampler._sources.blocks import Schema
from fastsampler._sources.ownership import HeldArray


def as_chunk(chunk: object, schema: Schema) -> tuple[Any, int, list[HeldArray]]:
    """Its fields as arrays, how many rows it has, and what keeps them in place meanwhile."""
    given = Tree.of(chunk)
    arrays = list(map(as_stream_field, given.leaves))
    lengths = {array.shape[:1] for array in arrays}
    if len(lengths) != 1 or () in lengths:
        shapes = Tree(given.structure, tuple(arrays)).sketch(lambda array: f"shape {array.shape}")
        raise ValueError(f"a chunk must be arrays with one number of rows, got {shapes}")
    if count := lengths.pop()[0]:
        merge_columns(schema.columns, frame_columns(given))
    held = {at: HeldArray(array) for at, array in enumerate(arrays) if array.base is not None}
    for at, each in held.items():
        if each.storage is not None:  # nothing keeps a tensor in place over a chunk's many steps
            arrays[at] = each.array().copy()
    return unflatten(given.structure, arrays), count, list(held.values())
