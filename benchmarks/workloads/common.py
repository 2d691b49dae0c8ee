"""Pieces that several workloads share."""

from collections.abc import Sequence

import numpy as np

import fastsampler as fs

from ..data import BATCH
from ..peers import numpy_rows
from ..workload import OURS, Contenders


def shuffled(*arrays: object, size: int = BATCH) -> fs.Sampler:
    return fs.Dataset(*arrays).shuffle(seed=0).batch(size)


def gathering(arrays: Sequence[np.ndarray], size: int = BATCH) -> Contenders:
    """A shuffled epoch of plain rows: fastsampler, NumPy and the floor."""
    return {
        OURS: lambda: shuffled(*arrays, size=size),
        **numpy_rows.gathers(arrays, size),
        "floor sequential copy": lambda: numpy_rows.sequential_copy(arrays),
    }
