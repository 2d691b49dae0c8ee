"""The order of `shuffle_chunks`: a shuffle that needs only a few chunks of a store at any time.

The rows are cut into equal *lanes*, one for each chunk that the buffer holds. A lane is one stretch
of the data. It goes through its chunks in a random order, and through each chunk's rows in a random
order. The lanes take turns, so every batch has rows from all parts of the data.
"""

import zlib

import numpy as np

from fastsampler._base.seeds import stage_key
from fastsampler._base.specs import Indices
from fastsampler._core import Cursor
from fastsampler._orders.chunk_cursors import LaneCursor
from fastsampler._orders.order import MixPath, Order
from fastsampler._orders.shuffles import InOrder, permutation
from fastsampler._sources.blocks import Schema

# A lane keeps its position in the batch, and so its rank, for about this many chunks. A move costs
# the new rank one more read of the lane's chunk.
CHUNKS_BETWEEN_DEALS = 8
PHASES = 4  # at most about one lane in so many changes chunk at the same time
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # its fractional part, in 64 bits


class Chunks(Order):
    """`bounds` has the first index of each chunk, and then the number of rows."""

    kind, varies = "chunks", True
    length: int

    def __init__(self, bounds: Indices, lanes: int, seed: int) -> None:
        self.wrap(InOrder(int(bounds[-1])))
        self.bounds, self.lanes, self.seed = bounds, lanes, seed
        self.chunk_rows = self.length // max(len(bounds) - 1, 1)
        size, longer = divmod(self.length, lanes)
        self.lane_starts = np.arange(lanes + 1) * size + np.minimum(np.arange(lanes + 1), longer)

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        turns_between_deals = max(CHUNKS_BETWEEN_DEALS * self.chunk_rows, 64)
        return LaneCursor(schema, self, self.key(mix_path), min(turns_between_deals, 1 << 62))

    def settings(self) -> list[object]:
        checksum = zlib.crc32(self.bounds.astype("<i8", copy=False).data)
        return [f"{self.lanes} lanes", f"bounds {checksum:08x}"]

    def pieces(self, key: int, epoch: int) -> tuple[Indices, Indices]:
        """The first index and the length of each piece of a chunk, lane after lane, as served."""
        edges = np.union1d(self.bounds, self.lane_starts)
        firsts, sizes = edges[:-1], np.diff(edges)
        lanes = self.lane_starts.searchsorted(firsts, "right") - 1
        luck = permutation(len(firsts), stage_key(key, "pieces"), epoch)

        # If all lanes changed chunk at once, that batch would need two buffers, and the reads could
        # not overlap with training. So lanes start with 1, 2 or 3 quarters of a chunk, or a whole
        # one. A piece that the lane's end has cut off will do; otherwise a chunk is cut.
        quarters = permutation(self.lanes, stage_key(key, "stagger"), epoch) % PHASES
        wanted, slack = quarters * (self.chunk_rows // PHASES), self.chunk_rows // (2 * PHASES)
        is_cut_off = ~(np.isin(firsts, self.bounds) & np.isin(edges[1:], self.bounds))
        will_do = is_cut_off & (quarters[lanes] > 0) & (abs(sizes - wanted[lanes]) <= slack)
        served = np.lexsort((luck, ~will_do, lanes))
        firsts, sizes, will_do = firsts[served], sizes[served], will_do[served]
        starts = lanes.searchsorted(np.arange(self.lanes + 1))
        openers, ends = starts[:-1], starts[1:]
        kept = np.where(will_do[openers], 0, sizes[openers] // PHASES * quarters)
        openers, ends, kept = openers[kept > 0], ends[kept > 0], kept[kept > 0]
        rests, sizes[openers] = sizes[openers] - kept, kept
        return np.insert(firsts, ends, firsts[openers] + kept), np.insert(sizes, ends, rests)

    def deal(self, key: int, epoch: int, number: int) -> tuple[Indices, Indices]:
        """The lanes in the order of their turns, and each lane's position in a batch."""
        lanes = permutation(self.lanes, stage_key(key, "deal", number), epoch)
        # The ends change hands each time, so that even with two lanes a rank gets other rows.
        for position, lane in ((0, epoch + number), (-1, epoch + number - 1)):
            at = int(np.argmax(lanes == lane % self.lanes))
            lanes[position], lanes[at] = lanes[at], lanes[position]
        # Any run of turns is spread evenly over the positions, so ranks' shares hardly shift.
        turns = (np.arange(self.lanes, dtype=np.uint64) * GOLDEN_RATIO).argsort()
        return lanes[turns.argsort()], lanes.argsort()
