"""Augmented batches, channels first."""

from functools import partial

import numpy as np

import fastsampler as fs
from fastsampler import image

from .. import recipes
from ..data import BATCH, Data, Pair, with_ids
from ..peers import ffcv_loader, mlx_data, numpy_images, pytorch, tf_data
from ..workload import OURS, Contenders, Faster, Workload
from .common import shuffled


def normalize(images: np.ndarray) -> image.Normalize:
    channels = recipes.channels(images)
    return image.Normalize(recipes.MEAN[:channels], recipes.STD[:channels])


def augmented(pair: Pair, *ops: object, size: int = BATCH) -> fs.Sampler:
    return shuffled(*pair, size=size).augment(*ops, seed=0, layout="HWC->CHW")


def recipe(images: np.ndarray) -> tuple[image.Op, ...]:
    crop = image.RandomCrop(images.shape[1:3], padding=recipes.PADDING)
    return crop, image.RandomFlip(), normalize(images)


def floor(images: np.ndarray, size: int = BATCH) -> Contenders:
    return {"floor copy in, fill out": lambda: numpy_images.copy_in_fill_out(images, size)}


def pad_crop_flip(pair: Pair, size: int = BATCH, *more: numpy_images.Step) -> Contenders:
    shape, padding = pair[0].shape[1:3], recipes.PADDING
    steps = numpy_images.flip, numpy_images.normalise(recipes.channels(pair[0])), *more
    return {
        OURS: lambda: augmented(pair, *recipe(pair[0]), size=size),
        "numpy": lambda: numpy_images.augmented(
            *pair, *steps, crop=shape, padding=padding, size=size
        ),
    }


def mnist_normalised(data: Data) -> Workload:
    pair = with_ids(data.mnist[0][:, None])
    plain = with_ids(data.mnist[0])
    contenders = {
        OURS: lambda: augmented(plain, normalize(plain[0])),
        "numpy": lambda: numpy_images.augmented(*plain, numpy_images.normalise(1)),
        **pytorch.index_selects(*pair, normalise=True),
        "tf.data": lambda: tf_data.gather(*pair, normalise=True),
        **floor(plain[0]),
    }
    return Workload(contenders, [Faster(3)], same="ids")


def cifar(data: Data) -> Workload:
    pair = with_ids(data.cifar[0])
    peers = {
        "torchvision DataLoader": lambda: pytorch.pad_crop_flip(*pair),
        "tf.data": lambda: tf_data.pad_crop_flip(*pair),
        "mlx-data": lambda: mlx_data.pad_crop_flip(*pair),
        "ffcv": lambda: ffcv_loader.pad_crop_flip(*pair, data.new_folder()),
    }
    return Workload({**pad_crop_flip(pair), **peers, **floor(pair[0])}, [Faster(6)], same="ids")


def cifar_on_two_threads(data: Data) -> Workload:
    alone = pad_crop_flip(with_ids(data.cifar[0]))
    ours = {OURS: lambda: alone[OURS]().prefetch(threads=2)}
    return Workload({**alone, **ours}, [Faster(10)], same="ids")


def cifar_classic(data: Data) -> Workload:
    pair, side = with_ids(data.cifar[0]), recipes.CLASSIC_CROP
    ops = (
        image.RandomCrop(side),
        image.RandomFlip(),
        # The peers are spared drawing this order for each image.
        image.RandomOrder(
            image.RandomBrightness(recipes.BRIGHTNESS), image.RandomContrast(*recipes.CONTRAST)
        ),
        image.Standardize(),
    )
    steps = (
        numpy_images.flip,
        numpy_images.to_float,
        numpy_images.brightness,
        numpy_images.contrast,
        numpy_images.standardise,
    )
    contenders = {
        OURS: lambda: augmented(pair, *ops),
        "numpy": lambda: numpy_images.augmented(*pair, *steps, crop=(side, side)),
        "tf.data": lambda: tf_data.classic(*pair),
    }
    return Workload(contenders, [Faster(30, "tf.data"), Faster(4)], same="ids")


def other_size(shape: tuple[int, int, int], data: Data) -> Workload:
    pair, size = data.images(*shape), BATCH if shape[0] <= 64 else 32
    return Workload({**pad_crop_flip(pair, size), **floor(pair[0], size)}, [Faster(4)], same="ids")


def other_sizes(*shapes: tuple[int, int, int]) -> dict[str, partial[Workload]]:
    return {"image {}x{}x{}".format(*shape): partial(other_size, shape) for shape in shapes}


WORKLOADS = {
    "mnist normalise": mnist_normalised,
    "cifar pad crop flip normalise": cifar,
    "cifar pad crop flip normalise, 2 threads": cifar_on_two_threads,
    "cifar crop flip colour standardise": cifar_classic,
    **other_sizes((28, 28, 1), (64, 64, 4), (224, 224, 3)),
}
