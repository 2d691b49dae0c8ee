"""The interface of a source, and what is done with the sources of all fields at once."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from fastsampler._base import checks, tree_walk, trees
from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._base.trees import Tree
from fastsampler._sources.readers import Reader, TreeReader
from fastsampler._sources.sequence_array import SequenceArray

type RowIterator = Callable[[Indices], Iterator[Any]]
# The dict is the same for all fields that are read together, and None for a field that is alone.
type SliceReader = Callable[[int, int, dict[Any, Any] | None], Any]

_dtype_name = functools.lru_cache(str)


class Source(ABC):
    """Describes the rows of one field. It holds nothing that reading changes, so it pickles.

    A subclass sets `length` and `spec`, and writes `open`. The rest is optional.
    """

    length: int
    spec = FieldSpec(None)
    batch_type = ""  # what its batches are, if `spec` has no dtype to say
    added: tuple[str, ...] = ()  # the names of any fields in it that we added, such as "index"
    nested = False  # whether batches may be tuples or dicts, which shows only as they are made
    collated = False  # whether a function of the user's makes the batches, which cannot be undone
    thread_safe = True  # whether several threads may read at once
    native = False  # whether reading leaves all but a moment's work to native tasks
    in_place = False  # whether its reader is an ArrayReader, whose rows other kernels may read
    listed = False  # whether it came as a list of rows, which may be of one length only by chance
    ragged: tuple[Any, ...] = ()  # in a nested source, the fields whose rows may differ in shape
    join_key: Hashable | None = None  # equal for sources that `joined` can make into one
    on_disk = False  # whether its rows are plain ones in a file or a store, which a cache can hold
    chunked = False  # whether reading any row decodes a whole chunk of them
    picks_rows = True  # whether it can be read without such a cache
    categories: tuple[Any, ...] | None = None  # what its values are the codes of

    @abstractmethod
    def open(self) -> Reader:
        """A reader, which owns any handles, locks and caches."""

    @property
    def row_bytes(self) -> int:
        """The size of a typical row, to size blocks and queues by."""
        return self.spec.row_bytes

    def sequences(self) -> list[SequenceArray] | None:
        """The arrays, end to end, in which kernels can read its rows as sequences, if they can."""
        return None

    def ragged_arrays(self) -> tuple[list[SequenceArray], Indices] | None:
        """The same for ragged rows of any kind, with the shape of each row."""
        return None

    def row_lengths(self, rows: Indices) -> Indices | None:
        """The length of the first axis of each of `rows`, if that is known without reading them."""
        if not self.spec.shape or self.spec.shape[0] is None:
            return None
        return np.full(len(rows), self.spec.shape[0])

    def chunk_bounds(self) -> Indices | None:
        """The first row of each chunk or shard, and then `length`, if it is stored in such."""
        return None

    def open_slices(self) -> SliceReader:
        """A function that gives the rows from a start to a stop."""
        reader = self.open()
        return lambda start, stop, _: reader.take(np.arange(start, stop))

    def with_stores(self, replace: Callable[[Source, int], Source], first_row: int) -> Source:
        """With `replace(store, its first row)` for each source in it that is `on_disk`."""
        return replace(self, first_row) if self.on_disk else self

    def where(self, row: int) -> str:
        """For an error about this row."""
        return f"row {row}"

    def joined(self, parts: Sequence[Self]) -> Source:
        """`parts`, which all have this one's `join_key`, end to end."""
        raise NotImplementedError

    def with_example(self, row: int) -> Source:
        """This source, taking the types of its batches from `row` if only rows show them."""
        return self

    def windows(self, length: int, step: int) -> Source | None:
        """Row r as the rows r, r + step, ...; None to leave it to WindowSource."""
        return None

    def open_rows(self) -> RowIterator:
        """A function that gives rows one by one."""
        reader = self.open()
        return lambda rows: trees.each_row(reader.take(rows))

    def describe(self) -> str:
        return f"{_dtype_name(self.spec.dtype)}{[self.length, *self.spec.shape]}"


type Sources = Tree[Source]


class StandIn(Source):
    """The same rows as `inner`, read in another way."""

    def __init__(self, inner: Source) -> None:
        self.inner, self.length, self.spec = inner, inner.length, inner.spec
        self.batch_type, self.added, self.listed = inner.batch_type, inner.added, inner.listed
        self.thread_safe, self.categories = inner.thread_safe, inner.categories

    @property
    def row_bytes(self) -> int:
        return self.inner.row_bytes

    def row_lengths(self, rows: Indices) -> Indices | None:
        return self.inner.row_lengths(rows)

    def where(self, row: int) -> str:
        return self.inner.where(row)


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
        self.length, self.added = inner.length, (*inner.added, name)
        self.ragged = inner.ragged

    def open(self) -> Reader:
        return TreeReader((self.inner.open(), self.extra.open()), self._append)

    def open_rows(self) -> RowIterator:
        pairs_at = open_all_rows(Tree.of((self.inner, self.extra)))
        return lambda rows: map(self._append, pairs_at(rows))

    def with_example(self, row: int) -> Source:
        return AppendedSource(self.inner.with_example(row), self.name, self.extra)

    def _append(self, pair: tuple[Any, Any]) -> Any:
        return trees.with_field(pair[0], self.name, pair[1])


def open_all(sources: Sources) -> Reader:
    readers = [source.open() for source in sources.leaves]
    if sources.structure is None:
        return readers[0]
    return TreeReader(tree_walk.unflatten(sources.structure, readers))


def open_all_rows(sources: Sources) -> RowIterator:
    fields = [source.open_rows() for source in sources.leaves]
    return lambda rows: trees.zipped(sources.structure, [field(rows) for field in fields])


def stores_in(sources: Sources) -> list[Source]:
    stores = []

    def note(store: Source, _: int) -> Source:
        stores.append(store)
        return store

    for source in sources.leaves:
        source.with_stores(note, 0)
    return stores


def is_nested(sources: Sources) -> bool:
    """A nested source always stands alone."""
    return sources.leaves[0].nested


def row_bytes(sources: Sources) -> int:
    return sum(source.row_bytes for source in sources.leaves)


def ragged_fields(sources: Sources) -> tuple[Any, ...]:
    """The fields whose rows may differ in shape, as `ragged=` takes them."""
    if is_nested(sources):
        return sources.leaves[0].ragged
    fields = zip(sources.paths(), sources.leaves, strict=True)
    return tuple(path or 0 for path, source in fields if source.spec.is_ragged)


def with_field(sources: Sources, name: str, extra: Source) -> Sources:
    extra.added = (name,)
    if is_nested(sources):
        return Tree.of(AppendedSource(sources.leaves[0], name, extra))
    return sources.appended(name, extra)


def refuse_collate(sources: Sources, action: str) -> None:
    if sources.leaves[0].collated:
        raise ValueError(
            f"{action} needs rows that it can stack itself, got items with a `collate`. "
            "Arrange the items first, or leave `collate` out and use `map`."
        )
