"""The interface of a source, and what is done with the sources of all fields at once."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Self, TypeAlias

from fastsampler._base import checks, tree_walk, trees
from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._base.trees import Tree
from fastsampler._sources.readers import Reader, TreeReader

RowIterator: TypeAlias = Callable[[Indices], Iterator[Any]]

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
    join_key: Hashable | None = None  # equal for sources that `joined` can make into one

    @abstractmethod
    def open(self) -> Reader:
        """A reader, which owns any handles, locks and caches."""

    def row_lengths(self) -> Indices | None:
        """The length of each row, if the first axis of `spec` varies."""
        return None

    def chunk_bounds(self) -> Sequence[int] | None:
        """The first row of each chunk, if rows are stored in chunks that are read whole."""
        return None

    def joined(self, parts: Sequence[Self]) -> "Source":
        """`parts`, which all have this one's `join_key`, end to end."""
        raise NotImplementedError

    def with_example(self, row: int) -> "Source":
        """This source, taking the types of its batches from `row` if only rows show them."""
        return self

    def windows(self, length: int, step: int) -> "Source | None":
        """Row r as the rows r, r + step, ...; None to leave it to WindowSource."""
        return None

    def open_rows(self) -> RowIterator:
        """A function that gives rows one by one."""
        reader = self.open()
        return lambda rows: trees.each_row(reader.take(rows))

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
        self.length, self.added = inner.length, (*inner.added, name)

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
    if sources.structure is None:
        return fields[0]
    if type(sources.structure) is tuple and sources.structure == (None,) * len(
        fields
    ):  # flat, as zip gives them
        return lambda rows: zip(*[field(rows) for field in fields], strict=True)
    build = functools.partial(tree_walk.unflatten, sources.structure)
    return lambda rows: map(build, zip(*[field(rows) for field in fields], strict=True))


def is_nested(sources: Sources) -> bool:
    """A nested source always stands alone."""
    return sources.leaves[0].nested


def row_bytes(sources: Sources) -> int:
    return sum(source.spec.row_bytes for source in sources.leaves)


def with_field(sources: Sources, name: str, extra: Source) -> Sources:
    extra.added = (name,)
    if is_nested(sources):
        return Tree.of(AppendedSource(sources.leaves[0], name, extra))
    return Tree.of(trees.with_field(sources.nested(), name, extra))


def refuse_collate(sources: Sources, action: str) -> None:
    if sources.leaves[0].collated:
        raise ValueError(
            f"{action} needs rows that it can stack itself, got items with a `collate`. "
            "Arrange the items first, or leave `collate` out and use `map`."
        )
