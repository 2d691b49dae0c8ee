"""Compiling ops for one type of image: shapes are settled here, before any pixel is read."""

from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from fastsampler._base.casting import fill_as
from fastsampler._base.specs import FieldSpec
from fastsampler.image._op import Canvas, Instruction, Op

Layout = Literal["HWC", "CHW", "HWC->CHW", "CHW->HWC"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)
PIXEL_TYPES = ("uint8", "uint16", "float16", "float32", "float64")
_WHITES = {"uint8": 255, "uint16": 65535}


class UnknownSizeError(ValueError):
    """The ops leave ragged images at their own sizes."""


class Program(NamedTuple):
    """What `ImageReader` gives the kernel. The kernel trusts it."""

    root: Instruction
    key: int
    is_mask: bool
    given: FieldSpec
    made: FieldSpec
    axes: tuple[int, int, int]  # of the channels, rows and columns in a given row
    out_planar: bool
    max_pixels: int
    needs_range: bool  # whether float images must lie in 0..1
    mask_fill: bytes = b""  # one value, unless it is zero


def compile_images(
    ops: Op,
    key: int,
    layout: Layout | None,
    dtype: np.dtype[Any] | None,
    name: str,
    given: FieldSpec,
) -> Program:
    if given.dtype is None or given.dtype not in PIXEL_TYPES:
        raise TypeError(
            f"{name} must be uint8, uint16 or float images to augment, got {given.dtype}. For "
            'pixels in 0..255, as from a CSV file, use astype("uint8") and reshape to (N, H, W). '
            "If the images are another field, name it with `field`."
        )
    axes, (channels, height, width) = _read_shape(name, given, layout)
    if layout is None and channels > 4:
        raise ValueError(
            f"{name} must have at most 4 channels unless `layout` is given, got rows of shape "
            f'{given.shape}. Pass layout="CHW" if channels come first, or else "HWC".'
        )
    start = Canvas(height, width, channels, white=_WHITES.get(given.dtype.name))
    ops._check_units(False, start.white)
    root, normalised = ops._compile(start), ops._may_normalise()
    if not root.canvas.is_known:
        raise UnknownSizeError(
            f"every image of {name} must end at one size, whichever way it takes, got {ops}. "
            "End with a crop, RandomResizedCrop, or Resize((height, width))."
        )
    if dtype is None:
        dtype = np.dtype(np.float32) if normalised else given.dtype
    elif normalised and dtype.kind == "u":
        raise ValueError(f"dtype must be a float type after Normalize or Standardize, got {dtype}")

    planar = (layout or "HWC").endswith("CHW")
    keeps_axis = len(given.shape) == 3 or "->" in (layout or "")
    shape = _shape(root.canvas, channels if keeps_axis else None, planar)
    max_pixels = max(height * width, root.max_pixels())
    _check_size(max_pixels, channels)
    needs_range = dtype.kind == "u" or any(op._needs_range for op in ops._walk())
    made = FieldSpec(dtype, shape)
    return Program(root, key, False, given, made, axes, planar, max_pixels, needs_range)


def compile_mask(
    images: Program, layout: Layout | None, name: str, given: FieldSpec, fill: Any
) -> Program:
    """The images' own program, of which the kernel runs only the geometry."""
    if given.dtype is None or given.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be numbers or booleans to be a mask, got {given.dtype}")
    axes, (channels, *size) = _read_shape(name, given, layout)
    image_size = _read_shape(name, images.given, layout)[1][1:]
    if size != image_size:
        wanted, found = (each if any(each) else "ragged" for each in (image_size, size))
        raise ValueError(f"{name} must be {wanted} like the images to be a mask, got {found}")
    if (held := fill_as(fill, given.dtype)) is None:
        raise ValueError(
            f"the fill of {name} must be a number that {given.dtype} holds, got {fill}"
        )
    _check_size(images.max_pixels, channels)
    shape = _shape(
        images.root.canvas, channels if len(given.shape) == 3 else None, images.out_planar
    )
    made, mask_fill = FieldSpec(given.dtype, shape), held.tobytes() if fill else b""
    return images._replace(is_mask=True, given=given, made=made, axes=axes, mask_fill=mask_fill)


def _read_shape(
    name: str, given: FieldSpec, layout: Layout | None
) -> tuple[tuple[int, int, int], list[int]]:
    """The axes of the channels, rows and columns, and their sizes: 0 x 0 for ragged images."""
    shape = given.shape
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(
            f"{name} must have rows of shape (H, W), (H, W, C) or (C, H, W) to augment, got {shape}"
        )
    axes = axes_of(len(shape), layout)
    channels, height, width = [(*shape, 1)[axis] for axis in axes]
    if channels is None:
        raise ValueError(f"{name} must have one number of channels, got rows of shape {shape}")
    return axes, [channels, 0, 0] if given.is_ragged else [channels, height or 0, width or 0]


def axes_of(rank: int, layout: Layout | None) -> tuple[int, int, int]:
    """Of the channels, rows and columns. With no channel axis, that is as if it were the last."""
    return (0, 1, 2) if rank == 3 and (layout or "").startswith("CHW") else (2, 0, 1)


def _check_size(pixels: int, channels: int) -> None:
    if pixels * channels > 2**40:
        raise ValueError(
            "an image must have at most 2**40 values at each op, "
            f"got {pixels} pixels of {channels} channels"
        )


def _shape(canvas: Canvas, channels: int | None, planar: bool) -> tuple[int, ...]:
    size = canvas.height, canvas.width
    if channels is None:
        return size
    return (channels, *size) if planar else (*size, channels)
