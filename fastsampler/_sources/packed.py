"""The table of `Dataset.pack`.

In a shuffled one, the sequences are dealt to the rows anew on each pass. It then has a row for each
packed row in each deal, so that a source's rows never change, and the order chooses the deal.
"""

import copy
from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np

from fastsampler._base.ragged import as_ragged
from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._base.trees import Tree, field_name
from fastsampler._sources import best_fit, sequences
from fastsampler._sources.lengths import lengths_digest, row_lengths
from fastsampler._sources.pack_reader import PackReader
from fastsampler._sources.ragged import RaggedSource
from fastsampler._sources.readers import Reader
from fastsampler._sources.sequence_array import SequenceArray
from fastsampler._sources.source import Source, is_nested, with_field
from fastsampler._sources.table import Table

DEALS = 1 << 20  # after so many passes the groupings come round again, in other orders

_IDS = sequences.Output(np.dtype(np.int32), np.zeros((), np.int32))


class PackedSource(Source):
    """One field of packed rows: the values in `arrays`, or else the ids that `added` names."""

    native = True
    key: int | None = None  # of the deals, if it is shuffled

    def __init__(
        self,
        layout: best_fit.Layout,
        arrays: Sequence[SequenceArray],
        output: sequences.Output,
        value_shape: tuple[int | None, ...] = (),
        name: str = "",
    ) -> None:
        self.layout, self.arrays, self.fill = layout, arrays, output.fill
        self.length, self.spec = (
            layout.row_count,
            FieldSpec(output.dtype, (layout.width, *value_shape)),
        )
        self.join_key = "packed", name, output.fill.tobytes()

    def open(self) -> Reader:
        return PackReader([self])

    def joined(self, parts: Sequence[Self]) -> Source:
        return _JoinedPacks(parts)

    def dealt(self, key: int) -> Self:
        source = copy.copy(self)
        source.key, source.length = key, self.length * DEALS
        return source


class _JoinedPacks(Source):
    def __init__(self, parts: Sequence[PackedSource]) -> None:
        self.parts = parts

    def open(self) -> Reader:
        return PackReader(self.parts)


def packed(table: Table, width: int, fill: Any, dtype: Any, splits: bool) -> Table:
    sequences.check_fill(fill)
    specs = sequences.table_specs(table, "pack")
    fields = [at for at in range(len(specs.leaves)) if at != sequences.own_mask(specs)]
    for path, spec in zip(specs.paths(), specs.leaves, strict=True):
        if not spec.shape:
            raise ValueError(
                f"pack needs every field to be sequences, got one value a row in {field_name(path)}"
                ". Leave it out, or repeat it for each token."
            )
    outputs = sequences.outputs(specs, fields, fill, sequences.checked_dtype(dtype))
    if unnamed := set(fields) - outputs.keys():
        name = field_name(specs.paths()[min(unnamed)])
        raise ValueError(f"fill must name each field, got {fill!r} without {name}")
    table = _in_place(table)
    lengths = _common_lengths(table)
    if not splits and lengths.max(initial=0) > width:
        at = int(np.argmax(lengths > width))
        raise ValueError(
            f'each sequence must fit in length={width} when long="error", got {lengths[at]} '
            f'values in row {at}. Use long="split", or filter such rows out.'
        )
    # The packed rows' own numbers say nothing of what is in them, so a saved state needs this.
    packing = f"packed to {width}, {table.fingerprint()}, {lengths_digest(lengths)}"
    layout = best_fit.lay_out(lengths, table.selection, width)
    values: list[Source] = [
        PackedSource(layout, source.sequences() or (), outputs[at], source.spec.shape[1:])
        for at, source in enumerate(table.sources.leaves)
    ]
    sources = Tree(specs.structure, tuple(values))
    for name in ("segment_ids", "position_ids"):
        sources = with_field(sources, name, PackedSource(layout, (), _IDS, name=name))
    return Table.whole(sources, packing=packing)


def is_whole(table: Table) -> bool:
    """Whether it is as `packed` gave it."""
    unshuffled = all(isinstance(s, PackedSource) and s.key is None for s in table.sources.leaves)
    return unshuffled and table.selection.as_range == range(table.source_length)


def dealt(table: Table, key: int) -> Table:
    sources = table.sources.map(lambda source: cast(Source, cast(PackedSource, source).dealt(key)))
    return Table.whole(sources, packing=table.segments.items()[0].packing)


def _in_place(table: Table) -> Table:
    """The same rows where the kernel can read them. Items, for one, are read into memory."""
    if not is_nested(table.sources) and all(s.sequences() for s in table.sources.leaves):
        return table
    ragged = Tree.of(table.column(())).map(lambda column: as_ragged(column, "the data"))
    return Table.whole(ragged.map(lambda column: cast(Source, RaggedSource(column))))


def _common_lengths(table: Table) -> Indices:
    first, *others = table.sources.paths()
    lengths = row_lengths(table, first)
    for path in others:
        if (differ := (other := row_lengths(table, path)) != lengths).any():
            at = int(differ.argmax())
            raise ValueError(
                f"pack needs fields of equal lengths, got {lengths[at]} in {field_name(first)} and "
                f"{other[at]} in {field_name(path)} for row {at}"
            )
    return lengths
