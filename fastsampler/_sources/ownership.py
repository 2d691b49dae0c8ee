"""Memory that users own, which can move, close or shrink under an array that points into it."""

import contextlib
import copy
import mmap
import os
import sys
import weakref
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastsampler._base.libraries import is_instance
from fastsampler._base.specs import Array


def _bases(array: Any) -> Iterator[Any]:
    while array is not None:
        yield array
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)


class HeldArray:
    """An array, with what keeps its memory in place, or else finds where it has gone."""

    storage: Any = None  # of a tensor, which torch moves when it is shared with another process
    file: MappedFile | None = None
    _pin: object = None

    def __init__(self, array: Array) -> None:
        self._view = array.view(np.ndarray)  # whose shape and dtype no one else can change
        owner = array if array.base is None else list(_bases(array))[-1]
        if isinstance(owner, np.ndarray):
            self._pin = weakref.ref(owner)  # NumPy will then not resize it, even if told to
        elif is_instance(owner, "torch.Tensor") and array.size:
            self._follow(owner.untyped_storage())
        else:
            if isinstance(owner, mmap.mmap):
                self.file = MappedFile.of(owner, array)
            with contextlib.suppress(TypeError, BufferError, ValueError):  # not all owners lend one
                self._pin = memoryview(owner)  # it then refuses to close or resize

    def _follow(self, storage: Any) -> None:
        self.storage, self.offset = storage, self._view.ctypes.data - storage.data_ptr()
        if not 0 <= self.offset < storage.nbytes():
            raise ValueError(
                "an array from tensor.numpy() must still share the tensor's memory, got one whose "
                "tensor has moved since, as share_memory_() does. Pass the tensor itself."
            )

    def array(self) -> Array:
        """Where it lies now."""
        view = self._view
        if self.storage is None:
            return view
        torch = sys.modules["torch"]
        whole = torch.empty(0, dtype=torch.uint8, device="cpu").set_(self.storage).numpy()
        return np.ndarray(view.shape, view.dtype, whole, self.offset, view.strides)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.file is not None:
            self.file.check()
            if self.file.path and self._view.size:
                return _map_again, self.file.address_of(self._view)
        return HeldArray, (self.array(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> HeldArray:
        if self.file is not None and self.file.path:
            return self  # the path may lead to another file by now
        return HeldArray(copy.deepcopy(self.array(), memo))


class MappedFile:
    """The file behind a memory map, as it was when we first saw the map."""

    path = ""  # if another process can map the same bytes from it

    @classmethod
    def of(cls, memory: mmap.mmap, array: Array) -> MappedFile | None:
        if memory.closed:
            raise ValueError("a memory map must be open, got one that was closed")
        with contextlib.suppress(OSError):  # anonymous memory has no file
            _files[memory] = _files.get(memory) or cls(memory, array)
        return _files.get(memory)

    def __init__(self, memory: mmap.mmap, array: Array) -> None:
        self.memory, self.size, self.name = weakref.ref(memory), memory.size(), "a mapped file"
        for base in _bases(array):
            if (
                isinstance(base, np.memmap)
                and getattr(base, "base", None) is memory
                and base.filename
            ):
                self.name, self.read_only = str(base.filename), base.mode == "r"
                self.start = base.ctypes.data - base.offset
                self.size = min(self.size, base.offset + base.nbytes)
                with contextlib.suppress(OSError):  # if it was deleted, only we have its bytes
                    self.identity = _identity(self.name)
                    self.path = "" if base.mode == "c" else self.name  # its pages may differ

    def check(self) -> None:
        """Reading past the end of a mapped file would kill the process."""
        if (memory := self.memory()) is not None and (size := memory.size()) < self.size:
            raise ValueError(
                f"{self.name} must keep its {self.size:,} bytes while it is mapped, got {size:,}. "
                "Write new data to another file, and rename that."
            )

    def address_of(self, view: Array) -> tuple[Any, ...]:
        sample = _sample(view) if self.read_only else None  # a writable one may move on
        layout = view.shape, view.dtype, view.ctypes.data - self.start, view.strides
        return self.path, self.identity, layout, sample


_files: weakref.WeakKeyDictionary[mmap.mmap, MappedFile] = weakref.WeakKeyDictionary()


def _identity(path: str) -> tuple[str, int]:
    import socket

    return socket.gethostname(), os.stat(path).st_ino


def _sample(array: Array) -> int:
    """A checksum of both ends and of some values between, which tells most files apart."""
    spread = array.flat[:: max(array.size // 256, 1)]
    return zlib.crc32(
        b"".join([each.tobytes() for each in (array.flat[:1024], spread, array.flat[-1024:])])
    )


def _map_again(path: str, identity: tuple[str, int], layout: Any, sample: int | None) -> HeldArray:
    shape, dtype, offset, strides = layout
    host, inode = _identity(path)
    with contextlib.suppress(TypeError, ValueError):  # the file is too short
        array: Array = np.ndarray(shape, dtype, np.memmap(path, np.uint8, "r"), offset, strides)
        replaced = host == identity[0] and inode != identity[1]
        if not replaced and sample in (None, _sample(array)):
            return HeldArray(array)
    raise ValueError(
        f"{path} must still hold the {dtype} array of shape {shape} that was mapped from it, "
        "got a file that has changed"
    )
