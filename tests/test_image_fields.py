"""Views, masks and ragged images."""

import pickle

import numpy as np
import pytest
from helpers import assert_same, joined

import fastsampler as fs
from fastsampler.image import (
    CenterCrop,
    ColorJitter,
    GaussianBlur,
    Normalize,
    RandomAffine,
    RandomChoice,
    RandomCrop,
    RandomErasing,
    RandomFlip,
    RandomResizedCrop,
    Resize,
    TrivialAugmentWide,
    Views,
)

RNG = np.random.default_rng(0)
IMAGES = RNG.integers(256, size=(60, 16, 16, 3), dtype=np.uint8)
PHOTOS = [RNG.integers(256, size=(*RNG.integers(9, 90, 2), 3), dtype=np.uint8) for _ in range(40)]


def unchanged(*fields):
    return fields if len(fields) > 1 else fields[0]


def first_batch(data, *ops, **options):
    """Which must be the same from the sources and after a stage."""
    batches = fs.Dataset(data).batch(99)
    fused = batches.augment(*ops, seed=0, **options).prefetch().next_batch()
    later = batches.map(unchanged).augment(*ops, seed=0, **options).next_batch()
    np.testing.assert_equal(later, fused)
    return fused


def share_equal(one, other):
    return (one == other).reshape(len(one), -1).all(1).mean()


def test_ops_before_views_are_shared_and_the_others_draw_apart():
    (a, b, c), _ = first_batch((IMAGES, range(60)), RandomCrop(9), Views([], [], CenterCrop(3)))
    assert_same(a, first_batch(IMAGES, RandomCrop(9)))
    assert_same(b, a)
    assert_same(c, a[:, 3:6, 3:6])
    crop, flip = RandomCrop(9), RandomFlip(alternate=True)
    assert share_equal(*first_batch(IMAGES, Views(crop, crop))) < 0.1
    assert share_equal(*first_batch(IMAGES, Views([], []), crop)) < 0.1
    assert 0.2 < share_equal(*first_batch(IMAGES, Views([], []), flip)) < 0.8


@pytest.mark.parametrize(
    ("data", "field"), [(IMAGES, 0), ((IMAGES, range(60)), 0), ({"y": range(60), "x": IMAGES}, "x")]
)
def test_a_later_augment_runs_on_each_view_with_its_own_draws(data, field):
    views = fs.Dataset(data).batch(60).augment(Views([], Views([], Resize(12))), field=field)
    for before in views, pickle.loads(pickle.dumps(views)).prefetch():
        batch = before.augment(RandomCrop(9), Normalize(0, 1), seed=0, field=field).next_batch()
        a, (b, c) = pickle.loads(pickle.dumps(batch if data is IMAGES else batch[field]))
        assert a.shape == b.shape == c.shape == (60, 9, 9, 3)
        assert share_equal(a, b) < 0.1


def test_another_tuple_of_images_is_not_taken_for_views():
    (a, b), _ = first_batch(((IMAGES, IMAGES), range(60)), CenterCrop(4))
    assert (a.shape[1], b.shape[1]) == (4, 16)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_masks_follow_all_geometry_with_their_own_fill_and_are_not_erased(dtype):
    geometry = [
        RandomCrop(16, 4, fill=255),
        RandomAffine(40, (0.2, 0.2), fill=255),
        RandomResizedCrop(20, interpolation="nearest"),
    ]
    images = IMAGES[..., 0] // 2
    data = images, images.astype(dtype), np.full(images.shape, 7, dtype)
    views = Views(geometry, [*geometry[::-1], RandomErasing(1, value=200)])
    pictures, copies, sevens = first_batch(data, views, masks={1: 255, 2: 255})
    for picture, copy, seven in zip(pictures, copies, sevens, strict=True):
        assert ((picture == copy) | (picture == 200)).all()
        assert 200 not in copy
        assert_same(seven, np.where(copy == 255, 255, 7).astype(dtype))
    assert 200 in pictures[1]


def test_masks_follow_a_policy_and_are_never_blended():
    data = np.full((300, 16, 16), 255, np.uint8), np.full((300, 16, 16), 7)
    _, masks = first_batch(
        data, TrivialAugmentWide(interpolation="bilinear"), Resize(11), masks={1: -100}
    )
    assert set(np.unique(masks)) == {7, -100}


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_a_ragged_image_gives_what_it_gives_alone(layout):
    photos = [each.transpose(2, 0, 1) if layout == "CHW" else each for each in PHOTOS]
    masks = [each[..., 0] for each in PHOTOS]
    ops = Resize(20), ColorJitter(0.4, hue=0.1), GaussianBlur(5), RandomCrop(18), Normalize(0, 1)
    batch = first_batch((photos, masks), *ops, layout=layout, masks=[1])
    for at, pair in enumerate(zip(photos, masks, strict=True)):
        alone = first_batch(tuple(np.stack([x] * 40) for x in pair), *ops, layout=layout, masks=[1])
        np.testing.assert_equal([x[at] for x in batch], [x[at] for x in alone])


def test_ragged_images_come_by_every_way():
    expected = first_batch(PHOTOS, RandomResizedCrop(12))
    samplers = [
        fs.concat([fs.Dataset(PHOTOS[:20]), fs.Dataset(PHOTOS[20:])]).batch(7),
        fs.concat([fs.Dataset(PHOTOS[:1]), fs.Dataset(PHOTOS[1:])]).batch(7),
        fs.Dataset.from_items(PHOTOS, ragged=[0]).batch(1),
        fs.Stream(lambda: PHOTOS, ragged=[0]).batch(7),
        fs.Dataset.range(40).batch(7).map(lambda rows: [PHOTOS[row] for row in rows]),
    ]
    for sampler in samplers:
        assert_same(joined(sampler.augment(RandomResizedCrop(12), seed=0).prefetch()), expected)
    tall = [each[:, :9] for each in PHOTOS]  # which differ only in their first axis
    assert_same(
        first_batch(tall, CenterCrop(9)), joined(first_batch(x[None], CenterCrop(9)) for x in tall)
    )


def test_large_ragged_batches_are_the_same_on_native_threads():
    photos = fs.Dataset(PHOTOS).shuffle(seed=0).repeat(50).batch(100)
    sampler = photos.augment(Views(RandomResizedCrop(64), Resize((8, 8))), Normalize(0, 1), seed=0)
    np.testing.assert_equal(list(sampler.prefetch().epoch(0)), list(sampler.epoch(0)))


def test_sizes_may_differ_on_the_way_to_one():
    scales = RandomChoice(Resize(12), Resize(40), [])
    assert first_batch(IMAGES, scales, RandomCrop(10)).shape == (60, 10, 10, 3)


@pytest.mark.parametrize(
    ("data", "ops", "masks", "message"),
    [
        (PHOTOS, [Resize(8)], (), "must end at one size"),
        (PHOTOS, [CenterCrop(50)], (), r"one of \d+ x \d+\. Put a Resize first"),
        (PHOTOS, [RandomCrop(9, 30, "reflect")], (), "Put a Resize first"),
        (PHOTOS, [GaussianBlur(99), CenterCrop(5)], (), "Put a Resize first"),
        ([*PHOTOS, PHOTOS[0][:0]], [Resize((8, 8))], (), "must have pixels"),
        (
            [np.ones((1, 9999)), np.ones((2, 2))],
            [Resize(2**20), CenterCrop(1)],
            (),
            "limits.*1 x 9999",
        ),
        ([PHOTOS[0], PHOTOS[1][..., :1]], [Resize((8, 8))], (), "one number of channels"),
        (
            (PHOTOS, PHOTOS[::-1]),
            [Resize((8, 8))],
            [1],
            r"field \[1\] must have the size of its image",
        ),
        ((PHOTOS, IMAGES[:40]), [Resize((8, 8))], [1], "must be ragged like the images"),
        ((IMAGES, IMAGES), [], {1: -1}, "that uint8 holds, got -1"),
    ],
)
def test_what_cannot_be_done_is_named(data, ops, masks, message):
    for sampler in fs.Dataset(data).batch(99), fs.Dataset(data).batch(99).map(unchanged):
        with pytest.raises(ValueError, match=message):
            sampler.augment(*ops, seed=0, masks=masks).next_batch()


def test_an_image_that_fails_on_a_thread_of_a_zip_is_told_by_its_size():
    photos = [np.ones((300, 200 + at % 2, 3), np.uint8) for at in range(400)] + [PHOTOS[0][:7, :5]]
    batches = fs.Dataset(photos).batch(4).augment(CenterCrop(200))
    with pytest.raises(ValueError, match="got one of 7 x 5"):
        list(fs.zip([batches]).prefetch(threads=2))
