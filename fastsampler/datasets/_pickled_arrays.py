"""Inert stand-ins for the calls by which NumPy pickles an array.

NumPy's own `__setstate__` trusts its input, and a forged state can crash the interpreter. These
only record their arguments; `StoredArray.build` checks them and views the bytes as numbers.
"""

import math
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._files import check_size


def as_text(value: object) -> str:
    """Return a string that Python 2 may have stored as bytes."""
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, str):
        return value
    raise ValueError(f"expected a string, got {type(value).__name__}")


class StoredDtype:
    def __init__(self, code: object, *_flags: object) -> None:
        self.code = code
        self.byte_order: object = "="

    def __setstate__(self, state: Any) -> None:
        self.byte_order = state[1]

    def build(self) -> np.dtype[Any]:
        code = as_text(self.byte_order) + as_text(self.code)
        if not re.fullmatch(r"[<>|=][biuf][1248]", code):
            raise ValueError(f"an array must hold plain numbers, got dtype {code[:20]!r}")
        return np.dtype(code)


class StoredArray:
    def __init__(
        self, data: Any = b"", dtype: Any = None, shape: Any = (), order: Any = "C", axes: Any = ()
    ) -> None:
        self.data, self.dtype, self.shape, self.order, self.axes = data, dtype, shape, order, axes

    def __setstate__(self, state: Any) -> None:
        _version, self.shape, self.dtype, fortran_order, self.data = state
        self.order = "F" if fortran_order else "C"

    def build(self) -> NDArray[Any]:
        if not isinstance(self.dtype, StoredDtype):
            raise ValueError("an array has no dtype")
        dtype = self.dtype.build()
        if len(self.shape) > 32 or not all(0 <= operator.index(n) < 2**63 for n in self.shape):
            raise ValueError("an array has an impossible shape")
        data = self.data.encode("latin-1") if isinstance(self.data, str) else self.data
        check_size(math.prod(self.shape) * dtype.itemsize, len(data))
        flat = np.frombuffer(data, dtype)
        if self.axes:  # Contiguous, but in neither C nor Fortran order.
            return flat.reshape(self.shape).transpose(self.axes)
        return flat.reshape(self.shape, order=self.order)

    def __index__(self) -> int:
        return operator.index(self.build())


_NUMPY_CORE: dict[str, Callable[..., object]] = {
    "multiarray._reconstruct": lambda *_placeholders: StoredArray(),
    "multiarray.scalar": lambda dtype, data: StoredArray(data, dtype),
    "numeric._frombuffer": StoredArray,
}

STAND_INS: dict[str, object] = {
    "numpy.ndarray": None,  # Only ever an argument of _reconstruct.
    "numpy.dtype": StoredDtype,
    # Protocol 2 has no bytes type, so Python 3 writes latin-1 text and a call that encodes it.
    "_codecs.encode": lambda text, _encoding: text,
    "__builtin__.bytes": lambda: b"",
    **{
        f"numpy.{core}.{name}": stand_in
        for core in ("core", "_core")  # NumPy 1 and NumPy 2.
        for name, stand_in in _NUMPY_CORE.items()
    },
}
