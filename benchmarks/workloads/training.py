"""What a training loop feels: its wait for each batch, and the wall time of a whole run."""

from collections.abc import Callable
from functools import cache, partial
from time import perf_counter
from typing import Any

import numpy as np

from .. import recipes, timing
from ..data import Data, with_ids
from ..machine import CORES
from ..peers import pytorch
from ..workload import OURS, Batches, Faster, Workload
from .common import shuffled
from .images import normalize, pad_crop_flip

# A whole CIFAR epoch of steps, for every run of every contender, would take many minutes.
_CIFAR_ROWS = 5120


def _python_step() -> None:
    """About a millisecond that holds the GIL."""
    total = 0
    for number in range(50_000):
        total += number


@cache
def _matrix() -> Any:
    import torch

    return torch.rand(384, 384)


def _torch_step() -> None:
    """About a millisecond that releases the GIL, on one core, as when a GPU does the work."""
    import torch

    torch.set_num_threads(1)
    torch.mm(_matrix(), _matrix())


def waiting(step: Callable[[], None], needs: str, data: Data) -> Workload:
    pair = with_ids(data.cifar[0][: 2 * _CIFAR_ROWS])
    alone = pad_crop_flip(pair)
    contenders = {
        **alone,
        OURS: lambda: alone[OURS]().prefetch(),
        "baseline without prefetch": alone[OURS],
        "torchvision DataLoader": lambda: pytorch.pad_crop_flip(*pair),
    }
    timer = partial(timing.waiting_seconds, step=step)
    return Workload(contenders, [Faster(1, "baseline")], "ids", "us/step", timer, needs)


def _example() -> Any:
    from examples import train_cifar_torch

    return train_cifar_torch


def _training_seconds(make_network: Callable[[], Any], epochs: int, batches: Batches) -> float:
    import torch

    train_step = _example().train_step
    # A core is left for loading. torch's threads spin, so one that is held up stalls them all.
    torch.set_num_threads(max(CORES - 1, 1))
    torch.manual_seed(0)
    network = make_network()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9)
    start = perf_counter()
    for _ in range(epochs):
        for images, labels in batches:
            train_step(network, optimizer, images, labels)
    return perf_counter() - start


def _perceptron() -> Any:
    from torch import nn

    return nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, 128), nn.ReLU(), nn.Linear(128, 10))


def _convolutional() -> Any:
    return _example().make_network()


def train_mnist(data: Data) -> Workload:
    images, labels = data.mnist
    scale, shift = recipes.scale_and_shift(1)
    contenders = {
        OURS: lambda: shuffled(images, labels).augment(normalize(images)).to_torch(),
        # Normalised once, outside the timing.
        "torch DataLoader": lambda: pytorch.tensor_loader(
            np.float32(images) * scale + shift, labels
        ),
    }
    timer = partial(_training_seconds, _perceptron, 2)
    return Workload(contenders, [Faster(1, "torch")], "ids", "s/run", timer, "torch")


def train_cifar(data: Data) -> Workload:
    pair = data.cifar[0][:_CIFAR_ROWS], data.cifar[1][:_CIFAR_ROWS]
    contenders = {
        OURS: lambda: pad_crop_flip(pair)[OURS]().prefetch().to_torch(),
        # Workers compete with the network for the cores, so either may win.
        **{
            f"torchvision DataLoader, workers={count}": partial(pytorch.pad_crop_flip, *pair, count)
            for count in (0, CORES)
        },
    }
    timer = partial(_training_seconds, _convolutional, 1)
    return Workload(contenders, [Faster(1, "torchvision")], "ids", "s/run", timer, "torch")


WORKLOADS = {
    "wait, torch step": partial(waiting, _torch_step, "torch"),
    "wait, python step": partial(waiting, _python_step, "numpy"),
    "train mnist perceptron, 2 epochs": train_mnist,
    f"train cifar network, {_CIFAR_ROWS:,} images": train_cifar,
}
