"""Batches that end on a GPU. An epoch's time includes the wait for its last copy."""

from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from fastsampler import image

from ..data import BATCH, Data, Pair, with_ids
from ..machine import CORES
from ..peers import pytorch
from ..workload import OURS, Batches, Contenders, Epochs, Faster, Same, Workload
from .common import shuffled
from .images import augmented, normalize, recipe


def _epoch_seconds(batches: Batches) -> float:
    import torch

    start = perf_counter()
    for _batch in batches:
        pass
    torch.cuda.synchronize()
    return perf_counter() - start


def _on_gpu(contenders: Contenders, target: Faster, same: Same) -> Workload:
    return Workload(contenders, [target], same, timer=_epoch_seconds, needs="cuda")


def _moved(batches: Batches) -> Batches:
    """As a training loop does it."""
    return Epochs(lambda: ([x.to("cuda", non_blocking=True) for x in batch] for batch in batches))


def _pinned_copies(batches: Any) -> Batches:
    """The floor: one batch that is pinned already, sent once for each step."""
    first = [x.pin_memory() for x in batches.to_torch().epoch(0)[0]]
    return _moved([first] * len(batches))


def _from_host(make: Any) -> Contenders:
    return {
        OURS: lambda: make().prefetch().to_torch("cuda"),
        "baseline without prefetch": lambda: make().to_torch("cuda"),
        "baseline moved by hand": lambda: _moved(make().prefetch().to_torch()),
        "floor pinned copy": lambda: _pinned_copies(make()),
    }


def mnist(data: Data) -> Workload:
    pair = with_ids(data.mnist[0])
    selects = pytorch.index_selects(*pair)
    contenders = {
        **_from_host(partial(shuffled, *pair)),
        **{name: lambda build=build: _moved(build()) for name, build in selects.items()},
    }
    return _on_gpu(contenders, Faster(1, "torch"), "rows")


def cifar(data: Data) -> Workload:
    pair = with_ids(data.cifar[0])
    contenders = {
        **_from_host(lambda: augmented(pair, *recipe(pair[0]))),
        "torchvision DataLoader": lambda: _moved(pytorch.pad_crop_flip(*pair, CORES, pins=True)),
    }
    return _on_gpu(contenders, Faster(2, "torchvision"), "ids")


def photographs(data: Data) -> Workload:
    pair = data.photographs(256, megabytes=1000)
    ops = image.RandomResizedCrop(224), image.RandomFlip(), normalize(pair[0])
    contenders = _from_host(lambda: augmented(pair, *ops))
    return _on_gpu(contenders, Faster(1, "baseline moved"), "ids")


def _resident(pair: Pair) -> list[Any]:
    import torch

    return [torch.from_numpy(np.ascontiguousarray(array)).cuda() for array in pair]


def resident(data: Data) -> Workload:
    pair = with_ids(data.cifar[0])

    def by_hand() -> Batches:
        import torch

        x, y = _resident(pair)

        def epoch() -> Iterator[Any]:
            for rows in torch.randperm(len(x), device="cuda").split(BATCH):
                yield x[rows], y[rows]

        return Epochs(epoch)

    contenders = {OURS: lambda: shuffled(*_resident(pair)), "torch indexing": by_hand}
    return _on_gpu(contenders, Faster(1, "torch"), "rows")


WORKLOADS = {
    "cuda mnist": mnist,
    "cuda cifar crop flip normalise": cifar,
    "cuda resized crop of 224": photographs,
    "cuda tensors as the source": resident,
}
