"""The IDX format: a magic number, the dimensions, then big-endian data."""

import gzip
import math
import os
import struct
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ._files import check_size, open_content, read_flat

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: str | os.PathLike[str]) -> NDArray[Any]:
    """Read the IDX file (MNIST's format) at `path`, of any type and shape, gzipped or not.

    The array is writable, C-contiguous and in native byte order. A file whose length differs from
    what its header claims is a ValueError, raised before the array is allocated.

    >>> import pathlib, tempfile, fastsampler as fs
    >>> path = pathlib.Path(tempfile.mkdtemp(), "labels.idx")
    >>> _ = path.write_bytes(bytes.fromhex("0000 08 01 00000003 07 02 01"))
    >>> fs.datasets.read_idx(path)
    array([7, 2, 1], dtype=uint8)
    """
    path = Path(path).expanduser()
    with open_content(path) as stream:
        dtype, shape = _read_header(stream)
        claimed = math.prod(shape) * dtype.itemsize
        start = stream.tell()
        if isinstance(stream, gzip.GzipFile):
            # The recorded length wraps at 4 GiB and covers one gzip member, so a mismatch proves
            # nothing. Seeking measures the content without keeping it.
            if _length_in_gzip_trailer(path) != start + claimed:
                check_size(claimed, stream.seek(min(start + claimed + 1, 2**62)) - start)
                stream.seek(start)
            flat = read_flat(stream, dtype, claimed)
        else:
            check_size(claimed, path.stat().st_size - start)
            flat = np.fromfile(stream, dtype)
        return flat.astype(dtype.newbyteorder("="), copy=False).reshape(shape)


def _read_header(stream: IO[bytes]) -> tuple[np.dtype[Any], tuple[int, ...]]:
    try:
        zeros, code, rank = struct.unpack(">HBB", magic := stream.read(4))
        if zeros or code not in _DTYPES:
            raise ValueError(
                "not an IDX file, which starts with 00 00 and a type "
                f"({bytes(_DTYPES).hex(' ')}); got {magic.hex(' ')}"
            )
        return np.dtype(_DTYPES[code]), struct.unpack(f">{rank}I", stream.read(4 * rank))
    except struct.error:
        raise ValueError("the IDX header is truncated") from None


def _length_in_gzip_trailer(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        return int.from_bytes(file.read(), "little")
