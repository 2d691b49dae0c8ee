"""What a split's images and labels must be, whatever format they came from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Split = tuple[NDArray[np.uint8], NDArray[np.int64]]
Splits = tuple[Split, Split]


def checked_split(
    images: NDArray[Any], labels: NDArray[Any], image_shape: tuple[int, ...], classes: int
) -> Split:
    """Return the images and int64 labels, or raise if they are not one valid label an image."""
    if images.dtype != np.uint8 or images.shape[1:] != image_shape:
        raise ValueError(
            f"images must be uint8 of shape (N, {', '.join(map(str, image_shape))}), "
            f"got {images.dtype} of shape {images.shape}"
        )
    if labels.dtype.kind not in "iu" or labels.ndim != 1:
        raise ValueError(
            f"labels must be integers of shape (N,), got {labels.dtype} of shape {labels.shape}"
        )
    if len(images) != len(labels):
        raise ValueError(f"the counts differ: {len(images):,} images, {len(labels):,} labels")
    if not len(images):
        raise ValueError("there are no images")
    if len(strays := np.flatnonzero((labels < 0) | (labels >= classes))):
        raise ValueError(
            f"labels must be in 0..{classes - 1}, got {labels[strays[0]]} in row {strays[0]}"
        )
    return images, labels.astype(np.int64)
