"""Rows in order, in several passes, and under the two shuffles. `_core.pyx` has their cursors."""

from fastsampler._base.seeds import stage_key
from fastsampler._base.specs import Indices
from fastsampler._core import BufferCursor, Cursor, InOrderCursor, PermutationCursor, RepeatCursor
from fastsampler._orders.order import MixPath, Order, within_limit
from fastsampler._sources.blocks import Schema

BUFFERS_SPANNED = 12  # fewer than one row in 100,000 stays in a buffer for longer


class InOrder(Order):
    kind, passes = "rows", 1
    length: int

    def __init__(self, length: int) -> None:
        self.length = within_limit(length)

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        return InOrderCursor(schema, self.length)

    def settings(self) -> list[object]:
        return [self.length]

    def span(self) -> int:
        return 0


class Permutation(Order):
    kind = "shuffle"

    def __init__(self, inner: Order, seed: int, reshuffle: bool) -> None:
        self.wrap(inner)
        self.seed, self.varies = seed, reshuffle

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        inner = self.inners[0].open(schema, mix_path)
        return PermutationCursor(inner, self.key(mix_path), self.varies, self.passes)

    def settings(self) -> list[object]:
        return [] if self.varies else ["once"]


class Buffer(Order):
    kind = "buffer"

    def __init__(self, inner: Order, size: int, seed: int, reshuffle: bool) -> None:
        self.wrap(inner)
        self.buffered, self.seed, self.varies = size, seed, reshuffle

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        inner = self.inners[0].open(schema, mix_path)
        key = self.key(mix_path)
        return BufferCursor(inner, key, self.varies, self.buffered, self.endless, self.streamed)

    def settings(self) -> list[object]:
        return [self.buffered] if self.varies else [self.buffered, "once"]

    def span(self) -> int | None:
        inner = self.inners[0].span()
        return None if inner is None else inner + BUFFERS_SPANNED * self.buffered


class Repeat(Order):
    kind = "repeat"

    def __init__(self, inner: Order, count: int | None) -> None:
        self.wrap(inner)
        self.count = count
        if count is None:
            if inner.length == 0:
                raise ValueError("repeat() without end needs at least 1 row a pass, got 0 rows")
            self.length, self.endless, self.passes = None, True, 0
        elif inner.length is not None:
            self.length = within_limit(inner.length * count)
            self.passes = inner.passes * count if inner.length else 0

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        return RepeatCursor(self.inners[0].open(schema, mix_path), self.count)

    def settings(self) -> list[object]:
        return [self.count]

    def span(self) -> int | None:
        return self.inners[0].span()


def permutation(length: int, key: int, epoch: int = 0) -> Indices:
    rows = InOrderCursor(Schema(), length)
    return PermutationCursor(rows, key, reshuffle=True, passes=1).indices(epoch)


def split_order(length: int, seed: int) -> Indices:
    """The random order in which `Dataset.split` deals rows, or groups."""
    return permutation(length, stage_key(seed, "split"))
