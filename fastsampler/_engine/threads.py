"""Working ahead on Python threads, for batches that need Python."""

import queue
import threading
import time
from collections import deque

from fastsampler._engine.loaders import CostGauge, Loader
from fastsampler._sources.locks import skip_locks_on_this_thread
from fastsampler._sources.plans import Plan

IDLE_SECONDS = 1.0  # then a thread ends, so that a forgotten loop keeps none
NOWHERE = (-1, -1)
JOIN_SECONDS = 1.0  # a thread stuck in user code is left to end by itself


class _Slot:
    """A batch that is being made."""

    plan: Plan | None = None
    error: BaseException | None = None
    nanoseconds = 0

    def __init__(self) -> None:
        self.pending = threading.Lock()
        self.pending.acquire()


class ThreadPool:
    """Threads that plan batches one at a time, in order, and then make them side by side."""

    def __init__(
        self, loader: Loader, depth: int, size: int, gauge: CostGauge, locks: bool
    ) -> None:
        self.loader, self.depth, self.size, self.gauge = loader, depth, size, gauge
        self.locks = locks  # whether threads lock users' own readers
        self.slots: deque[_Slot] = deque()
        self.planning = threading.Lock()
        self.wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self.threads: set[threading.Thread] = set()
        self.front = NOWHERE  # the epoch and step of the first slot
        self.next_step, self.ended = 0, False

    def fetch(self, epoch: int, step: int) -> Plan | None:
        if self.front != (epoch, step):
            with self.planning:
                self.slots.clear()
                self.front, self.next_step, self.ended = (epoch, step), step, False
        if self.gauge.worthwhile:
            self._wake_threads()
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
        self.gauge.note(slot.nanoseconds)
        if self.gauge.worthwhile:
            self._wake_threads()
        return slot.plan

    def go_idle(self) -> bool:
        """Stop the threads; tell whether nothing that they began is left to hand out."""
        self.stop()
        if self.slots or self.planning.locked():
            return False
        self.front = NOWHERE
        return True

    def stop(self) -> None:
        threads, self.threads = self.threads, set()
        wake, self.wake = self.wake, queue.SimpleQueue()
        for _ in range(len(threads)):
            wake.put(None)
        deadline = time.monotonic() + JOIN_SECONDS
        for thread in threads - {threading.current_thread()}:
            if thread.is_alive():  # Ctrl-C may have come before it was started
                thread.join(max(0, deadline - time.monotonic()))

    def _wake_threads(self) -> None:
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
        if not self.locks:
            skip_locks_on_this_thread()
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
            plan = self.loader.planner.plan(self.front[0], self.next_step)
            self.next_step += 1
            self.ended = plan is None or plan.last
            if self.size > 1:  # one thread means one batch at a time, the consumer's included
                planning = False
                self.planning.release()
            slot.plan = plan if plan is None else self.loader.make(plan)
        except BaseException as error:
            slot.error, self.ended = error, True
        finally:
            slot.nanoseconds = time.perf_counter_ns() - began
            slot.pending.release()
            if planning:
                self.planning.release()
            del slot
