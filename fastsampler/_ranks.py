"""Which of how many processes this one is."""

import os
import sys
from typing import Any, TypeAlias

from fastsampler import _checks

Ranks: TypeAlias = tuple[int, int]  # rank, world size

ALONE: Ranks = (0, 1)


def checked(rank: Any, world_size: Any, names: tuple[str, str] = ("rank", "world_size")) -> Ranks:
    world_size = _checks.integer(names[1], world_size, 1, 2**31)
    return _checks.integer(names[0], rank, 0, world_size - 1), world_size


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


class RankFinder:
    """Ranks that were given, or are looked up at first use."""

    def __init__(self, given: Ranks | None) -> None:
        self.given = self.found = given

    def __reduce__(self) -> tuple[Any, ...]:
        return RankFinder, (self.given,)  # another process must look for itself

    def __call__(self) -> Ranks:
        # Being alone is not remembered: a peek may come before the group is made.
        self.found = self.found or torch_group() or _environment()
        return self.found or ALONE
