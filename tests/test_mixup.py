import itertools
import pickle

import numpy as np
import pytest
from helpers import assert_same
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from test_pipelines import SETTINGS

import fastsampler as fs
from fastsampler.image import Normalize, RandomFlip


def own_colours(count, shape, classes=None, dtype=np.float32):
    """Each image is its own label's one-hot row, along its last axis, in every pixel."""
    labels = np.arange(count) % (classes or count)
    one_hot = np.eye(classes or count, dtype=dtype)[labels]
    return np.broadcast_to(one_hot[:, None, None], (count, *shape, one_hot.shape[1])).copy(), labels


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize(("alpha", "cutmix"), [(0.4, 0), (0, 1), (1, 0.3)])
def test_targets_are_the_true_shares_of_the_pixels(backend, dtype, layout, alpha, cutmix):
    images, labels = own_colours(301, (13, 37), 3, dtype)
    given = images.transpose(0, 3, 1, 2).copy() if layout == "CHW" else images.copy()
    options = {"alpha": alpha, "cutmix": cutmix, "smoothing": 0.3, "layout": layout}
    mixed, targets = (
        fs.Dataset(given, labels).batch(301).mixup(classes=3, seed=0, **options).next_batch()
    )
    assert (mixed.dtype, targets.dtype) == (dtype, np.float32)
    mixed = (mixed.transpose(0, 2, 3, 1) if layout == "CHW" else mixed).astype(float)
    np.testing.assert_allclose(
        targets, 0.7 * mixed.mean((1, 2)) + 0.1, atol=1e-3 if dtype == np.float16 else 1e-6
    )
    np.testing.assert_allclose(mixed[:-1:2] + mixed[1::2], images[:-1:2] + images[1::2], atol=1e-3)
    assert_same(mixed[-1], images[-1].astype(float))
    blended = (mixed % 1).any((1, 2, 3)).mean()
    assert blended == pytest.approx((alpha > 0) / ((alpha > 0) + (cutmix > 0)), abs=0.12)


@pytest.mark.parametrize("alpha", [0.05, 0.2, 1, 2.5, 40])
def test_the_blend_is_drawn_from_beta(alpha):
    rows, labels = np.tile(np.eye(2), (20_000, 1)), np.arange(40_000) % 2
    mixed, _ = (
        fs.Dataset(rows, labels).batch(40_000).mixup(classes=2, seed=0, alpha=alpha).next_batch()
    )
    counts, _ = np.histogram(
        mixed[::2, 0], [0, *stats.beta.ppf(np.arange(1, 8) / 8, alpha, alpha), 1]
    )
    assert stats.chisquare(counts).pvalue > 1e-4


def test_a_box_is_drawn_as_in_the_paper_and_clipped_at_the_borders():
    images, labels = own_colours(20_000, (32, 32), 2)
    sampler = fs.Dataset(images, labels).batch(20_000)
    mixed, targets = sampler.mixup(classes=2, seed=0, alpha=0, cutmix=1).next_batch()
    boxes, rng = mixed[::2, ..., 1] > 0, np.random.default_rng(0)
    assert np.array_equal(boxes, boxes.any(2)[:, :, None] & boxes.any(1)[:, None])
    reach, centres = (
        (16 * np.sqrt(rng.random(10_000))).astype(int),
        rng.integers(32, size=(2, 10_000)),
    )
    areas = ((centres + reach).clip(0, 32) - (centres - reach).clip(0, 32)).prod(0)
    assert stats.ks_2samp(boxes.sum((1, 2)), areas).pvalue > 1e-4
    corners = boxes[:, :8, :8].all((1, 2)) & (boxes.sum((1, 2)) == 64)
    assert {tuple(each) for each in targets[::2][corners].tolist()} == {(0.9375, 0.0625)}


def same_row(*fields):
    return fields


@settings(SETTINGS, max_examples=150)
@given(st.data())
def test_shares_are_those_of_the_global_batch_by_every_way(data):
    count, size, ranks = (data.draw(st.integers(1, most)) for most in (25, 11, 4))
    rng = np.random.default_rng(count)
    fields = rng.integers(256, size=(count, 5, 6), dtype=np.uint8), np.arange(count)
    fields = *fields, fs.Ragged.from_rows([[1] * (n + 1) for n in range(count)])
    rows = list(zip(*fields, strict=True))
    ways = (
        fs.Dataset(*fields),
        fs.Dataset.from_items(rows, ragged=[2]),
        fs.Stream(rows.copy, ragged=[2]),
    )
    pads_first = data.draw(st.booleans())

    def build(source, by_row=False):
        sampler = source.shuffle(7, seed=0).batch(size, remainder="pad")
        sampler = sampler.map_rows(same_row, ragged=[2]) if by_row else sampler
        sampler = sampler.pad_sequences(0, mask=False) if pads_first else sampler
        sampler = sampler.augment(RandomFlip(), Normalize(0, 1), seed=0)
        sampler = sampler.mixup(classes=count, seed=0, cutmix=1.0)
        return sampler if pads_first else sampler.pad_sequences(0, mask=False)

    sampler = build(data.draw(st.sampled_from(ways)), data.draw(st.booleans()))
    shares = [sampler.distribute(rank, ranks).prefetch().epoch(1) for rank in range(ranks)]
    for whole, *parts in zip(build(ways[0]).epoch(1), *shares, strict=True):
        *got, valid = map(np.concatenate, zip(*parts, strict=True))
        np.testing.assert_equal([x[valid] for x in got], [x[whole[-1]] for x in whole[:-1]])
        assert (got[1][~valid].max(1) == 1).all()  # padding is never mixed
        assert valid.sum() % 2 == 0 or got[1][valid][-1].max() == 1


def test_a_rank_makes_at_most_two_rows_beyond_its_share():
    class Items:
        def __len__(self):
            return 99

        def __getitem__(self, row):
            asked.add(row)
            return np.float32([row]), 0

    asked = set()
    fs.Dataset.from_items(Items()).batch(99).distribute(1, 9).mixup(classes=1, seed=0).next_batch()
    assert asked == {0, *range(10, 22)}  # the first row sets the types


def test_after_a_map_it_mixes_within_the_share_and_leaves_the_users_array_alone():
    rows, labels = np.eye(3), np.arange(3)
    sampler = fs.Dataset.range(6).batch(6).distribute(1, 2).map(lambda _: {"x": rows, "y": labels})
    batch = sampler.mixup(classes=3, seed=0, field="x", labels="y").next_batch()
    np.testing.assert_allclose(batch["x"], batch["y"], 1e-6)
    assert (batch["x"] > 0).sum(1).tolist() == [2, 2, 1]
    assert_same(rows, np.eye(3))


def test_large_batches_are_the_same_on_native_threads_and_in_slices():
    rng = np.random.default_rng(0)
    for count, side, size in (3000, 32, 255), (14, 1100, 7):  # 32 MB is an odd number of rows
        data = fs.Dataset(
            rng.integers(256, size=(count, side, side, 3), dtype=np.uint8), np.arange(count) % 5
        )
        images = data.batch(size).distribute(1, 2).augment(Normalize(0, 1), layout="HWC->CHW")
        expected = list(images.map_rows(same_row).mixup(classes=5, seed=0, cutmix=1.0))
        sampler = pickle.loads(pickle.dumps(images.mixup(classes=5, seed=0, cutmix=1.0)))
        for pair in zip(sampler.prefetch(), expected, strict=True):
            assert all(itertools.starmap(np.array_equal, zip(*pair, strict=True)))


def test_with_both_off_it_only_makes_targets():
    sampler = fs.Dataset(np.eye(2), np.uint8([[1], [0]])).batch(2).mixup(classes=2, seed=0, alpha=0)
    assert [x.tolist() for x in sampler.next_batch()] == [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]


FLOATS, LABELS = np.zeros((4, 3, 8, 8), np.float32), np.arange(4)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ((FLOATS.astype(np.uint8), LABELS), {}, "must be float rows.*Normalize"),
        ((FLOATS, LABELS / 2), {}, "one integer label a row"),
        ((FLOATS, np.eye(4, dtype=int)), {}, "one integer label a row"),
        ((FLOATS, LABELS - 1), {}, r"in 0\.\.classes-1, got -1"),
        ((FLOATS, LABELS), {"classes": 3}, r"in 0\.\.classes-1, got 3"),
        ((FLOATS, LABELS), {"cutmix": 1}, "at most 4 channels"),
        ((FLOATS[:, 0, 0], LABELS), {"cutmix": 1}, "must be images for cutmix"),
        ((FLOATS, LABELS), {"labels": 0}, "different arrays"),
        ((FLOATS, LABELS), {"labels": "y"}, "labels must be a position or key"),
        ((FLOATS, LABELS), {"alpha": -1}, "alpha must be"),
        ((FLOATS, LABELS), {"smoothing": 2}, "smoothing must be"),
        ((FLOATS, LABELS), {"classes": 0}, "classes must be"),
        ((FLOATS, LABELS), {"layout": "NCHW"}, "layout must be"),
    ],
)
def test_what_cannot_be_mixed_is_named(fields, options, message):
    batches = fs.Dataset(*fields).batch(4)
    for sampler in batches, batches.map(same_row):
        with pytest.raises((TypeError, ValueError), match=message):
            sampler.mixup(**{"classes": 4, "seed": 0, **options}).next_batch()
