"""Orders alone: batches of row numbers."""

import numpy as np

import fastsampler as fs

from ..data import BATCH, IMAGENET_ROWS, Data, probabilities
from ..peers import grain_loader, numpy_rows, pytorch, tf_data
from ..workload import OURS, Contenders, Faster, Smaller, Workload


def permuting(rows: int, buffer_size: int | None = None) -> Contenders:
    buffer = [buffer_size] if buffer_size else []
    return {
        OURS: lambda: fs.Dataset.range(rows).shuffle(*buffer, seed=0).batch(BATCH),
        "numpy permutation": lambda: numpy_rows.indices(numpy_rows.permutation(rows), BATCH),
    }


def index_epoch(data: Data) -> Workload:
    rows = data.rows(IMAGENET_ROWS)
    peers = {
        "torch randperm": lambda: pytorch.randperm(rows),
        "tf.data": lambda: tf_data.indices(rows, rows),
        "grain": lambda: grain_loader.indices(rows),
    }
    return Workload({**permuting(rows), **peers}, [Faster(4)])


def large_index_epoch(data: Data) -> Workload:
    return Workload(permuting(data.rows(30_000_000)), [Faster(10), Smaller(16)])


def buffer_shuffle(data: Data) -> Workload:
    rows = data.rows(IMAGENET_ROWS)
    peers = {"tf.data": lambda: tf_data.indices(rows, 10_000)}
    return Workload({**permuting(rows, 10_000), **peers}, [Faster(4)])


def weighted_draws(data: Data) -> Workload:
    rows = data.rows(1_000_000)
    weights = probabilities(rows)
    contenders = {
        OURS: lambda: fs.Dataset.range(rows).resample(weights, seed=0).batch(BATCH),
        "numpy choice": lambda: numpy_rows.indices(
            lambda rng: rng.choice(rows, rows, p=weights), BATCH
        ),
        "numpy multinomial": lambda: numpy_rows.indices(numpy_rows.weighted(weights), BATCH),
        "torch multinomial": lambda: pytorch.multinomial(weights),
    }
    return Workload(contenders, [Faster(15, "numpy choice")], same="shapes")


def batch_sampler(data: Data) -> Workload:
    rows = data.rows(IMAGENET_ROWS)
    arrays = permuting(rows)
    contenders = {
        OURS: lambda: arrays[OURS]().as_batch_sampler(),
        "numpy tolist": lambda: numpy_rows.mapped(arrays["numpy permutation"](), np.ndarray.tolist),
        "torch BatchSampler": lambda: pytorch.batch_sampler(rows),
    }
    return Workload(contenders, [Faster(5, "torch BatchSampler")])


WORKLOADS = {
    "indices 1,281,167": index_epoch,
    "indices 3e7": large_index_epoch,
    "indices buffer 10,000": buffer_shuffle,
    "indices weighted 1e6": weighted_draws,
    "indices as_batch_sampler": batch_sampler,
}
