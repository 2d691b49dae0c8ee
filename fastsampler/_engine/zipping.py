"""Several pipelines side by side, as one: each step is a step of every member."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsampler._base.specs import FieldSpec
from fastsampler._base.tree_walk import unflatten
from fastsampler._base.trees import Tree
from fastsampler._batching.batcher import Batcher, Epochs, Extent
from fastsampler._engine import state
from fastsampler._engine.pipeline import Pipeline
from fastsampler._orders.order import Order
from fastsampler._sources import source
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader, ZipReader
from fastsampler._transforms.transform import Apply, Transform


def zipped(members: Tree[Pipeline], process: int) -> Pipeline:
    """Each member is cut into epochs as long as the longest has, and so runs on across its own."""
    steps = max((member.extent().steps or 0 for member in members.leaves), default=0) or None
    if steps is not None:
        members = members.map(
            lambda each: (
                each
                if each.extent().steps == steps
                else each._replace(epochs=(*each.epochs, Epochs(steps=steps)))
            )
        )
    prefetch = next(
        (each.prefetch._replace(transforms=0) for each in members.leaves if each.prefetch), None
    )
    order, batcher = _Orders(members), _Batchers(members.leaves, steps)
    return Pipeline(None, order, batcher, process, prefetch=prefetch, members=members)


class _Orders(Order):
    """The members' orders, for guards and saved states to look through."""

    kind = "zip"

    def __init__(self, members: Tree[Pipeline]) -> None:
        self.members, self.inners = members, tuple(member.order for member in members.leaves)
        self.streamed = any(order.streamed for order in self.inners)

    def open(self, *_: object) -> Any:
        raise TypeError("a zip has no rows of its own")

    def describe(self) -> str:
        return "zip" + self.members.sketch(
            lambda member: str(list(state.identity(member).values()))
        )


class _Batchers(Batcher):
    remainder = "of each member"

    def __init__(self, members: Sequence[Pipeline], steps: int | None) -> None:
        self.members, self.steps = members, steps
        self.size = sum(member.batcher.size for member in members)

    def extent(self, order: Order) -> Extent:
        return Extent(self.steps, endless=self.steps is None)

    def check_shares(self, order: Order, world_size: int) -> None:
        for member in self.members:
            member.batcher.check_shares(member.order, world_size)

    def open(self, *_: object) -> Any:
        raise TypeError("a zip has no rows of its own")


class ZipSource(source.Source):
    nested = True

    def __init__(self, members: Tree[source.Sources], sizes: Sequence[int]) -> None:
        self.members = members
        leaves = [leaf for member in members.leaves for leaf in member.leaves]
        self.native = all(leaf.native for leaf in leaves)
        self.thread_safe = all(leaf.thread_safe for leaf in leaves)
        total = sum(
            source.row_bytes(each) * size for each, size in zip(members.leaves, sizes, strict=True)
        )
        self.spec = FieldSpec(
            np.dtype("u1"), (total // sum(sizes),)
        )  # of an average row, to size a queue by

    def open(self) -> Reader:
        return ZipReader(self.members.structure, list(map(source.open_all, self.members.leaves)))


class MemberTransforms(Transform):
    """What is left of each member's own transforms once they are fused."""

    kind = "zip"

    def __init__(self, members: Tree[Sequence[Transform]]) -> None:
        self.members = members

    def open(self) -> Apply:
        members = self.members.map(lambda transforms: [each.open() for each in transforms])

        def apply(batch: Any, plan: Plan) -> Any:
            parts = list(batch.values() if isinstance(batch, dict) else batch)
            for at, transforms in enumerate(members.leaves):
                for transform in transforms:
                    parts[at] = transform(parts[at], plan.members[at])
            return unflatten(members.structure, parts)

        return apply
