"""Reading the arguments of ops, in the forms that torchvision takes."""

import inspect
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from fastsampler._base import checks, conversion
from fastsampler.image._op import MAX_SIDE

Size = int | Sequence[int]
Levels = float | Sequence[float]
Interpolation = Literal["nearest", "bilinear", "bicubic"]

_FILTERS = ("nearest", "bilinear", "bicubic")  # as `_kernels/image/resize.h` numbers them


def sides(name: str, value: Any, counts: tuple[int, ...], least: int) -> list[int]:
    """One integer, or any of `counts` of them."""
    values = list(value) if np.iterable(value) else [value]
    if len(values) not in counts:
        allowed = f"an integer, or {' or '.join(map(str, counts[1:]))} of them"
        raise ValueError(checks.refusal(name, allowed, value))
    return [checks.integer(name, side, least, MAX_SIDE) for side in values]


def height_and_width(size: Any) -> list[int]:
    return (sides("size", size, (1, 2), 1) * 2)[:2]


def levels(name: str, value: Any) -> list[float]:
    values = conversion.as_array(value, name).reshape(-1).tolist()
    if not values:
        raise ValueError(checks.refusal(name, "a number, or one for each channel", value))
    return [checks.real(name, level) for level in values]


def numbers(name: str, value: Any, counts: tuple[int, ...], low: float, high: float) -> list[float]:
    if isinstance(value, str) or not np.iterable(value) or len(values := list(value)) not in counts:
        raise ValueError(checks.refusal(name, f"{' or '.join(map(str, counts))} numbers", value))
    return [checks.real(name, each, low, high) for each in values]


def interval(name: str, value: Any, low: float, high: float) -> list[float]:
    least, most = numbers(name, value, (2,), low, high)
    if least > most:
        raise ValueError(checks.refusal(name, "(least, most)", value))
    return [least, most]


def interval_about(name: str, value: Any, middle: float, low: float, high: float) -> list[float]:
    """An interval, or one number for how far it reaches to each side of `middle`."""
    if np.iterable(value):
        return interval(name, value, low, high)
    reach = checks.real(name, value, 0, high - middle)
    return [max(middle - reach, low), middle + reach]


def filter_number(interpolation: Any, best: Interpolation) -> int:
    name = getattr(interpolation, "value", interpolation)  # of torchvision's InterpolationMode
    name = "nearest" if isinstance(name, str) and name == "nearest-exact" else name
    return _FILTERS.index(
        checks.one_of("interpolation", name, _FILTERS[: _FILTERS.index(best) + 1])
    )


def text(op: type, *positional: object, **options: object) -> str:
    """Arguments as they would be written in a call of `op`, less those at their defaults."""
    defaults = {name: each.default for name, each in inspect.signature(op).parameters.items()}
    changed = {k: v for k, v in options.items() if not np.array_equal(v, defaults[k])}  # type: ignore[arg-type]
    return checks.arguments_text(*positional, **changed)
