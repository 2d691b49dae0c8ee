"""MNIST and Fashion-MNIST: four IDX files or an npz archive, and which of the two they hold."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ._catalog import FASHION_MNIST, MNIST, MnistEntry
from ._files import blame
from ._idx import read_idx
from ._load import OtherDatasetError
from ._npz import read_npz
from ._search import Copy, plain_name
from ._splits import Splits, checked_split

_NPZ_KEYS = ("x_train", "y_train", "x_test", "y_test")


def read_mnist(entry: MnistEntry, copy: Copy) -> Splits:
    """Read one copy, and refuse it if it is damaged or is the other dataset of the two."""
    if len(copy) == 1:
        place = copy[0]
        arrays = read_npz(place, _NPZ_KEYS)
        origins = [f"{place}: {key}" for key in _NPZ_KEYS]
    else:
        place = copy[0].parent
        arrays = [read_idx(path) for path in copy]
        origins = [str(path) for path in copy]

    splits = []
    for images, labels in ((0, 1), (2, 3)):
        with blame(f"{origins[images]} with {origins[labels]}"):
            splits.append(checked_split(arrays[images], arrays[labels], (28, 28), entry.classes))
    train, test = splits

    held = _known_by_labels(train[1]) or _known_by_name(place) or entry
    if held.title != entry.title:
        raise OtherDatasetError(f"{place} holds {held.title}, not {entry.title}")
    return train, test


def _known_by_labels(labels: NDArray[Any]) -> MnistEntry | None:
    for entry in (MNIST, FASHION_MNIST):
        if tuple(labels[: len(entry.first_labels)]) == entry.first_labels:
            return entry
    return None


def _known_by_name(place: Path) -> MnistEntry | None:
    name = place.parent.name if place.name == "raw" else place.name.removesuffix(".npz")
    for entry in (MNIST, FASHION_MNIST):
        if plain_name(name) in map(plain_name, entry.names):
            return entry
    return None
