"""Ragged rows that all turn out to have one shape, as the pictures of MNIST in Parquet do."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import Array, FieldSpec
from fastsampler._sources import concat
from fastsampler._sources.arrays import ArraySource
from fastsampler._sources.decoded import DecodedSource, Decoder
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.selection import Selection
from fastsampler._sources.sequence_array import SequenceArray
from fastsampler._sources.source import Source

EXAMPLES = 16


@dataclass(frozen=True)
class _Stacking(Decoder):
    row: FieldSpec

    @property
    def spec(self) -> FieldSpec:
        return self.row

    def row_bytes(self, stored_bytes: int) -> int:
        return self.row.row_bytes

    def open(self) -> Callable[[Ragged, Callable[[int], str]], Array]:
        shape = tuple(filter(None, self.row.shape))

        def stacked(rows: Ragged, where: Callable[[int], str]) -> Array:
            if (differs := (rows.shapes != shape).any(axis=1)).any():
                raise ValueError(
                    f"every image must have the shape of the first ones, {shape}, unless the ops "
                    f"end at one size; got {rows[differs.argmax()].shape} in "
                    f"{where(int(differs.argmax()))}. End with a crop or Resize((height, width))."
                )
            return rows.values.reshape(len(rows), *shape)

        return stacked


def with_one_shape(source: Source, selection: Selection) -> Source | None:
    """The selected rows as arrays; None unless they are seen to be alike.

    Where only reading shows a row's shape, the first few are looked at, and the rest as they come.
    """
    if (known := source.ragged_arrays()) is not None:
        shapes = known[1][selection.to_array()]
    else:
        found, reader = [], source.open()
        for row in selection.at(np.arange(min(selection.length, EXAMPLES))):
            with contextlib.suppress(OSError, ValueError):  # it is reported when its batch is due
                found.append(reader.take([row])[0].shape)
        shapes = np.array(found)
    if not shapes.size or not shapes.all() or (shapes != shapes[0]).any():
        return None
    spec = FieldSpec(source.spec.dtype, tuple(shapes[0].tolist()))
    if known is not None and (known[1] == shapes[0]).all():
        return concat.joined_field("images", [_view(each, shapes[0]) for each in known[0]])
    return DecodedSource(source, _Stacking(spec))


def _view(array: SequenceArray, shape: Array) -> Source:
    assert array.offsets is not None
    first, last = array.offsets.array()[[0, -1]]
    return ArraySource([HeldArray(array.values.array()[first:last].reshape(-1, *shape))])
