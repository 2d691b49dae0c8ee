"""A Dataset's rows before they are ordered."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsampler import _checks, _core, _sources, _structure, _views
from fastsampler._fields import FrameColumns, merge_columns
from fastsampler._selection import Selection
from fastsampler._structure import Tree

BLOCK_BYTES = 1 << 19


class Segment(NamedTuple):
    """The source rows from `start` on, and the data that they cover."""

    start: int
    origin: object  # shared by all that one `Dataset(...)` call gave rise to
    before: int = 0  # how far a window reaches from its row
    after: int = 0


class Table(NamedTuple):
    source: Tree
    source_length: int
    selection: Selection
    segments: tuple[Segment, ...]
    frame_columns: FrameColumns

    @classmethod
    def whole(cls, source: Tree, length: int, columns: FrameColumns | None = None) -> "Table":
        selection = Selection((range(length),))
        return cls(source, length, selection, (Segment(0, object()),), columns or {})

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> "Table":
        """End to end. Subsets of one dataset keep sharing its source, and so its indices."""
        distinct = list({id(table.source): table for table in tables}.values())
        offsets, total = {}, 0
        segments: list[Segment] = []
        columns: FrameColumns = {}
        for table in distinct:
            offsets[id(table.source)] = total
            segments += [each._replace(start=each.start + total) for each in table.segments]
            total += table.source_length
            merge_columns(columns, table.frame_columns)
        if (most := max(total, sum(t.selection.length for t in tables))) > _checks.MOST_ROWS:
            raise ValueError(f"datasets must have at most 2**62 rows together, got {most}")
        source = _views.joined([t.source for t in distinct], [t.source_length for t in distinct])
        shifts = [offsets[id(table.source)] for table in tables]
        selection = Selection.joined([table.selection for table in tables], shifts)
        return cls(source, total, selection, tuple(segments), columns)

    def windowed(self, rows: range, length: int, stride: int) -> "Table":
        """Windows over `rows`, which are this table's."""
        step = rows.step if len(rows) > 1 else 1
        reach = (length - 1) * step
        before, after = max(s.before for s in self.segments), max(s.after for s in self.segments)
        # Windows may span segments, and are then compared only with each other.
        origin = self.segments[0].origin if len(self.segments) == 1 else object()
        return self._replace(
            source=_structure.map_leaves(lambda s: _views.windowed(s, length, step), self.source),
            source_length=self.source_length - max(reach, 0),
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

    def take(self, places: Any) -> Tree:
        return _core.take_rows(self.source, self.selection.at(places))

    def each_row(self, places: Any) -> Iterator[Tree]:
        return _sources.each_row(self.source, self.selection.at(places))

    def block_rows(self) -> int:
        """How many rows to read at a time when no batch size says."""
        return max(1, BLOCK_BYTES // max(_sources.row_bytes(self.source), 32))
