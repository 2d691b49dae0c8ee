"""Working ahead on Python threads, for batches that need Python.

Plans are made in order, by the loop's own thread, so a Stream lives where it would without
`prefetch`. Only if threads were asked for does a Stream get one thread of its own, for good.
"""

import functools
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastsampler._base.ragged import Ragged
from fastsampler._base.tree_walk import map_leaves
from fastsampler._engine.loaders import CostGauge, Loader
from fastsampler._engine.thread_pool import JOIN_SECONDS, ThreadPool
from fastsampler._engine.thread_settings import ThreadSettings
from fastsampler._sources.plans import Plan

IDLE_SECONDS = 1.0  # then a thread ends, so that a forgotten loop keeps none


class _Job:
    """A batch that is being made."""

    plan: Plan | None = None
    streamed: Sequence[tuple[Plan, object]] = ()  # a Stream's rows before any `map` changed them
    error: BaseException | None = None
    nanoseconds = 0
    cancelled = False

    def __init__(self, epoch: int, step: int, settings: ThreadSettings, first: bool) -> None:
        self.epoch, self.step, self.settings, self.first = epoch, step, settings, first
        self.pending = threading.Lock()
        self.pending.acquire()


class BatchQueue:
    """The batches ahead of a loop. With `threads_given`, the user vouches for using threads."""

    def __init__(
        self,
        loader: Loader,
        gauge: CostGauge,
        *,
        depth: int,
        threads: int,
        threads_given: bool,
        streamed: bool,
    ) -> None:
        self.loader, self.gauge, self.depth = loader, gauge, depth
        self.jobs: deque[_Job] = deque()
        self.makers = ThreadPool(threads, IDLE_SECONDS, skips_locks=threads_given and threads > 1)
        self.stream_thread = ThreadPool(1, None) if streamed and threads_given else None
        self.settings: ThreadSettings | None = None
        self.ended = False  # whether the latest plan was the last that can be made
        self.threads_work: bool | None = True if threads_given else None  # None until it shows

    def fetch(self, epoch: int, step: int) -> Plan | None:
        if self.jobs and (self.jobs[0].epoch, self.jobs[0].step) != (epoch, step):
            self._cancel()
        settings, before = ThreadSettings(), self.settings
        steady = before is None or settings.matches(before)
        ahead = steady and self.gauge.worthwhile and self.threads_work is not False
        self.settings = settings
        if not self.jobs:
            # A reader that opens its handle at first use must open it where it is sure to work.
            self._add(epoch, step, settings, here=not (ahead and self.threads_work))
            if ahead and self.threads_work:
                self._fill(settings, self.jobs[0])
        job = self._finished(self.jobs[0])
        self.jobs.popleft()
        if not job.settings.matches(settings) or self._failed_for_its_thread(job):
            self._make_again(job)
        if job.error is not None:
            try:
                raise job.error
            finally:
                del job  # the traceback holds this frame, and must not hold itself
        self.gauge.note(job.nanoseconds)
        if ahead and self.gauge.worthwhile and self.threads_work is not False:
            self._fill(settings, job)
        return job.plan

    def pause(self) -> None:
        self.makers.stop()

    def close(self) -> None:
        self.pause()
        for job in self.jobs:
            job.cancelled = True
        if self.stream_thread is not None and any(
            map(threading.Thread.is_alive, self.stream_thread.threads)
        ):
            # The Stream's generator is closed by the thread that lets go of it last.
            closed = threading.Event()
            self.stream_thread.work.put(functools.partial(delattr, self, "loader"))
            self.stream_thread.work.put(closed.set)
            closed.wait(JOIN_SECONDS)
            self.stream_thread.stop()

    def _cancel(self) -> None:
        for job in self.jobs:
            job.cancelled = True
        while self.jobs:
            self._finished(self.jobs.popleft())

    def _fill(self, settings: ThreadSettings, latest: _Job) -> None:
        latest = self.jobs[-1] if self.jobs else latest
        for step in range(latest.step + 1, latest.step + 1 + self.depth - len(self.jobs)):
            if not self.ended:
                self._add(latest.epoch, step, settings, here=False, first=False)

    def _add(
        self, epoch: int, step: int, settings: ThreadSettings, here: bool, first: bool = True
    ) -> None:
        job = _Job(epoch, step, settings, first)
        self.jobs.append(job)
        if self.stream_thread is not None:
            self.ended = self.ended and not first
            self._submit(self.stream_thread, job, self._plan_and_pass_on)
        elif self._plan(job):
            if here:
                self._make(job)
            else:
                self._submit(self.makers, job, self._make_on_thread)

    def _submit(self, pool: ThreadPool, job: _Job, work: Callable[[_Job], object]) -> None:
        def run() -> None:
            try:
                job.settings.run(functools.partial(work, job))
            except BaseException as error:  # from the settings, which must not leave it pending
                job.error = error
                if job.pending.locked():
                    job.pending.release()

        pool.submit(run)

    def _plan(self, job: _Job) -> bool:
        """Tell whether there is a batch to make. If not, the job is finished."""
        try:
            if not job.cancelled and (job.first or not self.ended):
                job.plan = self.loader.planner.plan(job.epoch, job.step)
                self.ended = job.plan is None or job.plan.last
        except Exception as error:
            job.error, self.ended = error, True
        if job.plan is None:
            job.pending.release()
        return job.plan is not None

    def _plan_and_pass_on(self, job: _Job) -> None:
        if self._plan(job):
            if self.makers.size == 1 or not self.loader.early:
                self._make(job)
            else:
                self._submit(self.makers, job, self._make)

    def _make_on_thread(self, job: _Job) -> None:
        self._make(job, proves_threads=True)

    def _make(self, job: _Job, proves_threads: bool = False) -> None:
        assert job.plan is not None
        began = time.perf_counter_ns()
        try:
            if self.loader.early:
                job.streamed = _copies_of_streamed(job.plan)
            if not job.cancelled:
                self.loader.make(job.plan)
                if proves_threads and self.threads_work is None:
                    self.threads_work = True
        except Exception as error:
            job.error = error
        job.nanoseconds = time.perf_counter_ns() - began
        job.pending.release()

    def _finished(self, job: _Job) -> _Job:
        self.makers.start()
        while not job.pending.acquire(timeout=0.05):
            self.makers.start()
        job.pending.release()
        return job

    def _failed_for_its_thread(self, job: _Job) -> bool:
        """A handle that belongs to the loop's thread, as sqlite's does, always fails on ours."""
        if job.error is None or job.plan is None or job.first or self.threads_work:
            return False
        for other in self.jobs:
            self._finished(other)
        self.threads_work = self.threads_work or False
        return not self.threads_work

    def _make_again(self, job: _Job) -> None:
        """On the loop's thread, under the settings that it has now."""
        if job.plan is None:
            return
        for other in self.jobs:  # one thread means one batch at a time
            self._finished(other)
        for plan, rows in job.streamed:
            plan.streamed = rows
        job.error = None
        self.loader.make(job.plan)


def _copies_of_streamed(plan: Plan) -> list[tuple[Plan, object]]:
    others = plan.members or ([] if plan.whole is None else [plan.whole])
    copies = [pair for other in others for pair in _copies_of_streamed(other)]
    if plan.streamed is not None:
        copies.append((plan, map_leaves(_copy_of, plan.streamed)))
    return copies


def _copy_of(field: Any) -> Any:
    return field[np.arange(len(field))] if isinstance(field, Ragged) else np.copy(field)
