"""The interface of an order."""

from abc import ABC, abstractmethod

from fastsampler._base import checks, seeds
from fastsampler._core import Cursor
from fastsampler._sources.blocks import Schema
from fastsampler._sources.cached import Access
from fastsampler._sources.table import Table

BUFFERS_OF_LAG = 4  # between two rows of a chunk that linger in a buffer, there is seldom more

type MixPath = tuple[int, ...]  # which source an order is of each mix around it


class Order(ABC):
    """Says which row stands at each place of an epoch. Its cursor does the work.

    `kind` and `describe` feed seeds and saved states, so they must never change.
    """

    kind: str
    inners: tuple[Order, ...] = ()
    length: int | None = None  # None if endless, too
    endless = False
    streamed = False  # whether the rows travel with their indices
    passes = 0  # if an epoch is so many whole passes over the rows
    buffered = 0  # how many rows it holds back
    lanes = 0  # the most that any `shuffle_chunks` in it has
    by_chance = False  # whether chance decides how long an epoch is
    table: Table | None = None  # if it gathers rows itself
    seed: int | None = None
    varies = False  # whether this order itself differs from epoch to epoch

    @abstractmethod
    def open(self, schema: Schema, mix_path: MixPath) -> Cursor: ...

    def settings(self) -> list[object]:
        """All but the seed that decides the order, for a saved state to be checked against."""
        return []

    def rows_read(self, rows: int) -> int | None:
        """The most rows that it reads of an order inside it to give so many, if there is a most."""
        return rows + self.buffered

    def span(self) -> int | None:
        """How far apart the rows may lie that it gives at about one time; None for any distance."""
        return None

    def access(self, batch_size: int = 0) -> Access:
        """What the caches of stores must know."""
        lag = BUFFERS_OF_LAG * sum(order.buffered for order in self.walk())
        return Access(self.span(), lag, batch_size)

    def describe(self) -> str:
        parts = [inner.describe() for inner in self.inners] + list(map(str, self.settings()))
        return f"{self.kind}({', '.join(parts)})"

    def walk(self) -> list[Order]:
        """This order and all inside it, innermost first."""
        orders = []
        for inner in self.inners:
            orders += inner.walk()
        return [*orders, self]

    def wrap(self, inner: Order) -> None:
        self.inners, self.length, self.endless = (inner,), inner.length, inner.endless
        self.streamed, self.passes, self.by_chance = inner.streamed, inner.passes, inner.by_chance
        self.lanes = inner.lanes

    def key(self, mix_path: MixPath) -> int:
        assert self.seed is not None
        ordinal = [order.kind for order in self.walk()].count(self.kind) - 1
        return seeds.stage_key(self.seed, self.kind, ordinal, mix_path)


def within_limit(length: int) -> int:
    if length > checks.MAX_ROWS:
        raise ValueError(f"an epoch must have at most 2**62 rows, got {length}")
    return length
