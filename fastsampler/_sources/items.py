"""The source of `Dataset.from_items`."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from fastsampler._base.specs import Indices
from fastsampler._sources.blocks import Schema, stack_rows
from fastsampler._sources.locks import ReaderLock
from fastsampler._sources.readers import PythonReader, Reader
from fastsampler._sources.source import Source


class ItemSource(Source):
    """Anything with `len` and `items[i]`."""

    nested, thread_safe = True, False

    def __init__(self, items: Any, collate: Callable[[list[Any]], Any] | None) -> None:
        self.items, self.collate, self.length = items, collate, len(items)
        self.collated = collate is not None

    def open(self) -> Reader:
        return PythonReader(functools.partial(self._read, ReaderLock.of(self.items)))

    def each_row(self, rows: Indices) -> Iterator[Any]:
        """Items come as they are: `collate` has no inverse."""
        lock = ReaderLock.of(self.items)
        for row in rows.tolist():
            with lock.held():
                item = self.items[row]
            yield item

    def _read(self, lock: ReaderLock, rows: Indices) -> Any:
        items = (self.items[row] for row in rows.tolist())
        with lock.held():
            if self.collate is not None:
                return self.collate(list(items))
            return stack_rows(items, len(rows), Schema())
