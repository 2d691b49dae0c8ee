"""The source of `Dataset.from_items`, and the stacking of rows that come one at a time."""

import copy
import itertools
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from fastsampler._base.specs import Indices
from fastsampler._sources.blocks import Schema, stack_rows
from fastsampler._sources.locks import ReaderLock
from fastsampler._sources.readers import PythonReader, Reader
from fastsampler._sources.source import RowIterator, Source


class RowSource(Source):
    """A source whose batches are stacked from single rows.

    The row `example` sets the types. It is the same for all batches, ranks and restarts.
    """

    nested, example = True, 0

    def with_example(self, row: int) -> Self:
        source = copy.copy(self)
        source.example = row
        return source


class Stacker:
    """Gives the batch of some rows, in the types of the source's example."""

    schema: Schema | None = None

    def __init__(self, rows_at: RowIterator, source: RowSource) -> None:
        self.rows_at, self.example, self.ragged = rows_at, source.example, source.ragged
        self.learning = ReaderLock.of(self)

    def __call__(self, rows: Indices) -> Any:
        items = self.rows_at(rows)
        if self.schema is None:
            lock = self.learning.lock
            if not lock.acquire(blocking=False):
                # Another thread is reading the example, so start on these meanwhile.
                items = itertools.chain([next(items)], items)
                lock.acquire()
            try:
                if self.schema is None:
                    items = self._learn(items, rows[0] == self.example)
            finally:
                lock.release()
        assert self.schema is not None
        return stack_rows(items, len(rows), self.schema)

    def _learn(self, items: Iterator[Any], start_with_example: bool) -> Iterator[Any]:
        schema = Schema(ragged=self.ragged)
        example = next(items if start_with_example else self.rows_at(np.array([self.example])))
        stack_rows(iter([example]), 1, schema)
        self.schema = schema
        return itertools.chain([example], items) if start_with_example else items


class ItemSource(RowSource):
    """Anything with `len` and `items[i]`."""

    thread_safe = False

    def __init__(
        self, items: Any, collate: Callable[[list[Any]], Any] | None, ragged: tuple[Any, ...]
    ) -> None:
        self.ragged = ragged
        self.items, self.collate, self.length = items, collate, len(items)
        self.collated, self.in_bulk = collate is not None, reads_in_bulk(type(items))

    def open(self) -> Reader:
        lock, stack = ReaderLock.of(self.items), Stacker(self._items_at, self)

        def read(rows: Indices) -> Any:
            with lock.held():
                if self.collate is None:
                    return stack(rows)
                return self.collate(list(self._items_at(rows)))

        return PythonReader(read)

    def open_rows(self) -> RowIterator:
        """Items come as they are: `collate` has no inverse."""
        lock = ReaderLock.of(self.items)

        def rows_at(rows: Indices) -> Iterator[Any]:
            items = self._items_at(rows)
            for _ in range(len(rows)):
                with lock.held():
                    item = next(items)
                yield item

        return rows_at

    def _items_at(self, rows: Indices) -> Iterator[Any]:
        items, numbers = self.items, rows.tolist()
        if self.in_bulk:
            found = items.__getitems__(numbers)
            # Some give a finished batch, for a collate_fn of their own that we were not given.
            if isinstance(found, list) and len(found) == len(numbers):
                yield from found
                return
        for number in numbers:
            yield items[number]


def reads_in_bulk(kind: type) -> bool:
    """Whether it has torch's `__getitems__`, and no later `__getitem__` that this would bypass."""
    for base in kind.__mro__:
        if "__getitems__" in vars(base) or "__getitem__" in vars(base):
            return vars(base).get("__getitems__") is not None
    return False
