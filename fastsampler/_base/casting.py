"""Changing the dtype of an array only where no value and no missing mark is lost."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsampler._base.specs import Array

NUMBERS = "biufc"
Number = int | float | complex | np.number | np.bool_


def native_order(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def is_real(dtype: np.dtype[Any]) -> bool:
    """Whether it is one of the types between which the kernels convert."""
    return dtype.kind in "biuf" and dtype.itemsize <= 8 and dtype.isnative


def in_native_order(array: Array) -> Array:
    return array if array.dtype.isnative else array.astype(native_order(array.dtype))


def cast_exactly(array: Array, dtype: np.dtype[Any]) -> Array | None:
    """The same values as `dtype`, or None if it cannot hold them all."""
    given, wanted = array.dtype.kind, dtype.kind
    if array.dtype == dtype or not array.size or (wanted == "O" and given in NUMBERS + "US"):
        return array.astype(dtype, copy=False)
    if not ((given in NUMBERS and wanted in NUMBERS) or (given == wanted and given in "mMUS")):
        return None
    if given == "c" and wanted != "c":
        return None if array.imag.any() else cast_exactly(array.real, dtype)
    with np.errstate(all="ignore"):
        try:
            cast = array.astype(dtype)
        except OverflowError:  # between units of time, where older NumPy wraps round
            return None
        real = cast.real if given != "c" and wanted == "c" else cast
        # Going back shows what was rounded, and comparing across types what has wrapped.
        same = (real.astype(array.dtype) == array) & (cast == array)
        # Some processors clamp a float to the largest integer, which then rounds back to it.
        for floats, integers in ((array, dtype), (real, array.dtype)):
            if floats.dtype.kind == "f" and integers.kind in "iu":
                same &= floats < np.float64(np.iinfo(integers).max + 1)
        return cast if (same | ((array != array) & (cast != cast))).all() else None


def fill_as(fill: object, dtype: np.dtype[Any]) -> Array | None:
    """One number as `dtype`, or None if that cannot hold it. A float may round, as 0.1 does."""
    given = np.asarray(fill)
    held = cast_exactly(given, dtype) if given.dtype != object else None
    if held is None and given.dtype.kind == "f" and dtype.kind in "fc":
        with np.errstate(over="ignore"):
            return rounded if np.isfinite(rounded := given.astype(dtype)) else None
    return held


def in_one_dtype(arrays: Sequence[Array]) -> list[Array] | None:
    """The arrays in a dtype that holds all their values, or None if none does."""
    dtypes = {array.dtype for array in arrays}
    if len(dtypes) == 1:
        return list(arrays)
    try:
        common = np.result_type(*dtypes)
    except TypeError, OverflowError:
        return None
    candidates = [common]
    if common.kind == "f" and all(dtype.kind in "biu" for dtype in dtypes):
        candidates = [np.dtype(np.int64), np.dtype(np.uint64), common]  # signed with uint64
    for dtype in candidates:
        casts = [cast_exactly(array, dtype) for array in arrays]
        if all(cast is not None for cast in casts):
            return casts  # type: ignore[return-value]
    return None


def with_missing(present: Array, missing: Array, name: str) -> Array:
    """The values that are `present`, spread among marks for the `missing`: NaN, NaT or None."""
    if not missing.any():
        return present.reshape(missing.shape)
    if present.dtype.kind in "biu":
        if (floats := cast_exactly(present, np.dtype(np.float64))) is None:
            raise ValueError(
                f"{name} must have no missing value, got one among integers beyond 2**53, which "
                "would be rounded to make room for NaN. Fill or drop the missing values first."
            )
        present = floats
    mark = {"f": np.nan, "c": np.nan, "m": "NaT", "M": "NaT"}.get(present.dtype.kind)
    values = np.full(missing.shape, mark, object if mark is None else present.dtype)
    values[~missing] = present
    return values
