"""The interface of a transform, and the plainest one."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from fastsampler._base import checks
from fastsampler._base.specs import FieldSpec
from fastsampler._base.trees import Tree
from fastsampler._sources.plans import Plan
from fastsampler._sources.source import Sources

type Specs = Tree[FieldSpec]
type Apply = Callable[[Any, Plan], Any]


class Reach(enum.IntEnum):
    """Which rows of the global batch a transform must know to make its rank's share."""

    OWN_ROWS, PAIRS, WHOLE_BATCH = range(3)


class Transform(ABC):
    """A pure function of a batch and its plan, so it may run on any thread.

    Draws are keyed by the plan's epoch and place, never by what was drawn before.
    """

    kind: str  # transforms of one kind are numbered, so that one seed serves them all
    random = False
    reshapes = False  # whether it may give other fields than it was given
    added: tuple[str, ...] = ()  # the names of any fields that it adds
    sees_a_share = False  # whether its result depends on how the ranks have cut the batch
    reach = Reach.OWN_ROWS
    on_consumer = False  # whether it belongs on the loop's own thread when it comes last
    runs_ahead = False  # whether to run it ahead even if it is written just after `prefetch`

    def output_specs(self, specs: Specs) -> Specs | None:
        """The specs of its batches, if they can be told. It refuses those that it cannot take."""
        return None

    def fuse(self, sources: Sources) -> Sources | None:
        """Sources that do its work in native tasks as they are read, if it has such."""
        return None

    @abstractmethod
    def open(self) -> Apply:
        """The function to apply to each batch. It owns any pools and caches."""


class Map(Transform):
    kind, reshapes, sees_a_share = "map", True, True

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn = checks.function("fn", fn)

    def open(self) -> Apply:
        fn = self.fn
        return lambda batch, _: fn(*batch) if isinstance(batch, tuple) else fn(batch)
