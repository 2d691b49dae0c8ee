"""Every way to take batches out of a sampler, on small batches and on large ones."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

import fastsampler as fs

from ..data import Data, Pair
from ..peers import numpy_rows, pytorch
from ..workload import OURS, Batches, Epochs, Faster, Workload
from ..workloads.common import gathering, shuffled


def _next_batch(sampler: fs.Sampler) -> Batches:
    return Epochs(lambda: (sampler.next_batch() for _ in range(len(sampler))))


def _by_step(sampler: fs.Sampler) -> Batches:
    numbers = count()

    def epoch() -> Iterator[Any]:
        number = next(numbers)
        for step in range(len(sampler)):
            yield sampler.epoch(number)[step]

    return Epochs(epoch)


def _by_epoch(sampler: fs.Sampler) -> Batches:
    numbers = count()
    return Epochs(lambda: sampler.epoch(next(numbers)))


_WAYS: dict[str, Callable[[fs.Sampler], Batches]] = {
    "for": lambda sampler: sampler,
    "next_batch": _next_batch,
    "epoch(k)": _by_epoch,
    "epoch(k)[i]": _by_step,
    "prefetch": fs.Sampler.prefetch,
}


def _rows(small: bool, data: Data) -> tuple[Pair, int, float]:
    """Return the arrays, the batch size and the target."""
    return (data.table(102_400), 32, 2) if small else (data.images(32, 32, 3, megabytes=96), 128, 1)


def through(way: str, small: bool, data: Data) -> Workload:
    pair, size, factor = _rows(small, data)
    ours = {OURS: lambda: _WAYS[way](shuffled(*pair, size=size))}
    return Workload({**gathering(pair, size), **ours}, [Faster(factor)])


def distributed(small: bool, data: Data) -> Workload:
    pair, size, factor = _rows(small, data)
    rows, world_size = len(pair[0]), 2
    own = rows // (size * world_size) * size
    batches = fs.Dataset(*pair).shuffle(seed=0).batch(size * world_size, remainder="drop")
    contenders = {
        OURS: lambda: batches.distribute(1, world_size),
        **numpy_rows.gathers(pair, size, lambda rng: rng.permutation(rows)[:own]),
    }
    return Workload(contenders, [Faster(factor)], same="shapes")


def tensors(small: bool, data: Data) -> Workload:
    pair, size, factor = _rows(small, data)

    def from_numpy() -> Batches:
        import torch

        batches, tensor = numpy_rows.take(pair, size), torch.from_numpy
        return Epochs(lambda: ((tensor(x), tensor(y)) for x, y in batches))

    contenders = {
        OURS: lambda: shuffled(*pair, size=size).to_torch(),
        "numpy take, from_numpy": from_numpy,
        **pytorch.index_selects(*pair, size),
    }
    return Workload(contenders, [Faster(factor), Faster(factor, "torch")], needs="torch")


def in_a_dict(data: Data) -> Workload:
    (x, y), size, factor = _rows(True, data)

    def gather(rows: np.ndarray) -> dict[str, np.ndarray]:
        return {"x": x.take(rows, 0), "y": y[rows]}

    batches = numpy_rows.indices(numpy_rows.permutation(len(x)), size)
    contenders = {
        OURS: lambda: shuffled({"x": x, "y": y}, size=size),
        "numpy take": lambda: numpy_rows.mapped(batches, gather),
    }
    return Workload(contenders, [Faster(factor)])


def zipped(small: bool, data: Data) -> Workload:
    """The inputs and the labels as two members, in one order, against two hand-written loops."""
    (x, y), size, factor = _rows(small, data)
    order = numpy_rows.permutation(len(x))
    loops = [numpy_rows.take([array], size, order) for array in (x, y)]
    contenders = {
        OURS: lambda: fs.zip([shuffled(x, size=size), shuffled(y, size=size)]),
        "numpy take": lambda: Epochs(lambda: zip(*loops, strict=True)),
    }
    return Workload(contenders, [Faster(factor)], same="shapes")


_CASES = {
    **{way: partial(through, way) for way in _WAYS},
    "distribute": distributed,
    "to_torch": tensors,
    "zip": zipped,
}

WORKLOADS = {
    **{
        f"through {way}, {label}": partial(case, small)
        for way, case in _CASES.items()
        for label, small in (("16 floats", True), ("3 KB rows", False))
    },
    "through a dict, 16 floats": in_a_dict,
}
