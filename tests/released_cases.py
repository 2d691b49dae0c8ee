"""Pipelines whose results a release has fixed, and how those results are recorded.

Run as a script, on the release itself, it prints the record that `tests/released/` keeps.
"""

import hashlib
import itertools
import json

import numpy as np

import fastsampler as fs
from fastsampler import image

R = fs.Dataset.range
WEIGHTS = (np.arange(203) * 7919 % 101) / 7
BYTES = (np.arange(22 * 12 * 17 * 5) ** 2 % 251).astype(np.uint8).reshape(22, 12, 17, 5)
MASKS = (np.arange(22 * 12 * 17) ** 2 % 19).reshape(22, 12, 17)


def stream(length):
    return fs.Stream(lambda: range(length))


def chunks(length):
    return fs.Stream.from_chunks(lambda: np.array_split(np.arange(length), 7))


ORDERS = {
    "in order": lambda: R(203),
    "table": lambda: R(203).shuffle(seed=1),
    "table, once": lambda: R(203).shuffle(seed=1, reshuffle_each_iteration=False),
    "narrow cipher": lambda: R(70_001).shuffle(seed=2),
    "wide cipher": lambda: R(2**40 + 3).shuffle(seed=3),
    "buffer": lambda: R(203).shuffle(17, seed=4),
    "buffer, once": lambda: R(203).shuffle(17, seed=4, reshuffle_each_iteration=False),
    "two shuffles": lambda: R(203).shuffle(seed=5).shuffle(seed=5),
    "passes": lambda: R(41).shuffle(seed=6).repeat(3),
    "passes of passes": lambda: R(19).shuffle(seed=6).repeat(2).repeat(3),
    "shuffled passes": lambda: R(41).repeat(4).shuffle(seed=7),
    "endless": lambda: R(23).shuffle(seed=8).repeat(),
    "endless buffer": lambda: R(23).repeat().shuffle(31, seed=9),
    "draws": lambda: R(203).resample(WEIGHTS, seed=10),
    "draws, repeated": lambda: R(203).resample(WEIGHTS, seed=10, count=50).repeat(2),
    "draws, shuffled": lambda: R(203).resample(WEIGHTS, seed=10).shuffle(seed=10),
    "race": lambda: R(203).resample(WEIGHTS, seed=11, count=99, replace=False),
    "mix": lambda: fs.mix([R(50).shuffle(seed=0), R(900)[800:].repeat(2)], seed=12),
    "mix, shuffled": lambda: fs.mix([R(50), R(90)[60:].repeat(2)], seed=12).shuffle(seed=1),
    "mix to the first end": lambda: fs.mix([R(70), R(9).repeat()], [1, 2], seed=13, stop="first"),
    "endless mix": lambda: fs.mix([R(7).repeat(), R(99)[90:].repeat()], [3, 1], seed=14),
    "mix of mixes": lambda: fs.mix([fs.mix([R(30), R(40)], seed=1), R(50)], seed=1),
    "stream": lambda: stream(203).shuffle(17, seed=4),
    "chunks": lambda: chunks(41).shuffle(9, seed=15).repeat(3),
    "filtered stream": lambda: chunks(203).repeat(2).filter(lambda row: row % 3),
    "mix with a stream": lambda: fs.mix([stream(50), R(31).shuffle(seed=2).repeat(2)], seed=16),
    "slice": lambda: R(500)[400:20:-3].shuffle(seed=17),
    "subset": lambda: R(500)[np.arange(120) ** 2 % 499].shuffle(seed=17),
    "concat": lambda: fs.concat([R(60)[::2], R(70), R(9)[[3, 1]]]).shuffle(seed=18),
    "windows": lambda: R(203).windows(5, stride=2).shuffle(seed=19),
}

SPLITS = {
    "counts": lambda: R(203).split([150, 0, 53], seed=0),
    "fractions": lambda: R(203).split([0.7, 0.2, 0.1], seed=1),
    "many rows": lambda: R(70_001).split([0.5, 0.5], seed=2),
    "of a subset": lambda: R(500)[::-2].split([0.9, 0.1], seed=3),
    "few classes": lambda: R(203).split([0.6, 0.2, 0.2], seed=4, stratify=np.arange(203) % 7 // 2),
    "rare classes": lambda: R(203).split([0.8, 0.2], seed=5, stratify=WEIGHTS),
    "one large class": lambda: R(400).split(
        [0.7, 0.3], seed=6, stratify=np.minimum(np.arange(400) // 2, 100)
    ),
    "named classes": lambda: R(60).split([0.5, 0.3, 0.2], seed=7, stratify=list("aabacb" * 10)),
}

EPOCHS = {
    "joined epochs": lambda s: s.repeat(2),
    "one endless epoch": lambda s: s.repeat(),
    "cut epochs": lambda s: s.steps_per_epoch(5),
    "cut and joined": lambda s: s.steps_per_epoch(5).repeat(3),
    "rank 1 of 3": lambda s: s.distribute(1, 3),
}

OPS = {
    "nothing": [],
    "centre crop": [image.CenterCrop((9, 10))],
    "crop": [image.RandomCrop((7, 16))],
    "constant padding": [image.RandomCrop((12, 17), 3)],
    "filled padding": [image.RandomCrop(13, (1, 2, 3, 4), fill=1)],
    "edge padding": [image.RandomCrop((12, 17), (5, 2), "edge")],
    "reflected padding": [image.RandomCrop(14, 4, "reflect")],
    "flips": [image.RandomFlip(), image.RandomFlip(0.3, axis="vertical")],
    "alternating flip": [image.RandomFlip(alternate=True)],
    "cutout": [image.Cutout(5)],
    "brightness": [image.RandomBrightness(0.4)],
    "contrast": [image.RandomContrast(0.3, 1.9)],
    "normalise": [image.Normalize(0.45, 0.22)],
    "standardise": [image.Standardize()],
    "order": [image.RandomOrder(image.RandomBrightness(0.3), image.Cutout(4), image.RandomFlip())],
    "choice": [
        image.RandomChoice(
            [image.RandomCrop(8), image.RandomFlip()], image.CenterCrop(8), weights=[3, 1]
        )
    ],
    "padding after normalise": [image.Normalize(0.5, 0.25), image.RandomCrop(15, 3, fill=1)],
}


def digest(batches):
    total = hashlib.sha256()
    for batch in batches:
        for field in batch if isinstance(batch, tuple) else [batch]:
            total.update(f"{field.dtype.name}{field.shape}".encode())
            total.update(field.astype(field.dtype.newbyteorder("<")).tobytes())
    return total.hexdigest()[:16]


def samplers():
    """By name, each order under each remainder and each way to cut or share its epochs."""
    for name, make in ORDERS.items():
        for remainder in ("keep", "drop", "even", "pad"):
            if remainder != "even" or has_len(make()):
                yield f"{name}; {remainder}", make().batch(8, remainder=remainder)
        for way, then in EPOCHS.items():
            yield f"{name}; {way}", then(make().batch(8, remainder="pad"))


def has_len(rows):
    try:
        return len(rows) >= 0
    except TypeError:
        return False


def first_epochs(sampler):
    return digest(batch for epoch in (0, 3) for batch in itertools.islice(sampler.epoch(epoch), 60))


def next_batches(sampler):
    return digest(sampler.next_batch() for _ in range(40))


def record_sampler(sampler):
    sampler.set_epoch(2, 3)
    state = sampler.state_dict()
    return {"epochs": first_epochs(sampler), "state": state, "resumed": next_batches(sampler)}


def record_split(make):
    return digest(part.column(0) for part in make())


def record_ops(ops):
    """For each input type, over each number of channels, layout and output type."""
    normalises = any(isinstance(op, image.Normalize | image.Standardize) for op in ops)
    outputs = [None, "float16", "float32", "float64", *([] if normalises else ["uint8"])]
    # Since the release, these ops leave the fourth of four channels alone.
    has_alpha = any(name in repr(ops) for name in ("Brightness", "Contrast"))
    counts = [1, 3, 5] if has_alpha else [1, 3, 4, 5]
    layouts = ["HWC", "CHW", "HWC->CHW", "CHW->HWC"]
    record = {}
    for given in ("uint8", "float16", "float32", "float64"):
        batches = []
        for channels, layout, output in itertools.product(counts, layouts, outputs):
            pixels = (BYTES if given == "uint8" else (BYTES / 256).astype(given))[..., :channels]
            pixels = pixels.transpose(0, 3, 1, 2) if layout.startswith("CHW") else pixels
            sampler = fs.Dataset(pixels.copy(), MASKS).shuffle(seed=0).batch(16)
            options = {"seed": 1, "layout": layout, "dtype": output, "masks": [1]}
            batches += sampler.augment(*ops, **options).repeat(2)
        record[given] = digest(batches)
    return record


def record_flips(make):
    """Alternating flips show the pass that each row of an order belongs to."""
    pictures = np.arange(4, dtype=np.uint8).reshape(1, 2, 2)
    sampler = make().batch(8).map(lambda rows: pictures.repeat(len(rows), 0))
    flipped = sampler.augment(image.RandomFlip(alternate=True), seed=0)
    return digest(
        batch for epoch in range(4) for batch in itertools.islice(flipped.epoch(epoch), 40)
    )


def record_second_augment():
    sampler = fs.Dataset(BYTES[..., :3], MASKS).shuffle(seed=0).batch(8, remainder="pad")
    first = sampler.augment(image.RandomCrop(10, 2), seed=0, masks=[1])
    return digest(first.augment(image.RandomFlip(), image.Cutout(3), seed=0, masks=[1]).repeat(2))


if __name__ == "__main__":
    records = {f"sampler: {name}": record_sampler(sampler) for name, sampler in samplers()}
    records |= {f"split: {name}": record_split(make) for name, make in SPLITS.items()}
    records |= {f"ops: {name}": record_ops(ops) for name, ops in OPS.items()}
    records |= {f"flips: {name}": record_flips(make) for name, make in ORDERS.items()}
    records["second augment"] = record_second_augment()
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in records.items()]
    print("{\n" + ",\n".join(lines) + "\n}")


def saved_rows():
    """What `released/saved-format-1` holds: a field of each kind."""
    import scipy.sparse

    rows = fs.Dataset(
        {
            "array": np.arange(6, dtype=np.float32).reshape(3, 2),
            "label": np.array([1, 0, 1], np.int64),
            "sequences": (
                fs.Ragged(np.arange(4, dtype=np.uint16), [0, 3, 3, 4]),
                fs.Ragged(np.arange(6.0).reshape(3, 2), [0, 1, 3, 3]),
            ),
            "photos": [np.full((n, 4 - n, 3), n, np.uint8) for n in (1, 2, 3)],
            "text": np.array(["", "né", "猫"], object),
            7: np.array([b"\0", b"", b"ab"], object),
            "json": np.array([{"a": [1]}, None, 2.5], object),
            "words": fs.Ragged(np.array(["a", "b", "c"], object), [0, 2, 2, 3]),
            "sparse": scipy.sparse.csr_array(np.eye(3, 4, 1)),
        }
    )
    rows._table.sources.leaves[1].categories = ("cat", "dog")
    return rows
