"""The recipes that people train with today, and each of their ops alone."""

from collections.abc import Callable, Sequence
from functools import partial

from fastsampler import image

from .. import recipes
from ..data import BATCH, Data, Pair, with_ids
from ..peers import ffcv_loader, mlx_data, numpy_images, numpy_rows, recipe_libraries
from ..peers import opencv_images as cv
from ..workload import OURS, Contenders, Faster, Workload
from .images import augmented, floor, normalize, pad_crop_flip, recipe

LARGE_BATCH = 32


def _libraries(pair: Pair, size: int, name: recipe_libraries.Recipe) -> Contenders:
    return {
        "torchvision DataLoader": lambda: recipe_libraries.torchvision(*pair, size, name),
        "albumentations DataLoader": lambda: recipe_libraries.albumentations(*pair, size, name),
    }


def _some_cifar(data: Data) -> Pair:
    return with_ids(data.cifar[0][:12_800])  # or torchvision's epoch would take a minute


def trivial_augment(data: Data) -> Workload:
    pair = _some_cifar(data)
    crop, flip, normalise = recipe(pair[0])
    ops = crop, flip, image.TrivialAugmentWide(), normalise, image.RandomErasing()
    steps = cv.crop(32), cv.flip, cv.trivial_augment, cv.erase(0.5)
    contenders = {
        OURS: lambda: augmented(pair, *ops),
        **cv.loops(*pair, BATCH, *steps, padding=recipes.PADDING),
        **_libraries(pair, BATCH, "cifar"),
        **floor(pair[0]),
    }
    return Workload(contenders, [Faster(5, "opencv"), Faster(100, "torchvision")], same="ids")


def simclr(data: Data) -> Workload:
    pair, jitter = _some_cifar(data), image.RandomApply(image.ColorJitter(*recipes.JITTER), 0.8)
    view = [image.RandomResizedCrop(32), image.RandomFlip(), jitter, image.RandomGrayscale(0.2)]
    steps = cv.resized_crop(32), cv.flip, cv.jitter(0.8), cv.grey(0.2)
    contenders = {
        OURS: lambda: augmented(pair, image.Views(view, view), normalize(pair[0])),
        **cv.loops(*pair, BATCH, *steps, views=2),
        **_libraries(pair, BATCH, "simclr"),
    }
    return Workload(contenders, [Faster(6, "opencv")], same="ids")


def imagenet(data: Data) -> Workload:
    pair = data.photographs(256, megabytes=200)
    ops = image.RandomResizedCrop(224), image.RandomFlip(), normalize(pair[0])
    contenders = {
        OURS: lambda: augmented(pair, *ops, size=LARGE_BATCH),
        **cv.loops(*pair, LARGE_BATCH, cv.resized_crop(224), cv.flip),
        **_libraries(pair, LARGE_BATCH, "imagenet"),
        "mlx-data": lambda: mlx_data.resized_crop_flip(*pair, 224, LARGE_BATCH),
        "ffcv": lambda: ffcv_loader.resized_crop_flip(*pair, 224, LARGE_BATCH, data.new_folder()),
        "floor converting alone": lambda: augmented(
            pair, image.CenterCrop(224), normalize(pair[0]), size=LARGE_BATCH
        ),
    }
    return Workload(contenders, [Faster(3, "opencv")], same="ids")


def on_two_threads(alone: Callable[[Data], Workload], data: Data) -> Workload:
    one = alone(data).contenders[OURS]
    contenders = {OURS: lambda: one().prefetch(threads=2), "baseline one thread": one}
    return Workload(contenders, [Faster(1.7, "baseline")], same="ids")


def mixup(data: Data) -> Workload:
    pair = data.cifar
    plain = pad_crop_flip(pair)
    contenders = {
        OURS: lambda: plain[OURS]().mixup(classes=10, seed=0, cutmix=1.0),
        "numpy": lambda: numpy_rows.mapped(plain["numpy"](), numpy_images.mixup(10)),
    }
    return Workload(contenders, [Faster(3)], same="shapes")


# For a side: our op, and OpenCV's step.
OPS: dict[str, Callable[[int], tuple[image.Op, cv.Step]]] = {
    "Resize bilinear": lambda n: (image.Resize(n * 7 // 8), cv.resize(n * 7 // 8)),
    "Resize bicubic": lambda n: (
        image.Resize(n * 7 // 8, "bicubic"),
        cv.resize(n * 7 // 8, "CUBIC"),
    ),
    "Resize nearest": lambda n: (
        image.Resize(n * 7 // 8, "nearest"),
        cv.resize(n * 7 // 8, "NEAREST"),
    ),
    "RandomResizedCrop": lambda n: (image.RandomResizedCrop(n), cv.resized_crop(n)),
    "RandomRotation nearest": lambda _: (image.RandomRotation(30), cv.rotate(False)),
    "RandomRotation bilinear": lambda _: (image.RandomRotation(30, "bilinear"), cv.rotate(True)),
    "RandomAffine bilinear": lambda _: (
        image.RandomAffine(30, scale=(0.8, 1.2), interpolation="bilinear"),
        cv.affine,
    ),
    "ColorJitter": lambda _: (image.ColorJitter(*recipes.JITTER), cv.jitter(1)),
    "RandomGrayscale": lambda _: (image.RandomGrayscale(1), cv.grey(1)),
    "RandomSolarize": lambda _: (image.RandomSolarize(128, 1), cv.solarize),
    "GaussianBlur of 9": lambda _: (image.GaussianBlur(9), cv.blur(9)),
    "RandomErasing": lambda _: (image.RandomErasing(1), cv.erase(1)),
    "RandAugment": lambda _: (image.RandAugment(), cv.rand_augment),
    "TrivialAugmentWide": lambda _: (image.TrivialAugmentWide(), cv.trivial_augment),
}
SIDES: Sequence[int] = 28, 96, 224, 512


def one_op(name: str, side: int, data: Data) -> Workload:
    pair, (op, step) = data.photographs(side), OPS[name](side)
    size = BATCH if side < 64 else LARGE_BATCH if side < 256 else 8
    made = [image.CenterCrop(side * 7 // 8)] if name.startswith("Resize") else []
    contenders = {
        OURS: lambda: augmented(pair, op, normalize(pair[0]), size=size),
        **cv.loops(*pair, size, step),
        "floor converting alone": lambda: augmented(pair, *made, normalize(pair[0]), size=size),
    }
    return Workload(contenders, [Faster(2.5, "opencv", or_floor=1.15)], same="ids")


RECIPES = {
    "recipe cifar TrivialAugmentWide": trivial_augment,
    "recipe two SimCLR views": simclr,
    "recipe resized crop of 224": imagenet,
}
WORKLOADS = {
    **RECIPES,
    **{f"{name}, 2 threads": partial(on_two_threads, make) for name, make in RECIPES.items()},
    "recipe cifar mixup and CutMix": mixup,
}
EACH_OP = {f"op {name} at {n}": partial(one_op, name, n) for name in OPS for n in SIDES}
