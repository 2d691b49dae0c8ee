"""Putting a cache of chunks before each store, of the size that the order of its rows needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fastsampler._base.specs import Indices
from fastsampler._base.trees import Tree
from fastsampler._sources.chunk_cache import ChunkCache
from fastsampler._sources.readers import Reader
from fastsampler._sources.source import Source, Sources, StandIn

MAX_BYTES = 1 << 28  # of a cache that the user has not sized


class BufferedSource(StandIn):
    """A store after `shuffle_chunks`: it holds so many `chunks`, each between two `bounds`."""

    def __init__(self, inner: Source, bounds: Indices, chunks: int) -> None:
        super().__init__(inner)
        self.bounds, self.chunks = bounds, chunks

    def with_stores(self, replace: Callable[[Source, int], Source], first_row: int) -> Source:
        return replace(self, first_row)

    def open(self) -> Reader:
        return ChunkCache([self.inner], self.bounds, self.chunks, 2 * self.chunks, True).reader(0)


class Access(NamedTuple):
    """How an order goes through the rows. By default it is one after another."""

    span: int | None = 0  # how far apart rows may lie that come at about one time; None for any
    lag: int = 0  # by how many places buffers may delay a row
    batch_size: int = 0


IN_ORDER = Access()


class OpenCache(NamedTuple):
    cache: ChunkCache
    first_row: int  # of its store, among the rows of a plan
    is_buffer: bool  # whether the user has sized it


# A cache, after the numbers that lead to its member of a zip.
type MemberCache = tuple[tuple[int, ...], OpenCache]


class _Group:
    """Fields with the same chunks, which share a cache."""

    cache: ChunkCache | None = None

    def __init__(self, bounds: Indices) -> None:
        self.bounds, self.fields = bounds, list[Source]()


class _CachedSource(StandIn):
    def __init__(self, inner: Source, group: _Group) -> None:
        super().__init__(inner)
        self.group, self.number = group, len(group.fields)
        self.native = self.thread_safe = True
        group.fields.append(inner)

    def open(self) -> Reader:
        cache = self.group.cache
        return self.inner.open() if cache is None else cache.reader(self.number)


def with_caches(sources: Sources, access: Callable[[], Access]) -> tuple[Sources, list[OpenCache]]:
    """The sources with new caches, and those caches. `access` is called only for a store."""
    groups: dict[Any, _Group] = {}

    def replace(source: Source, first_row: int) -> Source:
        if isinstance(source, BufferedSource):
            bounds, buffered, source = source.bounds, source.chunks, source.inner
        elif source.chunked and source.length and _gains_from_cache(source, access()):
            bounds, buffered = chunk_bounds(source), 0
        else:
            return source
        key = first_row, buffered, bounds.tobytes()
        return _CachedSource(source, groups.setdefault(key, _Group(bounds)))

    cached, caches = sources.map(lambda source: source.with_stores(replace, 0)), []
    for (first_row, buffered, _), group in groups.items():
        capacity = buffered or _capacity(group, access())
        scattered = buffered > 0 or access().span != 0
        patience = 2 * buffered + access().lag if buffered else 0
        group.cache = ChunkCache(group.fields, group.bounds, capacity, patience, scattered)
        caches.append(OpenCache(group.cache, first_row, is_buffer=buffered > 0))
    return cached, caches


def alone(store: Source) -> Source:
    """With a cache of its own, for reading in order."""
    return with_caches(Tree.of(store), Access)[0].leaves[0]


def chunk_bounds(source: Source) -> Indices:
    bounds = source.chunk_bounds()
    assert bounds is not None
    return bounds


def fits(source: Source, span: int | None) -> bool:
    """Whether the chunks that so many rows lie in can be held."""
    rows = source.length if span is None else min(span, source.length)
    return rows * source.row_bytes <= MAX_BYTES


def _gains_from_cache(source: Source, access: Access) -> bool:
    span, _, batch_size = access
    if not source.picks_rows:
        return True
    # In order, one slice for each batch is quicker than several chunks.
    chunk_rows = source.length // (len(chunk_bounds(source)) - 1)
    return chunk_rows > batch_size if span == 0 else fits(source, span)


def _capacity(group: _Group, access: Access) -> int:
    span, _, batch_size = access
    length = int(group.bounds[-1])
    chunk_rows = max(length // (len(group.bounds) - 1), 1)
    affordable = MAX_BYTES // max(sum(field.row_bytes for field in group.fields), 1)
    if span is None and length <= affordable:
        return len(group.bounds)
    return (min(length if span is None else span, affordable) + batch_size) // chunk_rows + 2
