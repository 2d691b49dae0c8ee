"""Batches that end on a GPU. An epoch's time includes the wait for its last copy."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..data import Data, Pair
from ..peers import pytorch
from ..peers.pytorch import torch
from ..targets import Target, faster
from ..workload import Batches, Build, Epochs, Workload, mapped, then
from .arrays import gather, shuffled
from .images import CIFAR, RESIZED_CROP


def _awaited(batches: Batches) -> Batches:
    def epoch() -> Iterator[Any]:
        yield from batches
        torch.cuda.synchronize()

    return Epochs(epoch)


def _moved(batches: Batches) -> Batches:
    """As a training loop does it."""
    return _awaited(mapped(batches, lambda batch: [x.to("cuda", non_blocking=True) for x in batch]))


def _pinned_copies(sampler: Any) -> Batches:
    """The floor: one batch that is pinned already, sent once for each step."""
    return _moved([[x.pin_memory() for x in sampler.to_torch().epoch(0)[0]]] * len(sampler))


def _from_host(row: Workload, peers: Mapping[str, Build], target: Target) -> Workload:
    return replace(
        row,
        name=f"cuda {row.name}",
        ours=then(row.ours, lambda sampler: _awaited(sampler.prefetch().to_torch("cuda"))),
        peers={name: then(peer, _moved) for name, peer in peers.items()},
        targets=[target],
        floor=then(row.ours, _pinned_copies),
        baselines={
            "without prefetch": then(row.ours, lambda sampler: _awaited(sampler.to_torch("cuda"))),
            "moved by hand": then(row.ours, lambda sampler: _moved(sampler.prefetch().to_torch())),
        },
        needs="cuda",
    )


def _indexed(pair: Pair, size: int) -> Batches:
    x, y = pair
    order = Epochs(lambda: torch.randperm(len(x), device="cuda").split(size))
    return _awaited(mapped(order, lambda rows: (x[rows], y[rows])))


_PINNED_LOADER = {"torchvision": pytorch.torchvision("crop flip", pins=True)}
_PHOTOGRAPHS = replace(RESIZED_CROP, data=lambda d: d.photographs(256, megabytes=1000), size=128)

WORKLOADS = [
    _from_host(gather("mnist", Data.mnist), pytorch.index_selects(), faster(1, "torch")),
    _from_host(CIFAR, _PINNED_LOADER, faster(2, "torchvision")),
    _from_host(_PHOTOGRAPHS, {}, faster(1, "moved by hand")),
    Workload(
        "cuda tensors as the source",
        lambda data: [torch.from_numpy(array).cuda() for array in data.cifar()],
        then(shuffled, _awaited),
        {"torch indexing": _indexed},
        [faster(1, "torch")],
        needs="cuda",
    ),
]
