"""The ops that rotate, shear, scale and move an image within its frame."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from fastsampler._base import checks
from fastsampler.image import _arguments as arguments
from fastsampler.image._arguments import Levels
from fastsampler.image._op import MAX_SIDE, Canvas, Instruction, Op

MAX_WARPED_SIDE = 1 << 14


class Warping(Op):
    """An op that may uncover parts of the frame, and fills those."""

    _random = True

    def __init__(self, interpolation: Any, fill: Levels | None) -> None:
        self._filter = arguments.filter_number(interpolation, "bilinear")
        self._fill = arguments.levels("fill", 0 if fill is None else fill)

    def _check_units(self, normalised: bool, white: int | None) -> None:
        self._check_levels("fill", self._fill, None if normalised else white)

    def _warp_parameters(self, canvas: Canvas) -> dict[str, Any]:
        if max(canvas.height, canvas.width) > MAX_WARPED_SIDE:
            raise ValueError(
                f"a side must be at most 2**14 for {self}, got {canvas.height} x {canvas.width}"
            )
        fill = self._per_channel("fill", self._fill, canvas)
        return {"filter": self._filter, "fill": fill if any(fill) else []}


class RandomAffine(Warping):
    """Rotate, shift, scale and shear each image at random, as torchvision's `RandomAffine` does.

    Parameters
    ----------
    degrees
        The range of the clockwise rotation, or d for -d..d.
    translate
        The largest shift each way, as fractions of the width and of the height.
    scale
        The range of the scale factor.
    shear
        In degrees: s for -s..s along x, two numbers for a range along x, or four for ranges along x
        and along y.
    interpolation
        "nearest" or "bilinear".
    fill
        For the parts of the frame that are uncovered: one value or one for each channel, in the
        input's units, or in normalised ones after `Normalize`.
    center
        The point to turn about, as (x, y) from the top left corner. By default the middle.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.zeros((4, 32, 32, 3), np.uint8)).batch(4)
    >>> op = fs.image.RandomAffine(15, translate=(0.1, 0.1), scale=(0.9, 1.1))
    >>> batches.augment(op, seed=0).next_batch().shape
    (4, 32, 32, 3)
    """

    _sense = 1  # clockwise

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: Literal["nearest", "bilinear"] = "nearest",
        fill: Levels | None = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        super().__init__(interpolation, fill)
        moves = arguments.numbers(
            "translate", (0, 0) if translate is None else translate, (2,), 0, 1
        )
        self._parameters: dict[str, Any] = {
            "degrees": arguments.interval_about("degrees", degrees, 0, -1e6, 1e6),
            "move_x": moves[0],
            "move_y": moves[1],
            "scale": [1, 1] if scale is None else arguments.interval("scale", scale, 1e-6, 1e6),
            "shear": _shears(0 if shear is None else shear),
            "center": []
            if center is None
            else arguments.numbers("center", center, (2,), -MAX_SIDE, MAX_SIDE),
            "sense": self._sense,
        }
        self._text = arguments.text(
            RandomAffine,
            degrees,
            translate=translate,
            scale=scale,
            shear=shear,
            interpolation=interpolation,
            fill=fill,
            center=center,
        )

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("affine", canvas, self._parameters | self._warp_parameters(canvas))


class RandomRotation(RandomAffine):
    """Rotate each image by a random angle, as torchvision's `RandomRotation` does.

    The frame keeps its size: there is no `expand`.

    Parameters
    ----------
    degrees
        The range of the anticlockwise rotation, or d for -d..d.
    interpolation
        "nearest" or "bilinear".
    center
        The point to turn about, as (x, y) from the top left corner. By default the middle.
    fill
        For the parts of the frame that are uncovered: one value or one for each channel, in the
        input's units, or in normalised ones after `Normalize`.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.array([[[1, 2], [3, 4]]], np.uint8)).batch(4)
    >>> batches.augment(fs.image.RandomRotation((90, 90)), seed=0).next_batch().tolist()
    [[[2, 4], [1, 3]]]
    """

    _sense = -1

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: Literal["nearest", "bilinear"] = "nearest",
        *,
        center: Sequence[float] | None = None,
        fill: Levels | None = 0,
    ) -> None:
        super().__init__(degrees, interpolation=interpolation, fill=fill, center=center)


def _shears(shear: Any) -> list[float]:
    """The range along x, and then that along y. A right angle would flatten the image."""
    if not np.iterable(shear):
        reach = checks.real("shear", shear, 0, 89.99)
        return [-reach, reach, 0, 0]
    angles = [*arguments.numbers("shear", shear, (2, 4), -89.99, 89.99), 0, 0]
    return [
        each for at in (0, 2) for each in arguments.interval("shear", angles[at : at + 2], -90, 90)
    ]
