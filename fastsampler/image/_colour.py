"""The ops that change values."""

from fastsampler._base import checks
from fastsampler.image._op import Canvas, Instruction, Levels, Op, checked_levels


class _Clipping(Op):
    _random = True

    def _check_units(self, normalised: bool, white: int | None) -> None:
        if normalised:
            raise ValueError(
                f"{self} clips to 0..1, so it must come before Normalize or Standardize, "
                "got it where it may come after"
            )


class RandomBrightness(_Clipping):
    """x + d, with d uniform in -max_delta..max_delta, clipped to 0..1. 63 grey levels is 63/255."""

    def __init__(self, max_delta: float) -> None:
        self._max_delta = checks.real("max_delta", max_delta, 0, 1)
        self._text = f"{max_delta:g}"

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("brightness", canvas, {"max_delta": self._max_delta})


class RandomContrast(_Clipping):
    """(x - channel mean) * f + channel mean, with f uniform in lower..upper, clipped to 0..1."""

    def __init__(self, lower: float, upper: float) -> None:
        self._lower = checks.real("lower", lower, 0, 1e6)
        self._upper = checks.real("upper", upper, self._lower, 1e6)
        self._text = f"{lower:g}, {upper:g}"

    def _compile(self, canvas: Canvas) -> Instruction:
        return Instruction("contrast", canvas, {"lower": self._lower, "upper": self._upper})


class Normalize(Op):
    """(x - mean) / std for each channel, as torchvision's `ToTensor` and then `Normalize`."""

    _normalises = True

    def __init__(self, mean: Levels, std: Levels) -> None:
        self._mean, self._std = checked_levels("mean", mean), checked_levels("std", std)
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
