"""The interface of a source, and what is done with the sources of all fields at once."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeAlias

from fastsampler._base import checks, tree_walk, trees
from fastsampler._base.specs import Array, FieldSpec, Indices
from fastsampler._base.trees import Tree
from fastsampler._sources.readers import Reader, TreeReader

_dtype_name = functools.lru_cache(str)


class Source(ABC):
    """Describes the rows of one field. It holds nothing that reading changes, so it pickles.

    A subclass sets `length` and `spec`, and writes `open`. The rest is optional.
    """

    length: int
    spec = FieldSpec(None)
    nested = False  # whether batches may be tuples or dicts, which shows only as they are made
    collated = False  # whether a function of the user's makes the batches, which cannot be undone
    thread_safe = True  # whether several threads may read at once
    native = False  # whether reading leaves all but a moment's work to native tasks
    arrays: tuple[Array, ...] = ()  # the rows end to end, if they lie in NumPy arrays

    @abstractmethod
    def open(self) -> Reader:
        """A reader, which owns any handles, locks and caches."""

    def row_lengths(self) -> Indices | None:
        """The length of each row, if the first axis of `spec` varies."""
        return None

    def chunk_bounds(self) -> Sequence[int] | None:
        """The first row of each chunk, if rows are stored in chunks that are read whole."""
        return None

    def joined(self, parts: Sequence[Self]) -> "Source | None":
        """`parts`, all of this class and spec, end to end; None to leave it to ConcatSource."""
        return None

    def windows(self, length: int, step: int) -> "Source | None":
        """Row r as the rows r, r + step, ...; None to leave it to WindowSource."""
        return None

    def each_row(self, rows: Indices) -> Iterator[Any]:
        return trees.each_row(self.open().take(rows))

    def describe(self) -> str:
        return f"{_dtype_name(self.spec.dtype)}{[self.length, *self.spec.shape]}"


Sources: TypeAlias = Tree[Source]


class PlanSource(Source):
    """A field that the plan itself holds, such as the mask of "pad" or the rows of a Stream."""

    length = checks.MAX_ROWS

    def __init__(self, reader: Callable[[], Reader], spec: FieldSpec | None) -> None:
        self.reader, self.spec = reader, spec or self.spec
        self.nested, self.native = spec is None, spec is not None

    def open(self) -> Reader:
        return self.reader()


class AppendedSource(Source):
    """One more field after a nested source."""

    nested = True

    def __init__(self, inner: Source, name: str, extra: Source) -> None:
        self.inner, self.name, self.extra = inner, name, extra
        self.collated, self.thread_safe = inner.collated, inner.thread_safe
        self.length = inner.length

    def open(self) -> Reader:
        return TreeReader((self.inner.open(), self.extra.open()), self._append)

    def each_row(self, rows: Indices) -> Iterator[Any]:
        pairs = zip(self.inner.each_row(rows), self.extra.each_row(rows), strict=True)
        return map(self._append, pairs)

    def _append(self, pair: tuple[Any, Any]) -> Any:
        return trees.with_field(pair[0], self.name, pair[1])


def open_all(sources: Sources) -> Reader:
    readers = [source.open() for source in sources.leaves]
    if sources.structure is None:
        return readers[0]
    return TreeReader(tree_walk.unflatten(sources.structure, readers))


def is_nested(sources: Sources) -> bool:
    """A nested source always stands alone."""
    return sources.leaves[0].nested


def row_bytes(sources: Sources) -> int:
    return sum(source.spec.row_bytes for source in sources.leaves)


def with_field(sources: Sources, name: str, extra: Source) -> Sources:
    if is_nested(sources):
        return Tree.of(AppendedSource(sources.leaves[0], name, extra))
    return Tree.of(trees.with_field(sources.nested(), name, extra))


def refuse_collate(sources: Sources, action: str) -> None:
    if sources.leaves[0].collated:
        raise ValueError(
            f"{action} needs rows that it can stack itself, got items with a `collate`. "
            "Arrange the items first, or leave `collate` out and use `map`."
        )
