"""One thing varied at a time, against the best hand-written loop."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from fastsampler import image

from .. import recipes
from ..data import Data, Pair, noise, with_ids
from ..peers import numpy_rows
from ..peers import opencv_images as cv
from ..targets import faster
from ..workload import Batches, Epochs, Workload, then
from .arrays import gather, shuffled
from .images import FLIP, NORMALISE, Augmented, augmented, crop_flip


def _row_bytes(width: int) -> Workload:
    def rows(data: Data) -> list[np.ndarray]:
        count = data.rows(min(200_000, 128 * 10**6 // width), min(1100, 4 * 10**6 // width))
        return [noise(count, dtype=f"u{width}") if width in (1, 8) else noise(count, width)]

    return gather(f"row bytes {width:,}", rows, size=min(128, 16 * 10**6 // width))


def _twenty_fields(data: Data) -> list[np.ndarray]:
    kinds = [((4,), np.float32), ((), np.int64), ((), np.float32), ((3,), np.uint8)] * 5
    return [noise(data.rows(100_000), *shape, dtype=dtype) for shape, dtype in kinds]


def _strided(name: str, arrange: Callable[[np.ndarray], np.ndarray], columns: int) -> Workload:
    def rows(data: Data) -> Pair:
        return with_ids(arrange(data.floats(2_000_000 // columns, columns)[0]))

    # `take` would copy the whole array for each batch, and NumPy's strided copy is no floor.
    peers = {"numpy indexing": numpy_rows.index}
    return Workload(f"layout {name}, {columns} floats", rows, shuffled, peers, [faster(2)])


def _jittered(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Pair:
    return x + np.float32(rng.random() / 100), y


def _numpy_jittered(pair: Pair, size: int) -> Batches:
    batches, rng = numpy_rows.take(pair, size), np.random.default_rng(0)
    return Epochs(lambda: (_jittered(x, y, rng) for x, y in batches))


def _resuming(rows: int) -> Workload:
    """From nothing to a batch late in an epoch. NumPy draws the epoch's order again."""

    def with_state(data: Data) -> tuple[Pair, int, dict]:
        saved = shuffled(pair := data.floats(rows), Workload.size)
        saved.set_epoch(5, len(saved) * 3 // 4)
        return pair, saved.position.step, saved.state_dict()

    def ours(source: tuple, size: int) -> Batches:
        pair, _, state = source
        sampler = shuffled(pair, size)
        sampler.load_state_dict(state)
        return islice(sampler, 1)

    def by_hand(source: tuple, size: int) -> Batches:
        (x, y), step, _ = source
        chosen = np.random.default_rng([0, 5]).permutation(len(x))[step * size : (step + 1) * size]
        return [(x.take(chosen, 0), y[chosen])]

    row = Workload(f"resume in {rows:,} rows", with_state, ours, {"numpy": by_hand}, [faster(1)])
    return replace(row, same="shapes", per="call", cold=True)


def _ops_alone(side: int) -> list[Workload]:
    less, size = side * 7 // 8, 128 if side < 64 else 32 if side < 256 else 8
    shrinking = {
        "Resize nearest": (image.Resize(less, "nearest"), cv.resize(less, "NEAREST")),
        "Resize bilinear": (image.Resize(less), cv.resize(less)),
        "Resize bicubic": (image.Resize(less, "bicubic"), cv.resize(less, "CUBIC")),
        "RandomCrop": (image.RandomCrop(less), cv.crop(less)),
    }
    affine = image.RandomAffine(30, scale=(0.8, 1.2), interpolation="bilinear")
    ops = shrinking | {
        "RandomFlip": (FLIP, cv.flip),
        "RandomResizedCrop": (image.RandomResizedCrop(side), cv.resized_crop(side)),
        "RandomRotation nearest": (image.RandomRotation(30), cv.rotate(False)),
        "RandomRotation bilinear": (image.RandomRotation(30, "bilinear"), cv.rotate(True)),
        "RandomAffine bilinear": (affine, cv.affine),
        "RandomBrightness": (image.RandomBrightness(0.25), cv.brightness),
        "RandomContrast": (image.RandomContrast(0.2, 1.8), cv.contrast),
        "ColorJitter": (image.ColorJitter(*recipes.JITTER), cv.jitter(1)),
        "RandomGrayscale": (image.RandomGrayscale(1), cv.grey(1)),
        "RandomSolarize": (image.RandomSolarize(128, 1), cv.solarize),
        "GaussianBlur of 9": (image.GaussianBlur(9), cv.blur(9)),
        "Cutout": (image.Cutout(side // 8 * 2), cv.cutout),
        "RandomErasing": (image.RandomErasing(1), cv.erase(1)),
        "RandAugment": (image.RandAugment(), cv.rand_augment),
        "TrivialAugmentWide": (image.TrivialAugmentWide(), cv.trivial_augment),
    }
    return [
        Augmented(
            f"op {name} at {side}",
            partial(Data.photographs, side=side),
            augmented(op, NORMALISE),
            cv.loops(step),
            [faster(2.5, "opencv", or_floor=True)],
            # Converting alone, to the same size.
            floor=augmented(*[image.CenterCrop(less)] if name in shrinking else [], NORMALISE),
            size=size,
        )
        for name, (op, step) in ops.items()
    ]


_LAYOUTS = {
    "every other row": lambda x: np.repeat(x, 2, axis=0)[::2],
    "every other column": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "fortran": np.asfortranarray,
}

WORKLOADS = [
    *map(_row_bytes, (1, 3, 8, 24, 100, 256, 1000, 12_000, 65_536, 1_000_000)),
    *(gather(f"rows {n:,}", partial(Data.floats, rows=n)) for n in (100, 10_000, 1_000_000)),
    gather(
        "rows 30,000,000",
        lambda data: [noise(data.rows(30_000_000), dtype=np.uint32)],
        peers={"numpy take": numpy_rows.take},
        size=1024,
    ),
    *(
        gather(f"batch {n:,}", partial(Data.floats, rows=min(10_000 * n, 262_144)), size=n)
        for n in (1, 8, 4096, 65_536)
    ),
    gather("fields 20", _twenty_fields),
    gather("layout memory map", lambda data: with_ids(data.mapped(data.mnist()[0]))),
    *(_strided(name, _LAYOUTS[name], columns) for name in _LAYOUTS for columns in (16, 500)),
    Augmented(
        "random_map",
        Data.floats,
        then(shuffled, lambda batches: batches.random_map(_jittered, seed=0)),
        {"numpy": _numpy_jittered},
        [faster(2)],
    ),
    *map(_resuming, (1000, 1_000_000)),
    crop_flip("crop flip, 7x9x1", (7, 9, 1)),
    crop_flip("crop flip, 33x31x3", (33, 31, 3)),
    crop_flip("crop flip, 224x224x3", (224, 224, 3), size=32),
    crop_flip("crop flip, 299x299x3", (299, 299, 3), size=32),
    *(row for side in (28, 96, 224, 512) for row in _ops_alone(side)),
]
