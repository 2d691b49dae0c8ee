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
    contenders = {OURS: lambda: shuffled(*arrays, size=size), **numpy_rows.gathers(arrays, size)}
    # NumPy's copy of strided rows is a loop that can be beaten, so it is no floor.
    if all(array.flags.c_contiguous for array in arrays):
        contenders["floor sequential copy"] = lambda: numpy_rows.sequential_copy(arrays)
    return contenders
