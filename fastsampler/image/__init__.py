"""Image operations ("ops") to pass to `Sampler.augment`.

Most have the names and arguments of those in `torchvision.transforms.v2`.

>>> import numpy as np, fastsampler as fs
>>> ops = fs.image.RandomCrop(32, padding=4), fs.image.RandomFlip(), fs.image.Normalize(0.5, 0.25)
>>> batches = fs.Dataset(np.zeros((8, 32, 32, 3), np.uint8)).batch(4).augment(*ops, seed=0)
>>> batches.next_batch().dtype
dtype('float32')
"""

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
