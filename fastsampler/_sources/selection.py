"""Which rows of its sources a dataset holds."""

import functools
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsampler._base import checks, conversion
from fastsampler._base.specs import INDEX_SPEC, Indices
from fastsampler._sources.readers import ArrayReader, RangeReader, Reader


class Selection:
    """Source rows in a fixed sequence: some ranges end to end, or an array of our own."""

    def __init__(self, rows: tuple[range, ...] | Indices) -> None:
        self.rows = rows
        self.length = sum(map(len, rows)) if isinstance(rows, tuple) else len(rows)

    @classmethod
    def of(cls, rows: Indices) -> "Selection":
        """Takes `rows` over. Consecutive ones become a range, as if they had been sliced."""
        if not len(rows):
            return cls((range(0),))
        first, last = int(rows[0]), int(rows[-1])
        if last - first == len(rows) - 1 and (rows[1:] > rows[:-1]).all():
            return cls((range(first, last + 1),))
        return cls(rows)

    @classmethod
    def joined(cls, parts: Sequence["Selection"], offsets: Sequence[int]) -> "Selection":
        ranges: list[range] = []
        for part, offset in zip(parts, offsets, strict=True):
            if not isinstance(part.rows, tuple):
                pairs = zip(parts, offsets, strict=True)
                return cls.of(np.concatenate([each.to_array() + shift for each, shift in pairs]))
            for rows in filter(None, part.rows):
                rows = range(rows.start + offset, rows.stop + offset, rows.step)
                if ranges and ranges[-1].step == rows.step == rows.start - ranges[-1][-1]:
                    rows = range(ranges.pop().start, rows.stop, rows.step)
                ranges.append(rows)
        return cls(tuple(ranges) or (range(0),))

    @property
    def as_range(self) -> range | None:
        return self.rows[0] if isinstance(self.rows, tuple) and len(self.rows) == 1 else None

    def open(self) -> Reader:
        """A reader of the source row for each index."""
        if isinstance(self.rows, tuple):
            return RangeReader(self.rows)
        return ArrayReader((self.rows,), INDEX_SPEC)

    @property
    def is_identity(self) -> bool:
        return self.as_range == range(self.length)

    def at(self, indices: Any) -> Indices:
        return self.open().take(indices)  # type: ignore[no-any-return]

    def to_array(self) -> Indices:
        return self.at(np.arange(self.length)) if isinstance(self.rows, tuple) else self.rows

    def subset(self, key: Any) -> "Selection":
        if not isinstance(key, slice):
            return Selection.of(self.at(checked_indices(key, self.length)))
        if self.as_range is not None:
            return Selection((self.as_range[key],))
        return Selection.of(self.at(np.arange(*key.indices(self.length))))

    @functools.cached_property
    def fingerprint(self) -> str:
        if self.is_identity:
            return "from the first row on"
        if isinstance(self.rows, tuple):
            return ", ".join(f"{r[0]}..{r[-1]} by {r.step}" for r in self.rows)
        return f"crc32 {zlib.crc32(self.rows.astype('<i8', copy=False).data):08x}"


def checked_indices(key: Any, length: int) -> Indices:
    allowed = "an integer, a slice, or a list or 1-D array of integers or booleans"
    if isinstance(key, tuple):  # NumPy would read it as one index for each axis
        raise TypeError(checks.refusal("index", allowed, key))
    array = conversion.as_array(key, "index")
    if array.ndim != 1 or (array.dtype.kind not in "biu" and array.size):
        raise TypeError(checks.refusal("index", allowed, key))
    if array.dtype.kind == "b":
        if len(array) != length:
            raise IndexError(f"a mask must have {length} values, one a row, got {len(array)}")
        return np.flatnonzero(array)
    least, most = (int(array.min()), int(array.max())) if array.size else (0, -1)
    if least < -length or most >= length:
        bad = least if least < -length else most
        raise IndexError(f"index must be in {-length}..{length - 1} for {length} rows, got {bad}")
    indices = array.astype(np.int64, copy=False)
    return np.where(indices < 0, indices + length, indices) if least < 0 else indices
