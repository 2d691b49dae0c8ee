"""Python stages, each image op alone, and images of odd sizes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastsampler import image

from .. import recipes
from ..data import BATCH, Data, with_ids
from ..peers import numpy_images, numpy_rows
from ..workload import OURS, Batches, Epochs, Faster, Workload
from ..workloads.common import shuffled
from ..workloads.images import augmented, floor, normalize, other_sizes, pad_crop_flip, recipe


def _doubled(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return x * 2, y


def _jittered(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return x + np.float32(rng.random() / 100), y


def mapping(data: Data) -> Workload:
    pair = data.table()
    batches = numpy_rows.take(pair, BATCH)
    contenders = {
        OURS: lambda: shuffled(*pair).map(_doubled),
        "numpy take": lambda: Epochs(lambda: (_doubled(x, y) for x, y in batches)),
    }
    return Workload(contenders, [Faster(2)])


def random_mapping(data: Data) -> Workload:
    pair = data.table()
    batches, rng = numpy_rows.take(pair, BATCH), np.random.default_rng(0)
    contenders = {
        OURS: lambda: shuffled(*pair).random_map(_jittered, seed=0),
        "numpy take": lambda: Epochs(lambda: (_jittered(x, y, rng) for x, y in batches)),
    }
    return Workload(contenders, [Faster(2)], same="ids")


def row_mapping(data: Data) -> Workload:
    """The peer makes a Generator for each row too, as it must to give the same on any ranks."""
    pair = data.table(10_000)
    batches = numpy_rows.take(pair, BATCH)

    def by_hand(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        rngs = map(np.random.default_rng, y.tolist())
        return tuple(map(np.array, zip(*map(_jittered, x, y, rngs), strict=True)))

    contenders = {
        OURS: lambda: shuffled(*pair).map_rows(_jittered, seed=0),
        "numpy take": lambda: Epochs(lambda: (by_hand(x, y) for x, y in batches)),
    }
    return Workload(contenders, [Faster(1)], same="ids")


def one_op(op: Any, steps: Sequence[numpy_images.Step], data: Data, **crop: Any) -> Workload:
    pair = data.images(32, 32, 3)
    dtype = np.float32 if numpy_images.to_float in steps else None
    contenders = {
        OURS: lambda: shuffled(*pair).augment(op, seed=0, layout="HWC->CHW", dtype=dtype),
        "numpy": lambda: numpy_images.augmented(*pair, *steps, **crop),
        **(floor(pair[0]) if dtype else {}),
    }
    return Workload(contenders, [Faster(4)], same="ids")


def normalising(dtype: type, data: Data) -> Workload:
    images = data.images(32, 32, 3)[0]
    # NumPy's scale is meant for 0..255, so each side gets floats in its own units.
    pair = with_ids(images if dtype is np.uint8 else images / dtype(255))
    theirs = with_ids(images.astype(dtype))
    contenders = {
        OURS: lambda: augmented(pair, normalize(images)),
        "numpy": lambda: numpy_images.augmented(*theirs, numpy_images.normalise(3)),
        **floor(pair[0]),
    }
    return Workload(contenders, [Faster(4)], same="ids")


def recipe_variant(variant: str, data: Data) -> Workload:
    """Pad, crop, flip and normalise, with other input or output."""
    images, ids = pair = data.images(32, 32, 3)
    masks, given, options = images[..., 0].copy(), pair, {"layout": "HWC->CHW"}
    peer = pad_crop_flip(pair)["numpy"]
    if variant == "channels first":
        given, options = (images.transpose(0, 3, 1, 2).copy(), ids), {"layout": "CHW"}
    elif variant == "channels last":
        options, peer = {}, partial(numpy_images.channels_last, *pair)
    elif variant == "float16":
        options["dtype"] = "float16"
        peer = pad_crop_flip(pair, BATCH, lambda batch, _: batch.astype(np.float16))["numpy"]
    else:
        given, options["masks"] = (images, masks, ids), [1]
        peer = partial(_with_masks, images, masks, ids)
    ours = shuffled(*given).augment(*recipe(images), seed=0, **options)
    return Workload({OURS: lambda: ours, "numpy": peer}, [Faster(4)], same="ids")


def _with_masks(images: np.ndarray, masks: np.ndarray, ids: np.ndarray) -> Batches:
    """The masks ride along as a fourth channel."""
    both, normalise = np.concatenate([images, masks[..., None]], 3), numpy_images.normalise(3)
    batches = numpy_images.augmented(
        both, ids, numpy_images.flip, crop=(32, 32), padding=recipes.PADDING
    )
    return Epochs(lambda: ((normalise(b[:, :3]), b[:, 3].copy(), rows) for b, rows in batches))


_OPS = {
    "flip": (image.RandomFlip(), [numpy_images.flip]),
    "cutout": (image.Cutout(8), [numpy_images.cutout(8)]),
    "brightness": (
        image.RandomBrightness(recipes.BRIGHTNESS),
        [numpy_images.to_float, numpy_images.brightness],
    ),
    "contrast": (
        image.RandomContrast(*recipes.CONTRAST),
        [numpy_images.to_float, numpy_images.contrast],
    ),
    "standardise": (image.Standardize(), [numpy_images.standardise]),
}

WORKLOADS = {
    "stage map": mapping,
    "stage random_map": random_mapping,
    "stage map_rows": row_mapping,
    **{f"op {name}": partial(one_op, op, steps) for name, (op, steps) in _OPS.items()},
    **{
        f"op crop {mode}": partial(
            one_op, image.RandomCrop(32, 4, mode), [], crop=(32, 32), padding=4, mode=mode
        )
        for mode in ("constant", "edge", "reflect")
    },
    "op normalise uint8": partial(normalising, np.uint8),
    "op normalise float32": partial(normalising, np.float32),
    **{
        f"recipe {variant}": partial(recipe_variant, variant)
        for variant in ("channels first", "channels last", "float16", "with masks")
    },
    **other_sizes(
        (7, 9, 1), (8, 8, 3), (17, 23, 2), (33, 31, 3), (45, 45, 4), (97, 101, 1), (299, 299, 3)
    ),
}
