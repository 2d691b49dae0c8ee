"""Which of how many processes this one is."""

import os
import sys
from typing import Any

from fastsampler._base import checks
from fastsampler._batching.batcher import Ranks

ALONE: Ranks = (0, 1)


def checked(rank: Any, world_size: Any, names: tuple[str, str] = ("rank", "world_size")) -> Ranks:
    world_size = checks.integer(names[1], world_size, 1, 2**31)
    return checks.integer(names[0], rank, 0, world_size - 1), world_size


def torch_group() -> Ranks | None:
    torch_distributed = sys.modules.get("torch.distributed")
    if (
        torch_distributed
        and torch_distributed.is_available()
        and torch_distributed.is_initialized()
    ):
        return torch_distributed.get_rank(), torch_distributed.get_world_size()
    return None


def _environment() -> Ranks | None:
    names = ("RANK", "WORLD_SIZE")
    rank, world_size = (os.environ.get(name, "").strip() for name in names)
    if not rank and world_size in ("", "1"):
        return None
    if not (rank.isdecimal() and world_size.isdecimal()):
        raise ValueError(
            "RANK and WORLD_SIZE must both be whole numbers, or both be unset; "
            f"got {rank!r} and {world_size!r}"
        )
    return checked(int(rank), int(world_size), names)


def look_up() -> Ranks | None:
    return torch_group() or _environment()


def launched() -> int:
    """How many ranks there seem to be, whether or not they can be told apart yet."""
    text = os.environ.get("WORLD_SIZE", "")
    return max(1, int(text)) if text.isdecimal() else (torch_group() or ALONE)[1]
