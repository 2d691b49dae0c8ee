"""A Dataset's rows before they are ordered."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fastsampler import _core, _sources
from fastsampler._selection import Selection
from fastsampler._structure import Tree

BLOCK_BYTES = 1 << 19


class Table(NamedTuple):
    source: Tree
    source_length: int
    selection: Selection
    overlapping: bool = False  # whether different rows may share data, as windows do

    def take(self, places: Any) -> Tree:
        return _core.take_rows(self.source, self.selection.at(places))

    def each_row(self, places: Any) -> Iterator[Tree]:
        return _sources.each_row(self.source, self.selection.at(places))

    def block_rows(self) -> int:
        """How many rows to read at a time when no batch size says."""
        return max(1, BLOCK_BYTES // max(_sources.row_bytes(self.source), 32))
