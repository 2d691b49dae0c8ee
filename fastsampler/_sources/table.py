"""A Dataset's rows before they are ordered."""

import functools
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsampler._base.checks import MAX_ROWS
from fastsampler._base.conversion import FrameColumns, merge_columns
from fastsampler._base.specs import Indices
from fastsampler._base.tree_walk import unflatten
from fastsampler._base.trees import Tree
from fastsampler._sources import concat, windows
from fastsampler._sources.selection import Selection
from fastsampler._sources.source import Sources, is_nested, open_all, refuse_collate, row_bytes

BLOCK_BYTES = 1 << 19


class Segment(NamedTuple):
    """The source rows from `start` on, and the data that they cover."""

    start: int
    origin: object  # shared by all that one `Dataset(...)` call gave rise to
    before: int = 0  # how far a window reaches from its row
    after: int = 0


class Table(NamedTuple):
    """A source for each field, and the selection of their rows that the dataset holds."""

    sources: Sources
    selection: Selection
    segments: tuple[Segment, ...]
    frame_columns: FrameColumns

    @classmethod
    def whole(cls, sources: Sources, columns: FrameColumns | None = None) -> "Table":
        selection = Selection((range(sources.leaves[0].length),))
        return cls(sources, selection, (Segment(0, object()),), columns or {})

    @property
    def source_length(self) -> int:
        return self.sources.leaves[0].length

    @property
    def index_bits(self) -> int:
        """How many bits hold any index of these rows."""
        return self.selection.length.bit_length()

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> "Table":
        """End to end. Subsets of one dataset keep sharing its source, and so its indices."""
        distinct = list({id(table.sources): table for table in tables}.values())
        offsets, total = {}, 0
        segments: list[Segment] = []
        columns: FrameColumns = {}
        for table in distinct:
            offsets[id(table.sources)] = total
            segments += [each._replace(start=each.start + total) for each in table.segments]
            total += table.source_length
            merge_columns(columns, table.frame_columns)
        if (most := max(total, sum(t.selection.length for t in tables))) > MAX_ROWS:
            raise ValueError(f"datasets must have at most 2**62 rows together, got {most}")
        sources = concat.joined([table.sources for table in distinct])
        shifts = [offsets[id(table.sources)] for table in tables]
        selection = Selection.joined([table.selection for table in tables], shifts)
        return cls(sources, selection, tuple(segments), columns)

    def windowed(self, rows: range, length: int, stride: int) -> "Table":
        """Windows over `rows`, which are this table's."""
        refuse_collate(self.sources, "windows")
        step = rows.step if len(rows) > 1 else 1
        reach = (length - 1) * step
        before, after = max(s.before for s in self.segments), max(s.after for s in self.segments)
        # Windows may span segments, and are then compared only with each other.
        origin = self.segments[0].origin if len(self.segments) == 1 else object()
        return self._replace(
            sources=self.sources.map(lambda source: windows.windows_of(source, length, step)),
            selection=Selection((rows[: len(rows) - length + 1 : stride],)),
            segments=(Segment(0, origin, before + max(-reach, 0), after + max(reach, 0)),),
        )

    def has_windows(self) -> bool:
        return any(segment.before or segment.after for segment in self.segments)

    def rows_share_data(self) -> bool:
        rows, first = self.selection.as_range, self.segments[0]
        if rows is not None and len(self.segments) == 1:
            return len(rows) > 1 and abs(rows.step) <= first.before + first.after
        numbers: dict[object, int] = {}
        starts, origins, before, after = np.array(
            [(s.start, numbers.setdefault(s.origin, len(numbers)), *s[2:]) for s in self.segments]
        ).T
        selected = self.selection.to_array()
        segment = starts.searchsorted(selected, "right") - 1
        origins, selected = origins[segment], selected - starts[segment]
        low, high = selected - before[segment], selected + after[segment]
        order = np.lexsort((low, origins)) if len(numbers) > 1 else low.argsort()
        origins, low, high = origins[order], low[order], high[order]
        return bool(((origins[1:] == origins[:-1]) & (low[1:] <= high[:-1])).any())

    def fingerprint(self) -> str:
        """Which rows these are, for a saved state to be checked against."""
        if len(self.segments) == 1 and not self.has_windows():
            return self.selection.fingerprint
        layout = " ".join(f"{s.start}-{s.before}+{s.after}" for s in self.segments)
        return f"{self.selection.fingerprint}; parts and windows {zlib.crc32(layout.encode()):08x}"

    def open(self) -> Callable[[Indices], Any]:
        """A function that gives the batch of some indices."""
        reader, selection = open_all(self.sources), self.selection.open()
        return lambda indices: reader.take(selection.take(indices))

    def each_row(self, indices: Any) -> Iterator[Any]:
        rows = self.selection.at(indices)
        fields = [source.each_row(rows) for source in self.sources.leaves]
        return map(functools.partial(unflatten, self.sources.structure), zip(*fields, strict=True))

    def blocks(self) -> Iterator[Indices]:
        """All indices, a block at a time."""
        size, length = self.block_rows(), self.selection.length
        return (np.arange(start, min(start + size, length)) for start in range(0, length, size))

    def column(self, field: Any) -> Any:
        if not is_nested(self.sources):
            read = self._replace(sources=self.sources.select(field)).open()
            return read(np.arange(self.selection.length))
        refuse_collate(self.sources, "column")
        blocks = map(self.open(), self.blocks())
        parts = [Tree.of(block).select(field).nested() for block in blocks]
        return concat.stacked(parts) if parts else np.empty(0)

    def block_rows(self) -> int:
        """How many rows to read at a time when no batch size says."""
        return max(1, BLOCK_BYTES // max(row_bytes(self.sources), 32))
