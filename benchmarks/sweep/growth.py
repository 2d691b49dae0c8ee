"""Time per row and peak memory at ten times the usual size, against the usual size."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..data import IMAGENET_ROWS, Data, noise, probabilities, with_ids
from ..workload import OURS, Batches, Smaller, Workload, per_row_about_equal
from ..workloads.common import shuffled
from ..workloads.images import pad_crop_flip
from ..workloads.indices import permuting
from . import latency

# Makes the data for a number of rows, and returns what builds the pipeline over it.
Job = Callable[[int], Callable[[], Batches]]


def tenfold(job: Job, rows: int, data: Data) -> Workload:
    rows = data.rows(rows)
    contenders = {OURS: job(10 * rows), "baseline a tenth": job(rows)}
    return per_row_about_equal(contenders, Smaller(1, baselines=10))


def _table(kind: str, rows: int) -> Callable[[], Batches]:
    pair = with_ids(noise(rows, 16, dtype=np.float32))
    return partial(latency.pipeline, kind, pair, probabilities(rows))


_JOBS: dict[str, tuple[Job, int]] = {
    "indices": (lambda rows: permuting(rows)[OURS], IMAGENET_ROWS),
    **{f"16 floats, {kind}": (partial(_table, kind), 1_000_000) for kind in latency.ORDERS},
    "mnist": (lambda rows: partial(shuffled, *with_ids(noise(rows, 28, 28))), 60_000),
    "cifar augmented": (lambda rows: pad_crop_flip(with_ids(noise(rows, 32, 32, 3)))[OURS], 50_000),
}

WORKLOADS = {f"growth {name}": partial(tenfold, job, rows) for name, (job, rows) in _JOBS.items()}
