"""Sequences that lie end to end in one array, as the kernels read them, and how they are padded."""

from typing import Any, NamedTuple

import numpy as np

from fastsampler._base import checks
from fastsampler._base.specs import Array
from fastsampler._sources.ownership import HeldArray

MAX_WIDTH = 1 << 30  # of a packed row, whose positions are int32, and of a multiple


class Padding(NamedTuple):
    """To `length`, or else to the longest row rounded up to `multiple`."""

    multiple: int = 1
    length: int | None = None
    side: str = "right"

    @classmethod
    def checked(cls, multiple: Any, length: Any, side: Any) -> Padding:
        multiple = checks.integer("multiple", multiple, 1, MAX_WIDTH)
        if length is not None and (length := checks.integer("length", length, 1)) % multiple:
            raise ValueError(checks.refusal("length", f"a multiple of {multiple=}", length))
        return cls(multiple, length, checks.one_of("side", side, ("right", "left")))

    @property
    def step(self) -> int:
        return self.length or self.multiple

    def rounded(self, longest: int) -> int:
        return -(-longest // self.step) * self.step


class SequenceArray:
    """Row i is `values[offsets[i]:offsets[i + 1]]`, or `values[i]` if there are no offsets.

    With `sealed`, it notes the offsets as they are now, so that a change to them is noticed.
    """

    seal: Array | None = None

    def __init__(self, values: HeldArray, offsets: HeldArray | None, sealed: bool = False) -> None:
        if offsets is not None:
            array = offsets.array()
            if offsets.storage is not None or array.itemsize < 4 or not _is_plain(array):
                offsets = HeldArray(array.astype(np.int64))
            elif sealed and array.flags.writeable:
                self.seal = array.astype(np.uint32)
        self.values, self.offsets = values, offsets

    @property
    def in_place(self) -> bool:
        """Whether the kernels can read the values where they lie."""
        values = self.values.array()
        usable = (
            values.flags.c_contiguous and values.dtype.isnative and values.dtype.kind in "biufc"
        )
        return usable and self.values.storage is None


def _is_plain(array: Array) -> bool:
    return array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative
