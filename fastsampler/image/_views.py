"""Several views of one image. Each is a program of its own, whose first ops the others share."""

import collections
import functools
from collections.abc import Iterable, Sequence
from typing import Any

from fastsampler._base import checks
from fastsampler._base.trees import Tree
from fastsampler.image._composition import InSequence, as_branch
from fastsampler.image._op import Canvas, Instruction, Op

MAX_VIEWS = 256


class Views(Op):
    """Make several differently augmented copies of each image, as contrastive learning needs.

    The field becomes a tuple with one view for each of `branches`. A branch is an op or a list of
    ops, and may end at its own size. Ops that come before `Views` are shared by all views. Those
    after it, in a later `augment` too, run on each view with separate draws. Each mask becomes a
    tuple as well.

    >>> import numpy as np, fastsampler as fs
    >>> views = fs.image.Views(fs.image.RandomCrop(24), [fs.image.Resize(8), fs.image.RandomFlip()])
    >>> batches = fs.Dataset(np.zeros((4, 32, 32), np.uint8)).batch(4).augment(views, seed=0)
    >>> [view.shape for view in batches.next_batch()]
    [(4, 24, 24), (4, 8, 8)]
    """

    _makes_views = True

    def __init__(self, *branches: Op | Sequence[Op]) -> None:
        checks.integer("the number of branches", len(branches), 1, MAX_VIEWS)
        self._inner = tuple(as_branch("branches", branch) for branch in branches)
        self._text = checks.arguments_text(*branches)

    def _compile(self, canvas: Canvas) -> Instruction:
        raise AssertionError("each_view takes Views apart before anything is compiled")


class OwnDraws(Op):
    """What follows makes the draws of the view of this number."""

    _is_written = False

    def __init__(self, number: int) -> None:
        self._number = number

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("view", canvas, {"number": self._number})


def each_view(ops: Sequence[Op]) -> Tree[InSequence]:
    """All the ops that each view passes through, in the structure of the views."""
    count = 0

    def expanded(done: tuple[Op, ...], left: tuple[Op, ...]) -> Any:
        nonlocal count
        for at, op in enumerate(left):
            if isinstance(op, Views):
                return view_tuple(
                    expanded(
                        (*done, *left[:at], OwnDraws(number)), (*branch._inner, *left[at + 1 :])
                    )
                    for number, branch in enumerate(op._inner)
                )
        count = checks.integer("the number of views", count + 1, 1, MAX_VIEWS)
        return InSequence("ops", (*done, *left))

    return Tree.of(expanded((), tuple(ops)))


class ViewTuple:
    """Marks the tuple of an image's views, so that a later `augment` knows it from other tuples."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return view_tuple, (list(self),)  # type: ignore[call-overload]


def view_tuple(views: Iterable[Any]) -> Any:
    listed = list(views)
    return _tuple_type(len(listed))(*listed)


@functools.cache
def _tuple_type(count: int) -> type:
    """A named tuple, since libraries keep the type of those as they map over a batch."""
    names = collections.namedtuple("Views", [f"view{number}" for number in range(count)])  # type: ignore[misc]
    return type("Views", (ViewTuple, names), {"__slots__": ()})
