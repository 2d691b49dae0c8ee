"""One-off costs: building a pipeline, reaching its first batch, and resuming late in an epoch."""

from collections.abc import Callable
from functools import partial
from itertools import islice

import numpy as np

import fastsampler as fs

from ..data import BATCH, Data, Pair, probabilities
from ..peers import numpy_rows
from ..workload import OURS, Epochs, Faster, Workload

# Each kind of order: ours from a dataset and weights, and NumPy's from the weights.
ORDERS: dict[
    str,
    tuple[Callable[[fs.Dataset, np.ndarray], fs.Dataset], Callable[[np.ndarray], numpy_rows.Order]],
] = {
    "shuffle": (lambda rows, _: rows.shuffle(seed=0), lambda w: numpy_rows.permutation(len(w))),
    "buffer": (
        lambda rows, _: rows.shuffle(10_000, seed=0),
        lambda w: numpy_rows.permutation(len(w)),
    ),
    "weighted": (lambda rows, w: rows.resample(w, seed=0), numpy_rows.weighted),
}


def pipeline(kind: str, pair: Pair, weights: np.ndarray) -> fs.Sampler:
    return ORDERS[kind][0](fs.Dataset(*pair), weights).batch(BATCH)


def building(kind: str, rows: int, data: Data) -> Workload:
    pair = data.table(rows)
    weights = probabilities(len(pair[0]))

    def build() -> tuple[()]:
        pipeline(kind, pair, weights)
        return ()

    # A NumPy loop has nothing to build, so there is no peer and no target.
    return Workload({OURS: lambda: Epochs(build)}, [], "nothing", "us/call")


def first_batch(resume: bool, kind: str, rows: int, data: Data) -> Workload:
    """From nothing to a batch in hand. NumPy resumes by drawing the epoch's order again."""
    x, y = pair = data.table(rows)
    weights = probabilities(len(pair[0]))
    saved = pipeline(kind, pair, weights)
    step = len(saved) * 3 // 4 if resume else 0
    saved.set_epoch(5, step)
    state = saved.state_dict()

    def ours() -> list[Pair]:
        sampler = pipeline(kind, pair, weights)
        if resume:
            sampler.load_state_dict(state)
        return list(islice(sampler, 1))

    def theirs() -> list[Pair]:
        order = ORDERS[kind][1](weights)(np.random.default_rng([0, 5]))
        chosen = order[step * BATCH : (step + 1) * BATCH]
        return [(x.take(chosen, 0), y[chosen])]

    contenders = {OURS: lambda: Epochs(ours), "numpy": lambda: Epochs(theirs)}
    return Workload(contenders, [Faster(1)], "shapes", "us/call")


_COSTS = {
    "build": building,
    "first batch": partial(first_batch, False),
    "resume": partial(first_batch, True),
}

WORKLOADS = {
    f"{cost} {kind}, 1e{power} rows": partial(make, kind, 10**power)
    for cost, make in _COSTS.items()
    for kind in ORDERS
    for power in (3, 6)
}
