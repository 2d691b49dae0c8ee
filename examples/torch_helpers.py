"""What the PyTorch examples share: the process group, and checkpoints."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.nn  # imported later, it keeps the group alive, and gloo may abort at exit
from torch import Tensor, nn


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
