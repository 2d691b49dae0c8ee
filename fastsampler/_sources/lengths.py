"""The lengths of a table's rows: finding them, and sorting by them."""

import zlib
from typing import NamedTuple

import numpy as np

from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import Indices
from fastsampler._base.trees import Path, Tree
from fastsampler._sources.source import is_nested
from fastsampler._sources.table import Table

ROWS_AT_ONCE = 1 << 16  # so that working on all rows takes no second copy of them


def row_lengths(table: Table, path: Path) -> Indices:
    """The length of each of the table's rows in one field. Items are all read for that."""
    lengths, selection = np.empty(table.selection.length, np.int64), table.selection.open()
    if not is_nested(table.sources):
        table, path = table._replace(sources=table.sources.select(path)), ()
        for indices in table.blocks(ROWS_AT_ONCE):
            if (known := table.sources.leaves[0].row_lengths(selection.take(indices))) is None:
                break
            lengths[indices[0] : indices[-1] + 1] = known
        else:
            return lengths
    read = table.open()
    for indices in table.blocks():
        rows = Tree.of(read(indices)).select(path).nested()
        lengths[indices] = rows.lengths if isinstance(rows, Ragged) else rows.shape[1]
    return lengths


def lengths_digest(lengths: Indices) -> str:
    """For a saved state to be checked against."""
    return f"lengths {zlib.crc32(lengths.astype('<i8', copy=False).data):08x}"


class ByLength(NamedTuple):
    """Rows sorted by length, and by index within a length."""

    indices: Indices
    lengths: Indices  # each length that there is, ascending
    starts: Indices  # where its rows start in `indices`; and then their number

    @classmethod
    def sort(cls, lengths: Indices) -> ByLength:
        """It takes `lengths` over, as room for its own result."""
        bits = len(lengths).bit_length()
        if int(lengths.max(initial=0)).bit_length() + bits > 63:
            indices = lengths.argsort(kind="stable")
            distinct, starts = np.unique(lengths[indices], return_index=True)
            return cls(indices, distinct, np.append(starts, len(lengths)))
        # One number that holds both sorts in place, and ten times as fast as a stable argsort.
        keys, found = lengths, [np.empty(0, np.int64)]
        for start in range(0, len(keys), ROWS_AT_ONCE):
            part = keys[start : start + ROWS_AT_ONCE]
            part <<= bits
            part |= np.arange(start, start + len(part))
        keys.sort()
        for start in range(0, len(keys), ROWS_AT_ONCE):
            part = keys[start : start + ROWS_AT_ONCE] >> bits
            found.append(part[np.flatnonzero(np.diff(part, prepend=-1))])
        distinct = np.unique(np.concatenate(found))
        starts = np.append(keys.searchsorted(distinct << bits), len(keys))
        keys &= (1 << bits) - 1
        return cls(keys, distinct, starts)

    def length_at(self, slot: int) -> int:
        return int(self.lengths[self.starts.searchsorted(slot, "right") - 1])
