"""Every order and remainder, on rows of 16 floats and a label."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

import fastsampler as fs

from ..data import BATCH, Data, probabilities
from ..peers import numpy_rows
from ..workload import OURS, Epochs, Faster, Same, Workload
from ..workloads import sources


def _ordered(
    ours: Callable[[fs.Dataset, np.ndarray], fs.Dataset],
    theirs: Callable[[np.random.Generator, np.ndarray], np.ndarray],
    same: Same,
    data: Data,
) -> Workload:
    """Both sides are given a weight for each row, which most only take the length of."""
    pair = data.table()
    weights = probabilities(len(pair[0]))
    contenders = {
        OURS: lambda: ours(fs.Dataset(*pair), weights).batch(BATCH),
        "numpy take": lambda: numpy_rows.take(pair, BATCH, lambda rng: theirs(rng, weights)),
    }
    return Workload(contenders, [Faster(2)], same)


def _permutation(rng: np.random.Generator, weights: np.ndarray) -> np.ndarray:
    return rng.permutation(len(weights))


def _without_replacement(rng: np.random.Generator, weights: np.ndarray) -> np.ndarray:
    # An exponential race, which is faster than `choice(replace=False)`.
    count = len(weights) // 2
    keys = rng.standard_exponential(len(weights)) / weights
    return rng.permutation(np.argpartition(keys, count)[:count])


def _with_replacement(rng: np.random.Generator, weights: np.ndarray) -> np.ndarray:
    return numpy_rows.weighted(weights)(rng)


def in_order(data: Data) -> Workload:
    pair = data.table()
    contenders = {
        OURS: lambda: fs.Dataset(*pair).batch(BATCH),
        "numpy slice and copy": lambda: numpy_rows.slices(*pair, BATCH),
    }
    return Workload(contenders, [Faster(2)])


def fixed_shuffle(data: Data) -> Workload:
    pair = data.table()
    order = np.random.default_rng(0).permutation(len(pair[0]))
    dataset = fs.Dataset(*pair).shuffle(seed=0, reshuffle_each_iteration=False)
    contenders = {
        OURS: lambda: dataset.batch(BATCH),
        "numpy take": lambda: numpy_rows.take(pair, BATCH, lambda _: order),
    }
    return Workload(contenders, [Faster(2)])


def remainder(kind: Any, data: Data) -> Workload:
    x, y = data.table()
    rng, rows = np.random.default_rng(0), len(x)
    steps = -(-rows // BATCH)

    def even() -> Any:
        order = rng.permutation(rows)
        for start, stop in pairwise((np.arange(steps + 1) * rows // steps).tolist()):
            chosen = order[start:stop]
            yield x.take(chosen, 0), y[chosen]

    def pad() -> Any:
        order = np.resize(rng.permutation(rows), (steps, BATCH))
        valid = (np.arange(order.size) < rows).reshape(order.shape)
        for chosen, mask in zip(order, valid, strict=True):
            yield x.take(chosen, 0), y[chosen], mask

    peers = {
        "drop": lambda: numpy_rows.take(
            (x, y), BATCH, lambda _: rng.permutation(rows)[rows % BATCH :]
        ),
        "even": lambda: Epochs(even),
        "pad": lambda: Epochs(pad),
    }
    contenders = {
        OURS: lambda: fs.Dataset(x, y).shuffle(seed=0).batch(BATCH, remainder=kind),
        "numpy take": peers[kind],
    }
    return Workload(contenders, [Faster(2)], "rows" if kind == "even" else "shapes")


WORKLOADS = {
    "order none": in_order,
    "order fixed shuffle": fixed_shuffle,
    **{
        f"order buffer {size:,}": partial(
            _ordered, lambda rows, _, size=size: rows.shuffle(size, seed=0), _permutation, "rows"
        )
        for size in (10, 1000, 100_000)
    },
    "order repeat": partial(
        _ordered,
        lambda rows, _: rows.shuffle(seed=0).repeat(2),
        lambda rng, weights: np.concatenate([_permutation(rng, weights) for _ in range(2)]),
        "rows",
    ),
    "order weighted": partial(
        _ordered, lambda rows, weights: rows.resample(weights, seed=0), _with_replacement, "shapes"
    ),
    "order weighted without replacement": partial(
        _ordered,
        lambda rows, weights: rows.resample(weights, seed=0, count=len(rows) // 2, replace=False),
        _without_replacement,
        "shapes",
    ),
    "order subset": sources.subset,
    "order concat": sources.concatenation,
    "order mix": sources.mixture,
    "order windows of 64, stride 1": partial(sources.token_windows, 64, 1),
    **{f"remainder {kind}": partial(remainder, kind) for kind in ("drop", "even", "pad")},
}
