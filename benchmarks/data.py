"""What workloads read. MNIST and CIFAR are real where a folder is given, and the rest synthetic."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import fastsampler as fs

Pair = tuple[np.ndarray, np.ndarray]


def noise(*shape: int, dtype: DTypeLike = np.uint8) -> np.ndarray:
    """Random values. Untouched zeros would all share one page, and so always be in cache."""
    rng = np.random.default_rng(shape)
    if np.dtype(dtype).kind == "f":
        return rng.random(shape, np.float32).astype(dtype, copy=False)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    words = rng.integers(2**64, size=-(-size // 8), dtype=np.uint64)
    return words.view(np.uint8)[:size].view(dtype).reshape(shape)


@cache
def probabilities(rows: int) -> np.ndarray:
    weights = noise(rows, dtype=np.float64) + 0.01
    return weights / weights.sum()


@cache
def random_half(rows: int) -> np.ndarray:
    return np.flatnonzero(noise(rows) < 128)


def with_ids(array: Any) -> Pair:
    """Label each row with its number, which tells the check exactly which rows came."""
    return array, np.arange(len(array), dtype=np.int64)


@dataclass
class Data:
    folder: Path | None
    quick: bool
    scratch: Path
    # Every count of rows is divided by this.
    divisor: int = 1

    def rows(self, count: int, if_quick: int = 1100) -> int:
        return min(count, if_quick) if self.quick else count // self.divisor

    def floats(self, rows: int = 200_000, columns: int = 16) -> Pair:
        return with_ids(noise(self.rows(rows), columns, dtype=np.float32))

    def mnist(self) -> Pair:
        return with_ids(self._training_set("mnist", 60_000, (28, 28)))

    def cifar(self, rows: int = 50_000) -> Pair:
        return with_ids(self._training_set("cifar10", rows, (32, 32, 3)))

    def images(self, shape: tuple[int, int, int]) -> Pair:
        values = math.prod(shape)
        return with_ids(noise(self.rows(24_000_000 // values, 1_000_000 // values), *shape))

    def photographs(self, side: int, megabytes: int = 24, if_quick: int = 2) -> Pair:
        """CIFAR's pictures side by side, so that neighbouring pixels are alike."""
        values, tiles = 3 * side * side, -(-side // 32)
        rows = self.rows(megabytes * 10**6 // values, max(100_000 // values, if_quick))
        mosaics = np.resize(self.cifar(10_000)[0], (rows, tiles, tiles, 32, 32, 3)).swapaxes(2, 3)
        return with_ids(mosaics.reshape(rows, 32 * tiles, -1, 3)[:, :side, :side].copy())

    def offsets(self, rows: int, median: int, longest: int) -> np.ndarray:
        """Of log-normal lengths, as those of sentences and documents roughly are."""
        drawn = np.random.default_rng(median).lognormal(math.log(median), 0.8, self.rows(rows))
        return np.append(0, drawn.round().astype(np.int64).clip(1, longest).cumsum())

    def sentences(self) -> fs.Ragged:
        return _tokens(self.offsets(200_000, median=60, longest=512))

    def documents(self) -> fs.Ragged:
        return _tokens(self.offsets(20_000, median=400, longest=20_000))

    @cached_property
    def jpegs(self) -> tuple[list[str], np.ndarray]:
        """Files of about 500 x 375, each in a folder of its own, so that labels are row ids."""
        from PIL import Image

        root, paths = self.new_folder(), []
        for number, pixels in enumerate(self.photographs(512, megabytes=500, if_quick=8)[0]):
            paths.append(root / f"{number:04}" / "photo.jpg")
            paths[-1].parent.mkdir()
            picture = Image.fromarray(pixels[: 360 + number % 31, : 488 + number % 25])
            picture.save(paths[-1], quality=85)
        return with_ids(list(map(str, paths)))

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def mapped(self, array: np.ndarray) -> np.ndarray:
        path = self.new_folder() / "array.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    def _training_set(self, name: str, rows: int, shape: tuple[int, ...]) -> np.ndarray:
        if self.folder is None:
            # A shade and faint noise. Resizing would fade strong noise, and so fail the check.
            shades = noise(self.rows(rows), *[1] * len(shape))
            return shades // 2 + noise(len(shades), *shape) // 4
        # A sample is tiled to the full size, or it would fit in cache.
        return np.resize(_read(name, self.folder), (self.rows(rows), *shape))


@cache
def _read(name: str, folder: Path) -> np.ndarray:
    return getattr(fs.datasets, name)(folder)[0][0]


def _tokens(offsets: np.ndarray) -> fs.Ragged:
    """None is 0, so that the check can tell them from padding."""
    return fs.Ragged(noise(int(offsets[-1]), dtype=np.uint16) | 1, offsets)
