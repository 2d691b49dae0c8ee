"""The ops that change values."""

from collections.abc import Sequence

from fastsampler._base import checks
from fastsampler.image import _arguments as arguments
from fastsampler.image._arguments import Levels
from fastsampler.image._op import Canvas, Instruction, Op


class ColourChange(Op):
    """An op that needs pixels in 0..1, and clips to that."""

    _random = _needs_range = True

    def _check_channels(self, canvas: Canvas) -> None:
        if canvas.channels not in (1, 3, 4):
            raise ValueError(
                f"images must be grey, RGB or RGBA for {self}, got {canvas.channels} channels. "
                "Is `layout` right?"
            )

    def _check_units(self, normalised: bool, white: int | None) -> None:
        if normalised:
            raise ValueError(
                f"{self} clips to 0..1, so it must come before Normalize or Standardize, "
                "got it where it may come after"
            )


class RandomBrightness(ColourChange):
    """x + d, with d uniform in -max_delta..max_delta, clipped to 0..1. 63 grey levels is 63/255."""

    def __init__(self, max_delta: float) -> None:
        self._max_delta = checks.real("max_delta", max_delta, 0, 1)
        self._text = f"{max_delta:g}"

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("brightness", canvas, {"max_delta": self._max_delta})


class RandomContrast(ColourChange):
    """(x - channel mean) * f + channel mean, with f uniform in lower..upper, clipped to 0..1."""

    def __init__(self, lower: float, upper: float) -> None:
        self._lower = checks.real("lower", lower, 0, 1e6)
        self._upper = checks.real("upper", upper, self._lower, 1e6)
        self._text = f"{lower:g}, {upper:g}"

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("contrast", canvas, {"lower": self._lower, "upper": self._upper})


class ColorJitter(ColourChange):
    """Change brightness, contrast, saturation and hue, in a random order, as torchvision's.

    The first three are ranges of a factor, or one number x for 1-x..1+x. `hue` is a range of parts
    of a turn within -0.5..0.5, or x for -x..x. None leaves one alone.
    """

    def __init__(
        self,
        brightness: float | Sequence[float] | None = None,
        contrast: float | Sequence[float] | None = None,
        saturation: float | Sequence[float] | None = None,
        hue: float | Sequence[float] | None = None,
    ) -> None:
        given = {"brightness": brightness, "contrast": contrast, "saturation": saturation}
        self._ranges: list[float] = []
        for name, value in given.items():
            self._ranges += arguments.interval_about(name, 0 if value is None else value, 1, 0, 1e6)
        self._ranges += arguments.interval_about("hue", 0 if hue is None else hue, 0, -0.5, 0.5)
        self._text = checks.arguments_text(**given, hue=hue)

    def _compile(self, canvas: Canvas) -> Instruction:
        self._check_channels(canvas)
        return Instruction("color_jitter", canvas, {"ranges": self._ranges})


class RandomGrayscale(ColourChange):
    """With probability `p`, give every colour channel the pixel's grey, as torchvision's."""

    def __init__(self, p: float = 0.1) -> None:
        self._p, self._text = checks.real("p", p, 0, 1), arguments.text(RandomGrayscale, p=p)

    def _compile(self, canvas: Canvas) -> Instruction:
        self._check_channels(canvas)
        return Instruction("grayscale", canvas, {"probability": self._p})


class RandomSolarize(ColourChange):
    """With probability `p`, invert the values from `threshold` up, as torchvision's.

    `threshold` is in the input's units: 128 for uint8, 0.5 for floats.
    """

    def __init__(self, threshold: float, p: float = 0.5) -> None:
        self._threshold, self._p = checks.real("threshold", threshold, 0), checks.real("p", p, 0, 1)
        self._text = arguments.text(RandomSolarize, threshold, p=p)

    def _compile(self, canvas: Canvas) -> Instruction:
        self._check_channels(canvas)
        least, white = (1, canvas.white) if canvas.white else (0, 1)
        if not least <= self._threshold <= white:
            raise ValueError(
                f"threshold must be in {least}..{white}, the units of these images, got {self}"
            )
        parameters = {"probability": self._p, "threshold": self._threshold / white}
        return Instruction("solarize", canvas, parameters)


class Normalize(Op):
    """(x - mean) / std for each channel, as torchvision's `ToTensor` and then `Normalize`."""

    _normalises = True

    def __init__(self, mean: Levels, std: Levels) -> None:
        self._mean, self._std = arguments.levels("mean", mean), arguments.levels("std", std)
        if min(self._std) < 1e-30:
            raise ValueError(checks.refusal("std", "positive", std))
        self._text = f"mean={self._mean}, std={self._std}"

    def _check_units(self, normalised: bool, white: int | None) -> None:
        if white and not normalised and max(self._mean) > 1:
            raise ValueError(
                f"mean must be at most 1 for uint{white.bit_length()} images, which are read as "
                f"x / {white}; got {self}. Divide mean and std by {white}."
            )

    def _compile(self, canvas: Canvas) -> Instruction:
        mean = self._per_channel("mean", self._mean, canvas)
        std = self._per_channel("std", self._std, canvas)
        return Instruction("normalize", canvas, {"mean": mean, "std": std})


class Standardize(Op):
    """Give each image mean 0 and deviation 1, as `tf.image.per_image_standardization` does."""

    _normalises = True

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("standardize", canvas)
