"""Shuffled batches of arrays in memory."""

from functools import partial

from ..data import BATCH, Data, Pair, with_ids
from ..peers import ffcv_loader, grain_loader, mlx_data, pytorch, tf_data
from ..workload import OURS, Contenders, Faster, Workload
from .common import gathering, shuffled


def _torch(pair: Pair, size: int = BATCH) -> Contenders:
    return {
        **pytorch.index_selects(*pair, size),
        "torch DataLoader": lambda: pytorch.tensor_loader(*pair, size=size),
    }


def _everyone(data: Data, pair: Pair) -> Contenders:
    return {
        **gathering(pair),
        **_torch(pair),
        "tf.data": lambda: tf_data.gather(*pair),
        "grain": lambda: grain_loader.gather(*pair),
        "mlx-data": lambda: mlx_data.gather(*pair),
        "ffcv": lambda: ffcv_loader.gather(*pair, data.new_folder()),
    }


def small_batches(data: Data) -> Workload:
    pair = data.table(100_000)
    return Workload({**gathering(pair, 32), **_torch(pair, 32)}, [Faster(2)])


def mnist(data: Data) -> Workload:
    return Workload(_everyone(data, with_ids(data.mnist[0])), [Faster(2)])


def mnist_tensors(threads: int, data: Data) -> Workload:
    pair = with_ids(data.mnist[0])
    ours = shuffled(*pair) if threads == 1 else shuffled(*pair).prefetch(threads=threads)
    contenders = {OURS: ours.to_torch, **_torch(pair)}
    targets = [Faster(2, "torch index_select"), Faster(40, "torch DataLoader")]
    return Workload(contenders, targets, needs="torch")


def cifar(data: Data) -> Workload:
    return Workload(_everyone(data, with_ids(data.cifar[0])), [Faster(1.3)])


def cifar_on_two_threads(data: Data) -> Workload:
    pair = with_ids(data.cifar[0])
    ours = {OURS: lambda: shuffled(*pair).prefetch(threads=2)}
    return Workload({**gathering(pair), **pytorch.index_selects(*pair), **ours}, [Faster(2)])


def tiny_batches_prefetched(data: Data) -> Workload:
    pair = data.table(100_000)
    contenders = {
        OURS: lambda: shuffled(*pair, size=8).prefetch(),
        "baseline without prefetch": lambda: shuffled(*pair, size=8),
    }
    return Workload({**gathering(pair, 8), **contenders}, [Faster(0.8, "baseline")])


WORKLOADS = {
    "16 floats, batch 32": small_batches,
    "16 floats, batch 8, prefetch": tiny_batches_prefetched,
    "mnist uint8": mnist,
    "mnist to_torch": partial(mnist_tensors, 1),
    "mnist to_torch, 2 threads": partial(mnist_tensors, 2),
    "cifar uint8": cifar,
    "cifar uint8, 2 threads": cifar_on_two_threads,
}
