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
    """Add one random amount to all pixels of an image, and clip them to 0..1.

    The amount is uniform between `-max_delta` and `max_delta`. That is on a scale of 0..1 for any
    dtype, so 63 levels of uint8 are 63 / 255.

    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.full((1, 1, 2), 100, np.uint8)).batch(4)
    >>> batches.augment(fs.image.RandomBrightness(0.2), seed=0).next_batch().tolist()
    [[[135, 135]]]
    """

    def __init__(self, max_delta: float) -> None:
        self._max_delta = checks.real("max_delta", max_delta, 0, 1)
        self._text = f"{max_delta:g}"

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("brightness", canvas, {"max_delta": self._max_delta})


class RandomContrast(ColourChange):
    """Scale each channel about its mean by one random factor, and clip to 0..1.

    Parameters
    ----------
    lower, upper
        The range in which the factor is uniform. 1 changes nothing.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.array([[[90, 110]]], np.uint8)).batch(4)
    >>> batches.augment(fs.image.RandomContrast(2, 2), seed=0).next_batch().tolist()
    [[[80, 120]]]
    """

    def __init__(self, lower: float, upper: float) -> None:
        self._lower = checks.real("lower", lower, 0, 1e6)
        self._upper = checks.real("upper", upper, self._lower, 1e6)
        self._text = f"{lower:g}, {upper:g}"

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("contrast", canvas, {"lower": self._lower, "upper": self._upper})


class ColorJitter(ColourChange):
    """Change brightness, contrast, saturation and hue at random, in a random order.

    It matches torchvision's `ColorJitter`. A property whose argument is None is left alone.

    Parameters
    ----------
    brightness, contrast, saturation
        The range of a factor, or one number x for the range from 1 - x to 1 + x.
    hue
        The range of a shift, as a fraction of the colour circle within -0.5..0.5, or x for -x..x.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.full((1, 1, 1, 3), 100, np.uint8)).batch(4)
    >>> batches.augment(fs.image.ColorJitter(brightness=(2, 2)), seed=0).next_batch().tolist()
    [[[[200, 200, 200]]]]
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
    """Turn an image grey with probability `p`, keeping its channels, as torchvision's does.

    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.array([[[[255, 0, 0]]]], np.uint8)).batch(4)
    >>> batches.augment(fs.image.RandomGrayscale(p=1), seed=0).next_batch().tolist()
    [[[[76, 76, 76]]]]
    """

    def __init__(self, p: float = 0.1) -> None:
        self._p, self._text = checks.real("p", p, 0, 1), arguments.text(RandomGrayscale, p=p)

    def _compile(self, canvas: Canvas) -> Instruction:
        self._check_channels(canvas)
        return Instruction("grayscale", canvas, {"probability": self._p})


class RandomSolarize(ColourChange):
    """Invert the bright values of some images, as torchvision's `RandomSolarize` does.

    Parameters
    ----------
    threshold
        Values from this one up are inverted. It is in the input's units: the middle is 128 for
        uint8, and 0.5 for floats.
    p
        The probability that an image is changed.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.array([[[100, 200]]], np.uint8)).batch(4)
    >>> batches.augment(fs.image.RandomSolarize(128, p=1), seed=0).next_batch().tolist()
    [[[100, 55]]]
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
    """Compute (x - mean) / std, as torchvision's `ToTensor` followed by `Normalize` does.

    Integer pixels are scaled to 0..1 first, and the result is float32 by default.

    Parameters
    ----------
    mean, std
        One number, or one for each channel. For integer images they are on the scale of 0..1.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.array([[[0, 255]]], np.uint8)).batch(4)
    >>> batches.augment(fs.image.Normalize(mean=0.5, std=0.5)).next_batch().round(3).tolist()
    [[[-1.0, 1.0]]]
    """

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
    """Give each image a mean of 0 and a standard deviation of 1.

    It is `tf.image.per_image_standardization` of the image in its input's units.

    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.array([[[10, 30]]], np.uint8)).batch(4)
    >>> batches.augment(fs.image.Standardize()).next_batch().round(3).tolist()
    [[[-1.0, 1.0]]]
    """

    _normalises = True

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("standardize", canvas)
