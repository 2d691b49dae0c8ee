"""A torch Dataset through `to_dataloader`, against a plain DataLoader with the same workers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastsampler as fs

from ..data import BATCH, Data
from ..workload import OURS, Batches, Faster, Workload


class _Pictures:
    def __init__(self, images: np.ndarray, transform: Callable[[Any], Any]) -> None:
        self.images, self.transform = images, transform

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, row: int) -> tuple[Any, int]:
        from PIL import Image

        return self.transform(Image.fromarray(self.images[row])), row


def _dataset(augmented: bool, data: Data) -> _Pictures:
    from torchvision import transforms

    steps = [transforms.RandomCrop(32, 4), transforms.RandomHorizontalFlip()] if augmented else []
    images = (data.cifar if augmented else data.mnist)[0][: 32 * BATCH]
    return _Pictures(images, transforms.Compose([*steps, transforms.ToTensor()]))


def loading(augmented: bool, workers: int, data: Data) -> Workload:
    options = {"num_workers": workers, "persistent_workers": workers > 0}

    def ours() -> Batches:
        dataset = _dataset(augmented, data)
        order = fs.Dataset.range(len(dataset)).shuffle(seed=0).batch(BATCH)
        return order.to_dataloader(dataset, seed=0, **options)

    def theirs() -> Batches:
        from torch.utils.data import DataLoader

        return DataLoader(_dataset(augmented, data), BATCH, shuffle=True, **options)

    contenders = {OURS: ours, "torchvision DataLoader": theirs}
    return Workload(contenders, [Faster(0.9, "torchvision")], same="ids", needs="torchvision")


WORKLOADS = {
    f"to_dataloader {name}, {workers} workers": partial(loading, augmented, workers)
    for name, augmented in (("mnist", False), ("cifar crop flip", True))
    for workers in (0, 2)
}
