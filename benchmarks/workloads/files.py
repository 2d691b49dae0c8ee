"""Loading both parts of a dataset from a folder as torchvision leaves it, in the page cache."""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path

import numpy as np

import fastsampler as fs

from ..data import Data, Pair
from ..workload import OURS, Epochs, Faster, Workload


def _loading(
    root: Path,
    ours: Callable[[Path], tuple[Pair, Pair]],
    theirs: Mapping[str, Callable[[Path], Iterator[Pair]]],
) -> Workload:
    loaders = {OURS: ours, **theirs}
    contenders = {name: partial(Epochs, partial(load, root)) for name, load in loaders.items()}
    return Workload(contenders, [Faster(1, "torchvision loader")], unit="ms/call")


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


@cache
def _md5(path: Path) -> str:
    return hashlib.md5(path.read_bytes()).hexdigest()


def _torchvision_cifar(checked: bool, root: Path) -> Iterator[Pair]:
    from torchvision.datasets import CIFAR10

    def checksum(name: str) -> str | None:
        return _md5(root / CIFAR10.base_folder / name) if checked else None

    # These are not the official bytes, so torchvision is told their checksums, or to skip them.
    files = {
        "train_list": [(name, checksum(name)) for name, _ in CIFAR10.train_list],
        "test_list": [(name, checksum(name)) for name, _ in CIFAR10.test_list],
        "meta": {**CIFAR10.meta, "md5": checksum("batches.meta")},
    }
    for train in (True, False):
        part = type("Copy", (CIFAR10,), files)(root, train)
        yield part.data, part.targets


def mnist(data: Data) -> Workload:
    root = _write_mnist(data.new_folder(), *data.mnist)
    return _loading(root, fs.datasets.mnist, {"torchvision loader": _torchvision_mnist})


def cifar(data: Data) -> Workload:
    root = _write_cifar(data.new_folder(), *data.cifar)
    theirs = {
        "torchvision loader": partial(_torchvision_cifar, True),
        "torchvision less its checksums": partial(_torchvision_cifar, False),
    }
    return _loading(root, fs.datasets.cifar10, theirs)


WORKLOADS = {"load mnist": mnist, "load cifar": cifar}
