"""For a stage that must see beyond its rank's share: padding for its width, mixup for its pairs.

Fused into the sources, it looks up what it needs itself. Otherwise each rank makes the rows that
the stage reaches, through all stages as far as that one, and then keeps its share.
"""

from collections.abc import Callable
from typing import Any

from fastsampler._base.trees import Tree, take_rows
from fastsampler._sources import source
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader, WiderReader
from fastsampler._transforms.transform import Apply, Reach, Transform

Widen = Callable[[Plan], Plan]


def widened(
    sources: source.Sources, transforms: list[Transform]
) -> tuple[source.Sources, list[Transform]]:
    count, reach = 0, Reach.OWN_ROWS
    for number, transform in enumerate(() if sources.leaves[0].collated else transforms):
        if transform.sees_a_share:
            break
        if transform.reach:
            count, reach = number + 1, max(reach, transform.reach)
    if not count:
        return sources, transforms
    widen = Plan.in_whole_pairs if reach == Reach.PAIRS else _whole
    first = [_Widened(each, widen, at + 1 == count) for at, each in enumerate(transforms[:count])]
    return Tree.of(_WiderSource(sources, widen)), [*first, *transforms[count:]]


def _whole(plan: Plan) -> Plan:
    return plan.whole or plan  # alone, the share is the whole


class _WiderSource(source.Source):
    nested = True

    def __init__(self, inner: source.Sources, widen: Widen) -> None:
        self.inner, self.widen = inner, widen
        self.thread_safe = all(each.thread_safe for each in inner.leaves)

    @property
    def row_bytes(self) -> int:
        return source.row_bytes(self.inner)

    def open(self) -> Reader:
        return WiderReader(source.open_all(self.inner), self.widen)


class _Widened(Transform):
    def __init__(self, inner: Transform, widen: Widen, then_shares: bool) -> None:
        self.inner, self.widen, self.then_shares, self.kind = inner, widen, then_shares, inner.kind

    def open(self) -> Apply:
        inner = self.inner.open()

        def apply(batch: object, plan: Plan) -> Any:
            batch = inner(batch, wider := self.widen(plan))
            keeps_all = wider is plan or not self.then_shares
            return batch if keeps_all else take_rows(batch, plan.slice_of(wider))

        return apply
