"""Loading both parts of a dataset from a folder as torchvision leaves it, in the page cache."""

import pickle
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import fastsampler as fs

from ..data import Data, Pair
from ..workload import OURS, Epochs, Faster, Workload


def _loading(
    root: Path,
    ours: Callable[[Path], tuple[Pair, Pair]],
    theirs: Callable[[Path], Iterator[Pair]],
) -> Workload:
    contenders = {
        OURS: lambda: Epochs(lambda: ours(root)),
        "torchvision": lambda: Epochs(lambda: theirs(root)),
    }
    return Workload(contenders, [Faster(1, "torchvision")], unit="ms/call")


def _write_mnist(root: Path, images: np.ndarray, labels: np.ndarray) -> Path:
    folder = root / "MNIST" / "raw"
    folder.mkdir(parents=True)
    for part, rows in (("train", len(images)), ("t10k", len(images) // 6)):
        for kind, array in (("images", images[:rows]), ("labels", labels[:rows].astype(np.uint8))):
            header = np.array([0x800 + array.ndim, *array.shape], ">u4")
            path = folder / f"{part}-{kind}-idx{array.ndim}-ubyte"
            path.write_bytes(header.tobytes() + array.tobytes())
    return root


def _torchvision_mnist(root: Path) -> Iterator[Pair]:
    from torchvision.datasets import MNIST

    for train in (True, False):
        part = MNIST(root, train)
        yield part.data, part.targets


def _write_cifar(root: Path, images: np.ndarray, labels: np.ndarray) -> Path:
    folder = root / "cifar-10-batches-py"
    folder.mkdir()
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    fifths = np.array_split(np.arange(len(images)), 5)
    for name, rows in zip(names, [*fifths, fifths[0]], strict=True):
        planes = images[rows].transpose(0, 3, 1, 2).reshape(len(rows), -1)
        (folder / name).write_bytes(pickle.dumps({"data": planes, "labels": labels[rows].tolist()}))
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": list("0123456789")}))
    return root


def _torchvision_cifar(root: Path) -> Iterator[Pair]:
    from torchvision.datasets import CIFAR10

    # These are not the official bytes, so torchvision is spared its checksums.
    unchecked = {
        "train_list": [(name, None) for name, _ in CIFAR10.train_list],
        "test_list": [(name, None) for name, _ in CIFAR10.test_list],
        "meta": {**CIFAR10.meta, "md5": None},
    }
    for train in (True, False):
        part = type("Unchecked", (CIFAR10,), unchecked)(root, train)
        yield part.data, part.targets


def mnist(data: Data) -> Workload:
    root = _write_mnist(data.new_folder(), *data.mnist)
    return _loading(root, fs.datasets.mnist, _torchvision_mnist)


def cifar(data: Data) -> Workload:
    root = _write_cifar(data.new_folder(), *data.cifar)
    return _loading(root, fs.datasets.cifar10, _torchvision_cifar)


WORKLOADS = {"load mnist": mnist, "load cifar": cifar}
