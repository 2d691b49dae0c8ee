"""Reading the chunks of stores on threads, before the batches that need them are made."""

import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeAlias

from fastsampler._batching.planners import Planner
from fastsampler._engine.thread_pool import ThreadPool
from fastsampler._orders.chunks import PHASES
from fastsampler._sources import cached
from fastsampler._sources.plans import Plan

# A cache, after the numbers that lead to its member of a zip.
MemberCache: TypeAlias = tuple[tuple[int, ...], cached.OpenCache]

MAX_PLANS = 1 << 15
PLANS_AT_ONCE = 64  # so that no step waits long for the planning of later ones


class ReadAheadPlanner(Planner):
    """Plans many steps ahead of those asked for, to learn which chunks come next."""

    def __init__(
        self, inner: Planner, caches: Sequence[MemberCache], pool: ThreadPool, batch_size: int
    ) -> None:
        self.inner, self.plans = inner, deque[Plan]()
        self.caches = [(path, each, _chunks_ahead(each, pool.size)) for path, each in caches]
        rows = max((each.cache.capacity + n) * each.cache.chunk_rows for _, each, n in self.caches)
        self.horizon = min(rows // batch_size + 2, MAX_PLANS)
        self.next: tuple[int, int] | None = None
        self.ended = False

        def submit(work: Callable[[], object]) -> None:
            pool.work.put(work)
            pool.start()

        self.submit = submit
        weakref.finalize(self, pool.stop)

    def plan(self, epoch: int, step: int) -> Plan | None:
        if (epoch, step) != self.next:
            self.plans.clear()
            self.ended = False
            for _, each, _ in self.caches:
                each.cache.forget_expected()
        self.next = None
        plan = self.plans.popleft() if self.plans else self._planned(epoch, step)
        for _ in range(min(self.horizon - len(self.plans), PLANS_AT_ONCE)):
            if self.ended or any(each.cache.has_work_waiting() for _, each, _ in self.caches):
                break
            try:
                if later := self._planned(epoch, step + 1 + len(self.plans)):
                    self.plans.append(later)
            except Exception:  # it is met again, and raised, when its step is due
                self.ended = True
        self.next = epoch, step + 1
        return plan

    def _planned(self, epoch: int, step: int) -> Plan | None:
        plan = self.inner.plan(epoch, step)
        self.ended = plan is None or plan.last
        if plan is None:
            return None
        for path, (cache, first_row, _), ahead in self.caches:
            member = plan
            for number in path:
                member = member.members[number]
            cache.expect(cache.chunks_of(member, first_row), self.submit, ahead)
        return plan


def _chunks_ahead(opened: cached.OpenCache, threads: int) -> int:
    cache = opened.cache
    if opened.is_buffer:  # enough for the lanes that change chunk together, and for the threads
        return max(-(-cache.capacity // PHASES), min(threads, cache.capacity // 2))
    chunk_bytes = cache.chunk_rows * sum(field.row_bytes for field in cache.fields)
    return max(min(2 * threads + cache.capacity, cached.MAX_BYTES // max(chunk_bytes, 1)), 1)
