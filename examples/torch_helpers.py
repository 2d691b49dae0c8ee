"""What the PyTorch examples share: a few layers and options, the process group, and checkpoints."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.nn  # imported later, it keeps the group alive, and gloo may abort at exit
from torch import Tensor, nn

from fastsampler.image import Normalize

CIFAR_NORMALIZE = Normalize(mean=(0.491, 0.482, 0.447), std=(0.247, 0.243, 0.262))


def cifar_arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description.partition("\n")[0])
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder that holds CIFAR-10")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    return parser.parse_args()


def convolution(inputs: int, outputs: int, stride: int) -> nn.Module:
    # BatchNorm would see only this rank's share, so it would depend on the world size.
    layer = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(layer, nn.GroupNorm(4, outputs), nn.GELU())


@contextlib.contextmanager
def device_in_group() -> Iterator[torch.device]:
    """This process's device. Under torchrun, it is in the group of all ranks meanwhile."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if dist.is_torchelastic_launched():
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield device
    if dist.is_initialized():
        dist.destroy_process_group()


def is_leader() -> bool:
    return not dist.is_initialized() or dist.get_rank() == 0


def on_all_ranks(network: nn.Module) -> nn.Module:
    return nn.parallel.DistributedDataParallel(network) if dist.is_initialized() else network


def sum_over_ranks(values: Tensor) -> Tensor:
    if dist.is_initialized():
        dist.all_reduce(values)
    return values


def save(parts: dict[str, Any], path: Path) -> None:
    """A crash at any moment leaves a whole checkpoint: the old one or the new."""
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        torch.save({name: part.state_dict() for name, part in parts.items()}, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def resume(parts: dict[str, Any], path: Path, device: torch.device) -> None:
    if path.exists():
        for name, state in torch.load(path, map_location=device).items():
            parts[name].load_state_dict(state)
