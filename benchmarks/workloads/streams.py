"""Rows that can only be read forward, through a shuffle buffer."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import fastsampler as fs

from ..data import BATCH, Data, Pair, with_ids
from ..peers import numpy_rows, tf_data
from ..workload import OURS, Faster, Smaller, Workload, per_row_about_equal

_BUFFER = 10_000
_CHUNK = 1000


def _chunked(pair: Pair, passes: int = 1) -> fs.Sampler:
    def chunks() -> Iterator[Pair]:
        for start in [*range(0, len(pair[0]), _CHUNK)] * passes:
            yield pair[0][start : start + _CHUNK], pair[1][start : start + _CHUNK]

    return fs.Stream.from_chunks(chunks).shuffle(_BUFFER, seed=0).batch(BATCH)


def in_chunks(pair: Pair) -> Workload:
    contenders = {
        OURS: lambda: _chunked(pair),
        "baseline Dataset": lambda: fs.Dataset(*pair).shuffle(_BUFFER, seed=0).batch(BATCH),
    }
    return Workload(contenders, [Faster(1 / 3, "baseline")])


def row_by_row(data: Data) -> Workload:
    make_rows = partial(zip, *data.table(20_000))
    rng, buffer_size = np.random.default_rng(0), 1000
    contenders = {
        OURS: lambda: fs.Stream(make_rows).shuffle(buffer_size, seed=0).batch(BATCH),
        "numpy": lambda: numpy_rows.stacked(
            lambda: numpy_rows.buffer_shuffled(make_rows(), buffer_size, rng), BATCH
        ),
        "tf.data from_generator": lambda: tf_data.from_generator(make_rows, buffer_size),
    }
    return Workload(contenders, [Faster(5, "tf.data"), Faster(1)])


def ten_times_longer(data: Data) -> Workload:
    pair = with_ids(data.mnist[0])
    contenders = {OURS: lambda: _chunked(pair, 10), "baseline a tenth": lambda: _chunked(pair)}
    return per_row_about_equal(contenders, Smaller(1, baselines=1))


WORKLOADS = {
    "stream chunks of mnist": lambda data: in_chunks(with_ids(data.mnist[0])),
    "stream chunks of 16 floats": lambda data: in_chunks(data.table()),
    "stream row by row": row_by_row,
    "stream ten times longer": ten_times_longer,
}
