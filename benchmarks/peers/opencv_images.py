"""Lean OpenCV loops on one thread. Each ends in normalised float32, channels first.

A step changes one image, by a row of uniform numbers that were drawn for the whole batch at once.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .. import recipes
from ..data import Pair
from ..workload import Batches, Build, mapped
from . import Lazy, numpy_images, numpy_rows

cv2 = Lazy("cv2")

Step = Callable[[np.ndarray, list[float]], np.ndarray]

_LEVELS = np.arange(256, dtype=np.float32)
_SMOOTH = np.float32([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13
_GREY = np.float32([[0.299, 0.587, 0.114]] * 3)


def loops(*steps: Step, views: int = 1, padding: int = 0, files: bool = False) -> dict[str, Build]:
    """Both ways to convert, since which is faster depends on the images' size."""

    def batches(
        convert: Callable[[list[np.ndarray]], np.ndarray], pair: Pair, size: int
    ) -> Batches:
        cv2.setNumThreads(0)
        border, rng = [(padding, padding)] * 2 + [(0, 0)], np.random.default_rng(1)
        source = [np.pad(image, border) if padding else image for image in pair[0]]

        def view(images: list[np.ndarray]) -> np.ndarray:
            for step in steps:
                images = list(map(step, images, rng.random((len(images), 5)).tolist(), strict=True))
            return convert(images)

        def batch(rows: np.ndarray) -> tuple[np.ndarray, ...]:
            images = [source[row] for row in rows.tolist()]
            if files:
                images = [cv2.imread(path, cv2.IMREAD_COLOR_RGB) for path in images]
            return *[view(images) for _ in range(views)], pair[1][rows]

        return mapped(numpy_rows.indices(len(source), size), batch)

    return {
        "opencv by batch": partial(batches, _converted_together),
        "opencv by image": partial(batches, _converted_singly),
    }


def _converted_together(images: list[np.ndarray]) -> np.ndarray:
    batch = np.concatenate(images)
    planes = np.empty((3, *batch.shape[:2]), np.uint8)
    cv2.split(batch, list(planes))
    return numpy_images.normalise(planes.reshape(3, len(images), -1, batch.shape[1]).swapaxes(0, 1))


def _converted_singly(images: list[np.ndarray]) -> np.ndarray:
    batch = np.empty((len(images), 3, *images[0].shape[:2]), np.float32)
    terms = list(zip(*(part.tolist() for part in recipes.scale_and_shift(3)), strict=True))
    for image, out in zip(images, batch, strict=True):
        for plane, to, (scale, shift) in zip(cv2.split(image), out, terms, strict=True):
            cv2.addWeighted(plane, scale, plane, 0, shift, to, cv2.CV_32F)
    return batch


def crop(side: int) -> Step:
    def step(image: np.ndarray, u: list[float]) -> np.ndarray:
        top, left = (int(u[at] * (image.shape[at] - side + 1)) for at in (0, 1))
        return image[top : top + side, left : left + side]

    return step


def flip(image: np.ndarray, u: list[float]) -> np.ndarray:
    return cv2.flip(image, 1) if u[0] < 0.5 else image


def _box(image: np.ndarray, u: list[float], share: float, ratio: float) -> tuple[slice, slice]:
    """Cut to fit, where torchvision would draw again."""
    height, width, _ = image.shape
    area, wideness = height * width * share, ratio ** (2 * u[1] - 1)
    high = min(int((area / wideness) ** 0.5), height)
    wide = min(int((area * wideness) ** 0.5), width)
    top, left = int(u[2] * (height - high + 1)), int(u[3] * (width - wide + 1))
    return slice(top, top + high), slice(left, left + wide)


def resize(side: int, interpolation: str = "LINEAR") -> Step:
    """Without antialiasing, which OpenCV's quick filters lack."""
    name = f"INTER_{interpolation}"
    return lambda image, _: cv2.resize(image, (side, side), interpolation=getattr(cv2, name))


def resized_crop(side: int) -> Step:
    return lambda x, u: cv2.resize(x[_box(x, u, 0.08 + 0.82 * u[0], 4 / 3)], (side, side))


def erase(p: float) -> Step:
    def step(image: np.ndarray, u: list[float]) -> np.ndarray:
        if u[4] < p:
            image = image.copy()
            image[_box(image, u, 0.02 + 0.31 * u[0], 3.3)] = 0
        return image

    return step


def cutout(image: np.ndarray, u: list[float]) -> np.ndarray:
    image, reach = image.copy(), len(image) // 8
    y, x = int(u[0] * len(image)), int(u[1] * len(image))
    image[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach] = 0
    return image


def _warped(image: np.ndarray, matrix: np.ndarray, flags: int = 0) -> np.ndarray:
    return cv2.warpAffine(image, matrix, image.shape[1::-1], flags=flags)


def _rotated(image: np.ndarray, degrees: float, flags: int = 0, scale: float = 1) -> np.ndarray:
    middle = (image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2
    return _warped(image, cv2.getRotationMatrix2D(middle, degrees, scale), flags)


def rotate(bilinear: bool) -> Step:
    return lambda image, u: _rotated(image, 60 * u[0] - 30, int(bilinear))


def affine(image: np.ndarray, u: list[float]) -> np.ndarray:
    return _rotated(image, 60 * u[0] - 30, 1, 0.8 + 0.4 * u[1])


def blur(size: int) -> Step:
    return lambda image, u: cv2.GaussianBlur(image, (size, size), 0.1 + 1.9 * u[0])


def grey(p: float) -> Step:
    return lambda image, u: cv2.transform(image, _GREY) if u[0] < p else image


def _solarized(image: np.ndarray, threshold: float) -> np.ndarray:
    return cv2.LUT(image, np.where(threshold > _LEVELS, _LEVELS, 255 - _LEVELS).astype(np.uint8))


def solarize(image: np.ndarray, _: list[float]) -> np.ndarray:
    return cv2.min(image, cv2.bitwise_not(image))  # the same, at a threshold of 128


def _brightened(image: np.ndarray, factor: float) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=factor)


def _contrasted(image: np.ndarray, factor: float) -> np.ndarray:
    red, green, blue, _ = cv2.mean(image)
    mean = 0.299 * red + 0.587 * green + 0.114 * blue
    return cv2.addWeighted(image, factor, image, 0, mean * (1 - factor))


def brightness(image: np.ndarray, u: list[float]) -> np.ndarray:
    return cv2.addWeighted(image, 1, image, 0, 128 * u[0] - 64)


def contrast(image: np.ndarray, u: list[float]) -> np.ndarray:
    return _contrasted(image, 0.2 + 1.6 * u[0])


def _saturated(image: np.ndarray, factor: float) -> np.ndarray:
    greys = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(image, factor, greys, 1 - factor, 0)


def jitter(p: float) -> Step:
    """Spared the drawing of an order."""

    def step(image: np.ndarray, u: list[float]) -> np.ndarray:
        if u[4] >= p:
            return image
        for change, drawn in zip((_brightened, _contrasted, _saturated), u, strict=False):
            image = change(image, 0.6 + 0.8 * drawn)
        hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL)
        hsv[..., 0] += np.uint8(int(51 * u[3] - 25) % 256)
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)

    return step


def _each_plane(image: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return cv2.merge([change(plane) for plane in cv2.split(image)])


# The fourteen changes of a policy, by a strength in -1..1.
_CHANGES: list[Callable[[np.ndarray, float], np.ndarray]] = [
    lambda x, s: x,
    lambda x, s: _warped(x, np.array([[1, s, 0], [0, 1, 0]])),
    lambda x, s: _warped(x, np.array([[1, 0, 0], [s, 1, 0]])),
    lambda x, s: _warped(x, np.array([[1, 0, 32 * s // 1], [0, 1, 0]])),
    lambda x, s: _warped(x, np.array([[1, 0, 0], [0, 1, 32 * s // 1]])),
    lambda x, s: _rotated(x, 135 * s),
    lambda x, s: _brightened(x, 1 + s),
    lambda x, s: _saturated(x, 1 + s),
    lambda x, s: _contrasted(x, 1 + s),
    lambda x, s: cv2.addWeighted(x, 1 + s, cv2.filter2D(x, -1, _SMOOTH), -s, 0),
    lambda x, s: x & (0xFF << round(6 * abs(s)) & 0xFF),
    lambda x, s: _solarized(x, 255 * (1 - abs(s))),
    lambda x, s: _each_plane(x, lambda plane: cv2.normalize(plane, None, 0, 255, cv2.NORM_MINMAX)),
    lambda x, s: _each_plane(x, cv2.equalizeHist),
]


def trivial_augment(image: np.ndarray, u: list[float]) -> np.ndarray:
    return _CHANGES[int(14 * u[0])](image, 1.98 * u[1] - 0.99)


def rand_augment(image: np.ndarray, u: list[float]) -> np.ndarray:
    for change, sign in (u[:2], u[2:4]):
        image = _CHANGES[int(14 * change)](image, math.copysign(0.2, sign - 0.5))
    return image
