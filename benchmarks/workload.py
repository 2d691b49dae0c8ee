"""What one row of the benchmark's tables holds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from .data import Data
from .targets import Target

# Each `for` over it is one more epoch.
Batches = Iterable[Any]
# A contender. From a workload's data and batch size, it does the set-up that is not timed.
Build = Callable[[Any, int], Batches]
# What a peer must deliver as fastsampler does: every byte, the last field (row ids), only the
# number, shapes and dtypes of the rows, or the first field's values but 0, however laid out.
Same = Literal["rows", "ids", "shapes", "tokens"]


@dataclass(frozen=True)
class Workload:
    name: str
    data: Callable[[Data], Any]
    ours: Build
    # Each name starts with the peer's library.
    peers: Mapping[str, Build]
    targets: Sequence[Target]
    _: KW_ONLY
    # The least work that any loader must do.
    floor: Build | None = None
    # fastsampler itself, used in another way.
    baselines: Mapping[str, Build] = field(default_factory=dict)
    size: int = 128
    same: Same = "rows"
    per: Literal["row", "call"] = "row"
    # Whether each epoch builds its contender again, so that the set-up is timed too.
    cold: bool = False
    # A library without which fastsampler's own side cannot run, or "cuda".
    needs: str = "numpy"
    # The ways of taking batches that this pipeline rightly refuses.
    refuses: Sequence[str] = ()


class Epochs:
    """Batches from a function that makes one epoch."""

    def __init__(self, epoch: Callable[[], Iterable[Any]]) -> None:
        self._epoch = epoch

    def __iter__(self) -> Iterator[Any]:
        return iter(self._epoch())


def mapped(batches: Batches, function: Callable[[Any], Any]) -> Batches:
    return Epochs(lambda: map(function, batches))


def then(build: Build, step: Callable[[Any], Batches]) -> Build:
    """A contender that passes what another one builds through `step`."""
    return lambda source, size: step(build(source, size))
