"""Compiling ops for one type of image: shapes are settled here, before any pixel is read."""

import itertools
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from fastsampler.image._instruction import Canvas, Op, encode

Layout = Literal["HWC", "CHW", "HWC->CHW", "CHW->HWC"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)
PIXEL_TYPES = ("uint8", "float16", "float32", "float64")


class FieldType:
    """A plain class, since a tuple would be taken for several fields."""

    def __init__(self, dtype: np.dtype[Any], row_shape: tuple[int, ...]) -> None:
        self.dtype, self.row_shape = dtype, row_shape

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FieldType) and vars(self) == vars(other)


class Program(NamedTuple):
    """What `ImageSource` gives the kernel. The kernel trusts it."""

    code: NDArray[np.float64]
    key: int
    is_mask: bool
    given: FieldType
    made: FieldType
    axes: tuple[int, int, int]  # of the channels, rows and columns in a given row
    out_planar: bool
    most_pixels: int


def compile_images(
    ops: Op,
    key: int,
    layout: Layout | None,
    dtype: np.dtype[Any] | None,
    name: str,
    given: FieldType,
) -> Program:
    if given.dtype not in PIXEL_TYPES:
        raise TypeError(f"{name} must be uint8 or float images to augment, got {given.dtype}")
    axes, (channels, height, width) = _read_shape(name, given, layout)
    if layout is None and channels > 4:
        raise ValueError(
            f"{name} must have at most 4 channels unless `layout` is given, got rows of shape "
            f'{given.row_shape}. Pass layout="CHW" if channels come first, or else "HWC".'
        )
    start = Canvas(height, width, channels, from_bytes=given.dtype == np.uint8)
    ops._check_units(False, start.from_bytes)
    end, normalised = ops._after(start), ops._may_normalise()
    if dtype is None:
        dtype = np.dtype(np.float32) if normalised else given.dtype
    elif normalised and dtype == np.uint8:
        raise ValueError("dtype must be a float type after Normalize or Standardize, got uint8")

    planar = (layout or "HWC").endswith("CHW")
    keeps_axis = len(given.row_shape) == 3 or "->" in (layout or "")
    shape = _shape(end.height, end.width, channels if keeps_axis else None, planar)
    code = np.array(encode(ops, start, itertools.count()), np.float64)
    most_pixels = max(height * width, *(op._largest() for op in ops._walk()))
    return Program(code, key, False, given, FieldType(dtype, shape), axes, planar, most_pixels)


def compile_mask(images: Program, layout: Layout | None, name: str, given: FieldType) -> Program:
    """The images' own program, of which the kernel runs only the crops and flips."""
    if given.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be numbers or booleans to be a mask, got {given.dtype}")
    axes, (channels, *size) = _read_shape(name, given, layout)
    image_size = [images.given.row_shape[axis] for axis in images.axes[1:]]
    if size != image_size:
        raise ValueError(f"{name} must be {image_size} like the images to be a mask, got {size}")
    made = images.made.row_shape
    height, width = made[-2:] if images.out_planar else made[:2]
    shape = _shape(
        height, width, channels if len(given.row_shape) == 3 else None, images.out_planar
    )
    return images._replace(is_mask=True, given=given, made=FieldType(given.dtype, shape), axes=axes)


def _read_shape(
    name: str, given: FieldType, layout: Layout | None
) -> tuple[tuple[int, int, int], list[int]]:
    """The axes of the channels, rows and columns, and their sizes."""
    shape = given.row_shape
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(
            f"{name} must have rows of shape (H, W), (H, W, C) or (C, H, W) to augment, got {shape}"
        )
    axes = (0, 1, 2) if len(shape) == 3 and (layout or "").startswith("CHW") else (2, 0, 1)
    return axes, [(*shape, 1)[axis] for axis in axes]


def _shape(height: int, width: int, channels: int | None, planar: bool) -> tuple[int, ...]:
    if channels is None:
        return height, width
    return (channels, height, width) if planar else (height, width, channels)
