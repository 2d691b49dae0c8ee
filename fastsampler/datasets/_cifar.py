"""CIFAR-10 and CIFAR-100: binary records or pickles, loose or in an archive."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from ._catalog import CifarEntry
from ._files import blame, open_content, refuse_failed_download, skip_rest
from ._pickles import read_pickle
from ._search import Copy, plain_name
from ._splits import Split, Splits, checked_split
from ._tar import read_members

_SIDE = 32
_CHANNELS = 3
_IMAGE_BYTES = _CHANNELS * _SIDE * _SIDE


def read_cifar(entry: CifarEntry, copy: Copy) -> Splits:
    """Read one copy. Each file may hold any whole number of images."""
    splits = _archived_splits(entry, copy[0]) if len(copy) == 1 else _loose_splits(entry, copy)
    return _join(itertools.islice(splits, len(entry.formats[0]) - 1)), _join(splits)


def _loose_splits(entry: CifarEntry, paths: Copy) -> Iterator[Split]:
    for path in paths:
        with open_content(path) as stream:
            yield _parse(entry, path.name, stream, path.stat().st_size)


def _archived_splits(entry: CifarEntry, archive: Path) -> Iterator[Split]:
    contents = read_members(archive, {name for names in entry.formats for name in names})
    names = max(entry.formats, key=lambda names: len(contents.keys() & names))
    if lacking := [name for name in names if name not in contents]:
        raise ValueError(f"{archive}: not a whole {entry.title}; it lacks {', '.join(lacking)}")
    for name in names:
        with blame(archive / name):
            refuse_failed_download(content := contents.pop(name))
            yield _parse(entry, name, io.BytesIO(content), len(content))


def _parse(entry: CifarEntry, name: str, stream: IO[bytes], likely_size: int) -> Split:
    if plain_name(name).endswith("bin"):
        # A read with no size would copy the whole file again, to join it to its buffer.
        content = stream.read(likely_size) + stream.read()
        record_bytes = entry.label_bytes + _IMAGE_BYTES
        if len(content) % record_bytes:
            raise ValueError(
                f"{len(content):,} bytes is not a whole number of {record_bytes:,}-byte "
                f"records: the file is truncated, or is not binary {entry.title}"
            )
        records = np.frombuffer(content, np.uint8).reshape(-1, record_bytes)
        planes, labels = records[:, entry.label_bytes :], records[:, entry.label_bytes - 1]
    else:
        planes, labels = read_pickle(stream, ("data", entry.label_key))
        skip_rest(stream)
    return checked_split(planes, labels, (_IMAGE_BYTES,), entry.classes)


def _join(parts: Iterator[Split]) -> Split:
    """Join the files' rows, and interleave their red, green and blue planes.

    Each file is let go before the next is read, so that its memory serves again.
    """
    images, labels = [], []
    for planes, more_labels in parts:
        images.append(np.stack(np.split(np.ascontiguousarray(planes), _CHANNELS, axis=1), axis=-1))
        labels.append(more_labels)
    return np.concatenate(images).reshape(-1, _SIDE, _SIDE, _CHANNELS), np.concatenate(labels)
