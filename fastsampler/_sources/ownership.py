"""The memory behind an array: keeping it in place, and sending a memory map by its path."""

import contextlib
import mmap
import weakref
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastsampler._base.specs import Array


def _bases(array: Any) -> Iterator[Any]:
    while array is not None:
        yield array
        array = getattr(array, "base", None)


def pin(array: Array) -> list[object]:
    """Things to keep so that the array's memory stays where it is.

    NumPy will not resize an array that has a weak reference, even with `refcheck=False`, and a
    map with a live memoryview refuses to close.
    """
    pins: list[object] = []
    for base in _bases(array):
        if isinstance(base, mmap.mmap | bytearray):
            pins.append(memoryview(base))
        elif isinstance(base, np.ndarray) and base.base is None:
            pins.append(weakref.ref(base))
    return pins


def portable(array: Array) -> Any:
    """The array, or a stand-in that pickles as the same view of the same file."""
    for base in _bases(array):
        # A copy-on-write map may differ from its file.
        mapped = isinstance(base, np.memmap) and isinstance(base.base, mmap.mmap)
        if mapped and base.filename and base.mode != "c" and array.size:
            offset = base.offset + array.ctypes.data - base.ctypes.data
            sample = _sample(array) if base.mode == "r" else None  # a writable one may move on
            path = str(base.filename)
            return _MappedView(path, array.shape, array.dtype, offset, array.strides, sample)
    return array


class _MappedView:
    def __init__(self, *place: Any) -> None:
        self.place = place

    def __reduce__(self) -> tuple[Any, ...]:
        return _map_view, self.place


def _sample(array: Array) -> int:
    """A checksum of both ends, which tells most replaced files from the one that was mapped."""
    return zlib.crc32(array.flat[:1024].tobytes() + array.flat[-1024:].tobytes())


def _map_view(
    path: str, shape: Any, dtype: Any, offset: int, strides: Any, sample: int | None
) -> Array:
    with contextlib.suppress(TypeError, ValueError):  # the file is too short
        array: Array = np.ndarray(shape, dtype, np.memmap(path, np.uint8, "r"), offset, strides)
        if sample in (None, _sample(array)):
            return array
    raise ValueError(
        f"{path} must still hold the {dtype} array of shape {shape} that was mapped from it, "
        "got a file that has changed"
    )
