"""torch: plain tensor loops, samplers, DataLoader, and torchvision's transforms."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import recipes
from ..data import BATCH
from ..machine import CORES
from ..workload import Batches, Contenders, Epochs


class Items:
    """A user's map-style dataset."""

    def __init__(self, x: Any, y: Any, transform: Callable[[Any], Any] | None = None) -> None:
        self.x, self.y, self.transform = x, y, transform

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, row: int) -> tuple[Any, Any]:
        return self.transform(self.x[row]) if self.transform else self.x[row], self.y[row]


def randperm(rows: int) -> Batches:
    import torch

    return Epochs(lambda: torch.randperm(rows).split(BATCH))


def multinomial(weights: np.ndarray) -> Batches:
    import torch

    tensor = torch.from_numpy(weights)
    return Epochs(lambda: torch.multinomial(tensor, len(tensor), True).split(BATCH))


def batch_sampler(rows: int) -> Batches:
    from torch.utils.data import BatchSampler, RandomSampler

    return BatchSampler(RandomSampler(range(rows)), BATCH, drop_last=False)


def index_selects(
    x: np.ndarray, y: np.ndarray, size: int = BATCH, normalise: bool = False
) -> Contenders:
    """On one thread and on all, since small batches are often faster on one."""
    return {
        f"torch index_select, threads={threads}": partial(
            _index_select, x, y, size, normalise, threads
        )
        for threads in (1, CORES)
    }


def _index_select(
    x: np.ndarray, y: np.ndarray, size: int, normalise: bool, threads: int
) -> Batches:
    import torch

    features, labels = torch.from_numpy(x), torch.from_numpy(y)
    scale, shift = (part.item() for part in recipes.scale_and_shift(1))

    def epoch() -> Iterator[Any]:
        torch.set_num_threads(threads)
        for rows in torch.randperm(len(x)).split(size):
            batch = features.index_select(0, rows)
            if normalise:
                batch = batch.float().mul_(scale).add_(shift)
            yield batch, labels.index_select(0, rows)

    return Epochs(epoch)


def loader(items: Any, size: int = BATCH, workers: int = 0, pins: bool = False) -> Batches:
    from torch.utils.data import DataLoader

    options = {"num_workers": workers, "persistent_workers": workers > 0, "pin_memory": pins}
    return DataLoader(items, size, True, **options)


def tensor_loader(*arrays: np.ndarray, size: int = BATCH) -> Batches:
    """Without workers, which cost more than they save when rows need no work."""
    import torch

    return loader(torch.utils.data.TensorDataset(*map(torch.from_numpy, arrays)), size)


def pad_crop_flip(
    images: np.ndarray, labels: np.ndarray, workers: int = CORES, pins: bool = False
) -> Batches:
    from PIL import Image
    from torchvision import transforms

    steps = [
        transforms.RandomCrop(images.shape[1:3], padding=recipes.PADDING),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize(recipes.MEAN[:3], recipes.STD[:3], inplace=True),
    ]
    items = Items(images, labels, transforms.Compose([Image.fromarray, *steps]))
    return loader(items, workers=workers, pins=pins)
