import itertools

import numpy as np
import oracle
import pytest
from helpers import flat, joined, lists

import fastsampler as fs


def shuffled(n, *buffer, seed=0, size=1000, **options):
    return fs.Dataset.range(n).shuffle(*buffer, seed=seed, **options).batch(size)


@pytest.mark.parametrize("n", [2**k + d for k in (1, 5, 8, 11, 14, 16, 17, 21) for d in (-1, 0, 1)])
def test_a_permutation_gives_every_row_once(backend, n):
    assert (np.bincount(joined(shuffled(n, size=5000)), minlength=n) == 1).all()


@pytest.mark.parametrize("n", [1, 2, 255, 257, 3000])
def test_small_permutations_are_fisher_yates(backend, n):
    expected = oracle.shuffled(range(n), 7)(3, ())
    assert flat(shuffled(n, seed=7).epoch(3)) == list(expected)


@pytest.mark.parametrize(
    "n", [10**5, 10**10] + [2**k + d for k in (16, 30, 31, 32, 61) for d in (1, 2)] + [2**30, 2**62]
)
def test_large_permutations_are_the_cipher_at_any_place(backend, n):
    key, epoch = (
        oracle.fold(oracle.stage_key(5, "shuffle"), 2),
        shuffled(n, seed=5, size=300).epoch(2),
    )
    for step in (0, len(epoch) // 2, len(epoch) - 1):
        places = range(step * 300, min(n, step * 300 + 300))
        assert epoch[step].tolist() == [oracle.feistel(place, n, key) for place in places]


def test_ten_billion_rows_reach_past_32_bits():
    batch = shuffled(10**10).next_batch()
    assert batch.max() > 2**32
    assert len(set(batch)) == 1000


@pytest.mark.parametrize(("n", "buffer"), [(0, 3), (9, 1), (9, 9), (9, 10**15), (40000, 300)])
def test_the_buffer_fills_swaps_and_drains(backend, n, buffer):
    expected = list(oracle.buffered(oracle.in_order(range(n)), min(buffer, 10**6), 4)(1, ()))
    assert flat(shuffled(n, buffer, seed=4, size=17000).epoch(1)) == expected
    assert all(row < place + buffer for place, row in enumerate(expected))


def test_row_6_never_reaches_the_first_batch_of_a_buffer_of_3():
    sampler = fs.Dataset([1, 2, 3, 4, 5, 6]).shuffle(3, seed=0).batch(3)
    assert {row for epoch in range(200) for row in sampler.epoch(epoch)[0]} == {1, 2, 3, 4, 5}


@pytest.mark.parametrize("buffer", [(), (20,)])
class TestSeeds:
    def test_loops_reshuffle_and_a_new_sampler_repeats_them(self, buffer):
        one, other = shuffled(50, *buffer), shuffled(50, *buffer)
        orders = [flat(one), flat(one)]
        assert orders[0] != orders[1]
        assert orders == [flat(other), flat(other)]

    def test_seeds_and_epochs_are_not_added(self, buffer):
        seeds = [0, 1, 2, 2**64, 2**64 + 1, 10**40]
        orders = [flat(shuffled(50, *buffer, seed=s).epoch(e)) for s in seeds for e in range(3)]
        assert len(set(map(tuple, orders))) == len(orders)

    def test_reshuffling_can_be_turned_off(self, buffer):
        sampler = shuffled(50, *buffer, reshuffle_each_iteration=False)
        assert flat(sampler) == flat(sampler) == flat(shuffled(50, *buffer))

    def test_each_pass_is_reshuffled_and_whole(self, buffer):
        endless = fs.Dataset.range(50).shuffle(*buffer, seed=0).repeat().batch(50)
        passes = lists(itertools.islice(endless, 5)) + lists(itertools.islice(endless.epoch(1), 5))
        assert len(set(map(tuple, passes))) == 10
        assert all(sorted(rows) == list(range(50)) for rows in passes)


def test_no_global_generator_is_read_or_moved():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    flat(shuffled(50).random_map(lambda x, rng: rng.permutation(x), seed=0))
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


@pytest.mark.parametrize(
    "ordered",
    [
        lambda data: data.repeat(3),
        lambda data: data.shuffle(4, seed=1).repeat(3),
        lambda data: data.resample(np.arange(30), seed=0),
        lambda data: fs.mix([data[:9], data[20:]], seed=0),
    ],
)
def test_a_full_shuffle_keeps_the_rows_of_any_order(ordered):
    data = ordered(fs.Dataset.range(30))
    for epoch in range(2):
        before, after = (flat(d.batch(7).epoch(epoch)) for d in (data, data.shuffle(seed=0)))
        assert sorted(before) == sorted(after)
        assert before != after


def test_a_buffer_after_repeat_blends_passes():
    first = fs.Dataset.range(100).repeat().shuffle(50, seed=0).batch(100).next_batch()
    assert len(set(first)) < 100


def test_row_loops_take_a_new_epoch_each():
    data = fs.Dataset.range(5000).shuffle(seed=0)
    for epoch in range(2):
        assert list(data) == flat(data.batch(64).epoch(epoch))
