"""Batches of a fixed size, and what becomes of the remainder."""

from typing import Literal, get_args

from fastsampler._base import checks
from fastsampler._batching import planners
from fastsampler._batching.batcher import Batcher, Extent, Ranks
from fastsampler._core import Cursor
from fastsampler._orders.chunk_cursors import ByLaneCursor
from fastsampler._orders.order import Order
from fastsampler._sources.blocks import Schema
from fastsampler._sources.readers import Reader

Remainder = Literal["keep", "drop", "even", "pad"]
REMAINDERS: tuple[Remainder, ...] = get_args(Remainder)


class FixedSize(Batcher):
    def __init__(self, size: int, remainder: Remainder) -> None:
        self.size = checks.integer("size", size, 1)
        self.remainder = checks.one_of("remainder", remainder, REMAINDERS)

    @property
    def fixed_size(self) -> int | None:
        return None if self.remainder == "even" else self.size

    def extent(self, order: Order) -> Extent:
        if order.length is None:
            if self.remainder == "even":
                raise ValueError(
                    'remainder must be "keep", "drop" or "pad" for rows with no len, got "even"'
                )
            return Extent(None, order.endless, order.by_chance)
        if self.remainder != "drop":
            return Extent(-(-order.length // self.size), False)
        if order.length < self.size:
            raise planners.no_batch_left(order.length, self.size)
        return Extent(order.length // self.size, False)

    def check_shares(self, order: Order, world_size: int) -> None:
        if world_size == 1 or order.length == 0:
            return
        working = [r for r in REMAINDERS if r == "pad" or self._smallest(order, r) >= world_size]
        if self.remainder not in working:
            rows = "an unknown number of" if order.length is None else order.length
            names = " or ".join(f'"{name}"' for name in working)
            raise ValueError(
                f'remainder="{self.remainder}" could leave one of {world_size} ranks an empty '
                f"batch: {rows} rows, global batch size {self.size}. Use {names}."
            )

    def open_order(self, order: Order, schema: Schema, pairs: bool) -> Cursor:
        # Each batch is laid out lane by lane, so that a rank's share needs only its lanes' chunks.
        bits = min(order.lanes.bit_length(), 62 - schema.index_bits)
        if order.lanes < 2 or bits < 1:
            return order.open(schema, ())
        tagged = Schema(schema.index_bits + bits)
        tagged.lane_bits, tagged.lanes_together = bits, 2 if pairs else 1
        size, larger = self.size, 0
        if self.remainder == "even" and order.length:
            size, larger = divmod(order.length, -(-order.length // self.size))
        return ByLaneCursor(schema, order.open(tagged, ()), size, larger)

    def open(
        self, order: Order, cursor: Cursor, selection: Reader | None, ranks: Ranks, whole: bool
    ) -> planners.Planner:
        if whole and ranks[1] > 1:
            alone = self.open(order, cursor, selection, (0, 1), whole=False)
            return planners.SharePlanner(alone, ranks, self.remainder == "pad", self.size)
        if order.streamed or (order.length is None and not order.endless):
            return planners.SequentialPlanner(cursor, selection, self, self.extent(order), ranks)
        return planners.IndexedPlanner(cursor, selection, self, self.extent(order), ranks)

    def _smallest(self, order: Order, remainder: Remainder) -> int:
        """The rows of the smallest batch; 0 where the remainder cannot be used at all."""
        length, size = order.length, self.size
        if length is None:
            return size if remainder == "drop" or (remainder == "keep" and order.endless) else 0
        if remainder == "drop":
            return size if length >= size else 0
        return length // -(-length // size) if remainder == "even" else (length - 1) % size + 1
