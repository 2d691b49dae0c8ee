"""An unpickler that yields plain NumPy arrays, and imports and calls nothing that a file names."""

import io
import operator
import pickle
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._files import blame
from ._pickled_arrays import STAND_INS, StoredArray, StoredDtype, as_text

# What protocols 2 to 5 need for dicts, lists, tuples, strings, numbers and calls.
_PLAIN_OPCODES = """
    PROTO FRAME STOP MARK GLOBAL STACK_GLOBAL REDUCE BINPUT LONG_BINPUT MEMOIZE BINGET LONG_BINGET
    NONE NEWTRUE NEWFALSE INT BININT BININT1 BININT2 LONG1 BINFLOAT
    SHORT_BINSTRING SHORT_BINBYTES BINBYTES8
    SHORT_BINUNICODE BINUNICODE BINUNICODE8
    EMPTY_TUPLE TUPLE TUPLE1 TUPLE2 TUPLE3 EMPTY_LIST APPEND APPENDS SETITEM SETITEMS
"""
_LONG_BYTES = 1 << 10


class _Fields(dict[str, object]):
    """A dict with text keys only: hashing a deeply nested tuple overflows the C stack."""

    def __setitem__(self, key: object, value: object) -> None:
        super().__setitem__(as_text(key), value)


class _Opcodes(dict[int, Any]):
    def __missing__(self, opcode: int) -> None:
        raise ValueError(f"opcode {opcode:#04x} has no place in a pickle of plain arrays")


# The Python unpickler, because the C one allocates any length or memo index that a file claims.
class _ArrayUnpickler(pickle._Unpickler):
    stack: list[Any]
    read: Callable[[int], bytes]

    def __init__(self, content: bytes) -> None:
        self.content, self.file = memoryview(content), io.BytesIO(content)
        super().__init__(self.file, encoding="bytes")

    def find_class(self, module: str, name: str) -> Any:
        if (full_name := f"{module}.{name}") not in STAND_INS:
            raise ValueError(f"a pickle may build only NumPy arrays, got {full_name[:80]!r}")
        return STAND_INS[full_name]

    def _push_dict(self) -> None:
        self.stack.append(_Fields())

    def _push_long_bytes(self) -> None:
        """Pixels stay where they lie in the file's content, which saves a copy of them all."""
        before = self.file.tell()  # it does not move while a frame is being read
        length = int.from_bytes(self.read(4), "little")
        if length < _LONG_BYTES or self.file.tell() != before + 4:
            self.stack.append(self.read(length))
        else:
            start = self.file.tell()
            self.stack.append(self.content[start : self.file.seek(length, io.SEEK_CUR)])

    def _set_state(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if not isinstance(target, StoredArray | StoredDtype):
            raise ValueError(f"a pickle may build only NumPy arrays, got {type(target).__name__}")
        target.set_state(state)

    dispatch: ClassVar[dict[int, Any]] = _Opcodes(
        {
            **{
                opcode: pickle._Unpickler.dispatch[opcode]
                for opcode in (getattr(pickle, name)[0] for name in _PLAIN_OPCODES.split())
            },
            pickle.EMPTY_DICT[0]: _push_dict,
            pickle.BINSTRING[0]: _push_long_bytes,
            pickle.BINBYTES[0]: _push_long_bytes,
            pickle.BUILD[0]: _set_state,
            # Laid out alike, and bytes are not allocated before they are read.
            pickle.BYTEARRAY8[0]: pickle._Unpickler.dispatch[pickle.BINBYTES8[0]],
        }
    )


def read_pickle(content: bytes, keys: tuple[str, ...]) -> list[NDArray[Any]]:
    """Return the arrays, or lists of integers, that a pickled dict holds under `keys`."""
    if not content.startswith(pickle.PROTO):
        raise ValueError(
            f"not a pickle of protocol 2 to 5, which starts with 80; got {content[:4].hex(' ')}"
        )
    try:
        fields = _ArrayUnpickler(content).load()
        if not isinstance(fields, _Fields):
            raise ValueError(f"the pickle must hold a dict, got {type(fields).__name__}")
        return [_array_under(key, fields) for key in keys]
    except (ValueError, MemoryError):
        raise
    except Exception as error:  # Unpickling damaged bytes can raise nearly anything.
        raise ValueError(f"the pickle is truncated or damaged ({error!r})") from error


def _array_under(key: str, fields: _Fields) -> NDArray[Any]:
    if key not in fields:
        raise ValueError(f"the pickle must have the key {key!r}, got {list(fields)[:8]}")
    value = fields[key]
    with blame(key):
        if isinstance(value, StoredArray):
            return value.build()
        if isinstance(value, list | tuple):
            return np.fromiter(map(operator.index, value), np.int64)
        raise ValueError(f"must be an array or a list of integers, got {type(value).__name__}")
