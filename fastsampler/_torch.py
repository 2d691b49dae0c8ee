"""The stage that turns batches into tensors. Only `Sampler.to_torch` imports this."""

from typing import Any

import numpy as np
import torch

from fastsampler import _checks, _core, _structure
from fastsampler._stages import Stage
from fastsampler._structure import Path, Tree


class ToTorch(Stage):
    on_consumer = True  # a CUDA copy must be ordered against the consumer's own stream

    def __init__(self, device: Any, typed_fields: Tree) -> None:
        try:
            self.device = None if device is None else torch.device(device)
        except (RuntimeError, TypeError) as error:
            raise ValueError(_checks.refusal("device", "a torch device", device)) from error
        if self.device and self.device.type == "cuda" and not torch.cuda.is_available():
            raise ValueError(f"device must be one that torch can use here, got {device!r}")
        self.moves = self.device is not None and self.device.type != "cpu"
        self.copy_stream: Any = None
        for path in _structure.paths(typed_fields):
            dtype = getattr(_structure.at(typed_fields, path), "dtype", None)
            if dtype is not None and not dtype.hasobject:
                self._convert(np.empty(0, dtype), path, move=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "copy_stream": None}

    def __call__(self, batch: Tree, plan: _core.Plan) -> Tree:
        if not self.moves:
            try:
                tensors = _core.map_plain_arrays(torch.from_numpy, batch)
            except (TypeError, ValueError):  # torch is stricter than NumPy: see _acceptable
                tensors = None
            if tensors is not None:
                return tensors
        return self._convert(batch, ())

    def _convert(self, value: Any, path: Path, move: bool = True) -> Any:
        if isinstance(value, list):
            return [self._convert(item, (*path, i)) for i, item in enumerate(value)]
        if not _structure.is_leaf(value):
            paths = _structure.paths(value)
            fields = [self._convert(_structure.at(value, p), path + p) for p in paths]
            return _structure.fill(value, fields)
        if value is None or isinstance(value, str | bytes):
            return value
        if isinstance(value, np.ndarray) and _holds_strings(value):
            return value.tolist()
        tensor = value if isinstance(value, torch.Tensor) else _as_tensor(value, path)
        return self._moved(tensor) if move and self.device is not None else tensor

    def _moved(self, tensor: Any) -> Any:
        assert self.device is not None
        if self.device.type != "cuda" or tensor.device.type != "cpu":
            return tensor.to(self.device)
        # torch keeps pinned memory of its own from reuse until the copies that read it are done.
        pinned = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor)
        compute = torch.cuda.current_stream(self.device)
        if self.copy_stream is None or self.copy_stream.device != compute.device:
            self.copy_stream = torch.cuda.Stream(compute.device)
        with torch.cuda.stream(self.copy_stream):
            moved = pinned.to(compute.device, non_blocking=True)
        compute.wait_stream(self.copy_stream)
        moved.record_stream(compute)
        return moved


def _holds_strings(array: np.ndarray[Any, Any]) -> bool:
    if array.dtype == object:
        return all(isinstance(item, str | bytes) for item in array.flat)
    return array.dtype.kind in "UST"


def _as_tensor(value: Any, path: Path) -> Any:
    kind = type(value).__name__
    if type(value) in (np.ndarray, np.memmap) or isinstance(value, np.generic | int | float):
        array = np.asarray(value)
        kind = str(array.dtype)
        if array.dtype.kind in "biufc" and array.dtype.char not in "gG":
            return torch.from_numpy(_acceptable(array))
    raise TypeError(
        f"{_structure.field_name(path)} must be numbers or strings to become a tensor, "
        f"got {kind}. Convert or drop it with `map` first."
    )


def _acceptable(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The array in a form that torch takes, sharing its memory if that can be."""
    # By kind and size, since torch knows only one of C's two names for a 64-bit unsigned integer.
    dtype = np.dtype(f"{array.dtype.kind}{array.itemsize}")
    array = np.require(array, dtype, ["C", "A", "W"]).view(dtype)
    # NumPy calls an array contiguous whatever the strides of its axes of length 1.
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        return array.copy()
    return array
