"""Everything that decides a sampler's batches. It is only a record: `compile.py` makes it run."""

from typing import Literal, NamedTuple

import numpy as np

from fastsampler._base.specs import FieldSpec
from fastsampler._base.trees import Tree
from fastsampler._batching.batcher import Batcher, Epochs, Extent, Ranks
from fastsampler._orders.order import Order
from fastsampler._sources.readers import StreamReader, ValidReader
from fastsampler._sources.source import PlanSource, Sources, is_nested, with_field
from fastsampler._sources.table import Table
from fastsampler._transforms.transform import Specs, Transform


class Prefetch(NamedTuple):
    depth: int | None
    threads: int | None
    transforms: int  # how many were written before it


class Pipeline(NamedTuple):
    table: Table | None  # None for a Stream
    order: Order
    batcher: Batcher
    process: int  # that made it or gave it its ranks, to tell it from a copy in a worker
    epochs: tuple[Epochs, ...] = ()
    ranks: Ranks | Literal["look up"] | None = None  # None without `distribute`
    transforms: tuple[Transform, ...] = ()
    prefetch: Prefetch | None = None
    members: Tree[Pipeline] | None = None  # of a zip

    def sources(self) -> Sources:
        """Of the batches, before any transform."""
        sources = (
            self.table.typed_sources() if self.table else Tree.of(PlanSource(StreamReader, None))
        )
        if self.batcher.remainder == "pad":
            return with_field(sources, "valid", PlanSource(ValidReader, FieldSpec(np.dtype(bool))))
        return sources

    def specs(self) -> Specs | None:
        """Of the batches, if they can be told. Each transform checks those that it is given."""
        sources = self.sources()
        specs = None if is_nested(sources) else sources.map(lambda source: source.spec)
        for transform in self.transforms:
            specs = specs and transform.output_specs(specs)
        return specs

    def extent(self) -> Extent:
        extent = self.batcher.extent(self.order)
        for epochs in self.epochs:
            extent = epochs.extent(extent)
        return extent

    def count_transforms(self, kind: str) -> int:
        """How many transforms are of this kind, on the longest way to a batch."""
        members = self.members.leaves if self.members else ()
        before = max([member.count_transforms(kind) for member in members], default=0)
        return before + sum(transform.kind == kind for transform in self.transforms)

    def walk(self) -> list[Pipeline]:
        """This pipeline and, for a zip, all inside it."""
        members = self.members.leaves if self.members else ()
        return [self, *(each for member in members for each in member.walk())]
