"""CIFAR-10 and CIFAR-100: binary records or pickles, loose or in an archive."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..combine import concat
from ..dataset import Dataset
from ._catalog import CifarEntry
from ._files import blame, open_content, refuse_failed_download
from ._pickles import read_pickle
from ._search import Copy, plain_name
from ._splits import Split, Splits, checked_split
from ._tar import read_members

_SIDE = 32
_CHANNELS = 3
_IMAGE_BYTES = _CHANNELS * _SIDE * _SIDE


def read_cifar(entry: CifarEntry, copy: Copy) -> Splits:
    """Read one copy. Each file may hold any whole number of images."""
    files = _archived_files(entry, copy[0]) if len(copy) == 1 else _loose_files(copy)
    *train, test = (_parse(entry, path, content) for path, content in files)
    return _join(train), _join([test])


def _loose_files(paths: list[Path]) -> Iterator[tuple[Path, bytes]]:
    for path in paths:
        with open_content(path) as stream:
            # A read with no size would copy the whole file again, to join it to its buffer.
            content = stream.read(path.stat().st_size) + stream.read()
        yield path, content


def _archived_files(entry: CifarEntry, archive: Path) -> Iterator[tuple[Path, bytes]]:
    contents = read_members(archive, {name for names in entry.formats for name in names})
    names = max(entry.formats, key=lambda names: len(contents.keys() & names))
    if lacking := [name for name in names if name not in contents]:
        raise ValueError(f"{archive}: not a whole {entry.title}; it lacks {', '.join(lacking)}")
    for name in names:
        yield archive / name, contents.pop(name)


def _parse(entry: CifarEntry, path: Path, content: bytes) -> Split:
    with blame(path):
        refuse_failed_download(content)
        if plain_name(path.name).endswith("bin"):
            record_bytes = entry.label_bytes + _IMAGE_BYTES
            if len(content) % record_bytes:
                raise ValueError(
                    f"{len(content):,} bytes is not a whole number of {record_bytes:,}-byte "
                    f"records: the file is truncated, or is not binary {entry.title}"
                )
            records = np.frombuffer(content, np.uint8).reshape(-1, record_bytes)
            planes, labels = records[:, entry.label_bytes :], records[:, entry.label_bytes - 1]
        else:
            planes, labels = read_pickle(content, ("data", entry.label_key))
        return checked_split(planes, labels, (_IMAGE_BYTES,), entry.classes)


def _join(parts: list[Split]) -> Split:
    """Join the files' rows, and interleave their red, green and blue planes."""
    labels = np.concatenate([labels for _, labels in parts])
    planes = concat(Dataset(rows.reshape(-1, _CHANNELS, _SIDE, _SIDE)) for rows, _ in parts)
    return planes.batch(len(labels)).augment(layout="CHW->HWC").next_batch(), labels
