"""Orders: descriptions of which row stands at each place of an epoch.

An order opens a cursor in the core, which does the work. To add one, subclass `Order` here and
`Cursor` in `_native/`.
"""

import functools
import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsampler import _checks, _core
from fastsampler._seeds import stage_key


class Opening(NamedTuple):
    """What the cursors of one reader share."""

    schema: _core.Schema
    marked: bool = False  # whether tickets must carry the parity of their pass
    mix_path: tuple[int, ...] = ()


class Order:
    kind: str
    inners: tuple["Order", ...] = ()
    length: int | None = None  # None if endless, too
    endless = False
    streamed = False  # whether the rows travel with their tickets
    passes = 0  # if an epoch is so many whole passes over the rows
    seed: int | None = None
    varies = False  # whether this stage differs from epoch to epoch

    def cursor(self, opening: Opening) -> _core.Cursor:
        raise NotImplementedError

    def settings(self) -> list[object]:
        """All but the seed that decides the order, for a saved state to be checked against."""
        return []

    def describe(self) -> str:
        parts = [inner.describe() for inner in self.inners] + list(map(str, self.settings()))
        return f"{self.kind}({', '.join(parts)})"

    def stages(self) -> Iterator["Order"]:
        for inner in self.inners:
            yield from inner.stages()
        yield self

    def wrap(self, inner: "Order") -> None:
        self.inners, self.length, self.endless = (inner,), inner.length, inner.endless
        self.streamed, self.passes = inner.streamed, inner.passes

    def key(self, opening: Opening) -> int:
        assert self.seed is not None
        ordinal = sum(stage.kind == self.kind for stage in self.stages()) - 1
        return stage_key(self.seed, self.kind, ordinal, opening.mix_path)


def _within_limit(length: int) -> int:
    if length > _checks.MOST_ROWS:
        raise ValueError(f"an epoch must have at most 2**62 rows, got {length}")
    return length


def _digest(weights: NDArray[np.float64]) -> str:
    return f"weights {zlib.crc32(weights.astype('<f8', copy=False).data):08x}"


class InOrder(Order):
    kind, passes = "rows", 1
    length: int

    def __init__(self, length: int) -> None:
        self.length = _within_limit(length)

    def cursor(self, opening: Opening) -> _core.Cursor:
        return _core.InOrderCursor(opening.schema, opening.marked, self.length)

    def settings(self) -> list[object]:
        return [self.length]


class Permutation(Order):
    kind = "shuffle"

    def __init__(self, inner: Order, seed: int, reshuffle: bool) -> None:
        self.wrap(inner)
        self.seed, self.varies = seed, reshuffle

    def cursor(self, opening: Opening) -> _core.Cursor:
        inner = self.inners[0].cursor(opening)
        key = self.key(opening)
        return _core.PermutationCursor(inner, opening.marked, key, self.varies, self.passes)

    def settings(self) -> list[object]:
        return [] if self.varies else ["once"]


class Buffer(Order):
    kind = "buffer"

    def __init__(self, inner: Order, size: int, seed: int, reshuffle: bool) -> None:
        self.wrap(inner)
        self.size, self.seed, self.varies = size, seed, reshuffle

    def cursor(self, opening: Opening) -> _core.Cursor:
        inner = self.inners[0].cursor(opening)
        key = self.key(opening)
        return _core.BufferCursor(inner, key, self.varies, self.size, self.endless, self.streamed)

    def settings(self) -> list[object]:
        return [self.size] if self.varies else [self.size, "once"]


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
            self.length = _within_limit(inner.length * count)
            self.passes = inner.passes * count if inner.length else 0

    def cursor(self, opening: Opening) -> _core.Cursor:
        return _core.RepeatCursor(self.inners[0].cursor(opening), self.count)

    def settings(self) -> list[object]:
        return [self.count]


class Resample(Order):
    kind, varies = "resample", True
    length: int

    def __init__(self, weights: NDArray[np.float64], seed: int, count: int, replace: bool) -> None:
        self.weights, self.seed, self.length, self.replace = weights, seed, count, replace

    def __reduce__(self) -> tuple[Any, ...]:
        return Resample, (self.weights, self.seed, self.length, self.replace)

    @functools.cached_property
    def _table(self) -> _core.AliasTable:
        return _core.AliasTable(self.weights)

    def cursor(self, opening: Opening) -> _core.Cursor:
        schema, marked, key = opening.schema, opening.marked, self.key(opening)
        if self.replace:
            return _core.DrawCursor(schema, marked, key, self._table, self.length)
        # The race only chooses: its own order would put the heavy rows first.
        chosen = _core.RaceCursor(schema, marked, key, self.weights, self.length)
        return _core.PermutationCursor(chosen, marked, stage_key(key, "order"), True, 0)

    def settings(self) -> list[object]:
        return [_digest(self.weights), self.length, "replace" if self.replace else "no replace"]


class Mix(Order):
    """`sizes` says how many tickets each source has; Streams cannot say."""

    kind, varies = "mix", True

    def __init__(
        self,
        inners: Sequence[Order],
        sizes: Sequence[int] | None,
        weights: NDArray[np.float64],
        seed: int,
        stop: str,
    ) -> None:
        self.inners, self.weights, self.seed, self.stop = tuple(inners), weights, seed, stop
        self.sizes = sizes
        self.streamed = inners[0].streamed
        drawn = [inner for inner, weight in zip(inners, weights, strict=True) if weight]
        self.endless = (any if stop == "all" else all)(inner.endless for inner in drawn)
        lengths = [inner.length for inner in drawn if inner.length is not None]
        if stop == "all" and len(lengths) == len(drawn):
            self.length = _within_limit(sum(lengths))

    def cursor(self, opening: Opening) -> _core.Cursor:
        cursors = [
            inner.cursor(opening._replace(mix_path=(*opening.mix_path, number)))
            for number, inner in enumerate(self.inners)
        ]
        first = self.stop == "first"
        key = self.key(opening)
        if self.sizes is None:  # hashed, so that no two streams' tickets meet however mixes nest
            offsets = [stage_key(key, "tickets", number) >> 12 for number in range(len(cursors))]
        else:
            offsets = [0, *itertools.accumulate(self.sizes[:-1])]
        return _core.MixCursor(cursors, offsets, self.weights, key, first, self.length)

    def settings(self) -> list[object]:
        return [_digest(self.weights), f"stop {self.stop}"]
