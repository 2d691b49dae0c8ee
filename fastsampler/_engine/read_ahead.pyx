"""Reading the chunks of stores on threads, before the batches that need them are made."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from fastsampler._batching.planners cimport Planner
from fastsampler._sources.plans cimport Plan

import weakref
from collections import deque

from fastsampler._orders import chunks
from fastsampler._sources import cached

cdef enum:
    MAX_PLANS = 1 << 15
    PLANS_AT_ONCE = 64  # so that no step waits long for the planning of later ones


@cython.final
cdef class ReadAheadPlanner(Planner):
    """Plans many steps ahead of those asked for, to learn which chunks come next."""

    cdef Planner inner
    cdef object plans, submit, __weakref__
    cdef list caches
    cdef Py_ssize_t horizon
    cdef uint64_t epoch
    cdef int64_t next_step  # -1 if the plans that it holds are of no use
    cdef bint ended

    def __init__(self, Planner inner not None, caches, pool, batch_size):
        self.inner, self.plans, self.next_step, self.submit = inner, deque(), -1, pool.submit
        self.caches = [
            (path, each.cache, each.first_row, chunks_ahead(each, pool.size))
            for path, each in caches
        ]
        rows = max([(cache.capacity + n) * cache.chunk_rows for _, cache, _, n in self.caches])
        self.horizon = min(rows // batch_size + 2, MAX_PLANS)
        weakref.finalize(self, pool.stop)

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        if epoch != self.epoch or step != self.next_step:
            self.plans.clear()
            self.ended = False
            for _, cache, _, _ in self.caches:
                cache.forget_expected()
        self.next_step = -1
        plan = self.plans.popleft() if self.plans else self.planned(epoch, step)
        for _ in range(min(self.horizon - len(self.plans), PLANS_AT_ONCE)):
            if self.ended or any([each[1].has_work_waiting() for each in self.caches]):
                break
            try:
                if later := self.planned(epoch, step + 1 + len(self.plans)):
                    self.plans.append(later)
            except Exception:  # it is met again, and raised, when its step is due
                self.ended = True
        self.epoch, self.next_step = epoch, step + 1
        return plan

    cdef Plan planned(self, uint64_t epoch, int64_t step):
        cdef Plan member, plan = self.inner.plan(epoch, step)
        self.ended = plan is None or plan.last
        if plan is None:
            return None
        for path, cache, first_row, ahead in self.caches:
            member = plan
            for number in path:
                member = member.members[number]
            if missing := cache.missing_for(member, first_row):
                cache.expect(missing, self.submit, ahead)
        return plan


cdef chunks_ahead(opened, threads):
    cache = opened.cache
    if opened.is_buffer:  # enough for the lanes that change chunk together, and for the threads
        return max(-(-cache.capacity // chunks.PHASES), min(threads, cache.capacity // 2))
    chunk_bytes = cache.chunk_rows * sum([field.row_bytes for field in cache.fields])
    return max(min(2 * threads + cache.capacity, cached.MAX_BYTES // max(chunk_bytes, 1)), 1)
