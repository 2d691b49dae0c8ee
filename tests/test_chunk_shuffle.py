"""The order of `shuffle_chunks`, and how much of a store it reads."""

import collections
import itertools
import json
import pickle
import threading

import numpy as np
import pytest
from helpers import assert_fits, flat, joined, lists
from hypothesis import given, settings
from hypothesis import strategies as st
from stores import ChunkedStore

import fastsampler as fs

pytestmark = pytest.mark.filterwarnings("ignore:buffer_size=.* holds one chunk")


def store(rows=6000, chunk_rows=50, **options):
    return ChunkedStore(np.arange(rows), chunk_rows, **options)


def entropy(labels):
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return -(shares * np.log2(shares)).sum()


@st.composite
def shuffled_rows(draw, first):
    """(a dataset under shuffle_chunks, its rows)."""
    rows = np.arange(first, first + draw(st.integers(1, 150)))
    chunk, kind = draw(st.integers(1, 20)), draw(st.sampled_from(["store", "shards", "array"]))
    if kind == "shards":
        cuts = sorted(draw(st.lists(st.integers(0, len(rows)), min_size=1, max_size=5)))
        data = fs.concat([fs.Dataset(ChunkedStore(part, chunk)) for part in np.split(rows, cuts)])
    else:
        data = fs.Dataset(ChunkedStore(rows, chunk) if kind == "store" else rows)
    picks = st.lists(st.integers(0, len(rows) - 1), min_size=1, max_size=60)
    key = draw(st.sampled_from([np.s_[:], np.s_[::-1], np.s_[::7]]) | picks)
    chunk_size = chunk if kind == "array" else draw(st.none() | st.integers(1, 30))
    buffer, seed = draw(st.integers(1, 120)), draw(st.integers(0, 9))
    return data[key].shuffle_chunks(buffer, seed=seed, chunk_size=chunk_size), rows[key].tolist()


@settings(deadline=None, derandomize=True, database=None, max_examples=250)
@given(st.data())
def test_any_pipeline_keeps_the_four_promises(data):
    draw = data.draw
    rows, expected = draw(shuffled_rows(0))
    if draw(st.booleans()):
        rows, expected = rows.repeat(2), expected * 2
    if draw(st.booleans()):
        other, more = draw(shuffled_rows(1000) | st.just((fs.Dataset([-1, -2]), [-1, -2])))
        rows, expected = fs.mix([rows, other], seed=0), expected + more
    if draw(st.booleans()):
        rows = rows.shuffle(5, seed=0)
    size, remainder = draw(st.integers(1, 40)), draw(st.sampled_from(["keep", "even"]))
    sampler, epoch = rows.batch(size, remainder=remainder), draw(st.integers(0, 3))
    whole = lists(sampler.epoch(epoch))
    assert sorted(itertools.chain(*whole)) == sorted(expected)
    assert len(sampler) == len(whole)

    step = draw(st.integers(0, len(whole) - 1))
    sampler.set_epoch(epoch, step)
    resumed = rows.batch(size, remainder=remainder).prefetch(threads=draw(st.integers(1, 3)))
    resumed.load_state_dict(json.loads(json.dumps(sampler.state_dict())))
    assert lists(pickle.loads(pickle.dumps(resumed))) == whole[step:]

    world, padded = draw(st.integers(2, 3)), rows.batch(size, remainder="pad")
    shares = zip(*[padded.distribute(r, world).epoch(epoch) for r in range(world)], strict=True)
    together = [flat(x[valid] for x, valid in each) for each in shares]
    assert together == lists(rows.batch(size).epoch(epoch))


def test_no_rows_give_no_batches():
    assert list(fs.Dataset(store())[:0].shuffle_chunks(100, seed=0).batch(4)) == []
    assert list(fs.Dataset.range(0).shuffle_chunks(9, seed=0, chunk_size=3).batch(4)) == []


def test_each_epoch_pass_and_seed_has_its_own_order():
    def order(seed, epoch):
        return flat(fs.Dataset(store(600)).shuffle_chunks(200, seed=seed).batch(60).epoch(epoch))

    assert len({tuple(order(seed, epoch)) for seed in range(3) for epoch in range(3)}) == 9
    twice = flat(fs.Dataset(store(600)).shuffle_chunks(200, seed=0).repeat(2).batch(60))
    assert twice == order(0, 0) + order(0, 1)


def test_a_row_is_as_likely_early_in_the_epoch_as_late():
    sampler = fs.Dataset.range(480).shuffle_chunks(40, seed=0, chunk_size=10).batch(120)
    steps = [[137 in batch for batch in sampler.epoch(epoch)].index(True) for epoch in range(600)]
    assert_fits(np.bincount(steps))


@pytest.mark.parametrize(("rows", "chunk_rows", "lanes"), [(20_000, 100, 10), (20_370, 128, 16)])
def test_data_stored_by_class_is_mixed_from_the_first_step_to_the_last(rows, chunk_rows, lanes):
    labels = ChunkedStore(np.arange(rows) * 10 // rows, chunk_rows)
    sampler = fs.Dataset(labels).shuffle_chunks(lanes * chunk_rows, seed=0)
    bits = [entropy(batch) for batch in sampler.batch(128, remainder="even")]
    assert min(bits) > 3
    assert np.mean(bits) > 3.2


@pytest.mark.parametrize("rows", [6000, 6010, 6175])
@pytest.mark.parametrize("size", [4, 64, 1000])
@pytest.mark.parametrize("ahead", [False, True])
def test_each_chunk_is_read_about_once(rows, size, ahead):
    x, y = store(rows), store(rows, 700)
    x.shape, x.array = (rows, 2), np.stack([x.array] * 2, 1)
    sampler = fs.Dataset(x, y).shuffle_chunks(400, seed=0).batch(size)
    batches = list(sampler.prefetch() if ahead else sampler)
    assert all((pair[:, 0] == label).all() for pair, label in batches)
    assert len(x.reads) <= len(set(x.reads)) + (13 if size < 1000 else 40)
    assert len(y.reads) <= 3 * len(set(y.reads))


@pytest.mark.parametrize("size", [12, 64, 100])
@pytest.mark.parametrize("passes", [1, 2])
def test_ranks_mostly_read_different_chunks(size, passes):
    reads = 0
    for rank in range(4):
        rows = fs.Dataset(x := store(12_000)).shuffle_chunks(1000, seed=0).repeat(passes)
        list(rows.batch(size).distribute(rank, 4))
        reads += len(x.reads)
    assert reads < (1.9 if size == 12 else 1.5) * 240 * passes


def test_ranks_of_a_mix_mostly_read_different_chunks():
    stores = [store(12_000), store(3000)]
    for rank in range(2):
        parts = [fs.Dataset(each).shuffle_chunks(800, seed=0) for each in stores]
        list(fs.mix(parts, seed=0).batch(200).distribute(rank, 2))
    assert sum(len(each.reads) for each in stores) < 1.5 * 300


def test_a_rank_gets_other_rows_each_epoch_even_with_two_lanes():
    shards = [fs.Dataset(part) for part in np.split(np.arange(220), [100, 110, 210])]
    sampler = fs.concat(shards).shuffle_chunks(200, seed=0).batch(10).distribute(0, 2)
    epochs = [set(flat(sampler)) for _ in range(6)]
    assert all(one != other for one, other in itertools.pairwise(epochs))


def test_resuming_reads_one_buffer():
    sampler = fs.Dataset(x := store()).shuffle_chunks(400, seed=0).batch(32)
    sampler.set_epoch(3, 100)
    sampler.next_batch()
    assert len(x.reads) <= 12


def test_a_subset_holds_the_buffers_rows_of_the_store_and_reads_only_its_own_chunks():
    _, part = fs.Dataset(x := store())[3000:].split([0.9, 0.1], seed=0)
    sampler = part.shuffle_chunks(400, seed=0).batch(8)
    first = sampler.next_batch()
    assert len(x.reads) <= 12
    assert sorted(flat([first, *itertools.islice(sampler.epoch(0), 1, None)])) == flat(
        part.batch(9)
    )
    assert min(x.reads) == 60


def test_windows_that_cross_chunks_do_not_read_them_over_and_over():
    rows = fs.Dataset(x := store(20_000, 200)).windows(9).shuffle_chunks(3200, seed=0)
    windows = joined(rows.batch(32))
    assert sorted(windows[:, 0]) == list(range(19_992))
    assert (np.diff(windows) == 1).all()
    assert len(x.reads) < 4 * 100


def test_a_state_is_refused_by_other_chunks_or_another_buffer():
    def sampler(chunk_rows, buffer):
        return fs.Dataset(store(600, chunk_rows)).shuffle_chunks(buffer, seed=0).batch(8)

    for other in (sampler(60, 240), sampler(50, 300)):
        with pytest.raises(ValueError, match="order is"):
            other.load_state_dict(sampler(50, 200).state_dict())


def test_rebatching_goes_on_with_the_rows_that_are_left():
    rows = fs.Dataset(store(600)).shuffle_chunks(200, seed=0)
    old, new = rows.batch(10), rows.batch(15)
    seen = flat(old.next_batch() for _ in range(9))
    new.load_state_dict(old.state_dict(), rebatch=True)
    assert sorted(seen + flat(new)) == list(range(600))


@pytest.mark.parametrize("lanes", [2, 3, 10])
def test_mixup_pairs_rows_of_different_lanes_on_any_world_size(lanes):
    labels = np.arange(600) * lanes // 600
    x = ChunkedStore(np.eye(lanes, dtype=np.float32)[labels], 20)
    rows = fs.Dataset(x, labels).shuffle_chunks(20 * lanes, seed=0)
    sampler = rows.batch(50).mixup(classes=lanes, seed=0)
    mixed, targets = map(np.concatenate, zip(*sampler, strict=True))
    np.testing.assert_allclose(mixed, targets, atol=1e-6)
    assert ((targets > 0).sum(axis=1) == 2).all()
    shares = zip(*[sampler.distribute(rank, 3) for rank in range(3)], strict=True)
    assert (joined(share[0] for step in shares for share in step) == mixed).all()


def test_alternating_flips_follow_the_passes():
    images = ChunkedStore(np.tile(np.array([[[0, 1]]], np.uint8), (200, 1, 1)), 10)
    rows = fs.Dataset(images).with_index().shuffle_chunks(40, seed=0).repeat(2).batch(16)
    flips = collections.defaultdict(list)
    for batch, indices in rows.augment(fs.image.RandomFlip(alternate=True), seed=0):
        for image, index in zip(batch, indices.tolist(), strict=True):
            flips[index].append(int(image[0, 0]))
    assert [sorted(each) for each in flips.values()] == [[0, 1]] * 200


@pytest.mark.parametrize("ahead", [False, True])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_damaged_chunk_fails_after_all_earlier_batches_and_keeps_the_position(ahead, shuffled):
    rows = fs.Dataset(x := store(2000))
    sampler = (rows.shuffle_chunks(200, seed=0) if shuffled else rows).batch(16)
    expected, got = lists(sampler.epoch(0)), []
    due = next(step for step, batch in enumerate(expected) if 27 in np.array(batch) // 50)
    x.damaged, sampler = 27, sampler.prefetch(threads=2) if ahead else sampler
    with pytest.raises(OSError, match="chunk 27 is damaged"):
        got.extend(batch.tolist() for batch in sampler)
    assert (got, sampler.position) == (expected[:due], (0, due) if due else (0, 0))
    x.damaged = None
    assert [sampler.next_batch().tolist() for _ in expected[due:]] == expected[due:]


def test_prefetch_reads_chunks_on_other_threads_in_a_zip_too():
    stores = store(), store(3000)
    members = [fs.Dataset(stores[0]).shuffle_chunks(400, seed=0), fs.Dataset(stores[1])]
    sampler = fs.zip([each.batch(16) for each in members])
    expected = lists(sampler.epoch(0))
    assert [each.threads for each in stores] == [{threading.get_ident()}] * 2
    steps = (threading.Event().wait(1e-4) or batch for batch in sampler.prefetch())
    assert lists(steps) == expected
    assert all(len(each.threads) > 1 for each in stores)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda ds: ds.shuffle_chunks(0, seed=0, chunk_size=2), ValueError, "buffer_size must be"),
        (lambda ds: ds.shuffle_chunks(4, seed=0, chunk_size=0), ValueError, "chunk_size must be"),
        (lambda ds: ds.shuffle_chunks(4, seed=None, chunk_size=2), TypeError, "seed must be"),
        (lambda ds: ds.shuffle_chunks(4, seed=0), ValueError, "chunk_size must be given"),
        (lambda ds: ds.repeat(2).shuffle_chunks(4, seed=0), ValueError, "not yet shuffled"),
        (
            lambda _: fs.Dataset.range(2**60).shuffle_chunks(9, seed=0, chunk_size=9),
            ValueError,
            r"2\*\*24",
        ),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make(fs.Dataset(np.arange(10)))


def test_a_buffer_of_one_chunk_is_warned_of():
    with pytest.warns(UserWarning, match="holds one chunk of about 50 rows.*500 or more"):
        fs.Dataset(store()).shuffle_chunks(10, seed=0)


def test_a_buffer_after_it_keeps_the_chunks_of_its_lingering_rows():
    rows = fs.Dataset(x := store(20_000, 200)).shuffle_chunks(1000, seed=0).shuffle(300, seed=0)
    assert sorted(flat(rows.batch(8))) == list(range(20_000))
    assert len(x.reads) < 120
