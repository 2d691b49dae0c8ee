"""How many processors this process may count on."""

import contextlib
import functools
import math
import os
from pathlib import Path, PurePosixPath

from fastsampler._engine import ranks

_RANKS_ON_NODE = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")
USUAL_RANKS_ON_NODE = 8  # for launchers that give only the world size


def usable_processors() -> int:
    """Those that it may run on, or fewer under a container's quota."""
    return max(1, int(min(os.process_cpu_count() or 1, cgroup_quota())))


def processor_share() -> int:
    """Its part of those, where several ranks run on one node."""
    given = [os.environ.get(name, "") for name in _RANKS_ON_NODE]
    on_node = next((int(text) for text in given if text.isdecimal()), None)
    return max(1, usable_processors() // (on_node or min(ranks.launched(), USUAL_RANKS_ON_NODE)))


@functools.cache
def cgroup_quota(root: Path = Path("/")) -> float:
    """The tightest limit, in processors, on this process's control group or one above it."""
    quota, mount = math.inf, root / "sys/fs/cgroup"
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:
                limit = _read(mount / folder / "cpu.max")
            elif "cpu" in controllers.split(","):  # version 1
                files = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
                limit = " ".join(_read(mount / "cpu" / folder / file) for file in files)
            else:
                continue
            with contextlib.suppress(ValueError):  # no file, or "max"
                time, period = map(int, limit.split())
                quota = min(quota, time / period) if time > 0 else quota
    return quota


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
