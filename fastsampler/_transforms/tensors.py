"""The transforms that turn batches into tensors. Only `Sampler.to_torch` imports this."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from fastsampler._base import checks
from fastsampler._base.libraries import is_instance
from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import Array
from fastsampler._base.tree_walk import is_plain_numbers, map_leaves, map_plain_arrays, unflatten
from fastsampler._base.trees import Path, Tree, field_name
from fastsampler._sources.plans import Plan
from fastsampler._transforms.transform import Apply, Specs, Transform


def tensor_transforms(device: Any) -> list[Transform]:
    """What `to_torch(device)` does. Pinning is apart from the move, so that it can run ahead."""
    if device is None:
        return [ToTensors(pins=False)]
    try:
        target = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(checks.refusal("device", "a torch device", device)) from error
    if target.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device must be one that torch can use here, got {device!r}")
    return [ToTensors(pins=target.type == "cuda"), ToDevice(target)]


class ToTensors(Transform):
    kind = "to_torch"

    def __init__(self, pins: bool) -> None:
        self.runs_ahead, self.on_consumer = pins, not pins  # alone, it is too cheap for threads

    def output_specs(self, specs: Specs) -> None:
        for path, spec in zip(specs.paths(), specs.leaves, strict=True):
            if spec.dtype is not None and not spec.dtype.hasobject:
                _converted(np.empty(0, spec.dtype), path)

    def open(self) -> Apply:
        if self.runs_ahead:
            return lambda batch, plan: _map_tensors(_pinned, _as_tensors(batch, plan))
        return _as_tensors


class ToDevice(Transform):
    kind, on_consumer = "to_torch", True

    def __init__(self, device: Any) -> None:
        self.device = device

    def open(self) -> Apply:
        move = functools.partial(self._moved, functools.cache(torch.cuda.Stream))
        return lambda batch, _: _map_tensors(move, batch)

    def _moved(self, copy_stream: Callable[[Any], Any], tensor: Any) -> Any:
        if self.device.type != "cuda" or not _is_dense_on_cpu(tensor):
            return tensor.to(self.device)
        compute = torch.cuda.current_stream(self.device)
        with torch.cuda.stream(copy_stream(compute.device)):
            moved = tensor.to(compute.device, non_blocking=True)
        compute.wait_stream(copy_stream(compute.device))
        moved.record_stream(compute)
        return moved


def _is_dense_on_cpu(tensor: Any) -> bool:
    return bool(tensor.device.type == "cpu" and tensor.layout == torch.strided)


def _pinned(tensor: Any) -> Any:
    if not _is_dense_on_cpu(tensor):
        return tensor
    # torch keeps pinned memory of its own from reuse until the copies that read it are done.
    pinned = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)
    return pinned.copy_(tensor)


def _map_tensors(function: Callable[[Any], Any], batch: object) -> Any:
    def visit(leaf: Any) -> Any:
        if isinstance(leaf, list):
            return [map_leaves(visit, item) for item in leaf]
        return function(leaf) if isinstance(leaf, torch.Tensor) else leaf

    return map_leaves(visit, batch)


def _as_tensors(batch: object, plan: Plan) -> Any:
    try:
        return map_plain_arrays(torch.from_numpy, _converted_leaf, batch)
    except TypeError, ValueError:  # again, with the care that names a field or suits torch
        return _converted(batch, ())


def _converted(value: Any, path: Path) -> Any:
    tree = Tree.of(value)
    fields = zip(tree.leaves, tree.paths(), strict=True)
    return unflatten(tree.structure, [_converted_leaf(leaf, path + at) for leaf, at in fields])


def _converted_leaf(value: Any, path: Path = ()) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist() if _holds_strings(value) else _as_tensor(value, path)
    if isinstance(value, Ragged):
        return _as_rows(value, path)
    if isinstance(value, list):
        if _are_strings(value):
            return value.copy()
        return [_converted(item, (*path, number)) for number, item in enumerate(value)]
    if value is None or isinstance(value, str | bytes | torch.Tensor):
        return value
    if is_instance(value, "scipy.sparse.sparray", "scipy.sparse.spmatrix") and value.ndim == 2:
        return _as_sparse(value.tocsr(), path)
    return _as_tensor(value, path)


def _as_rows(ragged: Ragged, path: Path) -> list[Any]:
    if isinstance(values := _converted_leaf(ragged.values, path), list):  # strings
        return ragged.tolist()
    offsets = ragged.offsets.astype(np.int64, copy=False)
    rows = values[offsets[0] : offsets[-1]].split_with_sizes((offsets[1:] - offsets[:-1]).tolist())
    if ragged._shapes is None:
        return list(rows)
    return list(map(torch.Tensor.view, rows, ragged.shapes.tolist(), strict=True))


def _as_sparse(matrix: Any, path: Path) -> Any:
    if not matrix.has_canonical_format:  # torch relies on columns that ascend
        matrix = matrix.copy()
        matrix.sum_duplicates()
    parts = [_as_tensor(part, path) for part in (matrix.indptr, matrix.indices, matrix.data)]
    return torch.sparse_csr_tensor(*parts, matrix.shape, device="cpu", check_invariants=False)


def _holds_strings(array: Array) -> bool:
    return _are_strings(array.flat) if array.dtype.kind == "O" else array.dtype.kind in "UST"


def _are_strings(values: Iterable[object]) -> bool:
    return all(issubclass(kind, str | bytes) for kind in set(map(type, values)))


def _as_tensor(value: Any, path: Path) -> Any:
    kind: object = type(value).__name__
    if type(value) in (np.ndarray, np.memmap) or isinstance(value, np.generic | int | float):
        array = np.asarray(value)
        kind = array.dtype
        if array.dtype.kind in "biufc" and array.dtype.char not in "gG":
            return torch.from_numpy(_acceptable(array))
    raise TypeError(
        f"{field_name(path)} must be numbers or strings to become a tensor, "
        f"got {kind}. Convert or drop it with `map` first."
    )


def _acceptable(array: Array) -> Array:
    """The array in a form that torch takes, sharing its memory if that can be."""
    if is_plain_numbers(array):
        return array
    # By kind and size, since torch knows only one of C's two names for a 64-bit unsigned integer.
    dtype = np.dtype(f"{array.dtype.kind}{array.itemsize}")
    array = np.require(array, dtype, ["C", "A", "W"]).view(dtype)
    # NumPy calls an array contiguous whatever the strides of its axes of length 1.
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        return array.copy()
    return array
