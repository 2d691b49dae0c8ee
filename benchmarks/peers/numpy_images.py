"""Vectorised NumPy augmentation. Padding and transposing are done once, outside the timing."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import recipes
from ..data import BATCH
from ..workload import Batches, Epochs
from . import numpy_rows

# Changes a batch of channels-first images, in place if it can.
Step = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def augmented(
    images: np.ndarray,
    labels: np.ndarray,
    *steps: Step,
    crop: tuple[int, int] | None = None,
    padding: int = 0,
    mode: str = "constant",
    size: int = BATCH,
) -> Batches:
    """Yield channels-first batches, randomly cropped if `crop` is given, then through `steps`."""
    planes = np.moveaxis(images.reshape(*images.shape[:3], -1), 3, 1)
    border = (padding, padding)
    planes = np.ascontiguousarray(np.pad(planes, [(0, 0), (0, 0), border, border], mode))
    windows = sliding_window_view(planes, crop or planes.shape[2:], axis=(2, 3))
    rng = np.random.default_rng(1)

    def gather(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if crop:
            top, left = (rng.integers(places, size=len(rows)) for places in windows.shape[2:4])
            batch = windows[rows, :, top, left]
        else:
            batch = planes.take(rows, 0)
        for step in steps:
            batch = step(batch, rng)
        return batch, labels[rows]

    return numpy_rows.mapped(numpy_rows.indices(numpy_rows.permutation(len(images)), size), gather)


def channels_last(images: np.ndarray, labels: np.ndarray) -> Batches:
    """Pad, crop, flip and normalise. Reversing pixels is slow, so mirror images are kept ready."""
    _, height, width, channels = images.shape
    border = (recipes.PADDING, recipes.PADDING)
    padded = np.pad(images, [(0, 0), border, border, (0, 0)])
    lines = np.stack([padded, padded[:, :, ::-1]]).reshape(2, *padded.shape[:2], -1)
    windows = sliding_window_view(lines, (height, width * channels), axis=(2, 3))[
        ..., ::channels, :, :
    ]
    scale, shift = (np.tile(part, height * width) for part in recipes.scale_and_shift(channels))
    rng = np.random.default_rng(1)

    def gather(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        side, top, left = (rng.integers(windows.shape[axis], size=len(rows)) for axis in (0, 2, 3))
        batch = windows[side, rows, top, left].reshape(len(rows), -1).astype(np.float32)
        batch *= scale
        batch += shift
        return batch.reshape(-1, *images.shape[1:]), labels[rows]

    return numpy_rows.mapped(numpy_rows.indices(numpy_rows.permutation(len(images)), BATCH), gather)


def copy_in_fill_out(images: np.ndarray, size: int = BATCH) -> Batches:
    """The floor for float32 output: copy the input in order, and fill two batches by turns."""
    copies = numpy_rows.sequential_copy([images], size)
    outputs = [np.ones((size, *images.shape[1:]), np.float32) for _ in range(2)]

    def epoch() -> Iterator[np.ndarray]:
        for step, (rows,) in enumerate(copies):
            batch = outputs[step % 2][: len(rows)]
            batch.view(np.uint8).fill(0)
            yield batch

    return Epochs(epoch)


def flip(batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    chosen = rng.random(len(batch)) < 0.5
    batch[chosen] = batch[chosen][..., ::-1]
    return batch


def cutout(side: int) -> Step:
    def step(batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        centres = rng.integers(batch.shape[2:], size=(len(batch), 2)) - side // 2
        boxes = np.hstack([centres, centres + side]).clip(0).tolist()
        # A slice for each image touches far fewer bytes than a broadcast mask.
        for image, (top, left, bottom, right) in zip(batch, boxes, strict=True):
            image[:, top:bottom, left:right] = 0
        return batch

    return step


def normalise(channels: int) -> Step:
    scale, shift = (part[:, None, None] for part in recipes.scale_and_shift(channels))

    def step(batch: np.ndarray, _: object = None) -> np.ndarray:
        batch = batch.astype(np.float32, order="C", copy=False)
        batch *= scale
        batch += shift
        return batch

    return step


def to_float(batch: np.ndarray, _: object) -> np.ndarray:
    batch = batch.astype(np.float32)
    batch *= np.float32(1 / 255)
    return batch


def brightness(batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    batch += _per_image(batch, rng, -recipes.BRIGHTNESS, recipes.BRIGHTNESS)
    return batch.clip(0, 1, out=batch)


def contrast(batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    factor = _per_image(batch, rng, *recipes.CONTRAST)
    offset = batch.mean(axis=(2, 3), keepdims=True) * (1 - factor)
    batch *= factor
    batch += offset
    return batch.clip(0, 1, out=batch)


def standardise(batch: np.ndarray, _: object) -> np.ndarray:
    flat = batch.reshape(len(batch), -1).astype(np.float32, copy=False)
    flat -= flat.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.einsum("ij,ij->i", flat, flat) / flat.shape[1])
    flat *= 1 / np.maximum(deviation, flat.shape[1] ** -0.5 / 255)[:, None]
    return flat.reshape(batch.shape)


def mixup(classes: int) -> Callable[[tuple[np.ndarray, np.ndarray]], tuple[np.ndarray, np.ndarray]]:
    """Mixup or CutMix of a batch's two halves, in place. It is spared a draw for each pair."""
    one_hot, rng = np.eye(classes, dtype=np.float32), np.random.default_rng(2)

    def mixed(batch: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        images, targets, own = batch[0], one_hot[batch[1]], rng.random()
        blended, half = [images, targets], len(images) // 2
        if rng.random() < 0.5:
            reach = int(images.shape[2] * (1 - own) ** 0.5 / 2)
            y, x = (slice(max(at - reach, 0), at + reach) for at in rng.integers(images.shape[2:]))
            boxes = images[: 2 * half, :, y, x]
            boxes[:] = np.roll(boxes, half, 0)
            blended, own = [targets], 1 - boxes[0].size / images[0].size
        for field in blended:
            moved = field[half : 2 * half] - field[:half]
            moved *= np.float32(1 - own)
            field[:half] += moved
            field[half : 2 * half] -= moved
        return images, targets

    return mixed


def _per_image(batch: np.ndarray, rng: np.random.Generator, low: float, high: float) -> np.ndarray:
    return rng.uniform(low, high, (len(batch), 1, 1, 1)).astype(np.float32)
