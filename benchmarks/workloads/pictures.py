"""JPEG files of about 500 x 375, to a normalised resized crop of 224."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

import fastsampler as fs
from fastsampler import image

from ..data import Data
from ..peers import opencv_images as cv
from ..workload import OURS, Batches, Contenders, Epochs, Faster, Workload, needing
from .images import normalize
from .recipes import LARGE_BATCH, on_two_threads


def _write(data: Data) -> list[Path]:
    from PIL import Image

    root, paths = data.new_folder(), []
    for number, pixels in enumerate(data.photographs(512, megabytes=500)[0]):
        paths.append(root / f"{number:04}" / "photo.jpg")  # so that its label is its number
        paths[-1].parent.mkdir()
        Image.fromarray(pixels[: 360 + number % 31, : 488 + number % 25]).save(
            paths[-1], quality=85
        )
    return paths


def _recipe(rows: fs.Dataset) -> fs.Sampler:
    ops = image.RandomResizedCrop(224), image.RandomFlip(), normalize(np.empty((0, 1, 1, 3)))
    return rows.shuffle(seed=0).batch(LARGE_BATCH).augment(*ops, seed=0, layout="HWC->CHW")


def _opencv(paths: Sequence[Path]) -> Contenders:
    def read(path: str, _: object) -> np.ndarray:
        return cv.cv2.imread(path, cv.cv2.IMREAD_COLOR_RGB)

    steps = read, cv.resized_crop(224), cv.flip
    return cv.loops(list(map(str, paths)), np.arange(len(paths)), LARGE_BATCH, *steps)


def _decoding(paths: Sequence[Path], finish: Callable[[object], object]) -> Batches:
    from PIL import Image

    def epoch() -> Iterator[np.ndarray]:
        for path in paths:
            with Image.open(path) as picture:
                finish(picture)
        yield np.arange(len(paths))

    return Epochs(epoch)


def files(data: Data) -> Workload:
    paths = _write(data)
    contenders = {
        OURS: lambda: _recipe(fs.datasets.image_folder(paths[0].parents[1])),
        **_opencv(paths),
        "floor Pillow decoding": lambda: _decoding(paths, lambda picture: picture.load()),
        "baseline Pillow to arrays": lambda: _decoding(paths, np.asarray),
    }
    return Workload(contenders, [Faster(1 / 1.1, "floor"), Faster(1, "opencv")], same="ids")


def saved(data: Data) -> Workload:
    paths = _write(data)
    rows = fs.datasets.image_folder(paths[0].parents[1]).save(data.new_folder())
    contenders = {OURS: lambda: _recipe(rows), **_opencv(paths)}
    return Workload(contenders, [Faster(20, "opencv")], same="ids")


WORKLOADS = {
    "jpeg files": needing("pillow", files),
    "jpeg files, 2 threads": needing("pillow", functools.partial(on_two_threads, files)),
    "jpeg files after save": needing("pillow", saved),
}
