"""The type of a field."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Indices = NDArray[np.int64]

GUESSED_ROW_BYTES = 1 << 14


class FieldSpec(NamedTuple):
    """A field's dtype and the shape of one row, with None for an axis whose length varies.

    `dtype` is None where batches are not NumPy arrays of a type that is known beforehand.
    """

    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...] = ()

    @property
    def is_ragged(self) -> bool:
        return None in self.shape

    @property
    def is_sequence(self) -> bool:
        """Whether rows differ in their first axis alone, and so can be padded and packed."""
        return self.is_ragged and None not in self.shape[1:]

    @property
    def row_bytes(self) -> int:
        """The size of a row, or a cautious guess where the spec does not settle it."""
        if self.dtype is None or self.is_ragged:
            return GUESSED_ROW_BYTES
        return self.dtype.itemsize * math.prod(self.shape)  # type: ignore[arg-type]


INDEX_SPEC = FieldSpec(np.dtype(np.int64))
