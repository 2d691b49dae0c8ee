"""The ops of `Sampler.augment`."""

from fastsampler.image._colour import Normalize, RandomBrightness, RandomContrast, Standardize
from fastsampler.image._composition import RandomChoice, RandomOrder
from fastsampler.image._geometry import CenterCrop, Cutout, RandomCrop, RandomFlip
from fastsampler.image._op import Op

__all__ = [
    "CenterCrop",
    "Cutout",
    "Normalize",
    "Op",
    "RandomBrightness",
    "RandomChoice",
    "RandomContrast",
    "RandomCrop",
    "RandomFlip",
    "RandomOrder",
    "Standardize",
]
