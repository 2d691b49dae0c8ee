"""Arrays from an npz archive. `np.load` would allocate whatever a damaged header claims."""

import math
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ._files import blame, check_size, open_content, read_flat


def read_npz(path: Path, keys: tuple[str, ...]) -> list[NDArray[Any]]:
    """Return the integer arrays stored under `keys`, writable and C-contiguous."""
    import zipfile  # Slow to import, and seldom needed.

    arrays = []
    with open_content(path) as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                for key in keys:
                    member = archive.getinfo(f"{key}.npy")
                    with blame(key), archive.open(member) as npy:
                        arrays.append(_read_npy(npy, member.file_size))
        except ValueError, MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy's header parser raise a dozen kinds.
            raise ValueError(f"not a whole npz archive of {', '.join(keys)} ({error})") from error
    return arrays


def _read_npy(stream: IO[bytes], size: int) -> NDArray[Any]:
    # NumPy turns to later versions only for structured dtypes.
    if (version := np.lib.format.read_magic(stream)) != (1, 0):
        raise ValueError(f"the npy version must be (1, 0), got {version}")
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "iu":
        raise ValueError(f"the array must hold integers, got {dtype}")
    claimed = math.prod(shape) * dtype.itemsize
    check_size(claimed, size - stream.tell())
    flat = read_flat(stream, dtype, claimed)
    return np.ascontiguousarray(flat.reshape(shape, order="F" if fortran_order else "C"))
