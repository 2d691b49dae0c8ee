"""The order of shuffled packed rows."""

from fastsampler._base.seeds import stage_key
from fastsampler._core import Cursor, DealCursor
from fastsampler._orders.order import MixPath, Order
from fastsampler._orders.shuffles import InOrder, Permutation
from fastsampler._sources import packed
from fastsampler._sources.blocks import Schema
from fastsampler._sources.table import Table


class Deal(Order):
    """Each pass takes its rows from the next deal of the sequences."""

    kind = "deal"

    def __init__(self, inner: Permutation) -> None:
        self.wrap(inner)
        self.passes, self.deals = 0, packed.DEALS if inner.varies else 1

    def open(self, schema: Schema, mix_path: MixPath) -> Cursor:
        return DealCursor(self.inners[0].open(schema, mix_path), self.deals)


def shuffled_pack(table: Table, shuffle: Order) -> tuple[Table, Order]:
    """A table of packed rows, and their order, under the seed and the options of a full shuffle."""
    assert shuffle.seed is not None
    rows = Permutation(InOrder(table.source_length), shuffle.seed, shuffle.varies)
    return packed.dealt(table, stage_key(shuffle.seed, Deal.kind)), Deal(rows)
