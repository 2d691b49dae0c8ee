"""Grain, without its reader threads, which only slow data that is in memory."""

from itertools import count

import numpy as np

from ..data import BATCH
from ..workload import Batches, Epochs
from . import numpy_rows


def indices(rows: int) -> Batches:
    import grain

    seeds, options = count(), grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    source = grain.MapDataset.range(rows)
    return Epochs(
        lambda: source.shuffle(next(seeds)).batch(BATCH, batch_fn=np.array).to_iter_dataset(options)
    )


def gather(x: np.ndarray, y: np.ndarray) -> Batches:
    """Batch the indices and gather once, which beats stacking single rows."""
    return numpy_rows.mapped(indices(len(x)), lambda rows: (x.take(rows, 0), y[rows]))
