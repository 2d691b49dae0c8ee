"""Choosing how to work ahead: on native threads or on Python ones, how many, and how far."""

import os
import weakref
from typing import Any

from fastsampler import _checks, _core, _sources
from fastsampler._crew import Crew
from fastsampler._stages import Stage
from fastsampler._structure import Tree

MOST_DEPTH = 1 << 16
MOST_THREADS = 1 << 10
DEFAULT_THREADS = 4
DEFAULT_BYTES_AHEAD = 1 << 26
HAND_OVER_NANOSECONDS = 150_000  # a batch that takes less is not worth two passes of the GIL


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
        # Kept from loop to loop. A number of threads that was asked for is always used.
        self.pace = _core.Pace(0 if self.threads else HAND_OVER_NANOSECONDS, True)

    def __reduce__(self) -> tuple[Any, ...]:
        return Prefetch, (self.depth, self.threads, self.stages_before)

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
        reader = _core.Reader(planner, source, stages)
        crew = Crew(reader, depth, threads, self.pace, takes_turns=self.threads in (None, 1))
        prefetcher = _core.CrewPrefetcher(planner, source, stages, crew)
        weakref.finalize(prefetcher, crew.stop)
        return prefetcher


def _is_native(source: Any) -> bool:
    if isinstance(source, _sources.PythonSource):
        return isinstance(source, _sources.ObjectSource)  # it needs the GIL, and little else
    return not isinstance(source, _core.StreamedSource)
