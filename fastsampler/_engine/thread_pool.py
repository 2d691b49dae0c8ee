"""Python threads that run functions in the order given.

An executor would do, but its threads hold up the exit of a process if one is stuck in user code.
"""

import contextlib
import queue
import threading
import time
from collections.abc import Callable

from fastsampler._sources import locks

JOIN_SECONDS = 1.0  # then a thread that is stuck is left to end by itself


class ThreadPool:
    def __init__(self, size: int, idle_seconds: float | None, skips_locks: bool = False) -> None:
        self.size, self.idle_seconds, self.skips_locks = size, idle_seconds, skips_locks
        self.work: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.threads: set[threading.Thread] = set()

    def submit(self, work: Callable[[], object]) -> None:
        self.work.put(work)
        self.start()

    def start(self) -> None:
        """Replace any threads that were stopped, or that ended for lack of work."""
        while len(self.threads) < self.size and not self.work.empty():
            thread = threading.Thread(target=self._serve, name="fastsampler", daemon=True)
            self.threads.add(thread)
            try:
                thread.start()
            except RuntimeError:  # the system has no thread to give, so the caller works
                self.threads.discard(thread)
                if self.threads:
                    return
                self.work.get()()

    def stop(self) -> None:
        """Work that was not begun stays for the next `start`."""
        threads, self.threads = self.threads - {threading.current_thread()}, set()
        deadline = time.monotonic() + JOIN_SECONDS
        for _ in threads:
            self.work.put(lambda: None)
        for thread in filter(threading.Thread.is_alive, threads):  # Ctrl-C may forestall a start
            thread.join(max(0, deadline - time.monotonic()))

    def _serve(self) -> None:
        if self.skips_locks:
            locks.skip_locks_on_this_thread()
        with contextlib.suppress(queue.Empty):
            while threading.current_thread() in self.threads:
                self.work.get(timeout=self.idle_seconds)()
        self.threads.discard(threading.current_thread())
