"""What a seed gives, and what a state looks like. Users rely on both in every later release, so
these values must never be edited: a failure here is a fault in the change."""

import hashlib
import itertools
import json

import numpy as np
import pytest
from helpers import flat

import fastsampler as fs
from fastsampler import image

R = fs.Dataset.range
WEIGHTS = (np.arange(3000) * 7919 % 101) / 7
PIXELS = (np.arange(40 * 20 * 36 * 3) ** 2 % 251).astype(np.uint8).reshape(40, 20, 36, 3)

ORDERS = {
    "table": lambda: R(1000).shuffle(seed=0),
    "largest table": lambda: R(2**16).shuffle(seed=1),
    "narrow cipher": lambda: R(2**16 + 1).shuffle(seed=2),
    "wide cipher": lambda: R(10**10).shuffle(seed=2**70),
    "shuffled passes": lambda: R(999).repeat(3).shuffle(seed=0),
    "buffer": lambda: R(5000).shuffle(100, seed=0),
    "endless buffers": lambda: R(70).shuffle(9, seed=0).repeat().shuffle(50, seed=0),
    "stream": lambda: fs.Stream(lambda: range(5000)).shuffle(100, seed=0),
    "draws": lambda: R(3000).resample(WEIGHTS, seed=0),
    "draws without replacement": lambda: R(3000).resample(
        WEIGHTS, seed=0, count=900, replace=False
    ),
    "mix": lambda: fs.mix([R(900)[i::3][: 99 * i + 9].shuffle(seed=0) for i in range(3)], seed=0),
    "split": lambda: R(3000).split([0.1, 0.6, 0.3], seed=0)[0],
    "stratified split": lambda: R(3000).split([0.1, 0.6, 0.3], seed=0, stratify=WEIGHTS)[0],
    "chunks": lambda: R(9001).shuffle_chunks(300, seed=0, chunk_size=50),
    "chunks of a split": lambda: (
        R(9001).split([0.7, 0.3], seed=0)[0].shuffle_chunks(5000, seed=0, chunk_size=3)
    ),
    "shards": lambda: fs.Stream.from_shards(range(300), lambda n: [[n]], seed=0),
    "split by groups": lambda: R(3000).split([0.1, 0.6, 0.3], seed=0, groups=WEIGHTS)[0],
    "schedule": lambda: fs.mix(
        [R(99).repeat(), R(999)[99:].repeat()], {0: [1, 0], 2: [1, 3], 5000: [2, 1]}, seed=0
    ),
}

GOLDEN = {
    "table": ([198, 40, 29, 140], "8d0a487ab0411441"),
    "largest table": ([10241, 59682, 60253, 20179], "44e94ea89845f4a9"),
    "narrow cipher": ([54940, 46831, 35993, 65160], "ba1b5ff10aeca505"),
    "wide cipher": ([6770043824, 5203361613, 7211652635, 7641908035], "7e08885bf26d8ece"),
    "shuffled passes": ([594, 119, 84, 415], "789ebc0db182c5a3"),
    "buffer": ([75, 21, 33, 38], "cbe771bfb5a29ae6"),
    "endless buffers": ([54, 21, 0, 38], "32b4283cda3b18a2"),
    "stream": ([75, 21, 33, 38], "cbe771bfb5a29ae6"),
    "draws": ([1, 780, 54, 1942], "e45e14a62ecc3791"),
    "draws without replacement": ([997, 1044, 844, 2186], "afdc9285c42230bc"),
    "mix": ([491, 260, 70, 302], "65a65918d10b11fe"),
    "split": ([0, 13, 50, 53], "7b9f39df795e1516"),
    "stratified split": ([0, 3, 19, 50], "40c573b7321b5846"),
    "chunks": ([167, 183, 154, 165], "37cc0e4836643812"),
    "chunks of a split": ([8, 1774, 7364, 7424], "49a1747dc5dc0295"),
    "shards": ([180, 135, 268, 288], "2e6973511cd2bc2c"),
    "split by groups": ([20, 34, 38, 39], "9d6687fe01fef0fc"),
    "schedule": ([0, 1, 99, 100], "ab3bbce71276cd73"),
}


def digest(arrays):
    data = b"".join(array.astype(array.dtype.newbyteorder("<")).tobytes() for array in arrays)
    return hashlib.sha256(data).hexdigest()[:16]


def summary(name):
    sampler = ORDERS[name]().batch(1000)
    batches = [batch for epoch in (0, 5) for batch in itertools.islice(sampler.epoch(epoch), 100)]
    return flat(batches)[:4], digest(batches)


@pytest.mark.parametrize("name", ORDERS)
def test_a_seed_gives_the_released_order(backend, name):
    assert summary(name) == GOLDEN[name]


def sequence_digests():
    offsets = np.append(0, np.cumsum(np.arange(9000) ** 2 % 1009 // 3))
    data = fs.Dataset(fs.Ragged(np.arange(offsets[-1]), offsets)).shuffle(seed=0)
    samplers = [
        data.batch_by_length(33).pad_sequences(0),
        data.batch_by_length(max_tokens=5000).pad_sequences(0, multiple=8),
        data.pack(256, fill=0).repeat(2).batch(100),
    ]
    digests = [digest(field for batch in each.epoch(5) for field in batch) for each in samplers]
    states = json.dumps([each.state_dict() for each in samplers]).encode()
    return [*digests, digest([np.frombuffer(states, np.uint8)])]


def test_a_seed_gives_the_released_sequences_and_states(backend):
    assert sequence_digests() == [
        "c79801b463b98f80",
        "59b6df29839c074a",
        "c601afe5c923b175",
        "33f5e0791907e691",
    ]


def augmented(dtype):
    return digest(
        fs.Dataset(PIXELS)
        .shuffle(seed=0)
        .batch(16)
        .augment(
            image.RandomCrop((18, 33), 3, "reflect"),
            image.RandomFlip(alternate=True),
            image.RandomOrder(image.RandomBrightness(0.3), image.RandomContrast(0.2, 1.8)),
            image.RandomChoice(image.Standardize(), image.Normalize(0.4, 0.3), weights=[2, 1]),
            image.Cutout(7),
            seed=0,
            dtype=dtype,
        )
        .repeat(2)
    )


def test_a_seed_gives_the_released_pixels(backend):
    assert [augmented("float32"), augmented("float16")] == ["0f4288412da19f0e", "0302c9c756c22870"]


RECIPES = {
    "resizes": [
        image.Views(
            *[
                image.RandomResizedCrop((9, 40), interpolation=each)
                for each in ("nearest", "bilinear", "bicubic")
            ],
            image.Resize(2),
        ),
    ],
    "warps": [
        image.RandomRotation(90, fill=1),
        image.RandomAffine(30, (0.1, 0.2), (0.5, 2), (-9, 9, -9, 9), "bilinear"),
    ],
    "colours": [
        image.RandomApply(image.ColorJitter(0.4, 0.4, 0.4, 0.3), 0.8),
        image.RandomGrayscale(0.3),
        image.RandomSolarize(1),
        image.GaussianBlur(9),
    ],
    "policies": [image.TrivialAugmentWide(), image.RandAugment(3, interpolation="bilinear")],
    "erasing": [
        image.RandomErasing(),
        image.Normalize(0.4, 0.3),
        image.RandomErasing(value="random"),
    ],
}
GOLDEN_RECIPES = {
    "resizes": "ece62151e9f41e59",
    "warps": "470595d4c7b6082d",
    "colours": "f26f51a9ac34e426",
    "policies": "553ee157ac3b4d2b",
    "erasing": "c60791f537029b9d",
}


def recipe_digest(name):
    fields = []
    for pixels in PIXELS, PIXELS.astype(np.float32) / 255, PIXELS / 255:
        sampler = fs.Dataset(pixels, np.arange(40) % 7).shuffle(seed=0).repeat(4).batch(160)
        sampler = sampler.augment(*RECIPES[name], seed=0)
        if name == "erasing":
            sampler = sampler.mixup(classes=7, seed=0, alpha=0.2, cutmix=3.0, smoothing=0.1)
        images, labels = sampler.next_batch()
        fields += [*(images if isinstance(images, tuple) else [images]), labels]
    return digest(fields)


@pytest.mark.parametrize("name", RECIPES)
def test_a_seed_gives_the_released_pixels_of_each_recipe(backend, name):
    assert recipe_digest(name) == GOLDEN_RECIPES[name]


FORMAT_1 = {
    "format": 1,
    "epoch": 2,
    "step": 3,
    "ended": False,
    "pipeline": {
        "length": None,
        "subset": None,
        "order": (
            "repeat(buffer(mix(gather(resample(weights 0ced622b, 4, replace), crc32 "
            "aea23b20), gather(shuffle(rows(15)), 60..88 by 2), filter(stream()), weights "
            "78ac6fa1, stop all), 5), 2)"
        ),
        "seed": "1, 2, 3, 4",
        "batch_size": 4,
        "remainder": "drop",
        "epochs": "steps_per_epoch(9)",
    },
}


def saved_pipeline():
    sources = [R(50)[[9, 4, 30, 7]].resample([1, 2, 3, 4], seed=1), R(90)[60::2].shuffle(seed=2)]
    mixed = fs.mix([*sources, fs.Stream(lambda: range(9)).filter(bool)], seed=3)
    return mixed.shuffle(5, seed=4).repeat(2).batch(4, remainder="drop").steps_per_epoch(9)


def test_a_state_of_format_1_opens():
    sampler = saved_pipeline()
    sampler.load_state_dict(FORMAT_1)
    assert sampler.position == (2, 3)
    assert sampler.next_batch().tolist() == [7, 9, 84, 60]


def test_subsets_keep_the_fingerprints_of_format_1():
    subsets = [R(9), R(9)[2::3], R(9)[[5, 1]], fs.concat([R(9)[7:], R(9)[:2]])]
    assert [data.batch(2).state_dict()["pipeline"]["subset"] for data in subsets] == [
        "from the first row on",
        "2..8 by 3",
        "crc32 5a4896dd",
        "7..10 by 1; parts and windows 5607e967",
    ]


def test_a_seed_gives_map_rows_its_fixed_generators():
    sampler = R(3).batch(3).map_rows(lambda _, rng: rng.bit_generator.random_raw() >> 40, seed=0)
    assert sampler.epoch(1)[0].tolist() == [1675408, 3471318, 6952308]
