"""The ops of `Sampler.augment`."""

from fastsampler.image._colour import (
    ColorJitter,
    Normalize,
    RandomBrightness,
    RandomContrast,
    RandomGrayscale,
    RandomSolarize,
    Standardize,
)
from fastsampler.image._composition import RandomApply, RandomChoice, RandomOrder
from fastsampler.image._geometry import CenterCrop, RandomCrop, RandomFlip
from fastsampler.image._obscuring import Cutout, GaussianBlur, RandomErasing
from fastsampler.image._op import Op
from fastsampler.image._policies import RandAugment, TrivialAugmentWide
from fastsampler.image._resizing import RandomResizedCrop, Resize
from fastsampler.image._views import Views
from fastsampler.image._warping import RandomAffine, RandomRotation

__all__ = [
    "CenterCrop",
    "ColorJitter",
    "Cutout",
    "GaussianBlur",
    "Normalize",
    "Op",
    "RandAugment",
    "RandomAffine",
    "RandomApply",
    "RandomBrightness",
    "RandomChoice",
    "RandomContrast",
    "RandomCrop",
    "RandomErasing",
    "RandomFlip",
    "RandomGrayscale",
    "RandomOrder",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSolarize",
    "Resize",
    "Standardize",
    "TrivialAugmentWide",
    "Views",
]
