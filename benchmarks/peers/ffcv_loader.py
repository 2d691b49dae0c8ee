"""FFCV on every core, reading a file that is written beforehand."""

import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from .. import recipes
from ..data import BATCH
from ..machine import CORES
from ..workload import Batches
from . import numpy_images, numpy_rows
from .pytorch import Items


def gather(x: np.ndarray, y: np.ndarray, folder: Path) -> Batches:
    from ffcv.fields import NDArrayField
    from ffcv.fields.decoders import NDArrayDecoder

    loader = _loader(Items(x, y), folder, NDArrayField(x.dtype, x.shape[1:]), [NDArrayDecoder()])
    # FFCV overwrites its batches, where every other contender's stay valid.
    return numpy_rows.mapped(loader, lambda batch: (batch[0].copy(), batch[1].flatten()))


def pad_crop_flip(images: np.ndarray, labels: np.ndarray, folder: Path) -> Batches:
    from ffcv.fields.decoders import SimpleRGBImageDecoder
    from ffcv.transforms import RandomHorizontalFlip, RandomTranslate

    steps = [SimpleRGBImageDecoder(), RandomTranslate(recipes.PADDING), RandomHorizontalFlip()]
    return _images(Items(images, labels), folder, steps, BATCH)


def resized_crop_flip(
    images: np.ndarray, labels: np.ndarray, side: int, size: int, folder: Path
) -> Batches:
    from ffcv.fields.decoders import RandomResizedCropRGBImageDecoder
    from ffcv.transforms import RandomHorizontalFlip

    steps = [RandomResizedCropRGBImageDecoder((side, side)), RandomHorizontalFlip()]
    return _images(Items(images, labels), folder, steps, size)


def _images(items: Items, folder: Path, steps: list[Any], size: int) -> Batches:
    from ffcv.fields import RGBImageField

    loader = _loader(items, folder, RGBImageField(write_mode="raw"), steps, size)
    # One conversion gives the floats, the layout and a fresh batch.
    normalise = numpy_images.normalise(3)
    return numpy_rows.mapped(
        loader, lambda batch: (normalise(batch[0].transpose(0, 3, 1, 2)), batch[1].flatten())
    )


def _loader(items: Items, folder: Path, field: Any, steps: list[Any], size: int = BATCH) -> Batches:
    from ffcv.fields import IntField
    from ffcv.fields.decoders import IntDecoder
    from ffcv.loader import Loader, OrderOption
    from ffcv.writer import DatasetWriter

    path = str(folder / "rows.beton")
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bar
        writer = DatasetWriter(path, {"x": field, "y": IntField()}, num_workers=1)
        writer.from_indexed_dataset(items)
    return Loader(
        path,
        size,
        num_workers=CORES,
        order=OrderOption.RANDOM,
        drop_last=False,
        pipelines={"x": steps, "y": [IntDecoder()]},
    )
