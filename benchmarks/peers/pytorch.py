"""torch's loops and DataLoader, alone or with torchvision's or Albumentations' transforms."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

import numpy as np

import fastsampler as fs

from .. import recipes
from ..data import Pair
from ..machine import CORES
from ..workload import Batches, Build, Epochs, mapped
from . import Lazy, numpy_rows

torch, Image = Lazy("torch"), Lazy("PIL.Image")

Recipe = Literal["tensor", "crop flip", "trivial", "simclr", "imagenet"]

_LEVELS = recipes.MEAN[:3], recipes.STD[:3]


class Items:
    """A user's map-style dataset."""

    def __init__(self, x: Any, y: Any, transform: Callable[[Any], Any]) -> None:
        self.x, self.y, self.transform = x, y, transform

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, row: int) -> tuple[Any, Any]:
        return self.transform(self.x[row]), self.y[row]


def randperm(rows: int, size: int) -> Batches:
    return Epochs(lambda: torch.randperm(rows).split(size))


def index_selects(normalise: bool = False) -> dict[str, Build]:
    """On one thread and on all, since small batches are often faster on one."""

    def batches(threads: int, pair: Pair, size: int) -> Batches:
        import torch

        features, labels = map(torch.from_numpy, pair)
        scale, shift = (part.item() for part in recipes.scale_and_shift(1))

        def epoch() -> Iterator[Any]:
            torch.set_num_threads(threads)
            for rows in torch.randperm(len(labels)).split(size):
                batch = features.index_select(0, rows)
                if normalise:
                    batch = batch.float().mul_(scale).add_(shift)
                yield batch, labels.index_select(0, rows)

        return Epochs(epoch)

    return {f"torch index_select (threads={n})": partial(batches, n) for n in (1, CORES)}


def worker_options(workers: int) -> dict[str, Any]:
    """Forked workers share the images, where others would each be sent a copy."""
    options = {"persistent_workers": True, "multiprocessing_context": "fork"}
    return {"num_workers": workers, **options} if workers else {}


def loader(items: Any, size: int, workers: int = 0, pins: bool = False) -> Batches:
    options = worker_options(workers)
    return torch.utils.data.DataLoader(items, size, True, pin_memory=pins, **options)


def tensor_loader(pair: Pair, size: int) -> Batches:
    """Without workers, which cost more than they save when rows need no work."""
    return loader(torch.utils.data.TensorDataset(*map(torch.from_numpy, pair)), size)


def padded(sequences: fs.Ragged, size: int) -> Batches:
    rows = [torch.from_numpy(row.astype(np.int64)) for row in sequences]

    def pad(chosen: np.ndarray) -> tuple[Any, Any]:
        batch = [rows[at] for at in chosen.tolist()]
        tokens = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True)
        return tokens, tokens != 0

    return mapped(numpy_rows.indices(len(rows), size), pad)


def torchvision_items(recipe: Recipe, pair: Pair) -> Items:
    """On Pillow's images, which are the quicker at these sizes."""
    t = Lazy("torchvision.transforms")
    crop, flip = t.RandomCrop(32, recipes.PADDING), t.RandomHorizontalFlip()
    end = t.ToTensor(), t.Normalize(*_LEVELS, inplace=True)
    jitter = t.RandomApply([t.ColorJitter(*recipes.JITTER)], 0.8)
    steps = {
        "tensor": [t.ToTensor()],
        "crop flip": [crop, flip, *end],
        "trivial": [crop, flip, t.TrivialAugmentWide(), *end, t.RandomErasing(inplace=True)],
        "simclr": [t.RandomResizedCrop(32), flip, jitter, t.RandomGrayscale(0.2), *end],
        "imagenet": [t.RandomResizedCrop(224), flip, *end],
    }[recipe]
    return _items(recipe, pair, t.Compose([Image.fromarray, *steps]))


def torchvision(recipe: Recipe, workers: int = CORES, pins: bool = False) -> Build:
    return lambda pair, size: loader(torchvision_items(recipe, pair), size, workers, pins)


def albumentations(recipe: Recipe, pair: Pair, size: int) -> Batches:
    """It has no TrivialAugmentWide, so that is a choice among its like changes."""
    a = Lazy("albumentations")
    changes = [
        *[a.Affine(shear={axis: (-45, 45)}, interpolation=0) for axis in "xy"],
        *[a.Affine(translate_px={axis: (-32, 32)}, interpolation=0) for axis in "xy"],
        *[a.RandomBrightnessContrast(*limits) for limits in ((0.99, 0), (0, 0.99))],
        a.Rotate(135, interpolation=0), a.ColorJitter(0, 0, 0.99, 0), a.Sharpen(), a.NoOp(0.5),
        a.Posterize((2, 7)), a.Solarize((0, 1)), a.AutoContrast(), a.Equalize(),
    ]  # fmt: skip
    flip, jitter = a.HorizontalFlip(), a.ColorJitter(*recipes.JITTER, p=0.8)
    steps = {
        "trivial": [a.Pad(4), a.RandomCrop(32, 32), flip, a.OneOf(changes, p=1), a.Erasing()],
        "simclr": [a.RandomResizedCrop((32, 32)), flip, jitter, a.ToGray(p=0.2)],
        "imagenet": [a.RandomResizedCrop((224, 224)), flip],
    }[recipe]
    composed = a.Compose([*steps, a.Normalize(*_LEVELS)])
    items = _items(recipe, pair, lambda x: composed(image=x)["image"].transpose(2, 0, 1))
    return loader(items, size, CORES)


def _items(recipe: Recipe, pair: Pair, view: Callable[[Any], Any]) -> Items:
    return Items(*pair, (lambda x: (view(x), view(x))) if recipe == "simclr" else view)
