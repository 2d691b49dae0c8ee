"""Peak memory from the kernel's accounts, which see every library's allocator. Linux only."""

import contextlib
import ctypes
import gc
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np


def settle_allocator() -> None:
    """Put glibc in the state that it reaches in a long run, where freed batches are reused.

    Until it has freed a large block it maps fresh pages for each one, which would slow the peers
    by an amount that depends on the workloads that ran before.
    """
    np.empty(31 << 20, np.uint8)


def peak_megabytes(work: Callable[[], object]) -> float | None:
    """Run `work`, and return the most megabytes that it added to this process."""
    gc.collect()
    try:
        # Free pages that malloc kept would hide the allocations that reuse them.
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    except OSError, TypeError:
        return None
    before = _private_megabytes("VmRSS")
    work()
    return max(_private_megabytes("VmHWM") - before, 0.0)


def _private_megabytes(field: str) -> float:
    # Pages of mapped files belong to the page cache.
    status = Path("/proc/self/status").read_text()
    kib = {name: int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
    return (kib[field] - kib.get("RssFile", 0) - kib.get("RssShmem", 0)) * 1024 / 1e6


def capped[T](items: Iterable[T], megabytes: int) -> Iterator[T]:
    """The items, while the system refuses this process more than so much further memory."""
    import resource

    pages = int(Path("/proc/self/statm").read_text().split()[5])  # of data and stack
    before = resource.getrlimit(resource.RLIMIT_DATA)
    cap = pages * resource.getpagesize() + megabytes * 10**6
    resource.setrlimit(resource.RLIMIT_DATA, (cap, before[1]))
    try:
        yield from items
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
