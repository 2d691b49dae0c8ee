"""Augmented images, in memory and in JPEG files. Each ends in float32, channels first."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastsampler as fs
from fastsampler import image

from .. import recipes
from ..data import Data, Pair, with_ids
from ..peers import Lazy, loaders, numpy_images, numpy_rows, pytorch
from ..peers import opencv_images as cv
from ..targets import faster, near_floor
from ..workload import Batches, Build, Epochs, Workload, then
from .arrays import mix, shuffled, whole_batches

Image = Lazy("PIL.Image")

FLIP, NORMALISE = image.RandomFlip(), image.Normalize(recipes.MEAN[:3], recipes.STD[:3])
CROP = image.RandomCrop(32, padding=recipes.PADDING)
_RESIZED_CROP = image.RandomResizedCrop(224), FLIP, NORMALISE
_CV_RESIZED_CROP = cv.resized_crop(224), cv.flip

# Random ops give each contender other pixels, so the rows' ids are compared.
Augmented = partial(Workload, same="ids")


def augmented(*ops: image.Op, batches: Build = shuffled) -> Build:
    return then(batches, lambda rows: rows.augment(*ops, seed=0, layout="HWC->CHW"))


def crop_flip(name: str, shape: tuple[int, int, int], **more: Any) -> Workload:
    """A row for the padded crop, flip and normalising, unless `more` says otherwise."""
    normalise = image.Normalize(recipes.MEAN[: shape[2]], recipes.STD[: shape[2]])
    ours = augmented(image.RandomCrop(shape[:2], padding=recipes.PADDING), FLIP, normalise)
    data, peers = partial(Data.images, shape=shape), {"numpy": numpy_images.crop_flip}
    row = Augmented(name, data, ours, peers, [faster(5, or_floor=True)])
    return replace(row, floor=numpy_images.copy_in_fill_out, **more)


def _on_two_threads(row: Workload) -> Workload:
    ours = then(row.ours, lambda sampler: sampler.prefetch(threads=2))
    row = replace(row, name=f"{row.name}, 2 threads", baselines={"one thread": row.ours})
    return replace(row, ours=ours, peers={}, targets=[faster(1.7, "one thread")], floor=None)


def _simclr(side: int, batches: Build = shuffled) -> Build:
    jitter = image.RandomApply(image.ColorJitter(*recipes.JITTER), 0.8)
    view = [image.RandomResizedCrop(side), FLIP, jitter, image.RandomGrayscale(0.2)]
    return augmented(image.Views(view, view), NORMALISE, batches=batches)


def _opencv_simclr(side: int, files: bool = False) -> dict[str, Build]:
    steps = cv.resized_crop(side), cv.flip, cv.jitter(0.8), cv.grey(0.2)
    return cv.loops(*steps, views=2, files=files)


def _libraries(recipe: pytorch.Recipe) -> dict[str, Build]:
    albumentations = partial(pytorch.albumentations, recipe)
    return {"torchvision": pytorch.torchvision(recipe), "albumentations": albumentations}


def _mixup(name: str, batches: Build, order: numpy_rows.Order) -> Workload:
    def labelled(data: Data) -> Pair:
        images, ids = whole_batches(data.cifar())
        return images, ids % recipes.CLASSES

    plain = augmented(CROP, FLIP, NORMALISE, batches=batches)
    ours = then(plain, lambda sampler: sampler.mixup(classes=recipes.CLASSES, seed=0, cutmix=1.0))
    peers = {"numpy": then(partial(numpy_images.crop_flip, order=order), numpy_images.mixup)}
    floor = numpy_images.copy_in_fill_out
    return Workload(name, labelled, ours, peers, [faster(3)], floor=floor, same="shapes")


def _to_dataloader(name: str, data: Callable, recipe: pytorch.Recipe, workers: int) -> Workload:
    def ours(pair: Pair, size: int) -> Batches:
        items = pytorch.torchvision_items(recipe, pair)
        order = fs.Dataset.range(len(items)).shuffle(seed=0).batch(size)
        return order.to_dataloader(items, seed=0, **pytorch.worker_options(workers))

    peers = {"torchvision": pytorch.torchvision(recipe, workers)}
    targets = [faster(0.9, "torchvision")]
    return Augmented(f"{name}, {workers} workers", data, ours, peers, targets, needs="torchvision")


def _image_folder(files: Pair) -> fs.Dataset:
    return fs.datasets.image_folder(Path(files[0][0]).parents[1])


def _folder_batches(files: Pair, size: int) -> fs.Sampler:
    return _image_folder(files).shuffle(seed=0).batch(size)


def _with_saved_folder(data: Data) -> tuple[Any, ...]:
    return *data.jpegs, _image_folder(data.jpegs).save(data.new_folder())


def _pillow_decoding(files: Pair, _: int) -> Batches:
    def epoch() -> Iterator[np.ndarray]:
        for path in files[0]:
            with Image.open(path) as picture:
                picture.load()
        yield files[1]

    return Epochs(epoch)


# With more, torchvision's epoch would take a minute.
_some_cifar = partial(Data.cifar, rows=12_800)
_Jpegs = partial(Augmented, size=32, needs="pillow")
_CIFAR_LOADERS = {
    "torchvision": pytorch.torchvision("crop flip"),
    "tf.data": loaders.tf_crop_flip,
    "mlx-data": loaders.mlx_crop_flip,
}

CIFAR = crop_flip("cifar crop flip normalise", (32, 32, 3), data=Data.cifar, targets=[faster(7)])
TRIVIAL_AUGMENT = Augmented(
    "recipe TrivialAugmentWide",
    _some_cifar,
    augmented(CROP, FLIP, image.TrivialAugmentWide(), NORMALISE, image.RandomErasing()),
    cv.loops(cv.crop(32), cv.flip, cv.trivial_augment, cv.erase(0.5), padding=recipes.PADDING)
    | _libraries("trivial"),
    [faster(5, "opencv")],
    floor=numpy_images.copy_in_fill_out,
)
SIMCLR = Augmented(
    "recipe two SimCLR views",
    _some_cifar,
    _simclr(32),
    _opencv_simclr(32) | _libraries("simclr"),
    [faster(6, "opencv")],
)
RESIZED_CROP = Augmented(
    "recipe resized crop of 224",
    lambda data: data.photographs(256, megabytes=200),
    augmented(*_RESIZED_CROP),
    cv.loops(*_CV_RESIZED_CROP) | _libraries("imagenet") | {"mlx-data": loaders.mlx_resized_crop},
    [faster(3, "opencv")],
    floor=augmented(image.CenterCrop(224), NORMALISE),
    size=32,
)
JPEG_FILES = _Jpegs(
    "jpeg files",
    lambda data: data.jpegs,
    augmented(*_RESIZED_CROP, batches=_folder_batches),
    cv.loops(*_CV_RESIZED_CROP, files=True),
    [near_floor(10)],
    floor=_pillow_decoding,
)
_RECIPES = TRIVIAL_AUGMENT, SIMCLR, RESIZED_CROP

WORKLOADS = [
    Augmented(
        "mnist normalise",
        lambda data: with_ids(data.mnist()[0][:, None]),
        then(shuffled, lambda rows: rows.augment(image.Normalize(0.49, 0.25), layout="CHW")),
        {"numpy": numpy_images.normalised, **pytorch.index_selects(normalise=True)},
        [faster(3, or_floor=True)],
        floor=numpy_images.copy_in_fill_out,
    ),
    replace(CIFAR, peers={**CIFAR.peers, **_CIFAR_LOADERS}),
    replace(_on_two_threads(CIFAR), peers=CIFAR.peers, targets=[faster(12)]),
    crop_flip("grey 28x28 crop flip", (28, 28, 1)),
    crop_flip("RGBA 64x64 crop flip", (64, 64, 4)),
    crop_flip("RGB 96x96 crop flip", (96, 96, 3), size=32),
    *(each for row in _RECIPES for each in (row, _on_two_threads(row))),
    _mixup("recipe mixup and CutMix", shuffled, numpy_rows.permutation),
    _mixup("mix into mixup", mix, numpy_rows.mixed),
    JPEG_FILES,
    _on_two_threads(JPEG_FILES),
    _Jpegs(
        "jpeg files after save",
        _with_saved_folder,
        augmented(*_RESIZED_CROP, batches=lambda files, size: files[2].shuffle(seed=0).batch(size)),
        JPEG_FILES.peers,
        [faster(20, "opencv")],
    ),
    _Jpegs(
        "jpeg files into Views",
        JPEG_FILES.data,
        _simclr(224, _folder_batches),
        _opencv_simclr(224, files=True),
        [faster(1, "opencv")],
        floor=_pillow_decoding,
    ),
    _to_dataloader("to_dataloader mnist", lambda d: with_ids(d.mnist()[0][:4096]), "tensor", 0),
    _to_dataloader("to_dataloader cifar", lambda data: data.cifar(4096), "crop flip", 2),
]
