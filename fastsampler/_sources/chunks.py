"""Taking in a block of rows that a Stream's function has yielded."""

from typing import Any

from fastsampler._base.conversion import as_stream_field, frame_columns, merge_columns
from fastsampler._base.trees import Tree, field_name
from fastsampler._sources.blocks import Schema
from fastsampler._sources.ownership import HeldArray


def as_chunk(chunk: object, schema: Schema) -> tuple[Any, int, list[HeldArray]]:
    """Its fields as arrays, how many rows it has, and what keeps them in place meanwhile."""
    given = Tree.of(chunk)
    arrays = list(map(as_stream_field, given.leaves, map(field_name, given.paths())))
    lengths = {array.shape[:1] for array in arrays}
    if len(lengths) != 1 or () in lengths:
        shapes = Tree(given.structure, tuple(arrays)).sketch(lambda array: f"shape {array.shape}")
        raise ValueError(f"a chunk must be arrays with one number of rows, got {shapes}")
    if count := lengths.pop()[0]:
        merge_columns(schema.columns, frame_columns(given))
    held = list(map(HeldArray, arrays))
    # A chunk is read over many steps, and nothing can keep a tensor's memory in place.
    fields = [each.array() if each.storage is None else each.array().copy() for each in held]
    return Tree(given.structure, tuple(fields)).nested(), count, held
