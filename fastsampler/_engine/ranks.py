"""Which of how many processes this one is."""

import os
import sys
from typing import Any

from fastsampler._base import checks
from fastsampler._batching.batcher import Ranks

ALONE: Ranks = (0, 1)

# The variables for the number of tasks, and for this one's. sbatch sets SLURM_NTASKS even for one.
_LAUNCHERS = {
    "SLURM_STEP_NUM_TASKS": "SLURM_PROCID",
    "OMPI_COMM_WORLD_SIZE": "OMPI_COMM_WORLD_RANK",
    "PMI_SIZE": "PMI_RANK",
}


def checked(rank: Any, world_size: Any, names: tuple[str, str] = ("rank", "world_size")) -> Ranks:
    world_size = checks.integer(names[1], world_size, 1, 2**31)
    return checks.integer(names[0], rank, 0, world_size - 1), world_size


def group() -> Ranks | None:
    """As torch or JAX knows them, if either has joined other processes."""
    torch_distributed = sys.modules.get("torch.distributed")
    if (
        torch_distributed
        and torch_distributed.is_available()
        and torch_distributed.is_initialized()
    ):
        return torch_distributed.get_rank(), torch_distributed.get_world_size()
    jax: Any = sys.modules.get("jax")
    if jax and jax.distributed.is_initialized():
        return jax.process_index(), jax.process_count()
    return None


def _environment() -> Ranks | None:
    names = ("RANK", "WORLD_SIZE")
    rank, world_size = (os.environ.get(name, "").strip() for name in names)
    if not rank and (world_size in ("", "1") or "LOCAL_RANK" in os.environ):
        return None
    if not (rank.isdecimal() and world_size.isdecimal()):
        raise ValueError(
            "RANK and WORLD_SIZE must both be whole numbers, or both be unset; "
            f"got {rank!r} and {world_size!r}"
        )
    return checked(int(rank), int(world_size), names)


def look_up() -> Ranks | None:
    return group() or _environment()


def before_the_group() -> Ranks:
    """Lightning's launcher gives no RANK. On the first node, that is the local rank."""
    rank, world_size = (os.environ.get(name, "") for name in ("LOCAL_RANK", "WORLD_SIZE"))
    if rank.isdecimal() and world_size.isdecimal() and os.environ.get("NODE_RANK", "0") == "0":
        return checked(int(rank), int(world_size), ("LOCAL_RANK", "WORLD_SIZE"))
    return ALONE


def check_no_launcher() -> None:
    """Before `distribute()` gives a loop every row, for want of any ranks."""
    for size, rank in _LAUNCHERS.items():
        if (tasks := os.environ.get(size, "")).isdecimal() and int(tasks) > 1 and not look_up():
            raise RuntimeError(
                f"distribute() found no process group in this one of {tasks} tasks ({size}), so "
                "each would get every row. Make the group first, or call distribute(rank, "
                f"world_size) with {rank} and {size}; for tasks that are apart, distribute(0, 1)."
            )


def launched() -> int:
    """How many ranks there seem to be, whether or not they can be told apart yet."""
    text = os.environ.get("WORLD_SIZE", "")
    return max(1, int(text)) if text.isdecimal() else (group() or ALONE)[1]
