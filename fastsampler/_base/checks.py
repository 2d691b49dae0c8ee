"""Argument checks. Each error names the argument, what is allowed and what was given."""

import math
import operator
import reprlib
from collections.abc import Callable, Collection
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsampler._base.conversion import as_array

MAX_ROWS = 2**62


def refusal(name: str, allowed: str, given: object) -> str:
    return f"{name} must be {allowed}, got {reprlib.repr(given)}"


def integer(name: str, value: Any, low: int, high: float = MAX_ROWS) -> int:
    """`value` as a plain int, which JSON and `torch.load` accept where a NumPy one fails."""
    if type(value) is int and low <= value <= high:
        return value
    top = "2**62" if high == MAX_ROWS else high
    allowed = f"an integer of at least {low}" if high == math.inf else f"an integer in {low}..{top}"
    try:
        if isinstance(value, bool | np.bool_):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(refusal(name, allowed, value)) from None
    if not low <= number <= high:
        raise ValueError(refusal(name, allowed, number))
    return number


def seed(value: Any) -> int:
    return integer("seed", value, 0, math.inf)


def real(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    allowed = "a finite number"
    if low > -math.inf:
        allowed += f" in {low:g}..{high:g}" if high < math.inf else f" of at least {low:g}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(refusal(name, allowed, value))
    if not (low <= float(value) <= high and math.isfinite(value)):
        raise ValueError(refusal(name, allowed, value))
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(refusal(name, "True or False", value))
    return bool(value)


def one_of[T](name: str, value: T, options: Collection[str]) -> T:
    if not isinstance(value, str) or value not in options:
        raise ValueError(refusal(name, f"one of {', '.join(map(repr, options))}", value))
    return value


def function(name: str, value: Any) -> Callable[..., Any]:
    if not callable(value):
        raise TypeError(refusal(name, "a function", value))
    return value  # type: ignore[no-any-return]


def fields(name: str, value: Any) -> tuple[Any, ...]:
    if not isinstance(value, list | tuple):
        raise TypeError(refusal(name, "a list or tuple of fields", value))
    return tuple(value)


def weights(value: Any, length: int, each: str) -> NDArray[np.float64]:
    """A private copy of one weight for each of `length` things."""
    allowed = f"{length} numbers, one for each {each}"
    try:
        array = as_array(value, "weights")
    except TypeError, ValueError:
        raise TypeError(refusal("weights", allowed, value)) from None
    if array.dtype.kind not in "biuf":
        raise TypeError(refusal("weights", allowed, value))
    if array.shape != (length,):
        raise ValueError(f"weights must be {allowed}, got shape {array.shape}")
    array = array.astype(np.float64)
    least, most = array.min(initial=0), array.max(initial=0)
    if not (least >= 0 and most < math.inf):
        at = int(np.argmin((array >= 0) & (array < math.inf)))
        raise ValueError(f"weights must be finite and not negative, got {array[at]} at index {at}")
    if not most:
        raise ValueError(f"weights must include a positive one, got {length} zeros")
    return array


def indices(key: Any, length: int) -> NDArray[np.int64]:
    allowed = "an integer, a slice, or a list or 1-D array of integers or booleans"
    if isinstance(key, tuple):  # NumPy would read it as one index for each axis
        raise TypeError(refusal("index", allowed, key))
    array = as_array(key, "index")
    if array.ndim != 1 or (array.dtype.kind not in "biu" and array.size):
        raise TypeError(refusal("index", allowed, key))
    if array.dtype.kind == "b":
        if len(array) != length:
            raise IndexError(f"a mask must have {length} values, one a row, got {len(array)}")
        return np.flatnonzero(array)
    least, most = (int(array.min()), int(array.max())) if array.size else (0, -1)
    if least < -length or most >= length:
        bad = least if least < -length else most
        raise IndexError(f"index must be in {-length}..{length - 1} for {length} rows, got {bad}")
    whole = array.astype(np.int64, copy=False)
    return np.where(whole < 0, whole + length, whole) if least < 0 else whole


def name_of(fn: object) -> str:
    return getattr(fn, "__name__", None) or type(fn).__name__


def arguments_text(*positional: object, **options: object) -> str:
    """Arguments as they would be written in a call, for a `repr`. None stands for a default."""
    written = [str(value) for value in positional if value is not None]
    return ", ".join(written + [f"{k}={v!r}" for k, v in options.items() if v is not None])


def shortened(text: str, limit: int = 500) -> str:
    """For a `repr` or a message that would otherwise grow with the number of shards."""
    return text if len(text) <= limit else f"{text[: limit // 2 - 3]} ... {text[3 - limit // 2 :]}"
