"""Crops and flips."""

from typing import Any, Literal

from fastsampler._base import checks
from fastsampler.image import _arguments as arguments
from fastsampler.image._arguments import Levels, Size
from fastsampler.image._op import Canvas, Instruction, Op


class _Crop(Op):
    _sets_size = True

    def __init__(self, size: Size) -> None:
        self._height, self._width = arguments.height_and_width(size)
        self._text = repr(size)

    def _cropped(self, canvas: Canvas, height: int, width: int) -> Canvas:
        if canvas.is_known and (self._height > height or self._width > width):
            raise ValueError(
                f"size must be at most {height} x {width}, the image with any padding, "
                f"got {self}. Is `layout` right?"
            )
        return canvas._replace(height=self._height, width=self._width)


class CenterCrop(_Crop):
    """Cut out the middle of each image. `size` is an integer, or (height, width).

    Unlike torchvision's it never pads, so a smaller image is an error.

    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.zeros((4, 32, 32, 3), np.uint8)).batch(4)
    >>> batches.augment(fs.image.CenterCrop((16, 24))).next_batch().shape
    (4, 16, 24, 3)
    """

    def _compile(self, canvas: Canvas) -> Instruction:
        canvas = self._cropped(canvas, canvas.height, canvas.width)
        return Instruction("center_crop", canvas, {"height": self._height, "width": self._width})


class RandomCrop(_Crop):
    """Pad each image, and cut out a window at a random position.

    Parameters
    ----------
    size
        That of the window: an integer, or (height, width).
    padding
        In pixels: one number, (left and right, top and bottom), or (left, top, right, bottom).
    mode
        What the padding holds: "constant" for `fill`, "edge" for the nearest pixel, or "reflect"
        for a mirror image.
    fill
        One value, or one for each channel, in the input's units: 0..255 for uint8. After
        `Normalize`, 0 is the mean colour. Masks get theirs from `augment(masks=...)`.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.zeros((4, 32, 32, 3), np.uint8)).batch(4)
    >>> batches.augment(fs.image.RandomCrop(32, padding=4), seed=0).next_batch().shape
    (4, 32, 32, 3)
    """

    _random = True

    def __init__(
        self,
        size: Size,
        padding: Size = 0,
        mode: Literal["constant", "edge", "reflect"] = "constant",
        fill: Levels = 0,
    ) -> None:
        super().__init__(size)
        self._padding = (arguments.sides("padding", padding, (1, 2, 4), 0) * 4)[:4]
        self._mode = checks.one_of("mode", mode, ("constant", "edge", "reflect"))
        self._fill = arguments.levels("fill", fill)
        self._text = checks.arguments_text(
            self._text,
            padding=padding if any(self._padding) else None,
            mode=None if mode == "constant" else mode,
            fill=fill if any(self._fill) else None,
        )

    def _compile(self, canvas: Canvas) -> Instruction:
        left, top, right, bottom = self._padding
        if (
            self._mode == "reflect"
            and canvas.is_known
            and (max(top, bottom) >= canvas.height or max(left, right) >= canvas.width)
        ):
            raise ValueError(
                f"padding must be less than the image's {canvas.height} x {canvas.width} "
                f"to reflect it, got {self}"
            )
        self._check_levels("fill", self._fill, canvas.white)
        cropped = self._cropped(canvas, top + canvas.height + bottom, left + canvas.width + right)
        fill = self._per_channel("fill", self._fill, canvas)
        size = {"height": self._height, "width": self._width}
        padding = {"left": left, "top": top, "right": right, "bottom": bottom}
        mode = {"repeats_edge": self._mode == "edge", "reflects": self._mode == "reflect"}
        parameters: dict[str, Any] = {**size, **padding, **mode, "fill": fill if any(fill) else []}
        return Instruction("random_crop", cropped, parameters)


class RandomFlip(Op):
    """Mirror some of the images.

    Parameters
    ----------
    p
        The probability that an image is flipped.
    axis
        "horizontal" swaps left and right, and "vertical" swaps top and bottom.
    alternate
        If True, an image's flip is drawn once and then reversed on each pass over the data, so that
        any two passes in a row show it both ways.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.array([[[1, 2, 3]]], np.uint8)).batch(4)
    >>> batches.augment(fs.image.RandomFlip(p=1), seed=0).next_batch().tolist()
    [[[3, 2, 1]]]
    """

    _random = True

    def __init__(
        self,
        p: float = 0.5,
        *,
        axis: Literal["horizontal", "vertical"] = "horizontal",
        alternate: bool = False,
    ) -> None:
        self._parameters = {
            "probability": checks.real("p", p, 0, 1),
            "vertical": checks.one_of("axis", axis, ("horizontal", "vertical")) == "vertical",
            "alternate": checks.flag("alternate", alternate),
        }
        self._text = checks.arguments_text(
            None if p == 0.5 else p,
            axis=None if axis == "horizontal" else axis,
            alternate=bool(alternate) or None,
        )

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("flip", canvas, self._parameters)
