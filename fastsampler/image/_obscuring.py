"""The ops that hide detail, and that may come before or after `Normalize`."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from fastsampler._base import checks
from fastsampler.image import _arguments as arguments
from fastsampler.image._arguments import Levels, Size
from fastsampler.image._op import MAX_SIDE, Canvas, Instruction, Op

MAX_KERNEL_SIZE = 1023


class Cutout(Op):
    """Set a square of `size` pixels a side to 0 in each image.

    Its centre is anywhere in the image, so part of it may fall outside. Before `Normalize` the
    square is black; after it, the mean colour.

    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.ones((1, 3, 3), np.uint8)).batch(4)
    >>> batches.augment(fs.image.Cutout(1), seed=0).next_batch().tolist()
    [[[1, 1, 1], [1, 1, 1], [1, 1, 0]]]
    """

    _random = True

    def __init__(self, size: int) -> None:
        self._size = checks.integer("size", size, 1, MAX_SIDE)
        self._text = str(self._size)

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("cutout", canvas, {"size": self._size})


class RandomErasing(Op):
    """Cover a random rectangle in some images, as torchvision's `RandomErasing` does.

    Parameters
    ----------
    p
        The probability that an image is changed.
    scale
        The range of the rectangle's area, as a fraction of the image's.
    ratio
        The range of its height over its width, drawn uniformly in the logarithm.
    value
        What covers it: one value or one for each channel, in the input's units, or in normalised
        ones after `Normalize`. "random" is normal noise, for float or normalised images.
    inplace
        Accepted as in torchvision, and ignored: your own images are never written to.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.ones((1, 32, 32), np.uint8)).batch(4)
    >>> batches.augment(fs.image.RandomErasing(p=1), seed=0).next_batch().min().item()
    0
    """

    _random = True

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Levels | Literal["random"] = 0.0,
        inplace: bool = False,
    ) -> None:
        self._noisy = isinstance(value, str) and bool(checks.one_of("value", value, ("random",)))
        self._value = [0.0] if self._noisy else arguments.levels("value", value)
        self._parameters: dict[str, Any] = {
            "probability": checks.real("p", p, 0, 1),
            "scale": arguments.interval("scale", scale, 0, 1),
            "tallness": arguments.interval("ratio", ratio, 1e-6, 1e6),
            "noisy": self._noisy,
        }
        self._text = arguments.text(RandomErasing, p=p, scale=scale, ratio=ratio, value=value)

    def _check_units(self, normalised: bool, white: int | None) -> None:
        if self._noisy and white and not normalised:
            raise ValueError(
                f'value="random" is noise about 0, so on integer images {self} must come after '
                "Normalize, got it before"
            )
        self._check_levels("value", self._value, None if normalised else white)

    def _compile(self, canvas: Canvas) -> Instruction:
        value = self._per_channel("value", self._value, canvas)
        parameters = {**self._parameters, "value": value if any(value) else []}
        return Instruction("erasing", canvas, parameters)


class GaussianBlur(Op):
    """Blur each image, with reflected borders, as torchvision's `GaussianBlur` does.

    Parameters
    ----------
    kernel_size
        An odd integer, or (width, height).
    sigma
        The standard deviation in pixels, or a range from which one is drawn for each image.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.array([[[0, 0, 100, 0, 0]]], np.uint8)).batch(4)
    >>> batches.augment(fs.image.GaussianBlur((3, 1), sigma=1)).next_batch().tolist()
    [[[0, 27, 45, 27, 0]]]
    """

    def __init__(self, kernel_size: Size, sigma: float | Sequence[float] = (0.1, 2.0)) -> None:
        sizes = (arguments.sides("kernel_size", kernel_size, (1, 2), 1) * 2)[:2]
        if any(size % 2 == 0 or size > MAX_KERNEL_SIZE for size in sizes):
            allowed = f"odd, and at most {MAX_KERNEL_SIZE}"
            raise ValueError(checks.refusal("kernel_size", allowed, kernel_size))
        self._x_radius, self._y_radius = (size // 2 for size in sizes)
        both = (list(sigma) * 2)[: max(len(sigma), 2)] if np.iterable(sigma) else [sigma] * 2
        self._sigma = arguments.interval("sigma", both, 1e-6, 1e6)
        self._random = self._sigma[0] < self._sigma[1]
        self._text = arguments.text(GaussianBlur, kernel_size, sigma=sigma)

    def _compile(self, canvas: Canvas) -> Instruction:
        if canvas.is_known and (self._x_radius >= canvas.width or self._y_radius >= canvas.height):
            raise ValueError(
                f"kernel_size must be less than twice the image's {canvas.height} x {canvas.width}"
                f", which is reflected, got {self}"
            )
        radii = {"x_radius": self._x_radius, "y_radius": self._y_radius}
        return Instruction("blur", canvas, {**radii, "sigma": self._sigma})
