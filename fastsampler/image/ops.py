"""The image ops: their arguments, and the images that each can take."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from fastsampler import _checks, _fields
from fastsampler.image._instruction import Canvas
from fastsampler.image._instruction import Op as Op

MOST_SIDE = 1 << 20
MOST_IN_ORDER = 64

_MODES = ("constant", "edge", "reflect")

Size = int | Sequence[int]
Levels = float | Sequence[float]


def _sides(name: str, value: Any, counts: tuple[int, ...], least: int) -> list[int]:
    """As many numbers as the largest of `counts`, repeating the fewer that were given."""
    values = list(value) if np.iterable(value) else [value]
    if len(values) not in counts:
        allowed = f"an integer, or {' or '.join(map(str, counts[1:]))} of them"
        raise ValueError(_checks.refusal(name, allowed, value))
    sides = [_checks.integer(name, side, least, MOST_SIDE) for side in values]
    return sides * (counts[-1] // len(sides))


def _levels(name: str, value: Any) -> list[float]:
    values = _fields.as_array(value, name).reshape(-1).tolist()
    if not values:
        raise ValueError(_checks.refusal(name, "a number, or one for each channel", value))
    return [_checks.real(name, level) for level in values]


def _per_channel(op: Op, name: str, levels: list[float], canvas: Canvas) -> list[float]:
    if len(levels) not in (1, canvas.channels):
        raise ValueError(
            f"{name} must be 1 number or {canvas.channels}, one for each channel, "
            f"got {len(levels)} in {op}. Is `layout` right?"
        )
    return levels * (canvas.channels // len(levels))


def checked_ops(name: str, ops: Sequence[Any]) -> tuple[Op, ...]:
    for op in ops:
        if not isinstance(op, Op):
            allowed = "ops from fastsampler.image, such as RandomFlip()"
            raise TypeError(_checks.refusal(name, allowed, op))
    return tuple(ops)


class _Crop(Op):
    _padding: Sequence[int] = (0, 0, 0, 0)

    def __init__(self, size: Size) -> None:
        self._height, self._width = _sides("size", size, (1, 2), 1)
        self._text = repr(size)

    def _after(self, canvas: Canvas) -> Canvas:
        left, top, right, bottom = self._padding
        height, width = canvas.height + top + bottom, canvas.width + left + right
        if self._height > height or self._width > width:
            raise ValueError(
                f"size must be at most {height} x {width}, the image with any padding, "
                f"got {self}. Is `layout` right?"
            )
        return canvas._replace(height=self._height, width=self._width)

    def _arguments(self, canvas: Canvas) -> Sequence[float]:
        return self._height, self._width

    def _largest(self) -> int:
        return self._height * self._width


class CenterCrop(_Crop):
    """The middle `size` pixels, an int or (height, width), as in torchvision."""

    _opcode = "CenterCrop"


class RandomCrop(_Crop):
    """A window of `size`, an int or (height, width), anywhere in the padded image.

    As in torchvision, `padding` is one number, (left and right, top and bottom), or (left, top,
    right, bottom). `fill` is one level or one for each channel, in the input's units: 0..255 for
    uint8. Masks are filled with 0.
    """

    _opcode, _random = "RandomCrop", True

    def __init__(
        self,
        size: Size,
        padding: Size = 0,
        mode: Literal["constant", "edge", "reflect"] = "constant",
        fill: Levels = 0,
    ) -> None:
        super().__init__(size)
        self._padding = _sides("padding", padding, (1, 2, 4), 0)
        self._mode, self._fill = _checks.one_of("mode", mode, _MODES), _levels("fill", fill)
        self._text += f", {padding=}" * any(self._padding) + f", {mode=}" * (mode != "constant")
        self._text += f", {fill=}" * any(self._fill)

    def _after(self, canvas: Canvas) -> Canvas:
        left, top, right, bottom = self._padding
        if self._mode == "reflect" and (
            max(top, bottom) >= canvas.height or max(left, right) >= canvas.width
        ):
            raise ValueError(
                f"padding must be less than the image's {canvas.height} x {canvas.width} "
                f"to reflect it, got {self}"
            )
        if canvas.from_bytes and not all(level in range(256) for level in self._fill):
            raise ValueError(f"fill must be whole numbers in 0..255 for uint8 images, got {self}")
        return super()._after(canvas)

    def _arguments(self, canvas: Canvas) -> Sequence[float]:
        fill = _per_channel(self, "fill", self._fill, canvas)
        mode = _MODES.index(self._mode)
        return self._height, self._width, *self._padding, mode, *(fill if any(fill) else ())


class RandomFlip(Op):
    """Flip with probability `p`.

    With `alternate`, a row's flip is drawn once and inverts on each pass over the data, so that
    any two passes in a row show it both ways.
    """

    _opcode, _random = "RandomFlip", True

    def __init__(
        self,
        p: float = 0.5,
        *,
        axis: Literal["horizontal", "vertical"] = "horizontal",
        alternate: bool = False,
    ) -> None:
        self._p = _checks.real("p", p, 0, 1)
        self._vertical = _checks.one_of("axis", axis, ("horizontal", "vertical")) == "vertical"
        self._needs_passes = _checks.flag("alternate", alternate)
        options = [f"{p}"] * (p != 0.5) + [f"{axis=}"] * self._vertical
        self._text = ", ".join(options + ["alternate=True"] * self._needs_passes)

    def _arguments(self, canvas: Canvas) -> Sequence[float]:
        return self._p, self._vertical, self._needs_passes


class Cutout(Op):
    """Set a square of `size` to 0. Its centre is uniform, and it is clipped at the borders.

    Before `Normalize` the square is black; after it, the mean colour.
    """

    _opcode, _random = "Cutout", True

    def __init__(self, size: int) -> None:
        self._size = _checks.integer("size", size, 1, MOST_SIDE)
        self._text = str(self._size)

    def _arguments(self, canvas: Canvas) -> Sequence[float]:
        return (self._size,)


class _Clipping(Op):
    _random = True
    _bounds: Sequence[float]

    def _check_units(self, normalised: bool, from_bytes: bool) -> None:
        if normalised:
            raise ValueError(
                f"{self} clips to 0..1, so it must come before Normalize or Standardize, "
                "got it where it may come after"
            )

    def _arguments(self, canvas: Canvas) -> Sequence[float]:
        return self._bounds


class RandomBrightness(_Clipping):
    """x + d, with d uniform in -max_delta..max_delta, clipped to 0..1. 63 grey levels is 63/255."""

    _opcode = "RandomBrightness"

    def __init__(self, max_delta: float) -> None:
        self._bounds = (_checks.real("max_delta", max_delta, 0, 1),)
        self._text = f"{max_delta:g}"


class RandomContrast(_Clipping):
    """(x - channel mean) * f + channel mean, with f uniform in lower..upper, clipped to 0..1."""

    _opcode = "RandomContrast"

    def __init__(self, lower: float, upper: float) -> None:
        lower = _checks.real("lower", lower, 0, 1e6)
        self._bounds = (lower, _checks.real("upper", upper, lower, 1e6))
        self._text = f"{lower:g}, {upper:g}"


class Normalize(Op):
    """(x - mean) / std for each channel, as torchvision's `ToTensor` and then `Normalize`."""

    _opcode, _normalises = "Normalize", True

    def __init__(self, mean: Levels, std: Levels) -> None:
        self._mean, self._std = _levels("mean", mean), _levels("std", std)
        if min(self._std) < 1e-30:
            raise ValueError(_checks.refusal("std", "positive", std))
        self._text = f"mean={self._mean}, std={self._std}"

    def _check_units(self, normalised: bool, from_bytes: bool) -> None:
        if from_bytes and not normalised and max(self._mean) > 1:
            raise ValueError(
                f"mean must be at most 1 for uint8 images, which are read as x / 255; got {self}. "
                "Divide mean and std by 255."
            )

    def _arguments(self, canvas: Canvas) -> Sequence[float]:
        means = _per_channel(self, "mean", self._mean, canvas)
        return means + _per_channel(self, "std", self._std, canvas)


class Standardize(Op):
    """Give each image mean 0 and deviation 1, as `tf.image.per_image_standardization` does."""

    _opcode, _normalises = "Standardize", True


class InSequence(Op):
    """Ops in the order written: a whole program, or a branch of a choice."""

    _opcode = "InSequence"

    def __init__(self, name: str, ops: Sequence[Any]) -> None:
        self._inner = checked_ops(name, ops)

    def __repr__(self) -> str:
        return repr(list(self._inner))

    def _after(self, canvas: Canvas) -> Canvas:
        for op in self._inner:
            canvas = op._after(canvas)
        return canvas

    def _check_units(self, normalised: bool, from_bytes: bool) -> None:
        for op in self._inner:
            op._check_units(normalised, from_bytes)
            normalised = normalised or op._may_normalise()


def _agreed(op: Op, outcomes: Sequence[Canvas]) -> Canvas:
    if len(set(outcomes)) > 1:
        sizes = sorted({(canvas.height, canvas.width) for canvas in outcomes})
        raise ValueError(f"every way through {op} must give one size, got {sizes}")
    return outcomes[0]


class RandomOrder(Op):
    """All of `ops`, in an order drawn for each image."""

    _opcode, _random = "RandomOrder", True

    def __init__(self, *ops: Op) -> None:
        _checks.integer("the number of ops", len(ops), 1, MOST_IN_ORDER)
        self._inner = checked_ops("ops", ops)
        self._text = ", ".join(map(repr, ops))

    def _after(self, canvas: Canvas) -> Canvas:
        # Any op that sets a size may be the last to, and any op may meet the size of any other.
        setters = [op for op in self._inner if any(each._largest() for each in op._walk())]
        firsts = [op._after(canvas) for op in setters]
        end = _agreed(self, firsts or [canvas])
        if len(setters) > 1:
            _agreed(self, [end, *(op._after(end) for op in setters)])
        return end

    def _check_units(self, normalised: bool, from_bytes: bool) -> None:
        for number, op in enumerate(self._inner):
            others = self._inner[:number] + self._inner[number + 1 :]
            op._check_units(normalised, from_bytes)
            op._check_units(normalised or any(o._may_normalise() for o in others), from_bytes)


class RandomChoice(Op):
    """One branch for each image. A branch is an op or a list of ops, possibly empty."""

    _opcode, _random = "RandomChoice", True

    def __init__(
        self, *branches: Op | Sequence[Op], weights: Sequence[float] | None = None
    ) -> None:
        _checks.integer("the number of branches", len(branches), 1)
        self._inner = tuple(
            InSequence("branches", branch if isinstance(branch, list | tuple) else [branch])
            for branch in branches
        )
        given = _checks.weights(
            [1] * len(branches) if weights is None else weights, len(branches), "branch"
        )
        totals = list(itertools.accumulate((given / given.max()).tolist()))
        self._cumulative = [total / totals[-1] for total in totals]
        self._text = ", ".join(map(repr, branches)) + f", {weights=}" * (weights is not None)

    def _after(self, canvas: Canvas) -> Canvas:
        return _agreed(self, [branch._after(canvas) for branch in self._inner])

    def _arguments(self, canvas: Canvas) -> Sequence[float]:
        return self._cumulative
