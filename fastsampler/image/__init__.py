"""The ops of `Sampler.augment`."""

from fastsampler.image.ops import (
    CenterCrop,
    Cutout,
    Normalize,
    Op,
    RandomBrightness,
    RandomChoice,
    RandomContrast,
    RandomCrop,
    RandomFlip,
    RandomOrder,
    Standardize,
)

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
