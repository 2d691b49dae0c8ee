"""The orders that only Streams have: those whose rows come from Python code."""

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any

from fastsampler import _checks, _core, _fields, _predicates, _sources, _structure
from fastsampler._orders import Opening, Order
from fastsampler._table import Table

MOST_ROWS_AHEAD = 1024

_FRESH = "must return a fresh iterable on each call"


class Yielded(Order):
    """What a user's function yields: single rows, less those that fail a predicate, or chunks."""

    kind, streamed = "stream", True

    def __init__(
        self,
        make: Callable[[], Iterable[Any]],
        chunked: bool,
        predicates: tuple[Callable[..., Any], ...] = (),
    ) -> None:
        self.make, self.chunked, self.predicates = make, chunked, predicates
        self.name = "make_chunks" if chunked else "make_rows"
        self.had_rows = False
        self.last_iterator: Callable[[], object] = lambda: None

    def __reduce__(self) -> tuple[Any, ...]:
        return Yielded, (self.make, self.chunked, self.predicates)

    def cursor(self, opening: Opening) -> _core.Cursor:
        cursor_type = _core.ChunkCursor if self.chunked else _core.RowCursor
        return cursor_type(opening.schema, self._open, self._check_end)

    def describe(self) -> str:
        return "filter(" * len(self.predicates) + "stream()" + ")" * len(self.predicates)

    def _open(self, epoch: int) -> Iterable[Any]:
        items = self.make()
        try:
            rows = iter(items)
        except TypeError:
            raise TypeError(_checks.refusal(f"{self.name}()", "an iterable", items)) from None
        self._check_fresh(rows)
        for predicate in self.predicates:
            rows = _passing(predicate, rows)
        return _with_steady_columns(rows) if self.chunked else rows

    def _check_fresh(self, rows: Iterator[Any]) -> None:
        if isinstance(getattr(type(rows), "__iter__", None), FunctionType):
            return  # a class of the user's may start over in its __iter__
        if rows is self.last_iterator():
            raise ValueError(f"{self.name} {_FRESH}, got the same {type(rows).__name__} again")
        try:
            self.last_iterator = weakref.ref(rows)  # so that a generator or file still closes
        except TypeError:
            self.last_iterator = lambda: rows

    def _check_end(self, rows: int) -> None:
        if self.had_rows and not rows:
            raise ValueError(f"{self.name} {_FRESH}, got an empty epoch after a full one")
        self.had_rows = rows > 0


def _passing(predicate: Callable[..., Any], rows: Iterable[Any]) -> Iterator[Any]:
    return (row for row in rows if _predicates.holds(predicate, row))


def _with_steady_columns(chunks: Iterable[Any]) -> Iterator[Any]:
    known: _fields.FrameColumns = {}

    def checked(chunk: Any) -> Any:
        _fields.merge_columns(known, _fields.frame_columns(chunk))
        return chunk

    return map(checked, chunks)


class Filtered(Order):
    kind = "filter"

    def __init__(self, inner: Order, predicate: Callable[..., Any], batched: bool) -> None:
        self.wrap(inner)
        self.predicate, self.batched = predicate, batched

    def cursor(self, opening: Opening) -> _core.Cursor:
        inner = self.inners[0].cursor(opening._replace(schema=_core.Schema()))
        return _core.ChunkCursor(opening.schema, functools.partial(self._chunks, inner), None)

    def _chunks(self, inner: _core.Cursor, epoch: int) -> Iterator[_core.Ticketed]:
        for block in _core.read_chunks(inner, epoch, MOST_ROWS_AHEAD):
            if self.batched:
                kept = _predicates.block_mask(self.predicate, block.chunk, len(block.tickets))
            else:
                kept = _predicates.row_mask(self.predicate, _structure.each_row(block.chunk))
            yield _core.Ticketed(block.tickets[kept], _structure.indexed(block.chunk, kept))


class Gathered(Order):
    """A Dataset read as a Stream, so that it can be mixed with Streams."""

    kind, streamed = "gather", True

    def __init__(self, table: Table, order: Order) -> None:
        _sources.refuse_collate(table.source, "mixing with a Stream")
        self.table, self.inners, self.endless = table, (order,), order.endless

    def cursor(self, opening: Opening) -> _core.Cursor:
        inner = self.inners[0].cursor(Opening(_core.Schema(), True, opening.mix_path))
        return _core.ChunkCursor(opening.schema, functools.partial(self._chunks, inner), None)

    def settings(self) -> list[object]:
        return [self.table.fingerprint()]

    def _chunks(self, inner: _core.Cursor, epoch: int) -> Iterator[_core.Ticketed]:
        for block in _core.read_chunks(inner, epoch, self.table.block_rows()):
            yield _core.Ticketed(block.tickets, self.table.take(block.tickets % _checks.MOST_ROWS))
