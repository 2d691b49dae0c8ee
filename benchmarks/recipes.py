"""The numbers that define the image recipes, so that every contender does the same job."""

import numpy as np

PADDING = 4
CLASSIC_CROP = 24
BRIGHTNESS = 0.25
CONTRAST = (0.2, 1.8)
JITTER = (0.4, 0.4, 0.4, 0.1)
MEAN = (0.49, 0.48, 0.45, 0.5)
STD = (0.25, 0.24, 0.26, 0.25)


def channels(images: np.ndarray) -> int:
    return images.shape[3] if images.ndim == 4 else 1


def scale_and_shift(channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a and b of each channel, such that a * x + b normalises uint8 pixels."""
    mean, std = np.float32(MEAN[:channels]), np.float32(STD[:channels])
    return 1 / (255 * std), -mean / std
