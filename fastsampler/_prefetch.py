"""Working ahead on threads: choosing how, and the way for batches that need Python."""

import os
import queue
import threading
import time
import weakref
from collections import deque
from typing import Any

from fastsampler import _checks, _core, _sources
from fastsampler._stages import Stage
from fastsampler._structure import Tree

MOST_DEPTH = 1 << 16
MOST_THREADS = 1 << 10
DEFAULT_THREADS = 4
DEFAULT_BYTES_AHEAD = 1 << 26
HAND_OVER_NANOSECONDS = 50_000  # a batch that takes less is not worth two passes of the GIL
IDLE_SECONDS = 1.0  # then a thread ends, so that a forgotten loop keeps none
JOIN_SECONDS = 1.0  # a thread stuck in user code is left to end by itself


def usable_processors() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Prefetch:
    def __init__(self, depth: int | None, threads: int | None, stages_before: int) -> None:
        self.depth = None if depth is None else _checks.integer("depth", depth, 1, MOST_DEPTH)
        self.threads = (
            None if threads is None else _checks.integer("threads", threads, 1, MOST_THREADS)
        )
        self.stages_before = stages_before

    def reader(
        self, planner: _core.Planner, source: Tree, stages: tuple[Stage, ...], rows: int
    ) -> _core.Reader:
        leaves, processors = _sources.leaf_sources(source), usable_processors()
        fitting = max(2, DEFAULT_BYTES_AHEAD // max(rows * _sources.row_bytes(source), 1))
        if not stages and all(map(_is_native, leaves)):
            # The consumer works too while it waits, and more threads than processors only queue.
            threads = min(self.threads or DEFAULT_THREADS, max(processors - 1, 1))
            depth = self.depth or min(max(8, 2 * threads), fitting)
            return _core.NativePrefetcher(planner, source, depth, threads)
        # Users' own readers often share a file position, so they get one thread unless told.
        safe = all(getattr(leaf, "thread_safe", True) for leaf in leaves)
        threads = self.threads or (min(DEFAULT_THREADS, processors) if safe else 1)
        depth = self.depth or max(threads, min(2 * threads + 2, fitting))
        pace = _core.Pace(0 if self.threads else HAND_OVER_NANOSECONDS, True)
        return ThreadPrefetcher(_Crew(_core.Reader(planner, source, stages), depth, threads, pace))


def _is_native(source: Any) -> bool:
    if isinstance(source, _sources.PythonSource):
        return isinstance(source, _sources.ObjectSource)  # it needs the GIL, and little else
    return not isinstance(source, _core.StreamedSource)


class _Slot:
    """A batch that is being made."""

    plan: _core.Plan | None = None
    error: BaseException | None = None
    nanoseconds = 0

    def __init__(self) -> None:
        self.pending = threading.Lock()
        self.pending.acquire()


class _Crew:
    """Threads that plan batches one at a time, in order, and then make them side by side."""

    def __init__(self, reader: _core.Reader, depth: int, size: int, pace: _core.Pace) -> None:
        self.reader, self.depth, self.size, self.pace = reader, depth, size, pace
        self.slots: deque[_Slot] = deque()
        self.planning = threading.Lock()
        self.wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self.threads: set[threading.Thread] = set()
        self.front = (-1, -1)  # the epoch and step of the first slot
        self.next_step, self.ended = 0, False

    def fetch(self, epoch: int, step: int) -> _core.Plan | None:
        if self.front != (epoch, step):
            with self.planning:
                self.slots.clear()
                self.front, self.next_step, self.ended = (epoch, step), step, False
        if self.pace.worthwhile:
            self._rouse()
        elif self.threads:
            self.stop()
        while not self.slots:
            if self.planning.acquire(timeout=1e-3):
                if self.slots:
                    self.planning.release()
                else:
                    self._produce()
        slot = self.slots[0]
        slot.pending.acquire()
        self.slots.popleft()
        self.front = (epoch, step + 1)
        if slot.error is not None:
            try:
                raise slot.error
            finally:
                del slot  # the traceback holds this frame, and must not hold itself
        self.pace.note(slot.nanoseconds)
        if self.pace.worthwhile:
            self._rouse()
        return slot.plan

    def stop(self) -> None:
        threads, self.threads = self.threads, set()
        wake, self.wake = self.wake, queue.SimpleQueue()
        for _ in range(len(threads)):
            wake.put(None)
        deadline = time.monotonic() + JOIN_SECONDS
        for thread in threads - {threading.current_thread()}:
            thread.join(max(0, deadline - time.monotonic()))

    def _rouse(self) -> None:
        if self.ended:
            return
        while len(self.threads) < self.size:
            thread = threading.Thread(
                target=self._work, args=(self.wake,), name="fastsampler", daemon=True
            )
            self.threads.add(thread)
            try:
                thread.start()
            except RuntimeError:  # the system has no thread to give, so the consumer works
                self.threads.discard(thread)
                break
        for _ in range(min(self.size, self.depth - len(self.slots)) - self.wake.qsize()):
            self.wake.put(None)

    def _work(self, wake: queue.SimpleQueue[None]) -> None:
        me = threading.current_thread()
        while me in self.threads:
            self.planning.acquire()
            if me in self.threads and not self.ended and len(self.slots) < self.depth:
                self._produce()
                continue
            self.planning.release()
            try:
                wake.get(timeout=IDLE_SECONDS)
            except queue.Empty:
                self.threads.discard(me)

    def _produce(self) -> None:
        """Make the next batch. The caller holds `planning`, which this releases."""
        slot, began, planning = _Slot(), time.perf_counter_ns(), True
        try:
            self.slots.append(slot)
            plan = self.reader.planner.plan(self.front[0], self.next_step)
            self.next_step += 1
            self.ended = plan is None or plan.last
            if self.size > 1:  # one thread means one batch at a time, the consumer's included
                planning = False
                self.planning.release()
            slot.plan = plan if plan is None else self.reader.make(plan)
        except BaseException as error:
            slot.error, self.ended = error, True
        finally:
            slot.nanoseconds = time.perf_counter_ns() - began
            slot.pending.release()
            if planning:
                self.planning.release()
            del slot


class ThreadPrefetcher(_core.Reader):
    """The crew's threads do not refer to this, so it can die first and stop them."""

    def __init__(self, crew: _Crew) -> None:
        super().__init__(crew.reader.planner, None, ())
        self.crew = crew
        weakref.finalize(self, crew.stop)

    def fetch(self, epoch: int, step: int) -> _core.Plan | None:
        crew = self.crew
        if crew.pace.worthwhile or crew.threads or crew.slots or crew.planning.locked():
            return crew.fetch(epoch, step)
        crew.front = (-1, -1)
        return crew.reader.fetch_timed(epoch, step, crew.pace)

    def pause(self) -> None:
        if self.crew.threads:
            self.crew.stop()
