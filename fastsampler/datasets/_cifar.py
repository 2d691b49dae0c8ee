"""CIFAR-10 and CIFAR-100: binary records or pickles, loose or in an archive."""

import io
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
    return _join(splits, len(entry.formats[0]) - 1), _join(splits, 1)


def _loose_splits(entry: CifarEntry, paths: Copy) -> Iterator[Split]:
    for path in paths:
        with open_content(path) as stream:
            split = _parse(entry, path.name, stream, path.stat().st_size)
        yield split


def _archived_splits(entry: CifarEntry, archive: Path) -> Iterator[Split]:
    contents = read_members(archive, {name for names in entry.formats for name in names})
    names = max(entry.formats, key=lambda names: len(contents.keys() & names))
    if lacking := [name for name in names if name not in contents]:
        raise ValueError(f"{archive}: not a whole {entry.title}; it lacks {', '.join(lacking)}")
    for name in names:
        with blame(archive / name):
            refuse_failed_download(content := contents.pop(name))
            split = _parse(entry, name, io.BytesIO(content), len(content))
        yield split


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


def _join(parts: Iterator[Split], files: int) -> Split:
    """Join the rows of the next files, and interleave their red, green and blue planes.

    Each file is let go before the next is read, so that its memory serves again.
    """
    images, labels, end = np.empty((0, _SIDE, _SIDE, _CHANNELS), np.uint8), [], 0
    for left in range(files, 0, -1):
        planes, more_labels = next(parts)
        start, end = end, end + len(planes)
        if end > len(images):  # make room as if the other files were of this size
            old, images = images, np.empty((start + left * len(planes), *images.shape[1:]), "u1")
            images[:start] = old[:start]
        for channel, plane in enumerate(np.split(planes, _CHANNELS, axis=1)):
            images[start:end, :, :, channel] = plane.reshape(-1, _SIDE, _SIDE)
        labels.append(more_labels)
    return images[:end], np.concatenate(labels)
