"""A Dataset's rows before they are ordered."""

import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsampler._base.checks import MAX_ROWS
from fastsampler._base.conversion import FrameColumns, merge_columns
from fastsampler._base.rope import Rope
from fastsampler._base.specs import Indices
from fastsampler._base.trees import Path, Tree
from fastsampler._sources import cached, concat, windows
from fastsampler._sources.arrays import ArraySource, RangeSource
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.selection import JoinedSelection, Selection
from fastsampler._sources.source import (
    RowIterator,
    Source,
    Sources,
    is_nested,
    open_all,
    open_all_rows,
    refuse_collate,
    row_bytes,
)

BLOCK_BYTES = 1 << 19


class Segment(NamedTuple):
    """Some consecutive source rows, and the data that they cover."""

    length: int
    origin: object  # shared by all that one `Dataset(...)` call gave rise to
    before: int = 0  # how far a window reaches from its row
    after: int = 0
    packing: str = ""  # what the rows hold, if they are packed
    indices: Indices | None = None  # what `with_index` gives the rows, if not their own numbers


class Table(NamedTuple):
    """A source for each field, and the selection of their rows that the dataset holds."""

    sources: Sources
    selection: Selection
    segments: Rope[Segment]
    frame_columns: FrameColumns

    @classmethod
    def whole(
        cls, sources: Sources, columns: FrameColumns | None = None, packing: str = ""
    ) -> Table:
        length = sources.leaves[0].length
        segments = Rope([(Segment(length, object(), packing=packing),)])
        return cls(sources, Selection((range(length),)), segments, columns or {})

    @property
    def source_length(self) -> int:
        return self.sources.leaves[0].length

    @property
    def index_bits(self) -> int:
        """How many bits hold any index of these rows."""
        return self.selection.length.bit_length()

    @classmethod
    def joined(cls, tables: Sequence[Table]) -> Table:
        """End to end. Subsets of one dataset keep sharing its source, and so its indices."""
        distinct = list({id(table.sources): table for table in tables}.values())
        offsets, total = {}, 0
        columns: FrameColumns = {}
        for table in distinct:
            offsets[id(table.sources)] = total
            total += table.source_length
            merge_columns(columns, table.frame_columns)
        if (most := max(total, sum(t.selection.length for t in tables))) > MAX_ROWS:
            raise ValueError(f"datasets must have at most 2**62 rows together, got {most}")
        sources = concat.joined([table.sources for table in distinct])
        shifts = [offsets[id(table.sources)] for table in tables]
        selection = JoinedSelection([table.selection for table in tables], shifts)
        return cls(sources, selection, Rope(table.segments for table in distinct), columns)

    def showing(self, rows: Indices) -> Table:
        """A subset of a whole table, whose rows `with_index` counts as if they were all it had."""
        indices = np.zeros(self.source_length, np.int64)
        indices[rows] = np.arange(len(rows))
        segment = self.segments.items()[0]._replace(indices=indices)
        return self._replace(selection=Selection.of(rows), segments=Rope([(segment,)]))

    def windowed(self, starts: Selection, length: int, step: int) -> Table:
        """Windows of source rows that lie `step` apart, from each of `starts` on."""
        refuse_collate(self.sources, "windows")
        reach = (length - 1) * step
        segments = self.segments.items()
        before = max(segment.before for segment in segments) + max(-reach, 0)
        after = max(segment.after for segment in segments) + max(reach, 0)
        # Windows may span segments, and are then compared only with each other.
        origin = segments[0].origin if len(segments) == 1 else object()
        packing = "".join(segment.packing for segment in segments)
        count, indices = self.source_length - max(reach, 0), segments[0].indices
        indices = indices[:count] if len(segments) == 1 and indices is not None else None
        segment = Segment(count, origin, before, after, packing, indices)
        return self._replace(
            sources=self.sources.map(lambda source: windows.windows_of(source, length, step)),
            selection=starts,
            segments=Rope([(segment,)]),
        )

    def index_source(self) -> Source:
        """What `with_index` gives each source row. Each origin counts on from the one before."""
        segments, sizes = self.segments.items(), dict[object, int]()
        for segment in segments:
            sizes[segment.origin] = max(segment.length, sizes.get(segment.origin, 0))
        first = dict(zip(sizes, itertools.accumulate(sizes.values(), initial=0), strict=False))
        if all(segment.indices is None for segment in segments):
            return RangeSource(
                *[range(first[s.origin], first[s.origin] + s.length) for s in segments]
            )
        own = [np.arange(s.length) if s.indices is None else s.indices for s in segments]
        listed = [each + first[s.origin] for each, s in zip(own, segments, strict=True)]
        return ArraySource([HeldArray(np.concatenate(listed))])

    def categories(self) -> dict[Path, tuple[Any, ...]]:
        fields = zip(self.sources.paths(), self.sources.leaves, strict=True)
        return {path: source.categories for path, source in fields if source.categories is not None}

    def has_windows(self) -> bool:
        return any(segment.before or segment.after for segment in self.segments.items())

    def is_packed(self) -> bool:
        return any(segment.packing for segment in self.segments.items())

    def rows_share_data(self) -> bool:
        rows, segments = self.selection.as_range, self.segments.items()
        if rows is not None and len(segments) == 1:
            return len(rows) > 1 and abs(rows.step) <= segments[0].before + segments[0].after
        numbers: dict[object, int] = {}
        lengths, origins, before, after = np.array(
            [
                (s.length, numbers.setdefault(s.origin, len(numbers)), s.before, s.after)
                for s in segments
            ]
        ).T
        starts, selected = lengths.cumsum() - lengths, self.selection.to_array()
        segment = starts.searchsorted(selected, "right") - 1
        origins, selected = origins[segment], selected - starts[segment]
        low, high = selected - before[segment], selected + after[segment]
        order = np.lexsort((low, origins)) if len(numbers) > 1 else low.argsort()
        origins, low, high = origins[order], low[order], high[order]
        return bool(((origins[1:] == origins[:-1]) & (low[1:] <= high[:-1])).any())

    def fingerprint(self) -> str:
        """Which rows these are, for a saved state to be checked against."""
        segments = self.segments.items()
        packings = "".join([f"; {segment.packing}" for segment in segments if segment.packing])
        rows = self.selection.fingerprint + packings
        if len(segments) == 1 and not self.has_windows():
            return rows
        starts = itertools.accumulate([segment.length for segment in segments], initial=0)
        layout = " ".join(
            f"{at}-{s.before}+{s.after}" for at, s in zip(starts, segments, strict=False)
        )
        return f"{rows}; parts and windows {zlib.crc32(layout.encode()):08x}"

    def typed_sources(self) -> Sources:
        """The sources, with any that must learn their types from a row told to use our first."""
        if not is_nested(self.sources) or not self.selection.length:
            return self.sources
        return self.sources.map(
            lambda source: source.with_example(int(self.selection.pieces[0][0]))
        )

    def cached_sources(self, access: cached.Access) -> tuple[Sources, list[cached.OpenCache]]:
        """With a cache before each store, for an order that goes through the indices so."""

        def in_source() -> cached.Access:
            if access.span is None or not self.selection.ascends():
                return access._replace(span=None)
            return access._replace(
                span=access.span * self.source_length // (self.selection.length or 1)
            )

        return cached.with_caches(self.typed_sources(), in_source)

    def open(self, access: cached.Access = cached.IN_ORDER) -> Callable[[Indices], Any]:
        """A function that gives the batch of some indices."""
        reader, selection = open_all(self.cached_sources(access)[0]), self.selection.open()
        return lambda indices: reader.take(selection.take(indices))

    def open_rows(self, access: cached.Access | None = cached.IN_ORDER) -> RowIterator:
        """A function that gives the rows of some indices singly; with no `access`, uncached."""
        sources = self.typed_sources() if access is None else self.cached_sources(access)[0]
        rows_at, selection = open_all_rows(sources), self.selection.open()
        return lambda indices: rows_at(selection.take(indices))

    def blocks(self, size: int | None = None) -> Iterator[Indices]:
        """All indices, a block at a time."""
        size, length = size or self.block_rows(), self.selection.length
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
