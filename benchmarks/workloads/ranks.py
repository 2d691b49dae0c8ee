"""One rank's time for each of its own rows, as the world grows around it."""

from functools import partial

import numpy as np

import fastsampler as fs

from ..data import BATCH, IMAGENET_ROWS, Data
from ..peers import numpy_rows
from ..workload import OURS, Workload, per_row_about_equal


def last_rank(world_size: int, data: Data) -> Workload:
    pair = data.table(IMAGENET_ROWS)
    rows = len(pair[0])
    world_size = min(world_size, rows // BATCH)
    steps = rows // (BATCH * world_size)

    def ours(world_size: int) -> fs.Sampler:
        batches = fs.Dataset(*pair).shuffle(seed=0).batch(BATCH * world_size, remainder="drop")
        return batches.distribute(world_size - 1, world_size)

    def share(rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(rows)[: steps * BATCH]

    contenders = {
        OURS: partial(ours, world_size),
        "baseline world size 1": partial(ours, 1),
        "numpy take": lambda: numpy_rows.take(pair, BATCH, share),
    }
    return per_row_about_equal(contenders)


WORKLOADS = {f"rank of {size:,}": partial(last_rank, size) for size in (8, 1024)}
