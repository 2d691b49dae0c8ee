"""The orders that only Streams have: those whose rows come from Python code."""

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any

from fastsampler._base import checks, conversion, libraries
from fastsampler._base.ragged import Ragged
from fastsampler._base.trees import each_row, take_rows
from fastsampler._core import Cursor
from fastsampler._orders.order import MixPath, Order
from fastsampler._orders.shuffles import permutation
from fastsampler._orders.stream_cursors import ChunkCursor, IndexedChunk, RowCursor, read_chunks
from fastsampler._sources import predicates, source
from fastsampler._sources.blocks import Schema
from fastsampler._sources.table import Table

MAX_ROWS_AHEAD = 1024


class _FreshnessCheck:
    """Remembers enough of what a user's function returned to tell when that is spent."""

    def __init__(self, name: str) -> None:
        self.rule, self.had_rows = f"{name} must return a fresh iterable on each call", False
        self.last_iterator: Callable[[], object] = lambda: None

    def at_start(self, rows: Iterator[Any]) -> None:
        if isinstance(getattr(type(rows), "__iter__", None), FunctionType):
            return  # a class of the user's may start over in its __iter__
        if rows is self.last_iterator():
            raise ValueError(f"{self.rule}, got the same {type(rows).__name__} again")
        try:
            self.last_iterator = weakref.ref(rows)  # so that a generator or file still closes
        except TypeError:
            self.last_iterator = lambda: rows

    def at_end(self, count: int) -> None:
        if self.had_rows and not count:
            raise ValueError(f"{self.rule}, got an empty epoch after a full one")
        self.had_rows = count > 0


# One for all the samplers and loops of a Stream, as they all call the one function.
_freshness: weakref.WeakKeyDictionary[Order, _FreshnessCheck] = weakref.WeakKeyDictionary()


class Yielded(Order):
    """What a user's function yields: single rows, less those that fail a filter, or chunks."""

    kind, streamed = "stream", True

    def __init__(
        self,
        make: Callable[[], Iterable[Any]],
        chunked: bool,
        ragged: tuple[Any, ...],
        filters: tuple[Callable[..., Any], ...] = (),
    ) -> None:
        self.make, self.chunked, self.ragged, self.filters = make, chunked, ragged, filters
        self.name = "make_chunks" if chunked else "make_rows"

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        schema.declare_ragged(self.ragged)
        check = _freshness.setdefault(self, _FreshnessCheck(self.name))
        cursor_type = ChunkCursor if self.chunked else RowCursor
        return cursor_type(schema, functools.partial(self._rows, check), check.at_end)

    def describe(self) -> str:
        return "filter(" * len(self.filters) + "stream()" + ")" * len(self.filters)

    def _rows(self, check: _FreshnessCheck, epoch: int) -> Iterable[Any]:
        items = self.make()
        if libraries.is_frame(items):  # a loop over it would give its columns, or their names
            raise TypeError(
                f"{self.name}() must give an iterable of rows or chunks, got one "
                f"{type(items).__name__}. Use Stream.from_chunks(lambda: [frame])."
            )
        try:
            rows = iter(items)
        except TypeError:
            raise TypeError(checks.refusal(f"{self.name}()", "an iterable", items)) from None
        check.at_start(rows)
        for predicate in self.filters:
            rows = _passing(predicate, rows)
        return rows


class Sharded(Order):
    """The blocks of rows that a user's function reads from each shard in turn."""

    kind, streamed = "shards", True

    def __init__(
        self,
        shards: Sequence[Any],
        read: Callable[[Any], Any],
        seed: int | None,
        ragged: tuple[Any, ...],
    ) -> None:
        self.shards, self.read, self.ragged = shards, read, ragged
        self.seed, self.varies = seed, seed is not None

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        schema.declare_ragged(self.ragged)
        check = _freshness.setdefault(self, _FreshnessCheck("read"))
        key = None if self.seed is None else self.key(mix_path)
        return ChunkCursor(schema, functools.partial(self._blocks, key), check.at_end)

    def settings(self) -> list[object]:
        return [len(self.shards)]

    def _blocks(self, key: int | None, epoch: int) -> Iterator[Any]:
        count = len(self.shards)
        for number in range(count) if key is None else permutation(count, key, epoch).tolist():
            try:
                blocks = self.read(self.shards[number])
                yield from [blocks] if _is_one_block(blocks) else blocks
            except Exception as error:
                error.add_note(f"while reading the shard {self.shards[number]!r:.300}")
                raise


def _is_one_block(value: object) -> bool:
    """A loop over such a thing would take its rows, its fields or their names for blocks."""
    return isinstance(value, tuple | Mapping | Ragged) or hasattr(value, "shape")


def _passing(predicate: Callable[..., Any], rows: Iterable[Any]) -> Iterator[Any]:
    return (row for row in rows if predicates.holds(predicate, row))


class Filtered(Order):
    kind = "filter"

    def __init__(self, inner: Order, predicate: Callable[..., Any], batched: bool) -> None:
        self.wrap(inner)
        self.predicate, self.batched = predicate, batched

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        inner = self.inners[0].open(unfiltered := Schema(columns=schema.columns), mix_path)
        schema.declare_ragged(unfiltered.ragged)
        return ChunkCursor(schema, functools.partial(self._chunks, inner), inner=inner)

    def rows_read(self, rows: int) -> None:
        return None

    def _chunks(self, inner: Cursor, epoch: int) -> Iterator[IndexedChunk]:
        drought = None
        for block in read_chunks(inner, epoch, MAX_ROWS_AHEAD):
            if self.batched:
                kept = predicates.block_mask(self.predicate, block.chunk, len(block.indices))
            else:
                kept = predicates.row_mask(self.predicate, each_row(block.chunk))
            if kept.any():
                drought = None
            elif self.endless:
                drought = drought or _Drought(inner, sum(order.buffered for order in self.walk()))
                drought.note(len(kept))
            yield IndexedChunk(block.indices[kept], take_rows(block.chunk, kept))


class _Drought:
    """A run of rows that a filter refuses, which over endless passes might never end."""

    def __init__(self, cursor: Cursor, buffered: int) -> None:
        self.cursor, self.passes, self.rounds = cursor, cursor.passes_done(), 0
        # A row stays in a buffer for this many draws less than once in 10**17 times.
        self.patience = 40 * buffered

    def note(self, rows: int) -> None:
        passes = self.cursor.passes_done()
        if self.rounds == 2:  # from the end of one pass to the end of another, for every source
            self.patience -= rows
        elif len(passes) != len(self.passes):  # a source has run out
            self.passes, self.rounds = passes, 0
        elif all(now > before for now, before in zip(passes, self.passes, strict=True)):
            self.passes, self.rounds = passes, self.rounds + 1
        if self.rounds == 2 and self.patience <= 0:
            raise ValueError(
                "a filter after repeat() must keep at least 1 row a pass, got a whole pass of "
                "rows that it refused"
            )


class Gathered(Order):
    """A Dataset read as a Stream, so that it can be mixed with Streams."""

    kind, streamed = "gather", True

    def __init__(self, table: Table, order: Order) -> None:
        source.refuse_collate(table.sources, "mixing with a Stream")
        self.table: Table = table
        self.inners, self.endless, self.by_chance = (order,), order.endless, order.by_chance

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        conversion.merge_columns(schema.columns, self.table.frame_columns)
        schema.declare_ragged(source.ragged_fields(self.table.sources))
        inner = self.inners[0].open(Schema(), mix_path)
        return ChunkCursor(schema, functools.partial(self._chunks, inner), inner=inner)

    def settings(self) -> list[object]:
        return [self.table.fingerprint()]

    def _chunks(self, inner: Cursor, epoch: int) -> Iterator[IndexedChunk]:
        read = self.table.open(self.inners[0].access())
        for block in read_chunks(inner, epoch, self.table.block_rows()):
            yield IndexedChunk(block.indices, read(block.indices % checks.MAX_ROWS))
