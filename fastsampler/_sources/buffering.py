"""What `shuffle_chunks` makes of a table: its chunks, its number of lanes, and its buffers."""

import math
from typing import NamedTuple

import numpy as np

from fastsampler._base.specs import Indices
from fastsampler._sources import cached
from fastsampler._sources.source import Source, Sources, stores_in
from fastsampler._sources.table import Table

MAX_LANES = 1 << 10  # more would mix no better, so smaller chunks are read several at a time
MAX_CHUNKS = 1 << 24


class Buffering(NamedTuple):
    table: Table
    bounds: Indices  # the first index of each chunk, and then the number of rows
    lanes: int
    chunk_rows: int  # of a typical chunk, selected or not


def buffered(table: Table, buffer_size: int, chunk_size: int | None) -> Buffering:
    least = max(chunk_size or 1, -(-min(buffer_size, table.source_length) // MAX_LANES))
    row_bounds = _row_bounds(table.sources, least, cuts=chunk_size is not None)
    selection = table.selection.ascending()
    chunks, counts = selection.runs_between(row_bounds)
    sizes = np.diff(row_bounds)[chunks]
    # A lane spends longer in a chunk that has more of its rows.
    chunk_rows = round(math.fsum(sizes * (counts / max(selection.length, 1)))) or 1
    reach = max(segment.before + segment.after for segment in table.segments.items())
    each_lane = 1 + -(-reach // chunk_rows)  # a window may run on into the next chunks
    fitting = (buffer_size + chunk_rows // 2) // (chunk_rows * each_lane)
    lanes = max(min(fitting, len(chunks), MAX_LANES), 1)

    def buffer(store: Source, first_row: int) -> Source:
        if not store.length:
            return store
        bounds = np.union1d((row_bounds[:-1] - first_row).clip(0, store.length), [0, store.length])
        if store.chunked and len(own := cached.chunk_bounds(store)) < len(bounds):
            bounds = own
        return cached.BufferedSource(store, bounds, lanes * each_lane)

    sources = table.sources.map(lambda source: source.with_stores(buffer, 0))
    table = table._replace(sources=sources, selection=selection)
    return Buffering(table, np.append(0, counts.cumsum()), lanes, chunk_rows)


def slow_to_scatter(sources: Sources, span: int | None = None) -> Source | None:
    """A store that would have to decode a chunk for each row, if rows come from all over it.

    With a `span`, they come from so many rows at a time.
    """
    for store in stores_in(sources):
        store = store.inner if isinstance(store, cached.BufferedSource) else store
        has_chunks = store.chunked and len(cached.chunk_bounds(store)) > 2
        if has_chunks and (span is None or not cached.fits(store, span)):
            return store
    return None


def _row_bounds(sources: Sources, least: int, cuts: bool) -> Indices:
    """Of the heaviest field's chunks, joined up to `least` rows. `cuts` may cut plain arrays."""
    length = sources.leaves[0].length
    by_weight = sorted(sources.leaves, key=lambda source: (not source.chunked, -source.row_bytes))
    if cuts and not by_weight[0].chunked:
        if length // least > MAX_CHUNKS:
            raise ValueError(
                f"chunk_size must leave at most 2**24 chunks, got {least} for {length} rows"
            )
        return np.append(np.arange(0, length, least), length)
    for source in by_weight:
        if (bounds := source.chunk_bounds()) is not None:
            starts_a_group = np.diff(bounds[:-1] // least, prepend=-1) > 0
            return np.append(bounds[:-1][starts_a_group], length)
    raise ValueError(
        "chunk_size must be given for data that is not stored in chunks or shards, got None for "
        f"{sources.sketch(lambda source: source.describe())}. Give the rows of a few megabytes; "
        "or for data in memory use shuffle(seed=...), which mixes better and is no slower."
    )
