"""The interface of a batcher, and the ways to regroup its steps into epochs."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from fastsampler._base import checks
from fastsampler._base.trees import Path
from fastsampler._batching.planners import Planner
from fastsampler._core import Cursor
from fastsampler._orders.order import Order
from fastsampler._sources.blocks import Schema
from fastsampler._sources.readers import Reader
from fastsampler._sources.sequence_array import Padding

type Ranks = tuple[int, int]  # rank, world size


class Extent(NamedTuple):
    """How long an epoch is. With no `steps` it is endless, or else ends when its rows do."""

    steps: int | None
    endless: bool
    by_chance: bool = False  # so that an epoch may be empty and the next one not


class Batcher(ABC):
    """Says which places of an order make each step."""

    size: int  # of a global batch, or of a typical one
    remainder: str
    reorders = False  # whether a batch takes its rows from all over the order

    @property
    def fixed_size(self) -> int | None:
        """That of every global batch but the last, if there is one."""
        return None

    @property
    def setting(self) -> int | str:
        """What decides the batches, other than the remainder, for a saved state to be checked."""
        return self.size

    def budget(self) -> tuple[Path, int] | None:
        """A field, and the most tokens that a padded batch of it may have."""
        return None

    def before_padding(self, padding: Padding) -> Batcher:
        """The batcher that allows for this padding of its batches."""
        return self

    def open_order(self, order: Order, schema: Schema, pairs: bool) -> Cursor:
        """With `pairs`, a stage blends neighbouring rows, which should therefore be unrelated."""
        return order.open(schema, ())

    @abstractmethod
    def extent(self, order: Order) -> Extent:
        """It refuses an order that it cannot batch."""

    @abstractmethod
    def check_shares(self, order: Order, world_size: int) -> None:
        """Refuse a set-up in which some rank could get no row of a batch."""

    @abstractmethod
    def open(
        self, order: Order, cursor: Cursor, selection: Reader | None, ranks: Ranks, whole: bool
    ) -> Planner:
        """A planner over the order's cursor. `selection` turns its indices into source rows.

        With `whole`, the plan of a share must bring that of its global batch.
        """


class Epochs(NamedTuple):
    """New epochs of `steps` batches; or else of `repeats` old ones; or else one endless epoch."""

    steps: int | None = None
    repeats: int | None = None

    def extent(self, old: Extent) -> Extent:
        if self.repeats is None or old.steps is None:
            endless = self.steps is None and self.repeats is None
            return Extent(self.steps, endless, old.by_chance and self.repeats is not None)
        return Extent(checks.integer("the steps of an epoch", self.repeats * old.steps, 0), False)

    def describe(self) -> str:
        return f"repeat({self.repeats})" if self.steps is None else f"steps_per_epoch({self.steps})"
