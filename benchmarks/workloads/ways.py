"""Each feature through each way of taking batches, on its workload's data and on a sixteenth."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import count

import fastsampler as fs
from fastsampler import image

from .. import report
from ..data import Data, Pair
from ..targets import OURS, Result
from ..workload import Batches, Build, Epochs, Workload, then
from . import arrays, images, sequences, stores

# The main workloads whose pipelines are taken.
FEATURES = [
    "16 floats, batch 32", "mnist uint8", "dict rows", "subset", "concat", "mix of two arrays",
    "weighted draws", "windows of 257 mapped tokens", "stream of chunks",
    "cifar crop flip normalise", "recipe TrivialAugmentWide", "recipe two SimCLR views",
    "recipe mixup and CutMix", "text padded", "text under a token budget", "text packed",
    "sparse rows of 400 values", "table of 20 columns", "store Parquet", "store zarr, zstd",
    "jpeg files", "jpeg files after save",
    "text from Parquet into pack", "jpeg files into Views", "mix into mixup",
]  # fmt: skip


def _next_batches(sampler: fs.Sampler) -> Batches:
    steps = range(sum(1 for _ in sampler))  # a Stream has no len
    return Epochs(lambda: (sampler.next_batch() for _ in steps))


def _numbered_epochs(sampler: fs.Sampler) -> Batches:
    numbers = count()
    return Epochs(lambda: sampler.epoch(next(numbers)))


def _zipped(sampler: fs.Sampler) -> Batches:
    """With the cheapest partner there is."""
    return fs.zip([sampler, fs.Dataset.range(len(sampler)).batch(1)])


def _last_of_eight(build: Build) -> Build:
    """The batch is eight times as large, so that this rank's share is the usual batch."""
    return lambda source, size: build(source, 8 * size).distribute(7, 8)


WAYS: dict[str, Callable[[Build], Build]] = {
    "next_batch": lambda build: then(build, _next_batches),
    "epoch(k)": lambda build: then(build, _numbered_epochs),
    "prefetch": lambda build: then(build, fs.Sampler.prefetch),
    "to_torch": lambda build: then(build, fs.Sampler.to_torch),
    "zip": lambda build: then(build, _zipped),
    "rank of 8": _last_of_eight,
}
if find_spec("torch") is None:
    del WAYS["to_torch"]

_SMALL = ", small"


def _through_each_way(row: Workload) -> list[Workload]:
    ways = {name: way(row.ours) for name, way in WAYS.items() if name not in row.refuses}
    plain = replace(row, peers={}, targets=[], floor=None, baselines=ways, cold=False)

    def sized(suffix: str, divisor: int) -> Workload:
        name = row.name + suffix
        return replace(plain, name=name, data=lambda data: row.data(replace(data, divisor=divisor)))

    # Decoding is so slow that whole epochs of these would take half of the suite's time.
    return [sized("", 2 if row.name.startswith(("store", "jpeg")) else 1), sized(_SMALL, 16)]


def matrix(results: Sequence[Result]) -> str:
    features: dict[str, list[Result]] = {}
    for result in results:
        features.setdefault(result.name.removesuffix(_SMALL), []).append(result)
    rows = []
    for name, sizes in features.items():
        cells = [[report.duration(each.seconds[OURS]) for each in sizes]]
        cells += [[f"{x.ratio(way):.2f}" for x in sizes if way in x.seconds] for way in WAYS]
        rows.append([name, *map(" / ".join, cells)])
    legend = "Time a row over that of `for`, on large / small inputs. A blank is refused."
    return f"{legend}\n\n{report.table(['Feature', 'for', *WAYS], rows)}"


def _items(pair: Pair, size: int) -> fs.Sampler:
    return fs.Dataset.from_items(list(zip(*pair, strict=True))).shuffle(seed=0).batch(size)


def _single_rows(pair: Pair, size: int) -> fs.Sampler:
    return fs.Stream(partial(zip, *pair)).shuffle(1000, seed=0).batch(size, remainder="drop")


def _with_masks(pair: Pair, size: int) -> fs.Sampler:
    batches = arrays.shuffled([pair[0], pair[0][..., 0].copy()], size)
    return batches.augment(images.CROP, images.FLIP, images.NORMALISE, seed=0, masks=[1])


_FEW_FLOATS = partial(Data.floats, rows=20_000)
_MAPPED = then(arrays.shuffled, lambda batches: batches.map(lambda x, y: (2 * x, y)))
_ROWS_MAPPED = then(arrays.shuffled, lambda batches: batches.map_rows(lambda x, y: (2 * x, y)))
_COLOUR = image.RandomOrder(image.RandomBrightness(0.25), image.RandomContrast(0.2, 1.8))
_CLASSIC = images.augmented(image.RandomCrop(24), _COLOUR, image.Cutout(8), image.Standardize())
_MAIN = {row.name: row for topic in (arrays, images, sequences, stores) for row in topic.WORKLOADS}
_ROWS = [
    *(_MAIN[name] for name in FEATURES),
    # Features that are timed only here, having no target against a peer.
    Workload("from_items", _FEW_FLOATS, _items, {}, []),
    Workload("stream of single rows", _FEW_FLOATS, _single_rows, {}, [], refuses=["zip"]),
    Workload("map", Data.floats, _MAPPED, {}, []),
    Workload("map_rows", _FEW_FLOATS, _ROWS_MAPPED, {}, []),
    Workload("cifar colour, cutout, standardise", Data.cifar, _CLASSIC, {}, [], same="shapes"),
    Workload("cifar with masks, channels last", Data.cifar, _with_masks, {}, [], same="shapes"),
]
WORKLOADS = [sized for row in _ROWS for sized in _through_each_way(row)]
