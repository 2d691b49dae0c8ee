"""The numbers that define the image recipes, so that every contender does the same job."""

import numpy as np

PADDING = 4
CLASSES = 10
JITTER = (0.4, 0.4, 0.4, 0.1)
MEAN = (0.49, 0.48, 0.45, 0.5)
STD = (0.25, 0.24, 0.26, 0.25)


def scale_and_shift(channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a and b of each channel, such that a * x + b normalises uint8 pixels."""
    mean, std = np.float32(MEAN[:channels]), np.float32(STD[:channels])
    return 1 / (255 * std), -mean / std


def padded(images: np.ndarray) -> np.ndarray:
    return np.pad(images, [(0, 0), (PADDING, PADDING), (PADDING, PADDING), (0, 0)])
