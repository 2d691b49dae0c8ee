"""The arrays that workloads read: real where a folder is given, synthetic otherwise."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from numpy.typing import DTypeLike

import fastsampler as fs

Pair = tuple[np.ndarray, np.ndarray]

BATCH = 128
IMAGENET_ROWS = 1_281_167
_QUICK_ROWS = 600


def noise(*shape: int, dtype: DTypeLike = np.uint8) -> np.ndarray:
    """Random values. Untouched zeros would all share one page, and so always be in cache."""
    rng = np.random.default_rng(shape)
    if np.dtype(dtype).kind == "f":
        return rng.random(shape, np.float32).astype(dtype, copy=False)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    words = rng.integers(2**64, size=-(-size // 8), dtype=np.uint64)
    return words.view(np.uint8)[:size].view(dtype).reshape(shape)


def probabilities(rows: int) -> np.ndarray:
    weights = noise(rows, dtype=np.float64) + 0.01
    return weights / weights.sum()


def with_ids(array: np.ndarray) -> Pair:
    """Label each row with its number, which tells the check exactly which rows came."""
    return array, np.arange(len(array), dtype=np.int64)


@dataclass
class Data:
    folder: Path | None
    quick: bool
    scratch: Path

    def rows(self, count: int) -> int:
        return min(count, _QUICK_ROWS) if self.quick else count

    def table(self, rows: int = 200_000) -> Pair:
        """Rows of 16 floats and a label."""
        return with_ids(noise(self.rows(rows), 16, dtype=np.float32))

    def images(self, *shape: int, megabytes: int = 24) -> Pair:
        rows = int((1 if self.quick else megabytes) * 1e6) // math.prod(shape)
        return with_ids(noise(self.rows(rows), *shape))

    def photographs(self, side: int, megabytes: int = 24) -> Pair:
        """CIFAR's pictures side by side, so that neighbouring pixels are alike."""
        rows = max(int((0.1 if self.quick else megabytes) * 1e6) // (3 * side * side), 2)
        tiles = -(-side // 32)
        mosaics = np.resize(self.cifar[0], (rows, tiles, tiles, 32, 32, 3)).swapaxes(2, 3)
        return with_ids(mosaics.reshape(rows, 32 * tiles, -1, 3)[:, :side, :side].copy())

    def lengths(self, rows: int, median: int, longest: int) -> np.ndarray:
        """Log-normal, as those of sentences and documents roughly are."""
        drawn = np.random.default_rng(median).lognormal(math.log(median), 0.8, self.rows(rows))
        return drawn.round().astype(np.int64).clip(1, longest)

    def sequences(self, rows: int, median: int, longest: int) -> fs.Ragged:
        """Of uint16 tokens, none of which is 0, so that the check can tell them from padding."""
        offsets = np.append(0, self.lengths(rows, median, longest).cumsum())
        return fs.Ragged(noise(int(offsets[-1]), dtype=np.uint16) | 1, offsets)

    @cached_property
    def mnist(self) -> Pair:
        return self._training_set("mnist", 60_000, (28, 28))

    @cached_property
    def cifar(self) -> Pair:
        return self._training_set("cifar10", 50_000, (32, 32, 3))

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def mapped(self, array: np.ndarray) -> np.ndarray:
        path = self.new_folder() / "array.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    def _training_set(self, name: str, rows: int, shape: tuple[int, ...]) -> Pair:
        rows = self.rows(rows)
        if self.folder is None:
            return noise(rows, *shape), noise(rows).astype(np.int64) % 10
        (images, labels), _ = getattr(fs.datasets, name)(self.folder)
        # A sample is tiled to the full size, or it would fit in cache.
        return np.resize(images, (rows, *shape)), np.resize(labels, rows)
