"""The ops that change an image's scale."""

from collections.abc import Sequence
from typing import Any

from fastsampler._base import checks
from fastsampler.image import _arguments as arguments
from fastsampler.image._arguments import Interpolation, Size
from fastsampler.image._op import MAX_SIDE, Canvas, Instruction, Op


class _Resizing(Op):
    _sets_size = True

    def __init__(self, interpolation: Any, antialias: Any) -> None:
        self._filter = arguments.filter_number(interpolation, "bicubic")
        if antialias is not True:
            raise ValueError(checks.refusal("antialias", "True, as resizing always is", antialias))


class Resize(_Resizing):
    """Resize each image, with antialiasing, as torchvision's `Resize` does.

    Parameters
    ----------
    size
        (height, width); or one integer for the shorter side, which keeps the aspect ratio.
    interpolation
        "bilinear", "bicubic", or "nearest", which is torchvision's "nearest-exact".
    max_size
        The most that the longer side may be. `size` must then be one integer, or None.
    antialias
        Accepted as in torchvision, and must be True.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.zeros((4, 30, 60, 3), np.uint8)).batch(4)
    >>> batches.augment(fs.image.Resize(10)).next_batch().shape
    (4, 10, 20, 3)
    """

    def __init__(
        self,
        size: Size | None,
        interpolation: Interpolation = "bilinear",
        max_size: int | None = None,
        antialias: bool = True,
    ) -> None:
        super().__init__(interpolation, antialias)
        self._longest = 0 if max_size is None else checks.integer("max_size", max_size, 1, MAX_SIDE)
        sides = [0] if size is None and max_size else arguments.sides("size", size, (1, 2), 1)
        self._height, self._width = (*sides, 0)[:2]
        if self._longest and (self._width or self._longest <= self._height):
            allowed = "more than `size`, which must then be one integer or None"
            raise ValueError(f"max_size must be {allowed}, got {max_size} and {size=}")
        self._text = arguments.text(
            Resize, repr(size), interpolation=interpolation, max_size=max_size
        )

    def _compile(self, canvas: Canvas) -> Instruction:
        size = {"height": self._height, "width": self._width, "longest": self._longest}
        height, width = self._resized(canvas.height, canvas.width)
        if max(height, width) > MAX_SIDE:
            raise ValueError(f"a resized side must be at most 2**20, got {height} x {width}")
        resized = canvas._replace(height=height, width=width)
        kept = {"kept_height": 0, "kept_width": 0}  # all of it, unless a CenterCrop follows
        return Instruction("resize", resized, {**size, **kept, "filter": self._filter})

    def _resized(self, height: int, width: int) -> tuple[int, int]:
        """As the kernel works it out for each image."""
        if self._width or not height:
            return (self._height, self._width) if self._width else (0, 0)
        shorter, longer = sorted((height, width))
        if self._height:
            shorter, longer = self._height, self._height * longer // shorter
        if self._longest and (not self._height or longer > self._longest):
            shorter, longer = max(self._longest * shorter // longer, 1), self._longest
        return (longer, shorter) if width <= height else (shorter, longer)


class RandomResizedCrop(_Resizing):
    """Cut out a random part of each image and resize it, as torchvision's op of this name does.

    Parameters
    ----------
    size
        That of the result: an integer, or (height, width).
    scale
        The range of the part's area, as a fraction of the image's.
    ratio
        The range of its width over its height, drawn uniformly in the logarithm.
    interpolation
        "bilinear", "bicubic", or "nearest", which is torchvision's "nearest-exact".
    antialias
        Accepted as in torchvision, and must be True.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.zeros((4, 30, 60, 3), np.uint8)).batch(4)
    >>> batches.augment(fs.image.RandomResizedCrop(24), seed=0).next_batch().shape
    (4, 24, 24, 3)
    """

    _random = True

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Interpolation = "bilinear",
        antialias: bool = True,
    ) -> None:
        super().__init__(interpolation, antialias)
        self._height, self._width = arguments.height_and_width(size)
        self._ranges = {
            "scale": arguments.interval("scale", scale, 0, 1e6),
            "ratio": arguments.interval("ratio", ratio, 1e-6, 1e6),
        }
        self._text = arguments.text(
            RandomResizedCrop, repr(size), scale=scale, ratio=ratio, interpolation=interpolation
        )

    def _compile(self, canvas: Canvas) -> Instruction:
        size = {"height": self._height, "width": self._width}
        resized = canvas._replace(height=self._height, width=self._width)
        return Instruction(
            "resized_crop", resized, {**size, **self._ranges, "filter": self._filter}
        )
