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
    """The middle `size` pixels, an int or (height, width), as in torchvision."""

    def _compile(self, canvas: Canvas) -> Instruction:
        canvas = self._cropped(canvas, canvas.height, canvas.width)
        return Instruction("center_crop", canvas, {"height": self._height, "width": self._width})


class RandomCrop(_Crop):
    """A window of `size`, an int or (height, width), anywhere in the padded image.

    As in torchvision, `padding` is one number, (left and right, top and bottom), or (left, top,
    right, bottom). `fill` is one level or one for each channel, in the input's units: 0..255 for
    uint8. Masks have a fill of their own.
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
    """Flip with probability `p`.

    With `alternate`, a row's flip is drawn once and inverts on each pass over the data, so that
    any two passes in a row show it both ways.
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
