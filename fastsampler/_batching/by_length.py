"""Batches of rows of like length.

The rows are sorted by length into slots, and the slots are cut once into batches, and into classes
of several batches. Each epoch deals the rows of a class to its slots anew, and orders the batches.
So the groups change while their number and sizes do not.
"""

import bisect
import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastsampler._base import checks
from fastsampler._base.ragged import offsets_of
from fastsampler._base.seeds import stage_key
from fastsampler._base.specs import Indices
from fastsampler._base.trees import Path, field_name
from fastsampler._batching.batcher import Batcher, Extent, Ranks
from fastsampler._batching.length_planner import LengthPlanner
from fastsampler._batching.planners import Planner, SharePlanner
from fastsampler._core import Cursor, InOrderCursor, PermutationCursor
from fastsampler._orders.order import Order
from fastsampler._sources import sequences
from fastsampler._sources.blocks import Schema
from fastsampler._sources.lengths import ByLength, lengths_digest, row_lengths
from fastsampler._sources.readers import Reader
from fastsampler._sources.sequence_array import Padding
from fastsampler._sources.table import Table

CLASS_SPREAD = 50  # the lengths of a class differ by one part in this many, if rows allow


class Cuts(NamedTuple):
    """The first slot of each batch and of each class; and then the number of slots."""

    batches: Indices
    classes: Indices


class LikeLength(Batcher):
    """`size` rows a batch, or as many as keep rows x width within `max_tokens`."""

    reorders = True

    padding = Padding()

    def __init__(
        self, table: Table, size: int | None, max_tokens: int | None, field: Any, remainder: str
    ) -> None:
        if (size is None) == (max_tokens is None):
            raise ValueError(
                f"batch_by_length needs either size or max_tokens, got {size=} and {max_tokens=}"
            )
        self.rows = None if size is None else checks.integer("size", size, 1)
        self.max_tokens = (
            None if max_tokens is None else checks.integer("max_tokens", max_tokens, 1)
        )
        if remainder == "drop":
            raise ValueError(
                'remainder must be "keep" or "pad" for batch_by_length, got "drop", which would '
                "lose the longest rows in every epoch"
            )
        self.remainder = checks.one_of("remainder", remainder, ("keep", "pad"))
        self.path = _field_to_measure(table, field)
        lengths = row_lengths(table, self.path)
        self.digest, self.sorted = lengths_digest(lengths), ByLength.sort(lengths)
        self._cut()

    @property
    def setting(self) -> str:
        limit = f"{self.rows} rows" if self.rows else f"{self.max_tokens} tokens"
        if self.padding.step > 1:
            limit += f" at widths in steps of {self.padding.step}"
        return f"by length, {limit}, {self.digest}"

    def before_padding(self, padding: Padding) -> Batcher:
        if self.max_tokens is None or padding.step == 1:
            return self
        batcher = copy.copy(self)
        batcher.padding = padding
        batcher._cut()
        return batcher

    def budget(self) -> tuple[Path, int] | None:
        return None if self.max_tokens is None else (self.path, self.max_tokens)

    def extent(self, order: Order) -> Extent:
        return Extent(len(self.cuts.batches) - 1, endless=False)

    def check_shares(self, order: Order, world_size: int) -> None:
        if self.remainder != "pad" and self.smallest < world_size:
            raise ValueError(
                f'remainder="keep" would leave one of {world_size} ranks an empty batch: the '
                f'smallest batch by length has {self.smallest} rows. Use "pad", or larger batches.'
            )

    def open(
        self, order: Order, cursor: Cursor, selection: Reader | None, ranks: Ranks, whole: bool
    ) -> Planner:
        batches: Cursor = InOrderCursor(Schema(), len(self.cuts.batches) - 1)
        key = None
        if order.seed is not None:
            key = stage_key(order.key(()), "classes")
            batches = PermutationCursor(batches, stage_key(key, "batches"), order.varies, passes=1)
        planner = LengthPlanner(
            batches, self.sorted.indices, self.cuts, selection, key, order.varies
        )
        if ranks[1] == 1 and self.remainder != "pad":
            return planner
        return SharePlanner(planner, ranks, self.remainder == "pad", self.rows)

    def _capacity(self, slot: int) -> int:
        """How many rows a batch holds whose longest is the one in this slot."""
        if self.max_tokens is None:
            return self.rows or 0
        return self.max_tokens // self.padding.rounded(max(self.sorted.length_at(slot), 1))

    def _cut(self) -> None:
        count = len(self.sorted.indices)
        if count and not self._capacity(count - 1):
            longest = self.sorted.length_at(count - 1)
            width = self.padding.rounded(longest)
            raise ValueError(
                f"max_tokens must hold the longest row, got {self.max_tokens} and {longest} values "
                f"in row {self.sorted.indices[-1]} of {field_name(self.path)}"
                f"{'' if width == longest else f', padded to {width}'}. "
                "Raise max_tokens, or filter such rows out."
            )
        classes, sizes = [0], [np.empty(0, np.int64)]
        while classes[-1] < count:
            rows = self._class_size(classes[-1])
            batches = -(-rows // self._capacity(classes[-1] + rows - 1))
            sizes.append(rows // batches + (np.arange(batches) < rows % batches))
            classes.append(classes[-1] + rows)
        self.cuts = _end_evened(offsets_of(np.concatenate(sizes)), classes, self._capacity)
        steps = np.diff(self.cuts.batches)
        self.smallest = int(steps.min(initial=checks.MAX_ROWS))
        self.size = -(-count // len(steps)) if count else 1

    def _class_size(self, start: int) -> int:
        """The whole batches of about the length at `start`; but two, for rows to trade places."""
        by_length, length = self.sorted, self.sorted.length_at(start)
        alike = by_length.lengths.searchsorted(length + length // CLASS_SPREAD, "right")
        stop = int(by_length.starts[alike])
        batches = max(2, (stop - start) // self._capacity(stop - 1))
        too_many = functools.partial(self._overfills, start, batches)
        return bisect.bisect(range(1, len(by_length.indices) - start + 1), False, key=too_many)

    def _overfills(self, start: int, batches: int, rows: int) -> bool:
        return rows > batches * self._capacity(start + rows - 1)


def _end_evened(batches: Indices, classes: list[int], capacity: Callable[[int], int]) -> Cuts:
    """The last class may be one small batch, which is hard to share and never changes."""
    if len(batches) > 2 and classes[-2] == batches[-2]:
        first, middle, end = batches[-3:].tolist()
        most = capacity(end - 1)
        classes[-2] = batches[-2] = min(middle, end - min(most, (end - first) // 2))
        if classes[-2] - first <= most:  # the batch before may join its class
            classes[-2] = first
            if len(batches) > 3 and classes[-3] == batches[-4] and first - classes[-3] <= most:
                del classes[-2]
    return Cuts(batches, np.unique(np.array(classes, np.int64)))


def _field_to_measure(table: Table, field: Any) -> Path:
    specs = sequences.table_specs(table, "batch_by_length")
    if field is not None:
        found = [at for at in [specs.number_of(field)] if specs.leaves[at].shape]
    else:
        likely = sequences.likely_sequences(specs, sequences.listed_fields(table.sources))
        ragged = [at for at, spec in enumerate(specs.leaves) if spec.is_ragged]
        found = [at for at in likely if at in ragged] or ragged or likely
    if not found:
        raise ValueError(
            f"field must be one whose rows have a length, got {field!r} in {specs.sketch()}. Give "
            "sequences as a Ragged or as lists, or name them in `ragged=`."
        )
    return specs.paths()[found[0]]
