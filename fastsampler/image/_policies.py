"""The ops that draw which changes to make."""

from typing import ClassVar, Literal

from fastsampler._base import checks
from fastsampler.image import _arguments as arguments
from fastsampler.image._arguments import Levels
from fastsampler.image._colour import ColourChange
from fastsampler.image._op import Canvas, Instruction
from fastsampler.image._warping import Warping

MAX_CHANGES = 1024


class _Policy(Warping, ColourChange):
    _strongest: ClassVar[dict[str, float]]  # `_kernels/image/ops_policy.h` explains these

    def _choose(self, count: int, level: int | None, bins: int) -> None:
        last = checks.integer("num_magnitude_bins", bins, 2, 1 << 20) - 1
        level = -1 if level is None else checks.integer("magnitude", level, 0, last)
        self._choices = {"count": count, "level": level, "last_level": last}

    def _check_units(self, normalised: bool, white: int | None) -> None:
        ColourChange._check_units(self, normalised, white)
        Warping._check_units(self, normalised, white)

    def _compile(self, canvas: Canvas) -> Instruction:
        self._check_channels(canvas)
        parameters = {**self._warp_parameters(canvas), **self._strongest, **self._choices}
        return Instruction("policy", canvas, parameters)


class RandAugment(_Policy):
    """Apply a few random changes of shape and colour, as torchvision's `RandAugment` does.

    They are drawn from fourteen for each image. Masks follow the shears, shifts and rotations.

    Parameters
    ----------
    num_ops
        How many changes each image gets.
    magnitude
        Their strength, from 0 to `num_magnitude_bins` - 1.
    num_magnitude_bins
        How many strengths there are.
    interpolation
        "nearest" or "bilinear".
    fill
        For the parts of the frame that are uncovered: one value or one for each channel, in the
        input's units. By default black.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.zeros((4, 32, 32, 3), np.uint8)).batch(4)
    >>> batches.augment(fs.image.RandAugment(2, magnitude=9), seed=0).next_batch().shape
    (4, 32, 32, 3)
    """

    _strongest: ClassVar = {
        "shear": 0.3,
        "pixels": 0,
        "share": 150 / 331,
        "degrees": 30,
        "factor": 0.9,
        "bits": 4,
    }

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Literal["nearest", "bilinear"] = "nearest",
        fill: Levels | None = None,
    ) -> None:
        super().__init__(interpolation, fill)
        count = checks.integer("num_ops", num_ops, 0, MAX_CHANGES)
        self._choose(count, checks.integer("magnitude", magnitude, 0), num_magnitude_bins)
        self._text = arguments.text(
            RandAugment,
            num_ops=num_ops,
            magnitude=magnitude,
            num_magnitude_bins=num_magnitude_bins,
            interpolation=interpolation,
            fill=fill,
        )


class TrivialAugmentWide(_Policy):
    """Apply one random change at a random strength, as torchvision's `TrivialAugmentWide` does.

    It is drawn from fourteen changes of shape and colour for each image. Masks follow the shears,
    shifts and rotations.

    Parameters
    ----------
    num_magnitude_bins
        How many strengths there are to draw from.
    interpolation
        "nearest" or "bilinear".
    fill
        For the parts of the frame that are uncovered: one value or one for each channel, in the
        input's units. By default black.

    Examples
    --------
    >>> import numpy as np, fastsampler as fs
    >>> batches = fs.Dataset(np.zeros((4, 32, 32, 3), np.uint8)).batch(4)
    >>> batches.augment(fs.image.TrivialAugmentWide(), seed=0).next_batch().shape
    (4, 32, 32, 3)
    """

    _strongest: ClassVar = {
        "shear": 0.99,
        "pixels": 32,
        "share": 0,
        "degrees": 135,
        "factor": 0.99,
        "bits": 6,
    }

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Literal["nearest", "bilinear"] = "nearest",
        fill: Levels | None = None,
    ) -> None:
        super().__init__(interpolation, fill)
        self._choose(1, None, num_magnitude_bins)
        self._text = arguments.text(
            TrivialAugmentWide,
            num_magnitude_bins=num_magnitude_bins,
            interpolation=interpolation,
            fill=fill,
        )
