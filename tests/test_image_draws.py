import numpy as np
import pytest
from helpers import assert_fits, assert_same, joined

import fastsampler as fs
from fastsampler.image import (
    Cutout,
    RandomBrightness,
    RandomChoice,
    RandomContrast,
    RandomCrop,
    RandomFlip,
    RandomOrder,
)

RAMP = np.arange(1, 82, dtype=np.uint8).reshape(9, 9)
PAIR = np.array([[0, 1]], np.uint8)


def copies(image, count):
    return fs.Dataset(np.broadcast_to(image, (count, *image.shape)))


def test_every_image_draws_its_own_offset_over_threads_ranks_and_epochs():
    runs = []
    for rank in range(2):
        sampler = copies(RAMP, 64).batch(16).distribute(rank, 2)
        sampler = sampler.augment(RandomCrop(9, padding=4), seed=0).prefetch(threads=2)
        runs += [joined(sampler)[:, 4, 4] for _ in range(100)]
    assert len({run.tobytes() for run in runs}) == len(runs)
    assert_fits(np.bincount(np.concatenate(runs) - 1, minlength=81))


def test_cutout_centres_are_uniform():
    holes = joined(copies(RAMP, 8000).batch(500).augment(Cutout(1), seed=0)) == 0
    assert (holes.sum((1, 2)) == 1).all()
    assert_fits(holes.sum(0))


def test_flips_and_branches_occur_at_their_rates():
    square = np.array([[1, 2], [3, 4]], np.uint8)
    both = [RandomFlip(1), RandomFlip(1, axis="vertical")]
    choice = RandomChoice([], RandomFlip(1), Cutout(9), both, weights=[1, 2, 0, 5])
    corners = joined(copies(square, 9000).batch(512).augment(choice, seed=1))[:, 0, 0]
    assert set(corners) == {1, 2, 4}
    assert_fits(np.bincount(corners)[[1, 2, 4]], [1, 2, 5])
    flipped = joined(copies(PAIR, 9000).batch(512).augment(RandomFlip(0.2), seed=1))[:, 0, 0]
    assert_fits(np.bincount(flipped), [0.8, 0.2])


def test_both_orders_are_equally_likely():
    # Cutting last leaves black; flattening the contrast last leaves one grey.
    ops = RandomOrder(RandomContrast(0, 0), Cutout(1))
    images = joined(copies(RAMP + 100, 6000).batch(512).augment(ops, seed=2))
    assert_fits(np.bincount(images.min((1, 2)) == 0))


def test_brightness_and_contrast_are_uniform_in_their_ranges():
    data = copies(np.array([[0.4, 0.6]], np.float32), 9000).batch(512)
    deltas = joined(data.augment(RandomBrightness(0.25), seed=0))[:, 0, 0] - 0.4
    factors = np.ptp(joined(data.augment(RandomContrast(0.2, 1.8), seed=0)), axis=2) / 0.2
    for values, bounds in [(deltas, (-0.25001, 0.25001)), (factors, (0.1999, 1.8001))]:
        counts = np.histogram(values, 20, bounds)[0]
        assert counts.sum() == 9000
        assert_fits(counts)


def tagged(count):
    return np.broadcast_to(PAIR, (count, 1, 2)), np.arange(count)


@pytest.mark.parametrize(
    "ordered",
    [
        lambda: fs.Dataset(*tagged(200)).shuffle(seed=0).repeat(2),
        lambda: fs.Dataset(*tagged(200)).repeat(2).shuffle(seed=0),
        lambda: fs.Dataset(*tagged(200)).repeat(2).shuffle(150, seed=0),
        lambda: fs.Stream.from_chunks(lambda: [tagged(200)]).repeat(2).shuffle(150, seed=0),
        lambda: (
            fs.Stream.from_chunks(lambda: [tagged(200)])
            .shuffle(50, seed=0)
            .repeat(2)
            .filter(lambda image, row: True)
        ),
    ],
)
def test_alternate_flips_show_each_row_both_ways_in_two_passes(ordered):
    images, rows = ordered().batch(400).augment(RandomFlip(alternate=True), seed=0).next_batch()
    assert (np.bincount(rows, images[:, 0, 0]) == 1).all()


def test_alternate_flips_invert_each_epoch():
    sampler = fs.Dataset(*tagged(500))[::-1].shuffle(seed=0).batch(500)
    sampler = sampler.augment(RandomFlip(alternate=True), seed=0)
    first, second, third = (
        x[rows.argsort(), 0, 0] for x, rows in (sampler.next_batch() for _ in "abc")
    )
    assert_fits(np.bincount(first))
    assert_same(second, 1 - first)
    assert_same(third, first)


def test_a_row_drawn_twice_and_two_views_are_augmented_independently():
    crop, image = RandomCrop(9, padding=4), RAMP[None]
    sampler = fs.Dataset(image, image).resample([1], seed=0, count=4000).batch(4000)
    left, right = sampler.augment(crop, seed=0).augment(crop, seed=0, field=1).next_batch()
    assert_fits(np.bincount((left[:, 4, 4] - 1) % 9 * 9 + (right[:, 4, 4] - 1) % 9, minlength=81))


def test_draws_do_not_depend_on_the_batch_size_and_padding_copies_them():
    def crops(size, remainder="keep"):
        return copies(RAMP, 10).batch(size, remainder=remainder).augment(RandomCrop(5), seed=3)

    expected = joined(crops(10))
    assert_same(joined(crops(3)), expected)
    assert_same(joined(crops(4, "even")), expected)
    assert_same(crops(4, "pad").epoch(0)[2][0], expected[[8, 9, 8, 9]])


def test_fields_are_found_by_key_position_and_path():
    data = fs.Dataset({"views": {"a": PAIR[None], "b": PAIR[None]}, "c": PAIR[None]}).batch(1)

    def flipped(**options):
        batch = data.augment(RandomFlip(1), seed=0, **options).next_batch()
        return [int(x[0, 0, 0]) for x in (batch["views"]["a"], batch["views"]["b"], batch["c"])]

    assert flipped() == [1, 0, 0]
    assert flipped(field="c") == flipped(field=1) == [0, 0, 1]
    assert flipped(field=("views", "b"), masks=["c"]) == [0, 1, 1]
