"""Today's recipes in torchvision and Albumentations, on a DataLoader's workers."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from .. import recipes
from ..machine import CORES
from ..workload import Batches
from . import numpy_rows
from .pytorch import Items, loader

Recipe = Literal["cifar", "simclr", "imagenet"]

_LEVELS = recipes.MEAN[:3], recipes.STD[:3]


def _batches(
    images: np.ndarray, ids: np.ndarray, size: int, recipe: Recipe, transform: Callable[[Any], Any]
) -> Batches:
    if recipe != "simclr":
        return loader(Items(images, ids, transform), size, CORES)
    pairs = loader(Items(images, ids, lambda x: (transform(x), transform(x))), size, CORES)
    return numpy_rows.mapped(pairs, lambda batch: (*batch[0], batch[1]))


def torchvision(images: np.ndarray, ids: np.ndarray, size: int, recipe: Recipe) -> Batches:
    """On Pillow's images, which are the quicker at these sizes."""
    from PIL import Image
    from torchvision import transforms as t

    flip, end = t.RandomHorizontalFlip(), [t.ToTensor(), t.Normalize(*_LEVELS, inplace=True)]
    jitter = t.RandomApply([t.ColorJitter(*recipes.JITTER)], 0.8)
    steps = {
        "cifar": [
            t.RandomCrop(32, 4),
            flip,
            t.TrivialAugmentWide(),
            *end,
            t.RandomErasing(inplace=True),
        ],
        "simclr": [t.RandomResizedCrop(32), flip, jitter, t.RandomGrayscale(0.2), *end],
        "imagenet": [t.RandomResizedCrop(224), flip, *end],
    }[recipe]
    return _batches(images, ids, size, recipe, t.Compose([Image.fromarray, *steps]))


def albumentations(images: np.ndarray, ids: np.ndarray, size: int, recipe: Recipe) -> Batches:
    """It has no TrivialAugmentWide, so that is a choice among its like changes."""
    import albumentations as a

    changes = [
        *[a.Affine(shear={axis: (-45, 45)}, interpolation=0) for axis in "xy"],
        *[a.Affine(translate_px={axis: (-32, 32)}, interpolation=0) for axis in "xy"],
        *[a.RandomBrightnessContrast(*limits) for limits in ((0.99, 0), (0, 0.99))],
        a.Rotate(135, interpolation=0), a.ColorJitter(0, 0, 0.99, 0), a.Sharpen(), a.NoOp(0.5),
        a.Posterize((2, 7)), a.Solarize((0, 1)), a.AutoContrast(), a.Equalize(),
    ]  # fmt: skip
    flip, jitter = a.HorizontalFlip(), a.ColorJitter(*recipes.JITTER, p=0.8)
    steps = {
        "cifar": [a.Pad(4), a.RandomCrop(32, 32), flip, a.OneOf(changes, p=1), a.Erasing()],
        "simclr": [a.RandomResizedCrop((32, 32)), flip, jitter, a.ToGray(p=0.2)],
        "imagenet": [a.RandomResizedCrop((224, 224)), flip],
    }[recipe]
    composed = a.Compose([*steps, a.Normalize(*_LEVELS)])
    return _batches(
        images, ids, size, recipe, lambda x: composed(image=x)["image"].transpose(2, 0, 1)
    )
