"""The orders that only Streams have: those whose rows come from Python code."""

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any

from fastsampler._base import checks, conversion
from fastsampler._base.trees import Tree, each_row, take_rows
from fastsampler._core import Cursor
from fastsampler._orders.order import MixPath, Order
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
        filters: tuple[Callable[..., Any], ...] = (),
    ) -> None:
        self.make, self.chunked, self.filters = make, chunked, filters
        self.name = "make_chunks" if chunked else "make_rows"

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        check = _freshness.setdefault(self, _FreshnessCheck(self.name))
        cursor_type = ChunkCursor if self.chunked else RowCursor
        return cursor_type(schema, functools.partial(self._rows, check), check.at_end)

    def describe(self) -> str:
        return "filter(" * len(self.filters) + "stream()" + ")" * len(self.filters)

    def _rows(self, check: _FreshnessCheck, epoch: int) -> Iterable[Any]:
        items = self.make()
        try:
            rows = iter(items)
        except TypeError:
            raise TypeError(checks.refusal(f"{self.name}()", "an iterable", items)) from None
        check.at_start(rows)
        for predicate in self.filters:
            rows = _passing(predicate, rows)
        return map(functools.partial(_with_steady_columns, {}), rows) if self.chunked else rows


def _passing(predicate: Callable[..., Any], rows: Iterable[Any]) -> Iterator[Any]:
    return (row for row in rows if predicates.holds(predicate, row))


def _with_steady_columns(known: conversion.FrameColumns, chunk: object) -> object:
    conversion.merge_columns(known, conversion.frame_columns(Tree.of(chunk)))
    return chunk


class Filtered(Order):
    kind = "filter"

    def __init__(self, inner: Order, predicate: Callable[..., Any], batched: bool) -> None:
        self.wrap(inner)
        self.predicate, self.batched = predicate, batched

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        inner = self.inners[0].open(Schema(), mix_path)
        return ChunkCursor(schema, functools.partial(self._chunks, inner))

    def _chunks(self, inner: Cursor, epoch: int) -> Iterator[IndexedChunk]:
        for block in read_chunks(inner, epoch, MAX_ROWS_AHEAD):
            if self.batched:
                kept = predicates.block_mask(self.predicate, block.chunk, len(block.indices))
            else:
                kept = predicates.row_mask(self.predicate, each_row(block.chunk))
            yield IndexedChunk(block.indices[kept], take_rows(block.chunk, kept))


class Gathered(Order):
    """A Dataset read as a Stream, so that it can be mixed with Streams."""

    kind, streamed = "gather", True

    def __init__(self, table: Table, order: Order) -> None:
        source.refuse_collate(table.sources, "mixing with a Stream")
        self.table, self.inners, self.endless = table, (order,), order.endless

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        inner = self.inners[0].open(Schema(), mix_path)
        return ChunkCursor(schema, functools.partial(self._chunks, inner))

    def settings(self) -> list[object]:
        return [self.table.fingerprint()]

    def _chunks(self, inner: Cursor, epoch: int) -> Iterator[IndexedChunk]:
        read = self.table.open()
        for block in read_chunks(inner, epoch, self.table.block_rows()):
            yield IndexedChunk(block.indices, read(block.indices % checks.MAX_ROWS))
