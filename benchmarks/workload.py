"""What a benchmark is made of: contenders, how they are compared, and targets."""

import importlib.util
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from . import peers, timing
from .data import Data

# Each `for` over it is one more epoch.
Batches = Iterable[Any]
# A name starts with the contender's library. Its function does the untimed set-up.
Contenders = Mapping[str, Callable[[], Batches]]

OURS = "fastsampler"
# First words of the contenders that are yardsticks, and so never count as a peer.
YARDSTICKS = ("floor", "baseline")

# What must agree beyond row count, shapes and dtypes: every byte, the last field (row ids), or
# nothing more, where contenders draw different rows. "nothing" compares nothing at all, and
# "tokens" only the values of the first field that are not 0, however they are laid out.
Same = Literal["rows", "ids", "shapes", "tokens", "nothing"]
Unit = Literal["ns/row", "us/step", "us/call", "ms/call", "s/run"]


def library(contender: str) -> str:
    return contender.split()[0]


def is_peer(contender: str) -> bool:
    return library(contender) not in (OURS, *YARDSTICKS)


class Epochs:
    """Batches from a function that makes one epoch."""

    def __init__(self, epoch: Callable[[], Iterable[Any]]) -> None:
        self._epoch = epoch

    def __iter__(self) -> Iterator[Any]:
        return iter(self._epoch())


@dataclass(frozen=True)
class Faster:
    """At least `factor` times as fast as the best contender whose name starts with `than`.

    With `or_floor`, it is enough to take at most so many times the floor's time.
    """

    factor: float
    than: str = "numpy"
    or_floor: float = 0


@dataclass(frozen=True)
class Smaller:
    """Peak memory under `megabytes`, plus `baselines` times the baseline contender's."""

    megabytes: float
    baselines: float = 0


@dataclass(frozen=True)
class Under:
    """A time below `limit`, in the workload's unit."""

    limit: float


@dataclass(frozen=True)
class LessPadding:
    """Under so many `percent` of the first field are padding."""

    percent: float


Target = Faster | Smaller | Under | LessPadding


@dataclass(frozen=True)
class Workload:
    contenders: Contenders
    targets: Sequence[Target] = (Faster(1),)
    same: Same = "rows"
    unit: Unit = "ns/row"
    timer: Callable[[Batches], float] = timing.epoch_seconds
    # A library without which fastsampler's own side cannot run.
    needs: str = "numpy"


def needing(library: str, make: Callable[[Data], Workload]) -> Callable[[Data], Workload]:
    """For a workload whose files cannot even be written without that library."""

    def if_installed(data: Data) -> Workload:
        installed = importlib.util.find_spec(peers.MODULES[library][0]) is not None
        return replace(make(data) if installed else Workload({}), needs=library)

    return if_installed


def per_row_about_equal(contenders: Contenders, *more: Target) -> Workload:
    """A workload whose time per row may be at most 1.5 times its baseline's."""
    return Workload(contenders, [Faster(1 / 1.5, "baseline"), *more], same="shapes")
