"""The orders that only Streams have: those whose rows come from Python code."""

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from types import GeneratorType
from typing import Any

from fastsampler import _checks, _core, _predicates, _structure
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
        self.generators: weakref.WeakSet[Any] = weakref.WeakSet()

    def __reduce__(self) -> tuple[Any, ...]:
        return Yielded, (self.make, self.chunked, self.predicates)

    def cursor(self, opening: Opening) -> _core.Cursor:
        cursor_type = _core.ChunkCursor if self.chunked else _core.RowCursor
        return cursor_type(opening.schema, self._open, self._check_end)

    def describe(self) -> str:
        return "filter(" * len(self.predicates) + "stream()" + ")" * len(self.predicates)

    def _open(self, epoch: int) -> Iterable[Any]:
        items = self.make()
        if isinstance(items, GeneratorType):
            if items in self.generators:
                raise ValueError(f"{self.name} {_FRESH}, got the same generator again")
            self.generators.add(items)
        try:
            rows = iter(items)
        except TypeError:
            raise TypeError(_checks.refusal(f"{self.name}()", "an iterable", items)) from None
        for predicate in self.predicates:
            rows = _passing(predicate, rows)
        return rows

    def _check_end(self, rows: int) -> None:
        if self.had_rows and not rows:
            raise ValueError(f"{self.name} {_FRESH}, got an empty epoch after a full one")
        self.had_rows = rows > 0


def _passing(predicate: Callable[..., Any], rows: Iterable[Any]) -> Iterator[Any]:
    return (row for row in rows if _structure.spread(predicate, row))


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
        self.table, self.inners, self.endless = table, (order,), order.endless

    def cursor(self, opening: Opening) -> _core.Cursor:
        inner = self.inners[0].cursor(Opening(_core.Schema(), True, opening.mix_path))
        return _core.ChunkCursor(opening.schema, functools.partial(self._chunks, inner), None)

    def settings(self) -> list[object]:
        return [self.table.selection.fingerprint]

    def _chunks(self, inner: _core.Cursor, epoch: int) -> Iterator[_core.Ticketed]:
        for block in _core.read_chunks(inner, epoch, self.table.block_rows()):
            yield _core.Ticketed(block.tickets, self.table.take(block.tickets % _checks.MOST_ROWS))
