"""For a stage that must see the global batch, as padding does to find its width.

Fused into the sources, it looks the other ranks' lengths up. Otherwise each rank makes the whole
batch as far as that stage, and then keeps its share.
"""

from collections.abc import Sequence
from typing import Any

from fastsampler._base.trees import Tree, take_rows
from fastsampler._sources import source
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader, WholeBatchReader
from fastsampler._transforms.transform import Apply, Transform


def stages_on_whole(sources: source.Sources, transforms: Sequence[Transform]) -> int:
    """How many of the transforms, from the first, must run on the global batch."""
    count = 0
    for number, transform in enumerate(() if sources.leaves[0].collated else transforms):
        if transform.sees_a_share:
            break
        if transform.needs_whole_batch:
            count = number + 1
    return count


def on_whole_batches(
    sources: source.Sources, transforms: list[Transform]
) -> tuple[source.Sources, list[Transform]]:
    if not (count := stages_on_whole(sources, transforms)):
        return sources, transforms
    first = [_OnWholeBatch(each, at + 1 == count) for at, each in enumerate(transforms[:count])]
    return Tree.of(_WholeBatchSource(sources)), [*first, *transforms[count:]]


class _WholeBatchSource(source.Source):
    nested = True

    def __init__(self, inner: source.Sources) -> None:
        self.inner, self.thread_safe = inner, all(each.thread_safe for each in inner.leaves)

    @property
    def row_bytes(self) -> int:
        return source.row_bytes(self.inner)

    def open(self) -> Reader:
        return WholeBatchReader(source.open_all(self.inner))


class _OnWholeBatch(Transform):
    def __init__(self, inner: Transform, then_shares: bool) -> None:
        self.inner, self.then_shares, self.kind = inner, then_shares, inner.kind

    def open(self) -> Apply:
        inner = self.inner.open()

        def apply(batch: object, plan: Plan) -> Any:
            if plan.whole is None:  # alone, the share is the whole
                return inner(batch, plan)
            batch = inner(batch, plan.whole)
            return take_rows(batch, plan.share_slice) if self.then_shares else batch

        return apply
