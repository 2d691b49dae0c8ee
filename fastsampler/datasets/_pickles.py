"""An unpickler that yields plain NumPy arrays, and imports and calls nothing that a file names."""

import io
import operator
import pickle
import pickletools
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ._files import blame
from ._pickled_arrays import STAND_INS, StoredArray, as_text


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (full_name := f"{module}.{name}") not in STAND_INS:
            raise ValueError(f"a pickle may build only NumPy arrays, got {full_name[:80]!r}")
        return STAND_INS[full_name]


def read_pickle(stream: IO[bytes], keys: tuple[str, ...]) -> list[NDArray[Any]]:
    """Return the arrays, or lists of integers, that a pickled dict holds under `keys`."""
    if not (content := stream.read()).startswith(pickle.PROTO):
        raise ValueError(
            f"not a pickle of protocol 2 to 5, which starts with 80; got {content[:4].hex(' ')}"
        )
    _check_claims(content)
    try:
        fields = _ArrayUnpickler(io.BytesIO(content), encoding="bytes").load()
        if not isinstance(fields, dict):
            raise ValueError(f"the pickle must hold a dict, got {type(fields).__name__}")
        fields = {as_text(key): value for key, value in fields.items()}
        return [_array_under(key, fields) for key in keys]
    except ValueError:
        raise
    except Exception as error:  # Unpickling damaged bytes can raise nearly anything.
        raise ValueError(f"the pickle is truncated or damaged ({error!r})") from error


def _check_claims(content: bytes) -> None:
    """The unpickler allocates any length or memo index it reads, so one bad byte can fill memory.

    `genops` itself refuses a length that runs past the end.
    """
    try:
        for opcode, index, _ in pickletools.genops(content):
            if opcode.name in ("PUT", "LONG_BINPUT") and index and index > len(content):
                raise ValueError(f"memo index {index:,} in {len(content):,} bytes")
    except ValueError as error:
        raise ValueError(f"the pickle is truncated or damaged ({error})") from error


def _array_under(key: str, fields: dict[str, object]) -> NDArray[Any]:
    if key not in fields:
        raise ValueError(f"the pickle must have the key {key!r}, got {list(fields)[:8]}")
    value = fields[key]
    with blame(key):
        if isinstance(value, StoredArray):
            return value.build()
        if isinstance(value, list | tuple):
            return np.fromiter(map(operator.index, value), np.int64)
        raise ValueError(f"must be an array or a list of integers, got {type(value).__name__}")
