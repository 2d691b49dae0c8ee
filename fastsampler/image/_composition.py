"""The ops that are made of other ops."""

import itertools
from collections.abc import Sequence
from typing import Any

from fastsampler._base import checks
from fastsampler.image._op import Canvas, Instruction, Op

MAX_IN_ORDER = 64


def _checked_ops(name: str, ops: Sequence[Any]) -> tuple[Op, ...]:
    for op in ops:
        if not isinstance(op, Op):
            allowed = "ops from fastsampler.image, such as RandomFlip()"
            raise TypeError(checks.refusal(name, allowed, op))
        if type(op)._compile is Op._compile or callable(op):
            raise TypeError(
                f"{name} must be ops from fastsampler.image, got {type(op).__name__}, a subclass "
                "with work of its own. Ops run natively; use map or random_map for Python code."
            )
    return tuple(ops)


def _without_views(op: Op) -> None:
    if any(each._makes_views for each in op._walk()):
        raise ValueError(
            f"Views must not stand inside {type(op).__name__}, since every image must give the "
            f"same views, got {op}. Put the choice inside its branches."
        )


def _common_canvas(ways: Sequence[Instruction]) -> Canvas:
    """Where the ways give several sizes, a later op must set one."""
    canvas = ways[0].canvas
    return (
        canvas if all(way.canvas == canvas for way in ways) else canvas._replace(height=0, width=0)
    )


def as_branch(name: str, branch: Op | Sequence[Op]) -> InSequence:
    return InSequence(name, branch if isinstance(branch, list | tuple) else [branch])


class InSequence(Op):
    """Ops in the order written: a whole program, or a branch of a choice."""

    def __init__(self, name: str, ops: Sequence[Any]) -> None:
        self._inner = _checked_ops(name, ops)

    def __repr__(self) -> str:
        return repr([op for op in self._inner if op._is_written])

    def _compile(self, canvas: Canvas) -> Instruction:
        inner: list[Instruction] = []
        for op in self._inner:
            step = op._compile(canvas)
            canvas = step.canvas
            if step.name == "center_crop" and inner and inner[-1].name == "resize":
                # The resize need not make the pixels that the crop would drop.
                kept = {"kept_height": canvas.height, "kept_width": canvas.width}
                inner[-1] = inner[-1]._replace(parameters={**inner[-1].parameters, **kept})
            inner.append(step)
        return Instruction("sequence", canvas, inner=inner)

    def _check_units(self, normalised: bool, white: int | None) -> None:
        for op in self._inner:
            op._check_units(normalised, white)
            normalised = normalised or op._may_normalise()


class RandomOrder(Op):
    """Apply all of `ops`, in an order that is drawn for each image.

    The order matters even for brightness and contrast, because both clip.

    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.zeros((4, 8, 8, 3), np.uint8)).batch(4)
    >>> op = fs.image.RandomOrder(fs.image.RandomBrightness(0.2), fs.image.RandomContrast(0.5, 2))
    >>> batches.augment(op, seed=0).next_batch().shape
    (4, 8, 8, 3)
    """

    _random = True

    def __init__(self, *ops: Op) -> None:
        checks.integer("the number of ops", len(ops), 1, MAX_IN_ORDER)
        self._inner = _checked_ops("ops", ops)
        self._text = checks.arguments_text(*ops)
        _without_views(self)

    def _compile(self, canvas: Canvas) -> Instruction:
        # Any op that sets a size may be the last to, and any op may meet the size of any other.
        setters = [op for op in self._inner if any(each._sets_size for each in op._walk())]
        ways = [op._compile(canvas) for op in setters]
        end = _common_canvas(ways) if ways else canvas
        if len(setters) > 1:
            end = _common_canvas(ways + [op._compile(end) for op in setters])
        return Instruction("random_order", end, inner=[op._compile(canvas) for op in self._inner])

    def _check_units(self, normalised: bool, white: int | None) -> None:
        for number, op in enumerate(self._inner):
            others = self._inner[:number] + self._inner[number + 1 :]
            op._check_units(normalised, white)
            op._check_units(normalised or any(o._may_normalise() for o in others), white)


class RandomChoice(Op):
    """Apply one of several alternatives, drawn for each image.

    Parameters
    ----------
    *branches
        The alternatives. Each is an op or a list of ops, and an empty list changes nothing.
    weights
        How likely each is. By default they are equally likely.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.zeros((4, 8, 8, 3), np.uint8)).batch(4)
    >>> op = fs.image.RandomChoice(fs.image.Cutout(4), fs.image.GaussianBlur(3), weights=[3, 1])
    >>> batches.augment(op, seed=0).next_batch().shape
    (4, 8, 8, 3)
    """

    _random = True

    def __init__(
        self, *branches: Op | Sequence[Op], weights: Sequence[float] | None = None
    ) -> None:
        count = checks.integer("the number of branches", len(branches), 1)
        self._inner = tuple(as_branch("branches", branch) for branch in branches)
        given = checks.weights([1] * count if weights is None else weights, count, "branch")
        totals = list(itertools.accumulate((given / given.max()).tolist()))
        self._parameters = {"cumulative": [total / totals[-1] for total in totals]}
        self._text = checks.arguments_text(*branches, weights=weights)
        _without_views(self)

    def _compile(self, canvas: Canvas) -> Instruction:
        branches = [branch._compile(canvas) for branch in self._inner]
        return Instruction("random_choice", _common_canvas(branches), self._parameters, branches)


class RandomApply(RandomChoice):
    """Apply some ops to only some of the images, as torchvision's `RandomApply` does.

    Parameters
    ----------
    transforms
        An op, or a list of ops that are applied together.
    p
        The probability that an image gets them.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.zeros((4, 8, 8, 3), np.uint8)).batch(4)
    >>> op = fs.image.RandomApply(fs.image.ColorJitter(0.4, 0.4), p=0.8)
    >>> batches.augment(op, seed=0).next_batch().shape
    (4, 8, 8, 3)
    """

    def __init__(self, transforms: Op | Sequence[Op], p: float = 0.5) -> None:
        self._inner = as_branch("transforms", transforms), as_branch("transforms", [])
        self._parameters = {"cumulative": [checks.real("p", p, 0, 1), 1.0]}
        self._text = checks.arguments_text(transforms, p=None if p == 0.5 else p)
        _without_views(self)
