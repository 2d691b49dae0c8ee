"""Orders that draw by weight: `resample` and `mix`."""

import itertools
import zlib
from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from fastsampler._base.seeds import stage_key
from fastsampler._base.specs import Array
from fastsampler._core import Cursor, PermutationCursor
from fastsampler._orders.order import MixPath, Order, within_limit
from fastsampler._orders.weighted_cursors import AliasTable, DrawCursor, MixCursor, RaceCursor
from fastsampler._sources.blocks import Schema

# A table takes as long to build as several epochs take to draw, so all loops share it.
_alias_tables: WeakKeyDictionary[Order, AliasTable] = WeakKeyDictionary()


def _digest(weights: Array) -> str:
    return f"weights {zlib.crc32(weights.astype('<f8', copy=False).data):08x}"


class Resample(Order):
    kind, varies = "resample", True
    length: int

    def __init__(self, weights: Array, seed: int, count: int, replace: bool) -> None:
        self.weights, self.seed, self.length, self.replace = weights, seed, count, replace

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        key = self.key(mix_path)
        if self.replace:
            table = _alias_tables[self] = _alias_tables.get(self) or AliasTable(self.weights)
            return DrawCursor(schema, key, table, self.length)
        # The race only chooses: its own order would put the heavy rows first.
        chosen = RaceCursor(schema, key, self.weights, self.length)
        return PermutationCursor(chosen, stage_key(key, "order"), reshuffle=True, passes=0)

    def settings(self) -> list[object]:
        return [_digest(self.weights), self.length, "replace" if self.replace else "no replace"]


class Mix(Order):
    """`sizes` says how many rows each source has; Streams cannot say.

    `schedule` has the weights from each count of rows on. With several, all sources are endless.
    """

    kind, varies = "mix", True

    def __init__(
        self,
        inners: Sequence[Order],
        sizes: Sequence[int] | None,
        schedule: Mapping[int, Array],
        seed: int,
        stop: str,
    ) -> None:
        self.inners, self.schedule, self.seed, self.stop = tuple(inners), schedule, seed, stop
        self.sizes = sizes
        self.streamed, self.lanes = inners[0].streamed, max(inner.lanes for inner in inners)
        drawn = [inner for inner, weight in zip(inners, schedule[0], strict=True) if weight]
        self.endless = (any if stop == "all" else all)(inner.endless for inner in drawn)
        self.by_chance = stop == "first" or any(inner.by_chance for inner in drawn)
        lengths = [inner.length for inner in drawn if inner.length is not None]
        if stop == "all" and len(lengths) == len(drawn):
            self.length = within_limit(sum(lengths))

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        cursors = [inner.open(schema, (*mix_path, at)) for at, inner in enumerate(self.inners)]
        key = self.key(mix_path)
        if self.sizes is None:  # hashed, so that no two streams' indices meet however mixes nest
            offsets = [stage_key(key, "tickets", number) >> 12 for number in range(len(cursors))]
        else:
            offsets = [0, *itertools.accumulate(self.sizes[:-1])]
        endless, stop_at_first = [inner.endless for inner in self.inners], self.stop == "first"
        return MixCursor(cursors, endless, offsets, self.schedule, key, stop_at_first, self.length)

    def settings(self) -> list[object]:
        stages = [f"{_digest(weights)} from row {row}" for row, weights in self.schedule.items()]
        return [" then ".join([_digest(self.schedule[0]), *stages[1:]]), f"stop {self.stop}"]
